// Bounds are plain-encoded bytes and are compared as such, never as JavaScript values.
import type { Batch } from './batch.ts'
import type { Column, SortOrder } from './column.ts'
import { allot, beginCall, bytesAt, copyIn, intsAt, kernels } from './kernels/kernels.ts'
import type { WriteSettings } from './merge-types.ts'
import {
  byteLengthOf,
  bytesOf,
  copyValuesIn,
  isWorthPicking,
  KERNEL_BYTES,
  pickedByteLength,
  pickedValues,
  sliceValues,
  type ValueAddresses,
  type Values,
} from './values.ts'

export interface Bounds {
  min: Uint8Array
  max: Uint8Array
}

/** The statistics of a page, a chunk or a file. */
export interface Statistics {
  entries: number
  nulls: number
  nans: number
  /** Over the values other than NaN, with -0 below 0. Absent where there are none, or the type has no order. */
  bounds: Bounds | undefined
}

export const NO_STATISTICS: Readonly<Statistics> = { entries: 0, nulls: 0, nans: 0, bounds: undefined }

/** Tells whether a file that is written with these settings states the column's statistics. */
export function statesStatistics({ columnStatistics }: WriteSettings, { node }: Column): boolean {
  return columnStatistics?.get(node.fieldId ?? Number.NaN) ?? true
}

export function combineStatistics(order: SortOrder, parts: readonly Statistics[]): Statistics {
  const total: Statistics = { ...NO_STATISTICS }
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
  if (order === 'bytes') return compareBytes(a, b)
  if (order === 'decimal') return compareDecimals(a, b)
  const top = a.length - 1
  const isNegative = order !== 'unsigned' && a[top] > 0x7f
  if (order !== 'unsigned' && isNegative !== b[top] > 0x7f) return isNegative ? -1 : 1
  for (let i = top; i >= 0; i--) if (a[i] !== b[i]) return order === 'float' && isNegative ? b[i] - a[i] : a[i] - b[i]
  return 0
}

function compareBytes(a: Uint8Array, b: Uint8Array): number {
  const length = Math.min(a.length, b.length)
  for (let i = 0; i < length; i++) if (a[i] !== b[i]) return a[i] - b[i]
  return a.length - b.length
}

/** Compares big-endian two's complement numbers of any two lengths. */
function compareDecimals(a: Uint8Array, b: Uint8Array): number {
  const aSign = a[0] > 0x7f ? 0xff : 0
  const bSign = b[0] > 0x7f ? 0xff : 0
  if (aSign !== bSign) return bSign - aSign
  for (let back = Math.max(a.length, b.length); back > 0; back--) {
    const difference = (a[a.length - back] ?? aSign) - (b[b.length - back] ?? bSign)
    if (difference !== 0) return difference
  }
  return 0
}

/** Copies bounds in the form that a Parquet file states them: a floating-point zero is the wider of the two. */
export function withWideZeros(order: SortOrder, { min, max }: Bounds): Bounds {
  const bounds = { min: min.slice(), max: max.slice() }
  if (order === 'float' && isZero(min)) bounds.min[min.length - 1] = 0x80
  if (order === 'float' && isZero(max)) bounds.max[max.length - 1] = 0
  return bounds
}

export function isZero(float: Uint8Array): boolean {
  return float.every((byte, i) => (i === float.length - 1 ? byte & 0x7f : byte) === 0)
}

/** Computes a batch's statistics. `placed` says where a dictionary is already in the kernels' memory. */
export function statisticsOf(
  batch: Pick<Batch, 'entries' | 'present' | 'values' | 'indexes'>,
  column: Column,
  placed?: ValueAddresses,
): Statistics {
  const { order } = column
  const { entries, present, values, indexes } = batch
  const nulls = entries - present
  if (order === 'none' || present === 0) return { entries, nulls, nans: 0, bounds: undefined }
  const isLarge = byteLengthOf(values) > KERNEL_BYTES && (!indexes || pickedByteLength(values, indexes) > KERNEL_BYTES)
  if (isLarge && !placed && present > 1) {
    const ofPart = (from: number, to: number): Statistics => {
      const part = indexes
        ? { values, indexes: indexes.subarray(from, to) }
        : { values: sliceValues(values, from, to), indexes }
      return statisticsOf({ entries: to - from, present: to - from, ...part }, column)
    }
    return { ...combineStatistics(order, [ofPart(0, present >> 1), ofPart(present >> 1, present)]), entries, nulls }
  }
  const found = findExtremes(values, indexes, order, placed)
  const nans = found[4]
  const [min, max] = [bytesAt(found[0], found[1]), bytesAt(found[2], found[3])]
  return { entries, nulls, nans, bounds: nans < present ? { min: min.slice(), max: max.slice() } : undefined }
}

/** Scans the picked values, or all, and returns the address and length of each bound, and the number of NaNs. */
function findExtremes(
  values: Values,
  picks: Int32Array | undefined,
  order: SortOrder,
  placed?: ValueAddresses,
): Int32Array {
  if (picks && !placed && isWorthPicking(values, picks))
    return findExtremes(pickedValues(values, picks), undefined, order)
  beginCall()
  const { width } = values
  const result = allot(20)
  const { bytes, offsets } = placed ?? (picks ? copyValuesIn(values) : { bytes: copyIn(bytesOf(values)), offsets: 0 })
  const chosen = picks ? copyIn(picks) : 0
  let count = picks?.length ?? values.count
  if (order === 'bytes' || order === 'decimal') {
    if (picks) count = kernels.distinctPicks(chosen, count, allot(values.count), values.count)
    kernels.byteExtremes(bytes, offsets, width, chosen, count, order === 'decimal', result)
  } else kernels.numberExtremes(bytes, width, chosen, count, order === 'float', order === 'unsigned', result)
  return intsAt(result, 5)
}
