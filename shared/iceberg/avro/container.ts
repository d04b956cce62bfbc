import { createHash } from 'node:crypto'
import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib'
import { decompress as decompressZstd } from 'fzstd'
import { snappyUncompress } from 'hysnappy'
import { DamagedFileError, FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import { AvroReader, AvroWriter } from './bytes.ts'
import type { Codec } from './codecs.ts'
import { parseAvroSchema } from './schema.ts'

const MAGIC = Buffer.from('Obj\x01', 'latin1')
const SYNC_BYTES = 16
const BLOCK_BYTES = 256 * 1024
/** Writers cut blocks at 64 KB or so, but PyIceberg puts a whole manifest in one. */
const MAX_BLOCK_BYTES = 1024 ** 3

function inflateSnappy(block: Buffer): Uint8Array {
  let size = 0
  for (let i = 0; i < 5; i++) {
    size += (block[i] & 0x7f) * 128 ** i
    if (block[i] < 0x80) break
  }
  // Snappy cannot expand by more than about 22 times.
  if (size > Math.min(block.length * 32, MAX_BLOCK_BYTES)) throw new RangeError('a block claims an impossible size')
  const bytes = snappyUncompress(block.subarray(0, -4), size)
  if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new RangeError('a block fails its checksum')
  return bytes
}

const decompressors = new Map<string, (block: Buffer) => Uint8Array>([
  ['null', (block) => block],
  ['deflate', (block) => inflateRawSync(block, { maxOutputLength: MAX_BLOCK_BYTES })],
  ['snappy', inflateSnappy],
  ['zstandard', (block) => decompressZstd(block)],
])

/** Turns a failure to parse into an error that names the file. */
export function blaming<T>(location: string, parse: () => T): T {
  try {
    return parse()
  } catch (error) {
    if (error instanceof FirnError) throw error
    throw new DamagedFileError(location, messageOf(error), { cause: error })
  }
}

export function isAvroFile(bytes: Uint8Array): boolean {
  return MAGIC.equals(bytes.subarray(0, MAGIC.length))
}

function readHeader(file: AvroReader): Map<string, string> {
  if (!isAvroFile(file.buffer)) throw new RangeError('it does not begin like an Avro file')
  file.advance(MAGIC.length)
  const header = new Map<string, string>()
  file.eachItem(() => header.set(file.string(), file.string()))
  return header
}

export function readAvroHeader(location: string, bytes: Uint8Array): Map<string, string> {
  return blaming(location, () => readHeader(new AvroReader(bytes)))
}

/** A table's manifests share a few schemas, and compiling one costs more than reading a small manifest. */
const compiledReaders = new WeakMap<object, Map<string, (reader: AvroReader) => unknown>>()

function readerFor<T>(codec: Codec<T>, schemaJson: string): (reader: AvroReader) => T {
  const bySchema = compiledReaders.get(codec) ?? new Map<string, (reader: AvroReader) => unknown>()
  compiledReaders.set(codec, bySchema)
  const read = bySchema.get(schemaJson) ?? codec.reader(parseAvroSchema(schemaJson))
  bySchema.set(schemaJson, read)
  return read as (reader: AvroReader) => T
}

export interface AvroBlock {
  count: number
  records: AvroReader
}

/** The caller must read each block to its end. A file that is cut short must never pass for a shorter one. */
export function openAvroFile(location: string, bytes: Uint8Array): { schemaJson: string; blocks: Iterable<AvroBlock> } {
  const file = new AvroReader(bytes)
  const header = readHeader(file)
  const compression = header.get('avro.codec') ?? 'null'
  const decompress = decompressors.get(compression)
  if (!decompress) throw new UnsupportedError(`${location}: the Avro codec "${compression}" is not supported`)
  const sync = file.fixed(SYNC_BYTES)
  function* blocks(inflate: (block: Buffer) => Uint8Array): Generator<AvroBlock> {
    while (file.remaining > 0) {
      const count = file.number()
      const records = new AvroReader(inflate(file.bytes()))
      if (!file.fixed(SYNC_BYTES).equals(sync)) throw new RangeError('a block does not end in the sync marker')
      if (count < 0 || count > records.remaining) throw new RangeError('a block has an impossible record count')
      yield { count, records }
      if (records.remaining > 0) throw new RangeError('a block holds more than its records')
    }
  }
  return { schemaJson: header.get('avro.schema') ?? '', blocks: blocks(decompress) }
}

export function readAvroFile<T>(location: string, bytes: Uint8Array, codec: Codec<T>): T[] {
  return blaming(location, () => {
    const { schemaJson, blocks } = openAvroFile(location, bytes)
    const read = readerFor(codec, schemaJson)
    const all: T[] = []
    for (const { count, records } of blocks) for (let i = 0; i < count; i++) all.push(read(records))
    return all
  })
}

/** Writes the parts of one Avro file that surround its records. */
export class AvroFraming {
  readonly #sync: Buffer

  constructor(location: string) {
    // Locations are unique, so this is as good as random, and a seeded run writes the same bytes.
    this.#sync = createHash('sha256').update(location).digest().subarray(0, SYNC_BYTES)
  }

  header(out: AvroWriter, entries: Record<string, string>): void {
    out.fixed(MAGIC)
    out.array(Object.entries(entries), (_, [key, value]) => {
      out.string(key)
      out.string(value)
    })
    out.fixed(this.#sync)
  }

  block(out: AvroWriter, count: number, compressed: Uint8Array): void {
    out.number(count)
    out.bytes(compressed)
    out.fixed(this.#sync)
  }
}

/** Builds one deflate-compressed Avro file in memory. */
export class AvroFileWriter<T> {
  readonly #codec: Codec<T>
  readonly #framing: AvroFraming
  readonly #file = new AvroWriter()
  #block = new AvroWriter()
  #blockRecords = 0

  constructor(location: string, codec: Codec<T>, header: Record<string, string>) {
    this.#codec = codec
    this.#framing = new AvroFraming(location)
    this.#framing.header(this.#file, {
      ...header,
      'avro.schema': JSON.stringify(codec.schema),
      'avro.codec': 'deflate',
    })
  }

  /** Without the block that is still open. */
  get size(): number {
    return this.#file.length
  }

  add(record: T): void {
    this.#codec.write(this.#block, record)
    this.#blockRecords++
    if (this.#block.length >= BLOCK_BYTES) this.#endBlock()
  }

  #endBlock(): void {
    if (this.#blockRecords === 0) return
    this.#framing.block(this.#file, this.#blockRecords, deflateRawSync(this.#block.finish(), { level: 4 }))
    this.#block = new AvroWriter()
    this.#blockRecords = 0
  }

  finish(): Uint8Array {
    this.#endBlock()
    return this.#file.finish()
  }
}
