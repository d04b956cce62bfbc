import { concatBytes, FormatError, NO_BYTES } from '../../base/bytes.ts'
import { withScratch } from '../../base/scratch.ts'
import type { Compressor } from '../../compression/codecs.ts'
import { type Batch, usesEachEntryInOrder } from '../batch.ts'
import type { Column } from '../column.ts'
import { PageType } from '../format/constants.ts'
import type { ChunkMetadata } from '../format/footer.ts'
import { type PageHeader, readPageHeader } from '../format/page-header.ts'
import type { PageLocation } from '../format/page-index.ts'
import { ThriftReader } from '../format/thrift.ts'
import { LIMITS } from '../limits.ts'
import { type Bounds, compareBounds, type Statistics, statisticsOf } from '../statistics.ts'
import type { Values } from '../values.ts'
import type { FileBytes } from './input-file.ts'
import type { PageAllowance } from './page-allowance.ts'
import { checkCrc, decodeDictionary, decodePage, decompressPage, type Page } from './page-decoder.ts'
import { keptRows, overlaps, type PageRows, type RowRange } from './row-range.ts'

export interface DataPage extends Page, PageRows {
  /** Its place among the chunk's data pages. */
  ordinal: number
}

interface ChunkSource {
  bytes: Pick<FileBytes, 'peek' | 'read'>
  chunk: Pick<ChunkMetadata, 'offset' | 'length' | 'entries' | 'uncompressedBytes'>
  rows: number
  column: Column
  compressor: Compressor
  /** Absent for pages that firn has just made. */
  allowance?: PageAllowance
  /** The offset index, where it can be trusted. It saves decoding a repeated column's pages to count their rows. */
  locations?: PageLocation[]
  /** The footer's bounds, where they can be trusted. They are the only check on a page that has no checksum. */
  bounds?(): Bounds | undefined
}

const MIN_FETCH_BYTES = 256 * 1024
/** Rows that outran their share of the chunk are fetched in smaller steps, so that a fetch can stop in time. */
const FURTHER_PART = 1 / 4

/** Walks one column chunk from start to end, holding only the pages of the rows last asked for. */
export class ChunkReader {
  readonly source: ChunkSource
  dictionaryPage: Page | undefined
  private pages: DataPage[] = []
  /** Fetched bytes. Those before the cursor have been parsed. */
  private window: ThriftReader
  private fetchedBytes: number
  /** What the window lacks of the page at its cursor. */
  private missingBytes = 0
  /** A header is parsed again once the rest of its page has been fetched. */
  private admittedOffset = -1
  private dataPages = 0
  private entries = 0
  private rows = 0
  private uncompressedBytes = 0
  private dictionaryValues: Values | undefined
  /** Of the dictionary's entries, where they have been checked. */
  private dictionaryStatistics: Statistics | undefined
  private decoded: { page: Page; batch: Batch; statistics?: Statistics } | undefined

  constructor(source: ChunkSource) {
    this.source = source
    this.window = new ThriftReader(source.bytes.peek(source.chunk.offset, source.chunk.length) ?? NO_BYTES)
    this.fetchedBytes = this.window.remaining
  }

  /** Tells whether the rows before `end` can be read without `fetch`. */
  has(end: number): boolean {
    // Only the next row's beginning shows that a row of a repeated column has ended.
    const needed = this.source.column.maxRepetition > 0 ? end + 1 : end
    while (this.entries < this.source.chunk.entries && this.rows < needed) if (!this.parsePage()) return false
    return true
  }

  /** Fetches the rows before `end`, or stops short of them once `isEnough`. */
  async fetch(end: number, isEnough?: () => boolean): Promise<void> {
    const { bytes, chunk, rows } = this.source
    for (let part = 1; !this.has(end) && !isEnough?.(); part = isEnough ? FURTHER_PART : 1) {
      const share = Math.ceil((part * chunk.length * (end - this.rows)) / rows) - this.window.remaining
      const length = Math.min(Math.max(share, this.missingBytes) + MIN_FETCH_BYTES, chunk.length - this.fetchedBytes)
      const fetched = await bytes.read(chunk.offset + this.fetchedBytes, length)
      this.window = new ThriftReader(this.window.remaining > 0 ? concatBytes([this.window.rest(), fetched]) : fetched)
      this.fetchedBytes += length
    }
  }

  /** Returns the pages that overlap the range. Ranges must come in order: earlier pages are forgotten. */
  pagesIn(range: RowRange): DataPage[] {
    if (!this.has(range.to)) throw new Error('rows were read before they were fetched')
    if (range.from > 0) this.pages = this.pages.filter((page) => page.firstRow + page.rows > range.from)
    return this.pages.filter((page) => overlaps(range, page))
  }

  *batchesIn(range: RowRange): Generator<Batch> {
    for (const page of this.pagesIn(range)) yield keptRows(range, page, this.decode(page))
  }

  decode(page: DataPage): Batch {
    const batch = this.decodeOnce(page)
    if (batch.rows !== page.rows || beginsMidRow(batch) !== page.beginsMidRow) {
      throw new FormatError('a page does not hold the rows that the footer or the index says')
    }
    return batch
  }

  /** Decodes a page for its statistics, in the order of `column`. */
  statisticsOf(page: DataPage, column: Column): Statistics {
    const batch = this.decode(page)
    const checked = column.order === this.source.column.order ? this.decoded?.statistics : undefined
    return checked ?? statisticsOf(batch, column)
  }

  /** Runs `look`, and keeps nothing that it decodes. The pages of all columns together may not fit in memory. */
  briefly<T>(look: () => T): T {
    const { dictionaryValues, decoded } = this
    try {
      return withScratch(look)
    } finally {
      this.dictionaryValues = dictionaryValues
      this.decoded = decoded
    }
  }

  /** Checks a page that is to be copied without being decoded. */
  check(page: DataPage): void {
    if (this.decoded?.page === page) return
    if (page.header.crc === undefined && this.source.bounds?.()) {
      this.decodeOnce(page)
      return
    }
    checkCrc(page)
    // A checksum does not cover the header, whose sizes only the footer can confirm.
    const { chunk } = this.source
    const sizesDisagree = this.entries === chunk.entries && this.uncompressedBytes !== chunk.uncompressedBytes
    if (page.header.crc === undefined || sizesDisagree) decompressPage(page, this.source.compressor)
  }

  /** Uncompressed, or 0 where no dictionary has been parsed. */
  get dictionaryBytes(): number {
    return this.dictionaryPage?.header.uncompressedBytes ?? 0
  }

  readonly dictionary = (): Values => {
    if (this.dictionaryValues) return this.dictionaryValues
    if (!this.dictionaryPage) throw new FormatError('a dictionary-encoded page has no dictionary')
    checkCrc(this.dictionaryPage)
    this.dictionaryValues = decodeDictionary(this.dictionaryPage, this.source.column, this.source.compressor)
    return this.dictionaryValues
  }

  private decodeOnce(page: Page): Batch {
    if (this.decoded?.page !== page) {
      checkCrc(page)
      // The last page may be large, and can be freed first.
      this.decoded = undefined
      const batch = decodePage(page, this.source.column, this.source.compressor, this.dictionary)
      this.source.allowance?.admitBatch(batch, this.source.column)
      this.decoded = { page, batch, statistics: page.header.crc === undefined ? this.checkBounds(batch) : undefined }
    }
    return this.decoded.batch
  }

  /** Returns the batch's statistics, if the check found them. */
  private checkBounds(batch: Batch): Statistics | undefined {
    const { column } = this.source
    const stated = this.source.bounds?.()
    if (!stated) return undefined
    const fits = ({ bounds }: Statistics): boolean =>
      !bounds ||
      (compareBounds(column.order, bounds.min, stated.min) >= 0 &&
        compareBounds(column.order, bounds.max, stated.max) <= 0)
    const { entries, present, values, indexes } = batch
    if (indexes) {
      const all = { entries: values.count, present: values.count, values, indexes: undefined }
      this.dictionaryStatistics ??= statisticsOf(all, column)
      // A dictionary may also hold entries that no page uses.
      if (fits(this.dictionaryStatistics))
        return usesEachEntryInOrder(batch)
          ? { ...this.dictionaryStatistics, entries, nulls: entries - present }
          : undefined
    }
    const statistics = statisticsOf(batch, column)
    if (!fits(statistics)) throw new FormatError("a page holds values outside the footer's minimum and maximum")
    return statistics
  }

  /** Parses the next page. Returns false if the window does not hold all of it. */
  private parsePage(): boolean {
    const { window } = this
    const { chunk } = this.source
    const start = window.position
    const offset = chunk.offset + this.fetchedBytes - window.remaining
    const unfetched = chunk.length - this.fetchedBytes
    const header = this.parseHeader(unfetched > 0)
    this.missingBytes = header ? header.compressedBytes - window.remaining : window.bytes.length - start
    if (header && this.missingBytes > unfetched) throw new FormatError('a page runs past the end of its column chunk')
    if (header && offset > this.admittedOffset) {
      this.source.allowance?.admit(header, this.source.column, chunk)
      this.admittedOffset = offset
    }
    if (!header || this.missingBytes > 0) {
      window.position = start
      return false
    }
    this.uncompressedBytes += window.position - start + header.uncompressedBytes
    const body = window.take(header.compressedBytes)
    if (header.type === PageType.DATA || header.type === PageType.DATA_V2) this.addDataPage(header, body, offset)
    else if (header.type === PageType.DICTIONARY) {
      if (this.dictionaryPage || this.dataPages > 0)
        throw new FormatError('a dictionary page is not the first of its chunk')
      this.dictionaryPage = { header, body }
    }
    return true
  }

  private parseHeader(mayBeIncomplete: boolean): PageHeader | undefined {
    const canGrow = mayBeIncomplete && this.window.remaining < LIMITS.pageHeaderBytes
    try {
      return readPageHeader(this.window)
    } catch (error) {
      if (canGrow && error instanceof FormatError) return undefined
      throw error
    }
  }

  private addDataPage(header: PageHeader, body: Uint8Array, offset: number): void {
    const { chunk, column, rows } = this.source
    const ordinal = this.dataPages++
    if (header.entries === 0) return
    this.entries += header.entries
    if (this.entries > chunk.entries) throw new FormatError('a column chunk has more values than the footer says')
    const page: DataPage = {
      header,
      body,
      ordinal,
      firstRow: this.rows,
      rows: header.entries,
      beginsMidRow: false,
      endsMidRow: false,
    }
    if (column.maxRepetition > 0) this.countRows(page, offset)
    this.rows += page.rows
    if (this.rows > rows || (this.entries === chunk.entries && this.rows < rows)) {
      throw new FormatError('a column chunk has another number of rows than its row group')
    }
    this.pages.push(page)
  }

  private countRows(page: DataPage, offset: number): void {
    const { chunk, rows, locations } = this.source
    const location = locations?.[page.ordinal]
    const nextRow = locations?.[page.ordinal + 1]?.firstRow ?? rows
    if (page.header.entries === chunk.entries) page.rows = rows
    else if (location?.offset === offset && location.firstRow === page.firstRow && nextRow > page.firstRow) {
      page.rows = nextRow - page.firstRow
    } else {
      const batch = this.decodeOnce(page)
      page.rows = batch.rows
      page.beginsMidRow = beginsMidRow(batch)
      const previous = this.pages.at(-1)
      if (previous) previous.endsMidRow = page.beginsMidRow
      else if (page.beginsMidRow) throw new FormatError('a column chunk begins in the middle of a row')
    }
  }
}

function beginsMidRow({ repetition }: Batch): boolean {
  return repetition !== undefined && repetition[0] !== 0
}
