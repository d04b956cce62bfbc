// Decides which of a page's rows are wanted.
import { type Batch, splitBatch } from '../batch.ts'

/** Rows of one row group, counted from its start. `to` is excluded. */
export interface RowRange {
  from: number
  to: number
  /** For each row of the row group, 1 where it is to be left out. */
  dropped?: Uint8Array
}

/** Where a page lies among the rows of its row group. */
export interface PageRows {
  /** The first row that begins in it. */
  firstRow: number
  /** How many rows begin in it. */
  rows: number
  /** It opens with the rest of the row before `firstRow`. */
  beginsMidRow: boolean
  endsMidRow: boolean
}

export function overlaps(range: RowRange, page: PageRows): boolean {
  return page.firstRow - (page.beginsMidRow ? 1 : 0) < range.to && page.firstRow + page.rows > range.from
}

/** Tells whether the page holds only whole rows, all of them wanted. */
export function keepsWhole(range: RowRange, page: PageRows): boolean {
  const end = page.firstRow + page.rows
  if (page.beginsMidRow || page.endsMidRow || page.firstRow < range.from || end > range.to) return false
  return !range.dropped?.subarray(page.firstRow, end).includes(1)
}

/** Returns the part of a page that lies in the range, dropped rows included. */
export function keptRows(range: RowRange, page: PageRows, decoded: Batch): Batch {
  let batch = decoded
  if (page.firstRow + page.rows > range.to) batch = splitBatch(batch, range.to - page.firstRow)[0]
  if (page.firstRow - (page.beginsMidRow ? 1 : 0) < range.from) batch = splitBatch(batch, range.from - page.firstRow)[1]
  return batch
}
