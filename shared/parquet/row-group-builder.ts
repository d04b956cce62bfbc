import { secondCore } from '../compression/second-core.ts'
import type { Batch } from './batch.ts'
import { bloomFilterOf } from './bloom/chunk-filter.ts'
import type { Column } from './column.ts'
import { copyPages, type Ledger } from './copy-pages.ts'
import { DecodedBudget } from './decoded-budget.ts'
import { ExpansionGuard } from './expansion.ts'
import { blameColumn, type InputChunk, outputBatches } from './input.ts'
import type { Sink } from './merge-types.ts'
import { fetchEvenShare, unevenReaders } from './read/bounded-fetch.ts'
import { countKept } from './read/dropped-rows.ts'
import type { RowRange } from './read/row-range.ts'
import { isRowGroupFull, type Offer, rowsToTake } from './sizing.ts'
import { sumOf } from './sum.ts'
import { checkSamples, Digest, type Sample } from './verify.ts'
import { ChunkWriter, type OutputChunk } from './write/chunk-writer.ts'
import { dictionaryAllowance, pageBytesAmong } from './write/memory-shares.ts'
import type { PageFormat } from './write/page-encoder.ts'
import type { PageMemory } from './write/page-memory.ts'

const SAMPLE_ROWS = 1000
/** Ranges 0, 1, 4, 16 and so on are sampled. The later ones matter most: the first input's indexes seldom change. */
const SAMPLE_SPACING = 4
/** The size estimate is checked where more than this share of it is a guess, a few times at most. */
const GUESS_TOLERANCE = 0.1
const MAX_CALIBRATIONS = 4
/** A row group of this size may end with fewer than the least number of rows. */
const LARGE_ROWS_BYTES = 32 * 1024 * 1024

/** One output row group, held in memory until it is full. */
export class RowGroupBuilder {
  rows = 0
  /** With full verification: for each column, everything that went in. */
  readonly digests: Digest[] | undefined
  readonly budget: DecodedBudget
  private readonly targetBytes: number
  private readonly format: PageFormat
  private readonly writers: ChunkWriter[]
  private readonly expansion: ExpansionGuard
  private readonly samples: Sample[][]
  private ranges = 0
  private nextSampled = 0
  private calibrations = 0
  private dictionaryMemory = 0

  constructor(
    columns: readonly Column[],
    format: PageFormat,
    targetBytes: number,
    verify: Sink['verify'],
    memory: PageMemory,
  ) {
    this.format = format
    this.budget = new DecodedBudget(columns, format.settings)
    this.targetBytes = targetBytes
    const pageBytes = pageBytesAmong(columns.length, format.settings)
    this.writers = columns.map((column) => new ChunkWriter(column, format, memory, pageBytes))
    this.expansion = new ExpansionGuard(this.writers, format)
    this.samples = columns.map(() => [])
    this.digests = verify === 'full' ? columns.map(() => new Digest()) : undefined
  }

  /** Admits rows from `from` on, and returns how many. If none, it is full. */
  async admit(chunks: readonly InputChunk[], from: number, offer: Offer): Promise<number> {
    let rows = this.rowsToTake(offer)
    const uneven = unevenReaders(
      chunks.flatMap(({ open }) => open?.reader ?? []),
      { from, to: from + rows },
    )
    if (uneven.length > 0) rows = (await fetchEvenShare(uneven, { from, to: from + rows })) - from
    for (let tried = 0; rows !== tried; ) {
      tried = rows
      const { bytes, isAvoidable } = await this.expansion.project(chunks, { from, to: from + rows })
      if (isAvoidable && this.rows > 0) {
        this.budget.isSpent = true
        return 0
      }
      if (bytes > 0) rows = this.rowsToTake({ ...offer, rows, rowBytes: offer.rowBytes + bytes / rows })
    }
    return this.budget.admitRange(chunks, { from, to: from + rows })
  }

  /** Returns how many of the offered rows it should take next. */
  rowsToTake(offer: Offer): number {
    const least = Math.min(this.lackingRows, offer.rows, Math.floor(LARGE_ROWS_BYTES / offer.rowBytes))
    const rows = () => Math.max(rowsToTake(this.targetBytes, this.estimatedBytes, offer), least)
    return this.isSurely(() => rows() < offer.rows) ? rows() : offer.rows
  }

  /** Tells whether it is full. `upcoming` projects the bytes still to come after it, from its own size. */
  isFull(upcoming: (bytes: number) => number): boolean {
    if (this.budget.isSpent) return true
    const seemsFull = (bytes: number) =>
      (this.lackingRows <= 0 || bytes >= LARGE_ROWS_BYTES) && isRowGroupFull(this.targetBytes, bytes, upcoming(bytes))
    if (!this.isSurely(() => seemsFull(this.estimatedBytes))) return false
    const isRough = sumOf(this.writers, (writer) => writer.guessedBytes) > this.targetBytes * GUESS_TOLERANCE
    if (!isRough || this.calibrations++ >= MAX_CALIBRATIONS) return true
    for (const writer of this.writers) writer.calibrate()
    return seemsFull(this.estimatedBytes)
  }

  /** Adds rows a column at a time. `arrival` waits for a column's rows, and returns nothing if they are there. */
  async add(
    chunks: readonly InputChunk[],
    range: RowRange,
    ledger: Ledger,
    arrival: (chunk: InputChunk) => Promise<void> | undefined,
  ): Promise<void> {
    const kept = countKept(range)
    const isSampled = kept > 0 && this.takesSample()
    for (const chunk of chunks) {
      const arriving = arrival(chunk)
      if (arriving) await arriving
      const addChunk = () => this.addChunk(chunk, range, isSampled ? kept : 0, ledger)
      const writer = this.writers[chunk.plan.target.index]
      const before = writer.dictionaryMemory
      // A reader keeps its dictionary and last page for the next range, and the writers copy what they keep.
      if (range.to === chunk.open?.reader.source.rows) {
        chunk.open.reader.briefly(addChunk)
        writer.endInputChunk()
      } else addChunk()
      this.expansion.count(chunk, range)
      this.limitDictionaries(writer.dictionaryMemory - before)
    }
    this.rows += kept
  }

  /** Adds the same whole rows to every column. */
  addBatches(columns: readonly (readonly Batch[])[]): void {
    const range = { from: this.rows, to: this.rows + sumOf(columns[0], ({ rows }) => rows) }
    const isSampled = range.to > range.from && this.takesSample()
    for (const [i, batches] of columns.entries()) {
      const writer = this.writers[i]
      const before = writer.dictionaryMemory
      for (const batch of batches) writer.append(batch)
      this.limitDictionaries(writer.dictionaryMemory - before)
      this.digests?.[i].add(batches)
      if (isSampled) this.samples[i].push({ range, digest: new Digest().add(batches) })
    }
    this.rows = range.to
  }

  finish(): OutputChunk[] {
    const chunks = this.writers.map((writer) => writer.finish())
    secondCore.drain()
    for (const chunk of chunks) checkSamples(chunk, this.samples[chunk.column.index], this.format.compressor)
    return chunks.map((chunk) => ({ ...chunk, bloomFilter: bloomFilterOf(chunk, this.format) }))
  }

  /** How many rows it must still take. None, if it is to be small because its file is nearly full. */
  private get lackingRows(): number {
    const { leastRows = 1, rowGroupBytes } = this.format.settings
    return this.targetBytes < rowGroupBytes ? 0 : leastRows - this.rows
  }

  private get estimatedBytes(): number {
    return sumOf(this.writers, (writer) => writer.estimatedBytes)
  }

  /** Waits for the second core only where its pages could matter, so the output never depends on its pace. */
  private isSurely(isTooLarge: () => boolean): boolean {
    if (!isTooLarge()) return false
    secondCore.drain()
    return isTooLarge()
  }

  /** Ends the largest dictionaries, which have the most distinct values and so the least to gain. */
  private limitDictionaries(growth: number): void {
    this.dictionaryMemory += growth
    while (this.dictionaryMemory > dictionaryAllowance(this.format.settings)) {
      const largest = this.writers.reduce((a, b) => (b.dictionaryMemory > a.dictionaryMemory ? b : a))
      this.dictionaryMemory -= largest.dictionaryMemory
      largest.endDictionary()
    }
  }

  private takesSample(): boolean {
    if (this.digests || this.ranges++ !== this.nextSampled) return false
    this.nextSampled = Math.max(1, this.nextSampled * SAMPLE_SPACING)
    return true
  }

  /** Copies one column's range. `sampledRows` are the rows that the range keeps, or 0 if it is not sampled. */
  private addChunk(chunk: InputChunk, range: RowRange, sampledRows: number, ledger: Ledger): void {
    const { target } = chunk.plan
    try {
      const allSpliced = copyPages(chunk, range, this.writers[target.index], this.format.settings.codec, ledger)
      this.digests?.[target.index].add(outputBatches(chunk, range))
      if (sampledRows > 0 && !allSpliced) this.samples[target.index].push(this.sampleOf(chunk, range, sampledRows))
    } catch (cause) {
      throw blameColumn(chunk.plan, cause)
    }
  }

  /** Samples the last rows of the range, whose page is still decoded. */
  private sampleOf(chunk: InputChunk, range: RowRange, kept: number): Sample {
    const rows = Math.min(SAMPLE_ROWS, kept)
    let from = range.to
    for (let left = rows; left > 0; from--) if (range.dropped?.[from - 1] !== 1) left--
    const end = this.rows + kept
    return {
      range: { from: end - rows, to: end },
      digest: new Digest().add(outputBatches(chunk, { ...range, from })),
    }
  }
}
