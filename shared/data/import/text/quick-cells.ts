// Writes the usual spellings of values straight into Parquet's plain form, with no string or bigint in between. Each
// writer takes only what `parseCell` would, with the same result, and leaves everything else to it.
import type { ByteWriter } from '../../../base/bytes.ts'
import { epochDayOf } from '../../../iceberg/calendar.ts'
import { decimalBytes, type PrimitiveType } from '../../../iceberg/schema.ts'
import type { CellOptions } from './cells.ts'
import { isHalfway } from './numbers.ts'
import { type OffsetAt, offsetsOf } from './times.ts'

/** Appends the value that a range of the text spells. Returns false, with nothing written, if it is not sure. */
export type QuickCell = (text: string, start: number, end: number, out: ByteWriter) => boolean

const [SPACE, PLUS, MINUS, POINT, ZERO, COLON, T, Z] = [...' +-.0:TZ'].map((char) => char.charCodeAt(0))
/** All the powers of ten that a double holds exactly. */
const POWERS = Array.from({ length: 23 }, (_, i) => Number(`1e${i}`))
const EXACT_DIGITS = 15
/** Safely below 2^63, whatever a double's rounding. */
const LONG_BOUND = 9.2e18
/** From this length, a call to the encoder is quicker than a loop. */
const LONG_STRING = 40
const encoder = new TextEncoder()

/** Appends `head * factor + tail` as 64 bits. The low half is exact in 32-bit arithmetic, and fixes the high half. */
function writeLong(out: ByteWriter, head: number, factor: number, tail: number): void {
  const low = (Math.imul(head, factor) + tail) >>> 0
  out.reserve(8)
  out.view.setUint32(out.length, low, true)
  out.view.setInt32(out.length + 4, Math.round((head * factor + tail - low) / 2 ** 32), true)
  out.length += 8
}

/** Writes an integer or a decimal whose unscaled size is below `bound`. More than 8 bytes are big-endian. */
function scaled(scale: number, bound: number, width: number): QuickCell {
  return (text, start, end, out) => {
    const sign = text.charCodeAt(start) === MINUS ? -1 : 1
    let head = 0
    let tail = 0
    let factor = 1
    let digits = 0
    let point = -1
    for (let at = sign < 0 ? start + 1 : start; at < end; at++) {
      const digit = text.charCodeAt(at) - ZERO
      if (digit < 0 || digit > 9) {
        if (digit !== POINT - ZERO || point >= 0) return false
        point = digits
      } else if (++digits <= EXACT_DIGITS) head = head * 10 + digit
      else {
        tail = tail * 10 + digit
        factor *= 10
      }
    }
    const padding = scale - (point < 0 ? 0 : digits - point)
    if (digits === 0 || padding < 0 || padding > 9) return false
    factor *= POWERS[padding]
    tail *= POWERS[padding]
    if (factor > 1e9 || head * factor + tail >= bound) return false
    if (width === 4) out.int32(sign * head * factor + sign * tail)
    else writeLong(out, sign * head, factor, sign * tail)
    if (width > 8) widen(out, width)
    return true
  }
}

function widen(out: ByteWriter, width: number): void {
  const at = out.length - 8
  const low = out.view.getInt32(at, true)
  const high = out.view.getInt32(at + 4, true)
  out.reserve(width - 8)
  out.length = at + width
  for (let i = at; i < out.length - 8; i++) out.bytes[i] = high >> 31
  out.view.setInt32(out.length - 8, high)
  out.view.setInt32(out.length - 4, low)
}

function floating(width: 4 | 8): QuickCell {
  return (text, start, end, out) => {
    const isNegative = text.charCodeAt(start) === MINUS
    let whole = 0
    let digits = 0
    let point = -1
    for (let at = isNegative ? start + 1 : start; at < end; at++) {
      const digit = text.charCodeAt(at) - ZERO
      if (digit >= 0 && digit <= 9) {
        whole = whole * 10 + digit
        digits++
      } else if (digit === POINT - ZERO && point < 0) point = digits
      else return false
    }
    const places = point < 0 ? 0 : digits - point
    if (digits === 0 || places >= POWERS.length) return false
    // Both are exact, so the quotient is rounded once.
    let value = (isNegative ? -whole : whole) / POWERS[places]
    if (whole > Number.MAX_SAFE_INTEGER) {
      const spelled = text.slice(start, end)
      value = Number(spelled)
      if (width === 4 || String(value) !== spelled) return false
    }
    out.reserve(width)
    if (width === 8) out.view.setFloat64(out.length, value, true)
    else if (whole > 1e12 || isHalfway(value) || Math.abs(value - Math.fround(value)) * POWERS[places] > 0.99)
      return false
    else out.view.setFloat32(out.length, value, true)
    out.length += width
    return true
  }
}

/** Reads two digits. Anything else gives a number too large for any part of a date. */
function pair(text: string, at: number): number {
  const tens = text.charCodeAt(at) - ZERO
  const ones = text.charCodeAt(at + 1) - ZERO
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : 10_000
}

const UNKNOWN = 2 ** 30
/** By month since the year 0, filled as they are met. */
let monthStarts: Int32Array | undefined

function monthStart(months: number): number {
  monthStarts ??= new Int32Array(12 * 10_000 + 1).fill(UNKNOWN)
  if (monthStarts[months] === UNKNOWN)
    monthStarts[months] = epochDayOf({ year: Math.floor(months / 12), month: (months % 12) + 1, day: 1 }) ?? UNKNOWN
  return monthStarts[months]
}

function dayAt(text: string, at: number): number {
  const year = pair(text, at) * 100 + pair(text, at + 2)
  const month = pair(text, at + 5)
  const day = pair(text, at + 8)
  if (text.charCodeAt(at + 4) !== MINUS || text.charCodeAt(at + 7) !== MINUS) return UNKNOWN
  if (year > 9999 || month < 1 || month > 12 || day < 1) return UNKNOWN
  const epochDay = monthStart(year * 12 + month - 1) + day - 1
  return day <= 28 || epochDay < monthStart(year * 12 + month) ? epochDay : UNKNOWN
}

const date: QuickCell = (text, start, end, out) => {
  const day = end - start === 10 ? dayAt(text, start) : UNKNOWN
  if (day !== UNKNOWN) out.int32(day)
  return day !== UNKNOWN
}

/** Reads `Z` or `+01:00` as seconds. */
function statedOffset(text: string, at: number, end: number): number | undefined {
  const mark = text.charCodeAt(at)
  if (end - at === 1) return mark === Z ? 0 : undefined
  if (end - at !== 6 || (mark !== PLUS && mark !== MINUS) || text.charCodeAt(at + 3) !== COLON) return undefined
  const hours = pair(text, at + 1)
  const minutes = pair(text, at + 4)
  return hours > 17 || minutes > 59 ? undefined : (mark === PLUS ? 60 : -60) * (hours * 60 + minutes)
}

/** `offsetAt` is absent for a type that has no zone. */
function timestamp(offsetAt: OffsetAt | undefined): QuickCell {
  return (text, start, end, out) => {
    if (end - start < 19) return false
    const day = dayAt(text, start)
    const mark = text.charCodeAt(start + 10)
    const hours = pair(text, start + 11)
    const minutes = pair(text, start + 14)
    const seconds = pair(text, start + 17)
    if (day === UNKNOWN || (mark !== T && mark !== SPACE) || hours > 23 || minutes > 59 || seconds > 59) return false
    if (text.charCodeAt(start + 13) !== COLON || text.charCodeAt(start + 16) !== COLON) return false
    let at = start + 19
    let micros = 0
    if (at < end && text.charCodeAt(at) === POINT) {
      let places = 0
      for (at++; at < end && places < 6; at++, places++) {
        const digit = text.charCodeAt(at) - ZERO
        if (digit < 0 || digit > 9) break
        micros = micros * 10 + digit
      }
      if (places === 0) return false
      micros *= POWERS[6 - places]
    }
    const wall = day * 86_400 + hours * 3600 + minutes * 60 + seconds
    const offset = at === end ? (offsetAt ? offsetAt(wall) : 0) : offsetAt && statedOffset(text, at, end)
    if (offset !== undefined) writeLong(out, wall - offset, 1_000_000, micros)
    return offset !== undefined
  }
}

const boolean: QuickCell = (text, start, end, out) => {
  const isTrue = end - start === 4 && text.startsWith('true', start)
  if (!isTrue && !(end - start === 5 && text.startsWith('false', start))) return false
  out.byte(isTrue ? 1 : 0)
  return true
}

function string(maxLength: number): QuickCell {
  return (text, start, end, out) => {
    if (end - start > maxLength) return false
    out.reserve(4 + 3 * (end - start))
    const { bytes } = out
    let to = out.length + 4
    let at = start
    for (const last = end - start < LONG_STRING ? end : start; at < last; at++) {
      const code = text.charCodeAt(at)
      if (code > 127) break
      bytes[to++] = code
    }
    if (at < end) {
      const rest = text.slice(at, end)
      const { written } = encoder.encodeInto(rest, bytes.subarray(to))
      if (written > rest.length && /\p{Surrogate}/u.test(rest)) return false
      to += written
    }
    out.view.setInt32(out.length, to - out.length - 4, true)
    out.length = to
    return true
  }
}

export const neverQuick: QuickCell = () => false

export function quickCell(type: PrimitiveType, { limit, timeZone }: CellOptions): QuickCell {
  switch (type.kind) {
    case 'string':
      return limit?.isPadded ? neverQuick : string(limit?.maxLength ?? Number.POSITIVE_INFINITY)
    case 'boolean':
      return boolean
    case 'int':
      return scaled(0, 2 ** ((limit?.bits ?? 32) - 1), 4)
    case 'long':
      return scaled(0, LONG_BOUND, 8)
    case 'decimal': {
      const { precision, scale } = type
      const width = precision > 18 ? decimalBytes(precision) : precision > 9 ? 8 : 4
      return scaled(scale, precision > 18 ? LONG_BOUND : POWERS[precision] * (1 - 2 ** -50), width)
    }
    case 'float':
      return floating(4)
    case 'double':
      return floating(8)
    case 'date':
      return date
    case 'timestamp':
      return timestamp(undefined)
    case 'timestamptz':
      return timestamp(offsetsOf(timeZone))
    default:
      return neverQuick
  }
}
