// Finds what rows come to in a reader's memory. Dictionaries, shared prefixes and compression all hide that.
import { viewOf } from '../base/bytes.ts'
import { type Batch, plainByteLength } from './batch.ts'
import type { Column } from './column.ts'
import type { ColumnPlan } from './column-plan.ts'
import { Encoding, isDictionaryEncoding } from './format/constants.ts'
import { blameColumn, type InputChunk } from './input.ts'
import type { ChunkReader, DataPage } from './read/chunk-reader.ts'
import { decodePage } from './read/page-decoder.ts'
import { fetchRows } from './read/row-group-reader.ts'
import { keepsWhole, keptRows, type RowRange } from './read/row-range.ts'
import { sumOf } from './sum.ts'
import { LENGTH_BYTES, longestEntry } from './values.ts'

/** Indexes into a dictionary with no longer entry are not read: each is taken for its longest entry. */
const SHORT_ENTRY_BYTES = 128
/** Up to this size, a part of a chunk may count for as much as all of it. */
const SMALL_CHUNK_BYTES = 64 * 1024 * 1024

/** Up to this size in all, the dictionaries that were decoded to be measured are kept for the merge. */
const KEPT_BYTES = 16 * 1024 * 1024

/** A null takes a slot, or an offset. */
export function sizeOfBatch(batch: Batch, width: number): number {
  return width > 0 ? batch.entries * width : plainByteLength(batch) + (batch.entries - batch.present) * LENGTH_BYTES
}

/** Returns the size of each of the output's values, or 0 where that varies. */
export function widthUnder({ target, fill }: ColumnPlan): number {
  return target.width || (fill ? LENGTH_BYTES + (fill.value?.length ?? 0) : 0)
}

/** Returns the size of a range where that takes no look at its pages. Unless `isClose`, it may be much too high. */
export function statedSize(
  { open, plan, trusted }: InputChunk,
  { from, to }: RowRange,
  isClose: boolean,
): number | undefined {
  const width = widthUnder(plan)
  if (!open || (width > 0 && plan.target.maxRepetition === 0)) return (to - from) * width
  const { entries, encodings, uncompressedBytes, unencodedBytes } = open.chunk
  // The pages know their encodings best, so the footer's list only spares a wait for them.
  const isSpelledOut = !open.reader.has(to) && encodings.length > 0 && !encodings.some(hidesSize)
  const contentBytes = width > 0 ? 0 : ((trusted && unencodedBytes) ?? (isSpelledOut ? uncompressedBytes : undefined))
  if (contentBytes === undefined) return undefined
  const whole = contentBytes + entries * (width || LENGTH_BYTES)
  return to - from === open.reader.source.rows || (!isClose && whole <= SMALL_CHUNK_BYTES) ? whole : undefined
}

function hidesSize(encoding: number): boolean {
  return isDictionaryEncoding(encoding) || encoding === Encoding.DELTA_BYTE_ARRAY
}

/** Returns no less than each chunk's size in a range. Fetches those whose size the footer does not tell. */
export async function measureRange(
  chunks: readonly InputChunk[],
  range: RowRange,
  isClose: boolean,
): Promise<number[]> {
  const unknown = chunks.filter(
    (chunk) => !chunk.open?.reader.has(range.to) && statedSize(chunk, range, isClose) === undefined,
  )
  if (unknown.length > 0)
    await fetchRows(
      unknown.flatMap(({ open }) => open ?? []),
      range.to,
    )
  const isWide = sumOf(chunks, ({ open }) => open?.reader.dictionaryBytes ?? 0) > KEPT_BYTES
  return chunks.map((chunk) => {
    const measure = () => sizeOfRange(chunk, range, isClose)
    return isWide && chunk.open ? chunk.open.reader.briefly(measure) : measure()
  })
}

/** Returns no less than the size of a range, dropped rows included. Without a `statedSize`, it must have been fetched. */
export function sizeOfRange(chunk: InputChunk, range: RowRange, isClose: boolean): number {
  const stated = statedSize(chunk, range, isClose)
  const { open, plan } = chunk
  if (stated !== undefined || !open) return stated ?? 0
  const { reader } = open
  const width = widthUnder(plan)
  const rows = { from: range.from, to: range.to }
  try {
    return sumOf(
      reader.pagesIn(rows),
      (page) =>
        (keepsWhole(rows, page) ? quickSize(reader, page, width, isClose) : undefined) ??
        sizeOfBatch(keptRows(rows, page, reader.decode(page)), width),
    )
  } catch (cause) {
    throw blameColumn(plan, cause)
  }
}

/** Returns no less than a page's size, or undefined if the page must be decoded for that. */
function quickSize(reader: ChunkReader, page: DataPage, width: number, isClose: boolean): number | undefined {
  const { entries, encoding, uncompressedBytes } = page.header
  if (width > 0) return entries * width
  if (!isDictionaryEncoding(encoding)) {
    const shared = encoding === Encoding.DELTA_BYTE_ARRAY ? prefixBytes(reader, page) : 0
    return shared + uncompressedBytes + entries * LENGTH_BYTES
  }
  // A page of nothing but nulls may have no dictionary.
  const longest = isClose || !reader.dictionaryPage ? Number.POSITIVE_INFINITY : longestEntry(reader.dictionary())
  return longest <= SHORT_ENTRY_BYTES ? entries * longest : undefined
}

/** Sums what a page's values share with their predecessors. Those lengths come first, encoded as a page of integers. */
function prefixBytes({ source, dictionary }: ChunkReader, { header, body }: DataPage): number {
  const lengths: Column = { ...source.column, width: 4, node: { ...source.column.node, physicalType: 'INT32' } }
  const page = { header: { ...header, encoding: Encoding.DELTA_BINARY_PACKED }, body }
  const { bytes, count } = decodePage(page, lengths, source.compressor, dictionary).values
  const view = viewOf(bytes)
  let sum = 0
  for (let i = 0; i < count; i++) sum += view.getInt32(i * 4, true)
  return sum
}

/** Returns no less than a page's size, without decoding its values. */
export function mostSizeOfPage(reader: ChunkReader, page: DataPage, width: number): number {
  const longest = (): number => (reader.dictionaryPage ? longestEntry(reader.dictionary()) : LENGTH_BYTES)
  return quickSize(reader, page, width, false) ?? page.header.entries * longest()
}
