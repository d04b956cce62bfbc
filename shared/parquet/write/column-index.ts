import { NO_BYTES } from '../../base/bytes.ts'
import type { Column } from '../column.ts'
import { BoundaryOrder, type ColumnIndex } from '../format/page-index.ts'
import { type Bounds, compareBounds, type Statistics, withWideZeros } from '../statistics.ts'

const SHORTENED_BYTES = 64
const MAX_BOUND_BYTES = 4096

/**
 * Returns the bounds that may go into the file. Beside a NaN there are none: engines that sort NaN above every number
 * would skip its page for `x > 5`.
 */
export function publishedBounds({ bounds, nans }: Statistics, { order }: Column): Bounds | undefined {
  if (!bounds || nans > 0 || isLong(bounds)) return undefined
  return order === 'float' ? withWideZeros(order, bounds) : bounds
}

/** Returns as much of a page's statistics as its column index can use. Two long cells a page would outweigh the pages. */
export function withoutLongBounds(page: Statistics, column: Column): Statistics {
  if (!page.bounds || Math.max(page.bounds.min.length, page.bounds.max.length) <= SHORTENED_BYTES) return page
  const { min, max } = shorten(page.bounds, column)
  return { ...page, bounds: isLong({ min, max }) ? undefined : { min: min.slice(), max: max.slice() } }
}

function isLong({ min, max }: Bounds): boolean {
  return Math.max(min.length, max.length) > MAX_BOUND_BYTES
}

/** Builds a chunk's column index. Returns undefined if a page that has values has no bounds. */
export function buildColumnIndex(column: Column, pages: readonly Statistics[]): ColumnIndex | undefined {
  if (column.order === 'none') return undefined
  const nullPages = pages.map(({ entries, nulls }) => entries === nulls)
  const bounds = pages.map((page) =>
    publishedBounds({ ...page, bounds: page.bounds && shorten(page.bounds, column) }, column),
  )
  if (bounds.some((found, page) => !found && !nullPages[page])) return undefined
  return {
    nullPages,
    mins: bounds.map((found) => found?.min ?? NO_BYTES),
    maxes: bounds.map((found) => found?.max ?? NO_BYTES),
    boundaryOrder: boundaryOrderOf(
      column,
      bounds.filter((found) => found !== undefined),
    ),
    nullCounts: pages.map(({ nulls }) => nulls),
  }
}

function boundaryOrderOf({ order }: Column, bounds: Bounds[]): number {
  const steps = bounds
    .slice(1)
    .flatMap(({ min, max }, i) => [compareBounds(order, min, bounds[i].min), compareBounds(order, max, bounds[i].max)])
  if (steps.every((step) => step >= 0)) return BoundaryOrder.ASCENDING
  return steps.every((step) => step <= 0) ? BoundaryOrder.DESCENDING : BoundaryOrder.UNORDERED
}

function shorten(bounds: Bounds, { node }: Column): Bounds {
  const isText = node.logicalType?.type === 'STRING'
  if (node.physicalType !== 'BYTE_ARRAY' || (node.logicalType && !isText)) return bounds
  return { min: shortenMin(bounds.min, isText), max: shortenMax(bounds.max, isText) }
}

function isMidCharacter(bytes: Uint8Array, at: number): boolean {
  return (bytes[at] & 0xc0) === 0x80
}

function shortenMin(min: Uint8Array, isText: boolean): Uint8Array {
  let end = SHORTENED_BYTES
  while (isText && end > 0 && isMidCharacter(min, end)) end--
  return min.subarray(0, end)
}

/** Truncates an upper bound to a prefix with its last byte raised by one. Text stays valid UTF-8. */
function shortenMax(max: Uint8Array, isText: boolean): Uint8Array {
  if (max.length <= SHORTENED_BYTES) return max
  for (let end = SHORTENED_BYTES; end > 0; end--) {
    const last = max[end - 1]
    const canRaise = isText ? !isMidCharacter(max, end) && last !== 0x7f && last < 0xbf : last < 0xff
    if (canRaise) return max.slice(0, end).fill(last + 1, end - 1)
  }
  return max
}
