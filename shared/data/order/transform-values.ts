// Applies Iceberg's transforms to a column's physical values, with no BigInt, string or array per cell.

import { viewOf } from '../../base/bytes.ts'
import { civilDate } from '../../iceberg/calendar.ts'
import type { PrimitiveType } from '../../iceberg/schema.ts'
import type { Transform } from '../../iceberg/transforms.ts'
import { fixedValues, LENGTH_BYTES, startOf, type Values } from '../../parquet/values.ts'

/** The result of the last `divide`: the quotient's two words, and the remainder. */
const division = new Float64Array(3)

/** Floors a 64-bit integer by a divisor below 2^32, in steps that a double holds exactly. */
function divide(view: DataView, at: number, divisor: number): void {
  const high = view.getInt32(at + 4, true)
  const top = Math.floor(high / divisor)
  const upper = (high - top * divisor) * 65536 + view.getUint16(at + 2, true)
  const middle = Math.floor(upper / divisor)
  const lower = (upper - middle * divisor) * 65536 + view.getUint16(at, true)
  const bottom = Math.floor(lower / divisor)
  division[0] = top
  division[1] = middle * 65536 + bottom
  division[2] = lower - bottom * divisor
}

function asValues(ints: Int32Array): Values {
  return fixedValues(new Uint8Array(ints.buffer), 4)
}

function hasNanos({ kind }: PrimitiveType): boolean {
  return kind === 'timestamp_ns' || kind === 'timestamptz_ns'
}

/** Computes hours or days since 1970. */
function periodsOf({ count, bytes }: Values, source: PrimitiveType, seconds: number): Int32Array {
  const view = viewOf(bytes)
  const periods = new Int32Array(count)
  const [isDate, perSecond] = [source.kind === 'date', hasNanos(source) ? 1e9 : 1e6]
  for (let i = 0; i < count; i++) {
    if (isDate) periods[i] = view.getInt32(i * 4, true) * (86_400 / seconds)
    else {
      divide(view, i * 8, perSecond)
      periods[i] = Math.floor((division[0] * 2 ** 32 + division[1]) / seconds)
    }
  }
  return periods
}

/** Converts days since 1970 to periods of `months` months. */
function calendarPeriods(days: Int32Array, months: number): Int32Array {
  const known = new Map<number, number>()
  return days.map((day) => {
    let period = known.get(day)
    if (period === undefined) {
      const { year, month } = civilDate(day)
      period = Math.floor(((year - 1970) * 12 + month - 1) / months)
      known.set(day, period)
    }
    return period
  })
}

function scramble(word: number): number {
  const product = Math.imul(word, 0xcc9e2d51)
  return Math.imul((product << 15) | (product >>> 17), 0x1b873593)
}

/** Computes 32-bit Murmur3 of a range. The library's takes a whole array, which each cell would have to allocate. */
function murmur3(view: DataView, start: number, end: number): number {
  let hash = 0
  let at = start
  for (; at + 4 <= end; at += 4) {
    hash ^= scramble(view.getInt32(at, true))
    hash = (Math.imul((hash << 13) | (hash >>> 19), 5) + 0xe6546b64) | 0
  }
  let tail = 0
  for (let shift = 0; at < end; at++, shift += 8) tail |= view.getUint8(at) << shift
  hash ^= scramble(tail) ^ (end - start)
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return hash ^ (hash >>> 16)
}

/** Hashes a big-endian number in the fewest bytes that hold it. */
function hashUnscaled(view: DataView, start: number, end: number): number {
  let at = start
  while (at + 1 < end && view.getInt8(at) === view.getInt8(at + 1) >> 7) at++
  return murmur3(view, at, end)
}

const long = new DataView(new ArrayBuffer(8))

function hasherOf(values: Values, source: PrimitiveType): (index: number) => number {
  const { width } = values
  const view = viewOf(values.bytes)
  if (source.kind === 'decimal' && source.precision > 18) return (i) => hashUnscaled(view, i * width, (i + 1) * width)
  if (source.kind === 'decimal')
    return (i) => {
      for (let byte = 0; byte < width; byte++) long.setUint8(width - 1 - byte, view.getUint8(i * width + byte))
      return hashUnscaled(long, 0, width)
    }
  if (source.kind === 'int' || source.kind === 'date')
    return (i) => {
      long.setInt32(0, view.getInt32(i * 4, true), true)
      long.setInt32(4, view.getInt32(i * 4, true) >> 31, true)
      return murmur3(long, 0, 8)
    }
  if (hasNanos(source))
    return (i) => {
      divide(view, i * 8, 1000)
      long.setUint32(0, division[1], true)
      long.setInt32(4, division[0], true)
      return murmur3(long, 0, 8)
    }
  const header = width > 0 ? 0 : LENGTH_BYTES
  return (i) => murmur3(view, startOf(values, i) + header, startOf(values, i + 1))
}

function buckets(values: Values, source: PrimitiveType, count: number): Int32Array {
  const hash = hasherOf(values, source)
  return new Int32Array(values.count).map((_, i) => (hash(i) & 0x7fffffff) % count)
}

/** Subtracts the remainder from two's complement numbers of any width and either byte order. */
function truncateNumbers({ count, width, bytes: source }: Values, isBigEndian: boolean, step: number): Values {
  const bytes = new Uint8Array(source.subarray(0, count * width))
  const towardsLow = isBigEndian ? 1 : -1
  for (let i = 0; i < count; i++) {
    let at = isBigEndian ? i * width : (i + 1) * width - 1
    let rest = bytes[at] > 0x7f ? step - 1 : 0
    for (let left = width; left > 0; left--, at += towardsLow) {
      rest = rest * 256 + bytes[at]
      rest -= Math.floor(rest / step) * step
    }
    for (let left = width; left > 0 && rest > 0; left--) {
      at -= towardsLow
      const difference = bytes[at] - rest
      bytes[at] = difference
      rest = -Math.floor(difference / 256)
    }
  }
  return fixedValues(bytes, width)
}

/** Cuts text after `length` code points, and binary after `length` bytes. */
function truncateBytes({ count, bytes: source, offsets: starts }: Values, isText: boolean, length: number): Values {
  const bytes = new Uint8Array(starts[count] - starts[0])
  const view = viewOf(bytes)
  const offsets = new Int32Array(count + 1)
  for (let i = 0; i < count; i++) {
    let at = offsets[i] + LENGTH_BYTES
    for (let from = starts[i] + LENGTH_BYTES, left = length; from < starts[i + 1]; from++) {
      if (!(isText && source[from] >> 6 === 0b10) && left-- === 0) break
      bytes[at++] = source[from]
    }
    view.setInt32(offsets[i], at - offsets[i] - LENGTH_BYTES, true)
    offsets[i + 1] = at
  }
  return { count, width: 0, bytes, offsets }
}

/** Applies a transform that suits the type. Identity and truncate keep the physical type, and the others give INT32. */
export function transformValues(transform: Transform, source: PrimitiveType, values: Values): Values {
  switch (transform.kind) {
    case 'bucket':
      return asValues(buckets(values, source, transform.width))
    case 'truncate':
      if (values.width === 0) return truncateBytes(values, source.kind === 'string', transform.width)
      return truncateNumbers(values, source.kind === 'decimal' && source.precision > 18, transform.width)
    case 'hour':
      return asValues(periodsOf(values, source, 3600))
    case 'day':
      return asValues(periodsOf(values, source, 86_400))
    case 'month':
    case 'year':
      return asValues(calendarPeriods(periodsOf(values, source, 86_400), transform.kind === 'year' ? 12 : 1))
    default:
      return values
  }
}

export function suits(transform: Transform, { kind }: PrimitiveType): boolean {
  switch (transform.kind) {
    case 'identity':
    case 'void':
      return true
    case 'unknown':
      return false
    case 'bucket':
      return kind !== 'boolean' && kind !== 'float' && kind !== 'double'
    case 'truncate':
      return ['int', 'long', 'decimal', 'string', 'binary'].includes(kind)
    default:
      return kind.startsWith('timestamp') || (kind === 'date' && transform.kind !== 'hour')
  }
}
