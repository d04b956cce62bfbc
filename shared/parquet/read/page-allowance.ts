// A page is decompressed whole, and every column's reader holds one. Their sizes decide what a file takes to read.
import { FormatError } from '../../base/bytes.ts'
import { formatBytes } from '../../base/quantities.ts'
import { type Batch, piecesOf, plainByteLength } from '../batch.ts'
import { type Column, nameOf } from '../column.ts'
import { PageType } from '../format/constants.ts'
import type { ChunkMetadata, RowGroupMetadata } from '../format/footer.ts'
import { type PageHeader, readPageHeader } from '../format/page-header.ts'
import { ThriftReader } from '../format/thrift.ts'
import { LIMITS, TooLargeError } from '../limits.ts'
import { sumOf } from '../sum.ts'
import { byteLengthOf, longestEntry } from '../values.ts'
import type { ParquetFile } from './input-file.ts'

/** Pages up to this size share the scratch memory, and are not counted. */
const ORDINARY_PAGE_BYTES = 8 * 1024 * 1024
/** An entry takes its levels and an index or an offset, however little of the page it took. */
const ENTRY_BYTES = 8
/** A row is copied several times on its way into a page, so it may take only this share of the memory. */
const ROW_SHARE = 1 / 8
const HEADER_BYTES = 16 * 1024
/** So many of a chunk's page headers are worth a request each: the dictionary's and the first page's. */
const FETCHED_HEADERS = 2

const WAY_OUT = 'more than page-memory-bytes allows'

/** The memory for the large pages of one input row group: each column's dictionary, and its largest data page. */
export class PageAllowance {
  readonly rowBytes: number
  private readonly bytes: number
  private readonly largest = new Map<Column, number>()
  private used = 0

  constructor(bytes: number) {
    this.bytes = bytes
    this.rowBytes = bytes * ROW_SHARE
  }

  /** Counts a page before it is fetched or decompressed. */
  admit(header: PageHeader, column: Column, chunk: Pick<ChunkMetadata, 'entries' | 'uncompressedBytes'>): void {
    const { type, entries, compressedBytes, uncompressedBytes } = header
    const bytes = compressedBytes + Math.max(uncompressedBytes, entries * Math.max(column.width, ENTRY_BYTES))
    if (this.isOrdinary(bytes)) return
    const isDictionary = type === PageType.DICTIONARY
    try {
      if (isDictionary) this.add(bytes, column)
      else this.addDataPage(bytes, column)
      if (Math.max(compressedBytes, uncompressedBytes) > LIMITS.pageBytes || entries > LIMITS.pageEntries)
        throw new TooLargeError(
          `column ${nameOf(column)} has a page of ${formatBytes(bytes)}, more than firn can decode`,
        )
    } catch (error) {
      const fitsFooter = uncompressedBytes <= chunk.uncompressedBytes && (isDictionary || entries <= chunk.entries)
      throw fitsFooter ? error : new FormatError('a page is larger than the footer says that its column chunk is')
    }
  }

  /** Counts a decoded page. Shared prefixes may have swollen it, and a dictionary may swell one of its rows. */
  admitBatch(batch: Batch, column: Column): void {
    const { values, indexes, repetition, present } = batch
    if (!indexes) this.addDataPage(byteLengthOf(values), column)
    const mostRowBytes = indexes && repetition ? present * longestEntry(values) : byteLengthOf(values)
    if (mostRowBytes <= this.rowBytes) return
    for (const piece of piecesOf(batch, this.rowBytes)) {
      const bytes = plainByteLength(piece)
      if (bytes > this.rowBytes)
        throw new TooLargeError(`a row has ${formatBytes(bytes)} in column ${nameOf(column)}, ${WAY_OUT} for one row`)
    }
  }

  private addDataPage(bytes: number, column: Column): void {
    const before = this.largest.get(column) ?? 0
    if (bytes <= before || this.isOrdinary(bytes)) return
    this.largest.set(column, bytes)
    this.add(bytes - before, column)
  }

  private isOrdinary(bytes: number): boolean {
    return bytes <= Math.min(ORDINARY_PAGE_BYTES, this.rowBytes)
  }

  private add(bytes: number, column: Column): void {
    this.used += bytes
    if (this.used <= this.bytes) return
    const need = formatBytes(this.used)
    throw new TooLargeError(`its pages, up to column ${nameOf(column)}, take ${need} to decode, ${WAY_OUT}`)
  }
}

/** Throws a `TooLargeError` if the page headers that are cheap to get show it. The readers check the others. */
export async function checkPageSizes(file: ParquetFile, columns: readonly Column[]): Promise<void> {
  for (const group of file.footer.rowGroups) {
    const most = sumOf(columns, ({ index }) => group.chunks[index].length + group.chunks[index].uncompressedBytes)
    if (most <= Math.min(file.pageMemoryBytes, LIMITS.pageBytes)) continue
    const allowance = new PageAllowance(file.pageMemoryBytes)
    for (const column of columns) await admitFirstPages(file, group, column, allowance)
  }
}

async function admitFirstPages(
  { bytes }: ParquetFile,
  group: RowGroupMetadata,
  column: Column,
  allowance: PageAllowance,
): Promise<void> {
  const chunk = group.chunks[column.index]
  const end = chunk.offset + chunk.length
  let requests = chunk.length + chunk.uncompressedBytes > allowance.rowBytes ? FETCHED_HEADERS : 0
  for (let at = chunk.offset; at < end; ) {
    const length = Math.min(HEADER_BYTES, end - at)
    const start = bytes.peek(at, end - at) ?? (requests-- > 0 ? await bytes.read(at, length) : undefined)
    if (!start) return
    const reader = new ThriftReader(start)
    const header = headerIn(reader)
    if (!header) return
    allowance.admit(header, column, chunk)
    at += reader.position + header.compressedBytes
  }
}

/** A header may be longer than what was fetched. If it is damaged instead, the chunk's reader says so. */
function headerIn(reader: ThriftReader): PageHeader | undefined {
  try {
    return readPageHeader(reader)
  } catch (error) {
    if (error instanceof FormatError) return undefined
    throw error
  }
}
