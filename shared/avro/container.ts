import { createHash } from 'node:crypto'
import { deflateRawSync } from 'node:zlib'
import { asDamage, UnsupportedError } from '../base/errors.ts'
import { OverLimitError } from '../base/over-limit.ts'
import { formatBytes, plural } from '../base/quantities.ts'
import { AvroReader, AvroWriter } from './bytes.ts'
import type { Codec } from './codecs.ts'
import { type BlockCompressor, blockCompressor, isAvroCodec } from './compression.ts'
import { LIMITS } from './limits.ts'
import { parseAvroSchema } from './schema.ts'

const MAGIC = Buffer.from('Obj\x01', 'latin1')
export const SYNC_BYTES = 16
export const NO_SYNC = 'a block does not end in the sync marker'
const BLOCK_BYTES = 256 * 1024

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
  try {
    return readHeader(new AvroReader(bytes))
  } catch (cause) {
    throw asDamage(location, cause)
  }
}

/** Compiled readers by codec. Manifests share a few schemas, and compiling costs more than reading a small one. */
const compiledReaders = new WeakMap<object, { schemaJson: string; read(reader: AvroReader): unknown }[]>()
const MAX_COMPILED = 100

function readerFor<T>(codec: Codec<T>, schemaJson: string): (reader: AvroReader) => T {
  // A list, since comparing two schemas is much quicker than hashing one.
  const compiled = compiledReaders.get(codec) ?? []
  const known = compiled.find((each) => each.schemaJson === schemaJson)
  if (known) return known.read as (reader: AvroReader) => T
  const read = codec.reader(parseAvroSchema(schemaJson))
  compiledReaders.set(codec, [{ schemaJson, read }, ...compiled].slice(0, MAX_COMPILED))
  return read
}

export interface AvroBlock {
  count: number
  records: AvroReader
}

/** All that comes before a file's first block. */
export interface Preamble {
  schemaJson: string
  codec: string
  header: Map<string, string>
  sync: Uint8Array
}

export function readPreamble(file: AvroReader): Preamble {
  const header = readHeader(file)
  const [schemaJson, codec] = [header.get('avro.schema') ?? '', header.get('avro.codec') ?? 'null']
  return { schemaJson, codec, header, sync: file.fixed(SYNC_BYTES) }
}

/** Reads a block whose count and length have been read. Returns undefined if it needs more than `room` bytes. */
export function readBlock(
  file: AvroReader,
  { count, length, sync }: { count: number; length: number; sync: Uint8Array },
  { decompressUpTo }: BlockCompressor,
  room: number,
): AvroBlock | undefined {
  const stored = file.fixed(length)
  if (!file.passes(sync)) throw new RangeError(NO_SYNC)
  const bytes = decompressUpTo(stored, room)
  if (!bytes) return undefined
  if (count < 0 || count > bytes.length) throw new RangeError('a block has an impossible record count')
  return { count, records: new AvroReader(bytes) }
}

export function checkBlockEnd({ records }: AvroBlock): void {
  if (records.remaining > 0) throw new RangeError('a block holds more than its records')
}

/**
 * Opens a container file. The caller reads each block to its end, so that a truncated file cannot pass for a shorter
 * one. With `keepsBlocks`, the limit on a block's size applies to all of them together.
 */
export async function openAvroFile(
  location: string,
  bytes: Uint8Array,
  { keepsBlocks = false } = {},
): Promise<{ schemaJson: string; blocks: Iterable<AvroBlock> }> {
  const file = new AvroReader(bytes)
  const { schemaJson, codec, sync } = readPreamble(file)
  if (!isAvroCodec(codec)) throw new UnsupportedError(`${location}: the Avro codec "${codec}" is not supported`)
  const compressor = await blockCompressor(codec)
  function* blocks(): Generator<AvroBlock> {
    for (let room: number = LIMITS.avroBytes; file.remaining > 0; ) {
      const block = readBlock(file, { count: file.number(), length: file.number(), sync }, compressor, room)
      if (!block) throw new OverLimitError(location, `${formatBytes(LIMITS.avroBytes)} of Avro data in memory`)
      if (keepsBlocks) room -= block.records.remaining
      yield block
      checkBlockEnd(block)
    }
  }
  return { schemaJson, blocks: blocks() }
}

export async function readAvroFile<T>(location: string, bytes: Uint8Array, codec: Codec<T>): Promise<T[]> {
  try {
    const { schemaJson, blocks } = await openAvroFile(location, bytes, { keepsBlocks: true })
    return readRecords(location, blocks, readerFor(codec, schemaJson))
  } catch (cause) {
    throw asDamage(location, cause)
  }
}

export interface BlockSize {
  /** Uncompressed. */
  bytes: number
  records: number
}

/** Measures the blocks of a readable file, except empty ones. */
export async function blockSizes(location: string, bytes: Uint8Array): Promise<BlockSize[]> {
  const sizes: BlockSize[] = []
  for (const { count, records } of (await openAvroFile(location, bytes)).blocks) {
    if (count > 0) sizes.push({ bytes: records.remaining, records: count })
    records.advance(records.remaining)
  }
  return sizes
}

function readRecords<T>(location: string, blocks: Iterable<AvroBlock>, read: (reader: AvroReader) => T): T[] {
  const all: T[] = []
  for (const { count, records } of blocks) {
    if (all.length + count > LIMITS.manifestRecords)
      throw new OverLimitError(location, plural(LIMITS.manifestRecords, 'record'))
    for (let i = 0; i < count; i++) all.push(read(records))
  }
  return all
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

  /** The size so far, without the block that is still open. */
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
