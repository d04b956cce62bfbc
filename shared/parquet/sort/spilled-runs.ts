// Sorted runs on disk, cut into blocks. To merge them, blocks are read in the order of their first keys: every row
// up to the first key of the next block is then in memory, and at most one block of each run is left over.
import { crc32 } from 'node:zlib'
import { ByteReader, ByteWriter, NO_BYTES, viewOf } from '../../base/bytes.ts'
import type { SpillFile } from '../../base/spill.ts'
import type { Compressor } from '../../compression/codecs.ts'
import type { Batch } from '../batch.ts'
import { bytesOf, fixedValues, LENGTH_BYTES, type Values } from '../values.ts'
import { VerificationError } from '../verify.ts'
import type { ColumnShape } from './held-column.ts'
import { HeldRows, type SortedRows, type SortShape } from './held-rows.ts'
import { compareKey, keyAt } from './keys.ts'

/** Compressed bytes in the file. */
interface Stored {
  offset: number
  length: number
  uncompressedBytes: number
  crc: number
}

interface Block {
  rows: Stored
  /** The beginning of its first key. */
  keyStart: Uint8Array
  /** All of that key, where it is longer. */
  longKey: Stored | undefined
  run: number
  /** The next block of its run. */
  next?: Block
}

/** A key can be as long as a row, and there is one for each block, so the rest stays on the disk. */
const HELD_KEY_BYTES = 256
const FASTEST_LEVEL = 1

export class SpilledRuns {
  private readonly file: SpillFile
  private readonly shape: SortShape
  private readonly compressor: Compressor
  /** The first unread block of each run, in the order of their first keys. */
  private readonly heads: Block[] = []
  private runs = 0

  constructor(file: SpillFile, shape: SortShape, compressor: Compressor) {
    this.file = file
    this.shape = shape
    this.compressor = compressor
  }

  async write({ held, keys, rows }: SortedRows, blockBytes: number): Promise<void> {
    const plain = new ByteWriter()
    const blocks: Block[] = []
    const run = this.runs++
    for (let from = 0, to = 0; from < rows.length; from = to) {
      to += held.stepOf(rows.subarray(from), blockBytes).rows
      plain.length = 0
      for (const batch of held.copyOut(rows.subarray(from, to))) writeBatch(plain, batch)
      const key = keyAt(keys, rows[from])
      const longKey = key.length > HELD_KEY_BYTES ? await this.store(key) : undefined
      blocks.push({ rows: await this.store(plain.written()), keyStart: key.slice(0, HELD_KEY_BYTES), longKey, run })
    }
    for (const [i, block] of blocks.entries()) block.next = blocks[i + 1]
    await this.addHead(blocks[0])
  }

  /** Yields every row, in order, about `pieceBytes` at a time beside what is left over. */
  async *merged(pieceBytes: number): AsyncGenerator<SortedRows> {
    const { heads } = this
    let held = new HeldRows(this.shape, 0, pieceBytes * 2)
    while (heads.length > 0) {
      const limit = held.bytes + pieceBytes
      do held.append(await this.readNext())
      while (heads.length > 0 && held.bytes < limit)
      const sorted = held.sort()
      const ready = heads.length > 0 ? countUpToKey(sorted, await this.firstKeyOf(heads[0])) : held.rows
      yield { ...sorted, rows: sorted.rows.subarray(0, ready) }
      held = new HeldRows(this.shape, Math.ceil(held.rows * 1.1), pieceBytes * 2)
      held.append(sorted.held.copyOut(sorted.rows.subarray(ready)))
    }
  }

  close(): Promise<void> {
    return this.file.close()
  }

  private async readNext(): Promise<Batch[]> {
    const [{ rows, next }] = this.heads.splice(0, 1)
    if (next) await this.addHead(next)
    const reader = new ByteReader(await this.load(rows))
    return this.shape.columns.map((shape) => readBatch(reader, shape))
  }

  private async addHead(block: Block): Promise<void> {
    const { heads } = this
    let key: Uint8Array | undefined
    let low = 0
    for (let high = heads.length; low < high; ) {
      const middle = (low + high) >> 1
      const other = heads[middle]
      let order: number = Buffer.compare(other.keyStart, block.keyStart)
      if (order === 0) {
        key ??= await this.firstKeyOf(block)
        order = Buffer.compare(await this.firstKeyOf(other), key) || other.run - block.run
      }
      if (order < 0) low = middle + 1
      else high = middle
    }
    heads.splice(low, 0, block)
  }

  private async firstKeyOf({ keyStart, longKey }: Block): Promise<Uint8Array> {
    return longKey ? this.load(longKey) : keyStart
  }

  private async store(plain: Uint8Array): Promise<Stored> {
    const bytes = this.compressor.compress(plain, FASTEST_LEVEL)
    return {
      length: bytes.length,
      uncompressedBytes: plain.length,
      crc: crc32(bytes),
      offset: await this.file.append(bytes),
    }
  }

  private async load({ offset, length, uncompressedBytes, crc }: Stored): Promise<Uint8Array> {
    const bytes = await this.file.read(offset, length)
    if (crc32(bytes) !== crc) throw new VerificationError('rows that were spilled to disk came back changed')
    return this.compressor.decompress(bytes, uncompressedBytes)
  }
}

function countUpToKey({ keys, rows }: SortedRows, key: Uint8Array): number {
  let count = rows.length
  while (count > 0 && compareKey(keys, rows[count - 1], key) > 0) count--
  return count
}

function writeBatch(writer: ByteWriter, batch: Batch): void {
  const { entries, rows, present, repetition, definition, values, indexes } = batch
  const content = bytesOf(values)
  const places = indexes ? new Uint8Array(indexes.buffer, indexes.byteOffset, indexes.byteLength) : NO_BYTES
  for (const count of [entries, rows, present, values.count]) writer.varint(count)
  for (const levels of [repetition, definition]) if (levels) writer.append(levels)
  for (const bytes of [content, places]) {
    writer.varint(bytes.length)
    writer.append(bytes)
  }
}

function readBatch(reader: ByteReader, { width, maxDefinition, maxRepetition }: ColumnShape): Batch {
  const [entries, rows, present, count] = [reader.varint(), reader.varint(), reader.varint(), reader.varint()]
  const repetition = maxRepetition > 0 ? reader.take(entries) : undefined
  const definition = present < entries ? reader.take(entries) : undefined
  const [content, places] = [reader.take(reader.varint()), reader.take(reader.varint())]
  const values = width > 0 ? fixedValues(content, width) : variableValues(content, count)
  const indexes = places.length > 0 ? new Int32Array(new Uint8Array(places).buffer) : undefined
  return { entries, rows, present, repetition, definition, maxDefinition, values, indexes }
}

function variableValues(bytes: Uint8Array, count: number): Values {
  const view = viewOf(bytes)
  const offsets = new Int32Array(count + 1)
  for (let i = 0; i < count; i++) offsets[i + 1] = offsets[i] + LENGTH_BYTES + view.getInt32(offsets[i], true)
  return { count, width: 0, bytes, offsets }
}
