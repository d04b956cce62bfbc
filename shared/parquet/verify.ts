// Checks outputs against their inputs. Rows are compared by digests, so that no input has to be fetched again.

import { concatBytes } from '../base/bytes.ts'
import { FirnError } from '../base/errors.ts'
import type { Compressor } from '../compression/codecs.ts'
import { type Batch, piecesOf } from './batch.ts'
import { extendChecksum } from './checksum.ts'
import { type Column, nameOf } from './column.ts'
import type { RowGroupMetadata } from './format/footer.ts'
import type { PlannedInput } from './input.ts'
import type { MergeOutput, WriteSettings } from './merge-types.ts'
import { ChunkReader } from './read/chunk-reader.ts'
import type { ParquetFile } from './read/input-file.ts'
import { fetchRows, openRowGroup } from './read/row-group-reader.ts'
import { overlaps, type RowRange } from './read/row-range.ts'
import { isTrustedColumn } from './read/stated-statistics.ts'
import { statesStatistics } from './statistics.ts'
import { sumOf } from './sum.ts'
import { bytesOf, ValueBuffer } from './values.ts'
import type { OutputChunk } from './write/chunk-writer.ts'

/** A dictionary page can stand for far more bytes than fit in memory, so it is expanded in pieces. */
const PICKED_BYTES = 256 * 1024
const ROWS_AT_ONCE = 100_000

export class VerificationError extends FirnError {
  override name = 'VerificationError'

  constructor(problem: string, options?: ErrorOptions) {
    super(`the merged data failed its check and was discarded: ${problem}`, options)
  }
}

/** Checksums of levels and values, the same however the rows are paged and encoded. */
export class Digest {
  private repetition = 0
  private definition = 0
  private values = 0

  add(batches: Iterable<Batch>): this {
    for (const batch of batches) {
      const { entries, repetition, definition, maxDefinition, values, indexes } = batch
      if (repetition) this.repetition = extendChecksum(this.repetition, repetition)
      this.definition = extendChecksum(this.definition, definition ?? new Uint8Array(entries).fill(maxDefinition))
      if (!indexes) {
        this.values = extendChecksum(this.values, bytesOf(values))
        continue
      }
      const picked = new ValueBuffer(values.width)
      const { length } = indexes
      const present = { ...batch, entries: length, rows: length, repetition: undefined, definition: undefined }
      for (const piece of piecesOf(present, PICKED_BYTES)) {
        picked.clear()
        picked.appendPicked(values, piece.indexes ?? indexes)
        this.values = extendChecksum(this.values, picked.data.written())
      }
    }
    return this
  }

  equals(other: Digest): boolean {
    return this.repetition === other.repetition && this.definition === other.definition && this.values === other.values
  }
}

/** Rows of an output chunk, and what they were in the input. */
export interface Sample {
  range: RowRange
  digest: Digest
}

/** Decodes the finished pages that hold the samples, as a reader would. */
export function checkSamples(
  { column, dictionary, pages }: OutputChunk,
  samples: readonly Sample[],
  compressor: Compressor,
): void {
  if (samples.length === 0) return
  const holds = (range: RowRange, { firstRow, rows }: { firstRow: number; rows: number }) =>
    overlaps(range, { firstRow, rows, beginsMidRow: false, endsMidRow: false })
  const chosen = pages.filter((page) => samples.some(({ range }) => holds(range, page)))
  const bytes = concatBytes((dictionary ? [dictionary, ...chosen] : chosen).map((page) => page.bytes))
  const reader = new ChunkReader({
    bytes: { peek: () => bytes, read: async () => bytes },
    chunk: {
      offset: 0,
      length: bytes.length,
      entries: sumOf(chosen, ({ header }) => header.entries),
      uncompressedBytes: 0,
    },
    rows: sumOf(chosen, ({ rows }) => rows),
    column,
    compressor,
  })
  for (const { range, digest } of samples) {
    const leftOut = sumOf(pages, (page) => (page.firstRow < range.from && !chosen.includes(page) ? page.rows : 0))
    const found = new Digest().add(reader.batchesIn({ from: range.from - leftOut, to: range.to - leftOut }))
    if (!found.equals(digest)) throw differs(column)
  }
}

/** Decodes all of a stored output. `digests` has one for each column of each row group. */
export async function checkAllRows(file: ParquetFile, digests: readonly Digest[][]): Promise<void> {
  for (const [ordinal, group] of file.footer.rowGroups.entries()) {
    const chunks = await openRowGroup(file, group, file.footer.schema.columns, 0)
    const found = chunks.map(() => new Digest())
    for (let from = 0; from < group.rows; from += ROWS_AT_ONCE) {
      const to = Math.min(from + ROWS_AT_ONCE, group.rows)
      await fetchRows(chunks, to)
      for (const { column, reader } of chunks) found[column.index].add(reader.batchesIn({ from, to }))
    }
    for (const { column } of chunks)
      if (!found[column.index].equals(digests[ordinal][column.index])) throw differs(column)
  }
}

function differs(column: Column): VerificationError {
  return new VerificationError(`the values of column ${nameOf(column)} differ from the input's`)
}

export function checkFooter({ bytes, footer, rows }: ParquetFile, output: MergeOutput, name: string): void {
  const offsets = footer.rowGroups.map(({ chunks }) => chunks[0].offset)
  if (bytes.size !== output.size || rows !== output.rowCount || offsets.join() !== output.rowGroupOffsets.join()) {
    throw new VerificationError(`${name} does not read back as it was written`)
  }
}

/** Rows, and each column's values and nulls, as the footers of several files state them. */
export class Tally {
  private rows = 0
  // A count is NaN once a file's is unknown.
  private readonly entries: number[] = []
  private readonly nulls: number[] = []

  /** Counts a stored output. Where it is to have no statistics, the nulls are those that its writer counted. */
  addOutput({ footer }: ParquetFile, { columns }: MergeOutput, settings: WriteSettings): void {
    this.rows += sumOf(footer.rowGroups, ({ rows }) => rows)
    for (const column of footer.schema.columns) {
      const chunks = footer.rowGroups.map((group) => group.chunks[column.index])
      const stated = sumOf(chunks, ({ statistics }) => statistics?.nullCount ?? -1)
      const nulls = statesStatistics(settings, column) ? stated : columns[column.index].nullCount
      this.count(
        column.index,
        sumOf(chunks, ({ entries }) => entries),
        nulls,
      )
    }
  }

  add(other: Tally): void {
    this.rows += other.rows
    for (const [i, entries] of other.entries.entries()) this.count(i, entries, other.nulls[i])
  }

  /** Counts what a row group should come to with its `kept` rows, once `drop` has been told of the others. */
  addInput({ file, plans }: PlannedInput, { rows, chunks }: RowGroupMetadata, kept: number): void {
    this.rows += kept
    for (const { source, target, fill, backfill } of plans) {
      if (!source || fill) {
        this.count(target.index, target.maxRepetition > 0 ? Number.NaN : kept, backfill ? 0 : Number.NaN)
        continue
      }
      const { entries, statistics } = chunks[source.index]
      const stated = statistics?.nullCount ?? -1
      const nulls = stated >= 0 && isTrustedColumn(file.footer.createdBy, source) ? stated : Number.NaN
      this.count(target.index, entries - (rows - kept), backfill ? 0 : nulls)
    }
  }

  /** Counts the same rows of every column. */
  addBatches(batches: readonly Batch[]): void {
    this.rows += batches[0].rows
    for (const [i, { entries, present }] of batches.entries()) this.count(i, entries, entries - present)
  }

  /** Subtracts what dropped rows held: their nulls, and their entries beyond the one that every row has. */
  drop(column: Column, all: Batch, kept: Batch): void {
    const entries = all.entries - kept.entries
    this.count(column.index, all.rows - kept.rows - entries, all.present - kept.present - entries)
  }

  private count(index: number, entries: number, nulls: number): void {
    this.entries[index] = (this.entries[index] ?? 0) + entries
    this.nulls[index] = (this.nulls[index] ?? 0) + nulls
  }

  reconcile(inputs: Tally, columns: readonly Column[]): void {
    const check = (what: string, written = 0, read = 0): void => {
      if (written !== read && !Number.isNaN(read))
        throw new VerificationError(`it has ${written} ${what}, and the inputs have ${read}`)
    }
    check('rows', this.rows, inputs.rows)
    for (const column of columns) {
      check(`values in column ${nameOf(column)}`, this.entries[column.index], inputs.entries[column.index])
      check(`nulls in column ${nameOf(column)}`, this.nulls[column.index], inputs.nulls[column.index])
    }
  }
}
