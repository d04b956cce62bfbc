// A chunk has one dictionary, so rows that do not fit into it are written as plain values, at many times the size.
import { secondCore } from '../compression/second-core.ts'
import { type Batch, firstRowsWithin, plainByteLength } from './batch.ts'
import { measureRange } from './decoded-size.ts'
import { isDictionaryEncoding } from './format/constants.ts'
import { blameColumn, type InputChunk } from './input.ts'
import { fetchRows, type OpenChunk } from './read/row-group-reader.ts'
import { keptRows, type RowRange } from './read/row-range.ts'
import { sumOf } from './sum.ts'
import { byteLengthOf, bytesOf, pickedValues } from './values.ts'
import type { ChunkWriter } from './write/chunk-writer.ts'
import { dictionaryAllowance } from './write/memory-shares.ts'
import type { PageFormat } from './write/page-encoder.ts'

/** Expanding is costly if it adds more than this share to the rows' stored size. */
const COSTLY_SHARE = 0.25
/** What it may add to a row group: this share of the inputs' size, or this many bytes. */
const MOST_EXCESS = { share: 0.35, bytes: 32 * 1024 }
/** A new entry takes up to about this many times its size, with the copy of the input's dictionary. */
const ENTRY_OVERHEAD = 4

/** An input chunk that has a dictionary, and where it goes. */
interface Coded {
  chunk: InputChunk
  open: OpenChunk
  writer: ChunkWriter
}

/** Keeps one output row group near its inputs' size: it lets dictionaries grow, and then ends the row group. */
export class ExpansionGuard {
  private readonly writers: readonly ChunkWriter[]
  private readonly format: PageFormat
  /** For each column, the stored size of what it has taken. */
  private readonly inputBytes: number[]
  private readonly fedDictionaries = new Set<ChunkWriter>()
  /** Those whose dictionary has been found to be worth growing, or not. */
  private readonly judged = new Set<ChunkWriter>()

  constructor(writers: readonly ChunkWriter[], format: PageFormat) {
    this.writers = writers
    this.format = format
    this.inputBytes = writers.map(() => 0)
  }

  /** Counts rows that have been added. */
  count({ open, plan }: InputChunk, range: RowRange): void {
    if (!open) return
    this.inputBytes[plan.target.index] += this.storedBytes(open, range)
    if (open.reader.dictionaryPage) this.fedDictionaries.add(this.writers[plan.target.index])
  }

  /**
   * Projects how much larger the range will be than its input, or returns 0 if that cannot be much. `isAvoidable` says
   * that it is too much, and that a new row group would spare it.
   */
  async project(chunks: readonly InputChunk[], range: RowRange): Promise<{ bytes: number; isAvoidable: boolean }> {
    const none = { bytes: 0, isAvoidable: false }
    const coded = this.codedOf(chunks, range)
    const isCrowded = this.isCrowded(coded)
    const risks = coded.filter(({ open, writer }) => isCrowded || writer.mightExpand(open.chunk))
    if (risks.length === 0) return none

    // The uncompressed size is known without decoding, and mostly settles it.
    const rangeBytes = sumOf(chunks, ({ open }) => (open ? this.storedBytes(open, range) : 0))
    const costly = rangeBytes * COSTLY_SHARE
    const allowed = () => Math.max(this.roomBeside(rangeBytes), costly)
    const sizes = await measureRange(
      risks.map(({ chunk }) => chunk),
      range,
      false,
    )
    const most = risks.map(({ open }, i) => Math.max(0, sizes[i] - this.storedBytes(open, range)))
    const isUndecided = risks.some(({ writer }, i) => most[i] > costly && this.mayJudge(writer))
    const mayBeTooMuch = () => sumOf(most, Number) > allowed()
    if (!isUndecided && !mayBeTooMuch()) return none
    secondCore.drain()
    if (!isUndecided && !mayBeTooMuch()) return none

    await fetchRows(
      risks.map(({ open }) => open),
      range.to,
    )
    const growing = risks
      .map((risk) => ({ ...risk, bytes: risk.open.reader.briefly(() => this.growthOf(risk, range)) }))
      .filter(({ bytes }) => bytes > 0)
    const total = (some: typeof growing) => sumOf(some, ({ bytes }) => bytes)
    if (total(growing) > costly) for (const { writer } of growing) writer.rules.isFavoured = true
    for (const { writer } of risks) if (writer.hasPages) this.judged.add(writer)
    if (total(growing) <= allowed()) return none

    const fits = ({ open: { reader }, writer }: Coded) =>
      reader.briefly(() => writer.hasRoomForAll(reader.dictionary()))
    const expanding = growing.filter((risk) => isCrowded || !fits(risk))
    const avoidable = expanding.filter(({ open, writer }) => writer.rules.couldHold(open.reader.dictionaryBytes))
    return { bytes: total(expanding), isAvoidable: total(avoidable) > allowed() }
  }

  private codedOf(chunks: readonly InputChunk[], { to }: RowRange): Coded[] {
    const coded: Coded[] = []
    for (const chunk of chunks) {
      const { open, plan } = chunk
      if (!open || plan.fill) continue
      const hasDictionary = open.reader.has(to)
        ? open.reader.dictionaryPage !== undefined
        : open.chunk.encodings.some(isDictionaryEncoding)
      if (hasDictionary) coded.push({ chunk, open, writer: this.writers[plan.target.index] })
    }
    return coded
  }

  private mayJudge(writer: ChunkWriter): boolean {
    return writer.usesDictionary && !this.judged.has(writer)
  }

  /** Tells whether the dictionaries' shared memory may run out, which closes some of them. */
  private isCrowded(coded: Coded[]): boolean {
    const { settings } = this.format
    const coming = sumOf(coded, ({ open, writer }) => (writer.usesDictionary ? open.reader.dictionaryBytes : 0))
    const used = sumOf(this.writers, ({ dictionaryMemory }) => dictionaryMemory)
    return used + coming * ENTRY_OVERHEAD > dictionaryAllowance(settings)
  }

  /** Under another codec, the input is taken at its uncompressed size. */
  private storedBytes({ chunk, codec, reader }: OpenChunk, { from, to }: RowRange): number {
    const bytes = codec === this.format.settings.codec ? chunk.length : Math.max(chunk.length, chunk.uncompressedBytes)
    return (bytes * (to - from)) / reader.source.rows
  }

  /** Returns what expanding may still add. It is too low while the second core has some pages. */
  private roomBeside(rangeBytes: number): number {
    let room = Math.max((sumOf(this.inputBytes, Number) + rangeBytes) * MOST_EXCESS.share, MOST_EXCESS.bytes)
    for (const writer of this.fedDictionaries)
      if (!writer.usesDictionary) room -= writer.finishedBytes - this.inputBytes[writer.column.index]
    return room
  }

  /** Measures what the range's indexes add as plain values, by compressing a page from where they are longest. */
  private growthOf({ chunk, open }: Coded, { from, to }: RowRange): number {
    const { reader } = open
    const { compressor, settings } = this.format
    let heaviest: { batch: Batch; bytes: number } | undefined
    let plainBytes = 0
    let directBytes = 0
    try {
      for (const page of reader.pagesIn({ from, to })) {
        if (!isDictionaryEncoding(page.header.encoding)) {
          directBytes += page.body.length
          continue
        }
        const batch = keptRows({ from, to }, page, reader.decode(page))
        const bytes = plainByteLength(batch)
        plainBytes += bytes
        if (bytes > (heaviest?.bytes ?? 0)) heaviest = { batch, bytes }
      }
    } catch (cause) {
      throw blameColumn(chunk.plan, cause)
    }
    const page = heaviest && firstRowsWithin(heaviest.batch, settings.pageBytes, settings.pageRowLimit)
    if (!page?.indexes?.length) return 0
    const sample = pickedValues(page.values, page.indexes)
    const shrinkage =
      compressor.compressBriefly(bytesOf(sample), settings.compressionLevel).length / byteLengthOf(sample)
    return plainBytes * shrinkage + directBytes - this.storedBytes(open, { from, to })
  }
}
