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

interface Block {
  offset: number
  length: number
  uncompressedBytes: number
  crc: number
}

/** What is left of a run. A key can be as long as a row, so each block stores the first key of the next. */
interface Run {
  firstKey: Uint8Array
  /** From the last to the first. */
  blocks: Block[]
}

const FASTEST_LEVEL = 1

export class SpilledRuns {
  private readonly file: SpillFile
  private readonly shape: SortShape
  private readonly compressor: Compressor
  private readonly runs: Run[] = []

  constructor(file: SpillFile, shape: SortShape, compressor: Compressor) {
    this.file = file
    this.shape = shape
    this.compressor = compressor
  }

  async write({ held, keys, rows }: SortedRows, blockBytes: number): Promise<void> {
    const plain = new ByteWriter()
    const blocks: Block[] = []
    for (let from = 0, to = 0; from < rows.length; from = to) {
      to += held.stepOf(rows.subarray(from), blockBytes).rows
      plain.length = 0
      writeBytes(plain, to < rows.length ? keyAt(keys, rows[to]) : NO_BYTES)
      for (const batch of held.copyOut(rows.subarray(from, to))) writeBatch(plain, batch)
      const bytes = this.compressor.compress(plain.written(), FASTEST_LEVEL)
      blocks.push({
        length: bytes.length,
        uncompressedBytes: plain.length,
        crc: crc32(bytes),
        offset: await this.file.append(bytes),
      })
    }
    this.runs.push({ firstKey: keyAt(keys, rows[0]), blocks: blocks.reverse() })
  }

  /** Yields every row, in order, about `pieceBytes` at a time beside what is left over. */
  async *merged(pieceBytes: number): AsyncGenerator<SortedRows> {
    let held = new HeldRows(this.shape, 0, pieceBytes * 2)
    for (let next = this.nextRun(); next; ) {
      const limit = held.bytes + pieceBytes
      do {
        held.append(await this.readBlock(next))
        next = this.nextRun()
      } while (next && held.bytes < limit)
      const sorted = held.sort()
      const ready = next ? countUpToKey(sorted, next.firstKey) : held.rows
      yield { ...sorted, rows: sorted.rows.subarray(0, ready) }
      held = new HeldRows(this.shape, Math.ceil(held.rows * 1.1), pieceBytes * 2)
      held.append(sorted.held.copyOut(sorted.rows.subarray(ready)))
    }
  }

  close(): Promise<void> {
    return this.file.close()
  }

  /** Finds the run whose next block comes first. */
  private nextRun(): Run | undefined {
    let first: Run | undefined
    for (const run of this.runs)
      if (run.blocks.length > 0 && (!first || Buffer.compare(run.firstKey, first.firstKey) < 0)) first = run
    return first
  }

  private async readBlock(run: Run): Promise<Batch[]> {
    const [{ offset, length, uncompressedBytes, crc }] = run.blocks.splice(-1)
    const bytes = await this.file.read(offset, length)
    if (crc32(bytes) !== crc) throw new VerificationError('rows that were spilled to disk came back changed')
    const reader = new ByteReader(this.compressor.decompress(bytes, uncompressedBytes))
    // A view would keep the whole block alive.
    run.firstKey = new Uint8Array(readBytes(reader))
    return this.shape.columns.map((shape) => readBatch(reader, shape))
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
  for (const bytes of [content, places]) writeBytes(writer, bytes)
}

function writeBytes(writer: ByteWriter, bytes: Uint8Array): void {
  writer.varint(bytes.length)
  writer.append(bytes)
}

function readBytes(reader: ByteReader): Uint8Array {
  return reader.take(reader.varint())
}

function readBatch(reader: ByteReader, { width, maxDefinition, maxRepetition }: ColumnShape): Batch {
  const [entries, rows, present, count] = [reader.varint(), reader.varint(), reader.varint(), reader.varint()]
  const repetition = maxRepetition > 0 ? reader.take(entries) : undefined
  const definition = present < entries ? reader.take(entries) : undefined
  const [content, places] = [readBytes(reader), readBytes(reader)]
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
