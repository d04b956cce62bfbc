// Reads an Avro file whole. A file that is cut short must never pass for a shorter one, as it can in avsc's streams.
import { inflateRawSync } from 'node:zlib'
import type { Type } from 'avsc'
import { decompress as decompressZstd } from 'fzstd'
import { DamagedFileError, FirnError, messageOf, UnsupportedError } from '../base/errors.ts'

const MAGIC = Buffer.from('Obj\x01', 'latin1')
const SYNC = { type: 'fixed', name: 'Sync', size: 16 }

const decompressors = new Map<string, (block: Buffer) => Uint8Array>([
  ['null', (block) => block],
  ['deflate', (block) => inflateRawSync(block)],
  ['zstandard', (block) => decompressZstd(block)],
])

const types = new Map<string, Type>()

async function typeOf(schemaJson: string): Promise<Type> {
  const known = types.get(schemaJson)
  if (known) return known
  const { default: avro } = await import('avsc')
  // avsc refuses a long beyond 2^53. None that we use is that large, so the others may round.
  const long = avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => Number(bytes.readBigInt64LE()),
    toBuffer: () => Buffer.alloc(8),
    fromJSON: Number,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === 'number',
    compare: (a: number, b: number) => Math.sign(a - b),
  })
  const type = avro.Type.forSchema(JSON.parse(schemaJson), { registry: { long }, wrapUnions: 'auto' })
  types.set(schemaJson, type)
  return type
}

function recordType(fields: Record<string, unknown>): Promise<Type> {
  const list = Object.entries(fields).map(([name, type]) => ({ name, type }))
  return typeOf(JSON.stringify({ type: 'record', name: 'Part', fields: list }))
}

function cursorOver(bytes: Uint8Array, start: number) {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  let at = start
  return {
    isAtEnd: () => at === buffer.length,
    next(type: Type) {
      const { value, offset } = type.decode(buffer, at)
      if (offset <= at) throw new RangeError('it ends too soon')
      at = offset
      return value
    },
  }
}

async function decode<T>(location: string, bytes: Uint8Array): Promise<T[]> {
  const file = cursorOver(bytes, MAGIC.length)
  const { meta, sync } = file.next(await recordType({ meta: { type: 'map', values: 'string' }, sync: SYNC }))
  const codec = meta['avro.codec'] ?? 'null'
  const decompress = decompressors.get(codec)
  if (!decompress) throw new UnsupportedError(`${location}: manifests compressed with ${codec} are not supported`)
  const type = await typeOf(meta['avro.schema'])
  const blockType = await recordType({ count: 'long', data: 'bytes', sync: SYNC })
  const records: T[] = []
  while (!file.isAtEnd()) {
    const block = file.next(blockType)
    if (!block.sync.equals(sync)) throw new RangeError('a block does not end in the sync marker')
    const data = cursorOver(decompress(block.data), 0)
    for (let i = 0; i < block.count; i++) records.push(data.next(type))
    if (!data.isAtEnd()) throw new RangeError('a block holds more than its records')
  }
  return records
}

export async function decodeAvro<T>(location: string, bytes: Uint8Array): Promise<T[]> {
  if (
    Buffer.from(bytes.subarray(0, 4))
      .toString('latin1')
      .match(/^(ORC|PAR1)/)
  ) {
    throw new UnsupportedError(`${location}: only Avro manifests are supported`)
  }
  try {
    if (!MAGIC.equals(bytes.subarray(0, MAGIC.length))) throw new RangeError('it does not begin like an Avro file')
    return await decode(location, bytes)
  } catch (cause) {
    throw cause instanceof FirnError ? cause : new DamagedFileError(location, messageOf(cause), { cause })
  }
}
