import { type Batch, plainByteLength, splitBatch } from '../batch.ts'
import type { Column } from '../column.ts'
import type { Page } from '../read/page-decoder.ts'
import type { Statistics } from '../statistics.ts'
import { byteLengthOf, sliceValues, type Values } from '../values.ts'
import { ChunkPages, type OutputDataPage, type OutputPage } from './chunk-pages.ts'
import { Dictionary, withPlainZero } from './dictionary.ts'
import { LEAST_PAGE_BYTES } from './memory-shares.ts'
import { PageBuffer } from './page-buffer.ts'
import {
  compressedSize,
  indexWidth,
  layOutDataPage,
  layOutDictionaryPage,
  type PageFormat,
  type SealedPage,
} from './page-encoder.ts'
import type { Destination } from './page-fitting.ts'
import type { PageMemory } from './page-memory.ts'
import { indexEncoding, type PageStyle, pageStyleOf } from './page-style.ts'
import { SpliceTrial } from './splice-trial.ts'

export interface OutputChunk {
  column: Column
  dictionary: OutputPage | undefined
  pages: OutputDataPage[]
  bloomFilter?: Uint8Array
}

type DictionarySize = Pick<Dictionary, 'count' | 'byteLength'>

/** Indexes are packed in at most 24 bits, and an entry takes a byte at least. */
const MAX_DICTIONARY_ENTRIES = 2 ** 24
/** So much of a dictionary is compressed to learn what all of it comes to. */
const SAMPLED_BYTES = 256 * 1024
/** What a pending index counts for against the page size. */
const INDEX_BYTES = 2

/**
 * Builds one column chunk in the layout of mainstream writers: dictionary-encoded pages for as long as the dictionary
 * pays and has room, and direct ones from then on. As in parquet-java, the first page decides whether it pays.
 */
export class ChunkWriter implements Destination {
  readonly column: Column
  readonly format: PageFormat
  style: PageStyle
  private readonly pages: ChunkPages
  private readonly spliceTrial: SpliceTrial
  private readonly pageBytes: number
  private pending: PageBuffer
  /** Absent once the chunk has fallen back to direct pages. */
  private dictionary: Dictionary | undefined
  /** How much of the dictionary the finished pages use. */
  private usedEntries = 0
  private dictionaryPage: OutputPage | undefined
  /** What a byte of the pending page or the dictionary is expected to come to. */
  private shrinkage = 1

  /** Starts a column chunk. `pageBytes` limits the pages that it encodes, but not those that it splices. */
  constructor(column: Column, format: PageFormat, memory: PageMemory, pageBytes: number) {
    this.pageBytes = pageBytes
    this.pages = new ChunkPages(format, memory)
    this.spliceTrial = new SpliceTrial(format)
    this.column = column
    this.format = format
    this.style = pageStyleOf(column, format.settings)
    this.pending = new PageBuffer(column)
    const { columnDictionaries, usesDictionaries = true, dictionaryBytes } = format.settings
    const isWanted = columnDictionaries?.get(column.node.fieldId ?? Number.NaN) ?? usesDictionaries
    const mayUseDictionary = isWanted && dictionaryBytes > 0 && column.node.physicalType !== 'BOOLEAN'
    this.dictionary = mayUseDictionary ? new Dictionary(column.width) : undefined
  }

  get usesDictionary(): boolean {
    return this.dictionary !== undefined
  }

  get dictionaryMemory(): number {
    return this.dictionary?.memoryBytes ?? 0
  }

  /** Too high while the second core has some of its pages. */
  get estimatedBytes(): number {
    return this.pages.bytes + this.guessedBytes
  }

  /** The part of `estimatedBytes` that is not compressed yet. */
  get guessedBytes(): number {
    return this.unfinishedBytes() * this.shrinkage
  }

  /** Compresses what is unfinished, to learn what it comes to. */
  calibrate(): void {
    const { column, format, pending } = this
    let bytes = 0
    if (pending.entries > 0)
      bytes += compressedSize(layOutDataPage(pending.batch(this.dictionary?.view()), column, this.style), format)
    const entries = this.dictionary?.view()
    if (entries?.count) {
      const share = Math.min(1, SAMPLED_BYTES / byteLengthOf(entries))
      const sample = sliceValues(entries, Math.floor(entries.count * (1 - share)), entries.count)
      const sampleBytes = compressedSize(layOutDictionaryPage(sample, this.style), format)
      bytes += (sampleBytes * byteLengthOf(entries)) / byteLengthOf(sample)
    }
    if (bytes > 0) this.shrinkage = bytes / this.unfinishedBytes()
  }

  /** Adds rows to be encoded. `known` are the batch's statistics, where the input states them. */
  append(batch: Batch, known?: Statistics): void {
    const { pageRowLimit, leastRows = 1 } = this.format.settings
    let rest = batch
    let plainBytes: number | undefined
    while (true) {
      if (!this.dictionary) plainBytes ??= plainByteLength(batch)
      // Pages are cut by the batch's average row, which spares measuring each.
      const valueBytes = plainBytes ?? batch.present * INDEX_BYTES
      const rowBytes = (valueBytes + levelBytes(batch)) / Math.max(1, batch.rows)
      const rowsUpTo = (bytes: number) => Math.floor((bytes - this.pendingBytes()) / rowBytes)
      const least = Math.min(leastRows - this.pending.rows, rowsUpTo(LEAST_PAGE_BYTES))
      const fitting = Math.max(rowsUpTo(this.pageBytes), least)
      const room = Math.max(Math.min(pageRowLimit - this.pending.rows, fitting), this.pending.entries > 0 ? 0 : 1)
      if (rest.rows <= room) break
      // A page that is half full ends here rather than cut a batch in two, and so lose what is known of it.
      if (known && this.isHalfFull() && rest === batch) {
        this.endPage()
        continue
      }
      const [head, tail] = splitBatch(rest, room)
      const { dictionary } = this
      this.add(head)
      rest = tail
      if (this.dictionary === dictionary) this.endPage()
    }
    this.add(rest, rest === batch ? known : undefined)
  }

  /** Is told a page of each input chunk. The first decides the style. */
  follow({ header }: Page): void {
    if (this.pages.isEmpty && this.pending.entries === 0)
      this.style = pageStyleOf(this.column, this.format.settings, header)
  }

  /** Tells whether a direct page can come next. If it would be the first page, it is tried on a dictionary. */
  admitsDirect(page: Page, rows: number, decode: () => Batch): boolean {
    if (this.dictionary && this.pages.isEmpty) {
      const batch = decode()
      const trial = new Dictionary(this.column.width)
      trial.encode(batch.values, new Int32Array(batch.present), 0)
      trial.close()
      if (!this.pays(trial, batch.present, byteLengthOf(batch.values))) this.fallBack()
    }
    const { pageRowLimit } = this.format.settings
    const fitsTwice = rows * 2 <= pageRowLimit && page.header.uncompressedBytes * 2 <= this.pageBytes
    return !this.dictionary && (!fitsTwice || this.spliceTrial.allows(page))
  }

  /**
   * Tells whether indexes into `source` mean the same here. The entries that we lack are added only if `wholeChunk` is
   * given, which says that all of the source's chunk is coming, and so that they will be used.
   */
  admitsIndexes(source: Values, wholeChunk: { entries: number } | undefined): boolean {
    if (!this.dictionary?.agreesWith(source) || source.count === 0) return false
    if (source.count > this.dictionary.count) {
      if (!wholeChunk) return false
      const size = { count: source.count, byteLength: byteLengthOf(source) }
      const plainBytes = (wholeChunk.entries * size.byteLength) / size.count
      if (!this.pays(size, wholeChunk.entries, plainBytes) || !this.dictionary.extendTo(source)) return false
    }
    this.endPage()
    return this.usesDictionary
  }

  /** Copies a page that has been fitted and admitted. */
  splice(page: SealedPage, rows: number, statistics: Statistics): void {
    this.endPage()
    if (this.dictionary) page.header.encoding = indexEncoding(page.header.type)
    this.pages.addSealed(page, rows, statistics)
    this.usedEntries = this.dictionary?.count ?? 0
  }

  endInputChunk(): void {
    this.dictionary?.forgetSource()
  }

  /** Keeps the dictionary for the rows so far, if it pays, and frees its memory. Later pages are direct. */
  endDictionary(): void {
    this.endPage()
    if (this.dictionary) this.fallBack()
  }

  /** Ends the chunk, which is complete once the second core has been drained. */
  finish(): OutputChunk {
    this.endPage()
    this.closeDictionary()
    return { column: this.column, dictionary: this.dictionaryPage, pages: this.pages.dataPages }
  }

  private isHalfFull(): boolean {
    return this.pending.rows * 2 >= this.format.settings.pageRowLimit || this.pendingBytes() * 2 >= this.pageBytes
  }

  private add(batch: Batch, known?: Statistics): void {
    this.pending.add(batch, this.dictionary, known)
    if (this.dictionary && !this.hasRoomFor(this.dictionary)) this.fallBack()
  }

  private hasRoomFor({ count, byteLength }: DictionarySize): boolean {
    return count <= MAX_DICTIONARY_ENTRIES && byteLength <= this.format.settings.dictionaryBytes
  }

  private pays(size: DictionarySize, present: number, plainBytes: number): boolean {
    return this.hasRoomFor(size) && size.byteLength + (present * indexWidth(size.count)) / 8 < plainBytes
  }

  private fallBack(): void {
    const batch = this.pending.batch(this.dictionary?.copy())
    this.closeDictionary()
    this.pending = new PageBuffer(this.column)
    if (batch.entries > 0) this.append(batch)
  }

  private closeDictionary(): void {
    const { dictionary, pages } = this
    if (dictionary && !pages.isEmpty) {
      const used = sliceValues(dictionary.view(), 0, this.usedEntries)
      this.dictionaryPage = pages.store(layOutDictionaryPage(withPlainZero(used, this.column), this.style))
    }
    dictionary?.close()
    this.dictionary = undefined
  }

  private endPage(): void {
    if (this.pending.entries === 0) return
    const { dictionary, pending } = this
    if (dictionary && this.pages.isEmpty) {
      const plainBytes = plainByteLength(pending.batch(dictionary.view()))
      if (!this.pays(dictionary, pending.present, plainBytes)) this.fallBack()
    }
    // Only the number of a dictionary's entries is used.
    const batch = this.pending.batch(this.dictionary?.view())
    const statistics = this.pending.statistics(batch, this.dictionary)
    this.pages.addRaw(layOutDataPage(batch, this.column, this.style), batch.rows, statistics)
    this.usedEntries = this.dictionary?.count ?? 0
    this.pending.clear()
  }

  private pendingBytes(): number {
    const { pending } = this
    return (this.dictionary ? pending.present * INDEX_BYTES : pending.valueBytes) + levelBytes(pending)
  }

  private unfinishedBytes(): number {
    return this.pendingBytes() + (this.dictionary?.byteLength ?? 0)
  }
}

function levelBytes({ entries }: { entries: number }): number {
  return entries / 8
}
