// Bounds are plain-encoded bytes and are compared as bytes and 32-bit words, never as JavaScript values.
import type { Batch } from './batch.ts'
import { viewOf } from './bytes.ts'
import type { Column, SortOrder } from './column.ts'
import { LENGTH_BYTES, startOf, type Values } from './values.ts'

export interface Bounds {
  min: Uint8Array
  max: Uint8Array
}

/** Of a page, a chunk or a file. */
export interface Statistics {
  entries: number
  nulls: number
  nans: number
  /** Over the values other than NaN. Absent where there are none, or the type has no order. */
  bounds: Bounds | undefined
}

export function combineStatistics(order: SortOrder, parts: readonly Statistics[]): Statistics {
  const total: Statistics = { entries: 0, nulls: 0, nans: 0, bounds: undefined }
  for (const { entries, nulls, nans, bounds } of parts) {
    total.entries += entries
    total.nulls += nulls
    total.nans += nans
    if (!bounds) continue
    total.bounds ??= { ...bounds }
    if (compareBounds(order, bounds.min, total.bounds.min) < 0) total.bounds.min = bounds.min
    if (compareBounds(order, bounds.max, total.bounds.max) > 0) total.bounds.max = bounds.max
  }
  return total
}

export function compareBounds(order: SortOrder, a: Uint8Array, b: Uint8Array): number {
  if (order === 'bytes') return compareBytes(a, 0, a.length, b, 0, b.length)
  if (order === 'decimal') return compareDecimals(a, 0, a.length, b, 0, b.length)
  const top = a.length - 1
  const isNegative = order !== 'unsigned' && a[top] > 0x7f
  if (order !== 'unsigned' && isNegative !== b[top] > 0x7f) return isNegative ? -1 : 1
  for (let i = top; i >= 0; i--) if (a[i] !== b[i]) return order === 'float' && isNegative ? b[i] - a[i] : a[i] - b[i]
  return 0
}

function compareBytes(a: Uint8Array, aFrom: number, aTo: number, b: Uint8Array, bFrom: number, bTo: number): number {
  const length = Math.min(aTo - aFrom, bTo - bFrom)
  for (let i = 0; i < length; i++) if (a[aFrom + i] !== b[bFrom + i]) return a[aFrom + i] - b[bFrom + i]
  return aTo - aFrom - (bTo - bFrom)
}

/** Big-endian two's complement, of any two lengths. */
function compareDecimals(a: Uint8Array, aFrom: number, aTo: number, b: Uint8Array, bFrom: number, bTo: number): number {
  const aSign = aFrom < aTo && a[aFrom] > 0x7f ? 0xff : 0
  const bSign = bFrom < bTo && b[bFrom] > 0x7f ? 0xff : 0
  if (aSign !== bSign) return bSign - aSign
  for (let back = Math.max(aTo - aFrom, bTo - bFrom); back > 0; back--) {
    const difference = (aTo - back < aFrom ? aSign : a[aTo - back]) - (bTo - back < bFrom ? bSign : b[bTo - back])
    if (difference !== 0) return difference
  }
  return 0
}

/** Copies the bounds. A floating-point zero may stand for either sign, so it becomes the wider of the two. */
export function toBounds(order: SortOrder, min: Uint8Array, max: Uint8Array): Bounds {
  const bounds = { min: min.slice(), max: max.slice() }
  if (order === 'float' && isZero(min)) bounds.min[min.length - 1] = 0x80
  if (order === 'float' && isZero(max)) bounds.max[max.length - 1] = 0
  return bounds
}

function isZero(float: Uint8Array): boolean {
  return float.every((byte, i) => (i === float.length - 1 ? byte & 0x7f : byte) === 0)
}

export function statisticsOf(batch: Batch, { order }: Column): Statistics {
  const { entries, present, values, indexes } = batch
  const statistics: Statistics = { entries, nulls: entries - present, nans: 0, bounds: undefined }
  if (order === 'none' || present === 0) return statistics
  let found = findExtremes(values, indexes && distinctOf(indexes, values.count), order)
  if (indexes && found.nans > 0) found = findExtremes(values, indexes, order)
  statistics.nans = found.nans
  if (found.min >= 0) statistics.bounds = toBounds(order, contentOf(values, found.min), contentOf(values, found.max))
  return statistics
}

function contentOf(values: Values, index: number): Uint8Array {
  return values.bytes.subarray(
    startOf(values, index) + (values.width > 0 ? 0 : LENGTH_BYTES),
    startOf(values, index + 1),
  )
}

function distinctOf(indexes: Int32Array, dictionarySize: number): Int32Array {
  const seen = new Uint8Array(dictionarySize)
  const distinct = new Int32Array(Math.min(dictionarySize, indexes.length))
  let count = 0
  for (let i = 0; i < indexes.length && count < distinct.length; i++) {
    if (seen[indexes[i]] === 1) continue
    seen[indexes[i]] = 1
    distinct[count++] = indexes[i]
  }
  return distinct.subarray(0, count)
}

/** Places in `Values`, or -1 where all are NaN. */
interface Extremes {
  min: number
  max: number
  nans: number
}

/** Among the picked values, or among all. */
function findExtremes(values: Values, picks: Int32Array | undefined, order: SortOrder): Extremes {
  if (order !== 'bytes' && order !== 'decimal') return findExtremeNumbers(values, picks, order)
  const compare = order === 'bytes' ? compareBytes : compareDecimals
  const { bytes } = values
  const header = values.width > 0 ? 0 : LENGTH_BYTES
  const count = picks ? picks.length : values.count
  let min = picks ? picks[0] : 0
  let max = min
  for (let i = 1; i < count; i++) {
    const at = picks ? picks[i] : i
    const from = startOf(values, at) + header
    const to = startOf(values, at + 1)
    if (compare(bytes, from, to, bytes, startOf(values, max) + header, startOf(values, max + 1)) > 0) max = at
    else if (compare(bytes, from, to, bytes, startOf(values, min) + header, startOf(values, min + 1)) < 0) min = at
  }
  return { min, max, nans: 0 }
}

const SIGN = 1 << 31

/** Turns each number into a pair of words that sort as signed integers do. */
function findExtremeNumbers(values: Values, picks: Int32Array | undefined, order: SortOrder): Extremes {
  const { width } = values
  const view = viewOf(values.bytes)
  const count = picks ? picks.length : values.count
  const isFloat = order === 'float'
  const infinity = width === 8 ? 0x7ff00000 : 0x7f800000
  const flip = order === 'unsigned' ? SIGN : 0
  const found: Extremes = { min: -1, max: -1, nans: 0 }
  let [minHigh, minLow, maxHigh, maxLow] = [0, 0, 0, 0]
  for (let i = 0; i < count; i++) {
    const at = picks ? picks[i] : i
    let high = view.getInt32(at * width + width - 4, true) ^ flip
    let low = width === 8 ? view.getInt32(at * 8, true) : 0
    if (isFloat) {
      if ((high & ~SIGN) > infinity || ((high & ~SIGN) === infinity && low !== 0)) {
        found.nans++
        continue
      }
      low ^= high >> 31
      high ^= (high >> 31) & ~SIGN
    }
    low ^= SIGN
    if (found.min < 0 || high < minHigh || (high === minHigh && low < minLow)) {
      found.min = at
      minHigh = high
      minLow = low
    }
    if (found.max < 0 || high > maxHigh || (high === maxHigh && low > maxLow)) {
      found.max = at
      maxHigh = high
      maxLow = low
    }
  }
  return found
}
