// Changes the type of plain values, in 32-bit words.
import { viewOf } from '../base/bytes.ts'
import { checkDecodedSize, fixedValues, LENGTH_BYTES, noValues, startOf, type Values } from './values.ts'

/** A value that has no exact counterpart. The message goes on from "column x". */
export class InexactError extends Error {
  override name = 'InexactError'
}

const WORD = 2 ** 32
export const SECONDS_PER_DAY = 86_400
export const JULIAN_DAY_OF_1970 = 2_440_588
const NANOS_PER_DAY = 86_400e9
const TOO_LARGE = "holds a value outside the range of the table's type"

export function allocate(count: number, width: number): Values {
  checkDecodedSize(count * width)
  return fixedValues(new Uint8Array(count * width), width)
}

export function checkAbsent({ count }: Values, width: number): Values {
  if (count > 0) throw new InexactError('holds a value although its type has none')
  return noValues(width)
}

export function checkNotNegative(values: Values): Values {
  const { bytes, width, count } = values
  for (let top = width - 1; top < count * width; top += width) if (bytes[top] > 0x7f) throw new InexactError(TOO_LARGE)
  return values
}

export function widenFloats({ bytes, count }: Values): Values {
  const widened = allocate(count, 8)
  const [source, target] = [viewOf(bytes), viewOf(widened.bytes)]
  for (let i = 0; i < count; i++) {
    const value = source.getFloat32(i * 4, true)
    if (!Number.isNaN(value)) target.setFloat64(i * 8, value, true)
    else {
      // As a processor does it: the sign and the payload stay, and the NaN becomes a quiet one.
      const bits = source.getInt32(i * 4, true)
      target.setInt32(i * 8, bits << 29, true)
      target.setInt32(i * 8 + 4, (bits & 0x80000000) | 0x7ff80000 | ((bits & 0x7fffff) >>> 3), true)
    }
  }
  return widened
}

/**
 * Stores a 64-bit integer from its exact low word and a double that is near it. The double is off by a few thousand at
 * most, which is too little to change the high word.
 */
export function setLong(target: DataView, index: number, low: number, near: number): void {
  const high = Math.round((near - (low >>> 0)) / WORD)
  if (high !== (high | 0)) throw new InexactError(TOO_LARGE)
  target.setInt32(index * 8, low, true)
  target.setInt32(index * 8 + 4, high, true)
}

/** Multiplies INT32 or INT64 values into INT64. */
export function scaleIntegers({ bytes, count, width }: Values, factor: number): Values {
  const scaled = allocate(count, 8)
  const [source, target] = [viewOf(bytes), viewOf(scaled.bytes)]
  const lowFactor = factor | 0
  for (let i = 0; i < count; i++) {
    const low = source.getInt32(i * width, true)
    const near = width === 4 ? low : source.getInt32(i * 8 + 4, true) * WORD + (low >>> 0)
    setLong(target, i, Math.imul(low, lowFactor), near * factor)
  }
  return scaled
}

/** Divides INT64 times by a factor of at most a million. */
export function coarsenTimes({ bytes, count }: Values, divisor: number): Values {
  const coarse = allocate(count, 8)
  const [source, target] = [viewOf(bytes), viewOf(coarse.bytes)]
  for (let i = 0; i < count; i++) {
    const high = source.getInt32(i * 8 + 4, true)
    const highPart = Math.floor(high / divisor)
    const lowPart = ((high - highPart * divisor) * WORD + source.getUint32(i * 8, true)) / divisor
    if (!Number.isInteger(lowPart)) throw new InexactError("holds a time finer than the table's type")
    target.setUint32(i * 8, lowPart, true)
    target.setInt32(i * 8 + 4, highPart, true)
  }
  return coarse
}

/** Converts INT96, which is the nanoseconds of the day and then the Julian day, to INT64 timestamps. */
export function int96ToTimestamps({ bytes, count }: Values, perSecond: number): Values {
  const timestamps = allocate(count, 8)
  const [source, target] = [viewOf(bytes), viewOf(timestamps.bytes)]
  const nanosPerUnit = 1e9 / perSecond
  const perDay = NANOS_PER_DAY / nanosPerUnit
  const lowPerDay = perDay | 0
  for (let i = 0; i < count; i++) {
    const nanos = source.getInt32(i * 12 + 4, true) * WORD + source.getUint32(i * 12, true)
    const days = source.getInt32(i * 12 + 8, true) - JULIAN_DAY_OF_1970
    const units = nanos / nanosPerUnit
    if (Math.abs(nanos) > NANOS_PER_DAY) throw new InexactError('holds an INT96 timestamp with no valid time of day')
    if (!Number.isInteger(units)) throw new InexactError("holds an INT96 timestamp finer than the table's type")
    setLong(target, i, (Math.imul(days, lowPerDay) + (units | 0)) | 0, days * perDay + units)
  }
  return timestamps
}

/** Resizes two's complement numbers, which are little-endian in an INT32 or INT64 and big-endian in bytes. */
export function resizeDecimals(values: Values, isLittle: boolean, width: number, toLittle: boolean): Values {
  const resized = allocate(values.count, width)
  const [source, target] = [values.bytes, resized.bytes]
  const header = values.width > 0 ? 0 : LENGTH_BYTES
  const [step, targetStep] = [isLittle ? 1 : -1, toLittle ? 1 : -1]
  for (let i = 0; i < values.count; i++) {
    const start = startOf(values, i) + header
    const length = startOf(values, i + 1) - start
    if (length === 0) throw new InexactError('holds a decimal of no bytes')
    // Both are where the least significant byte lies.
    const from = isLittle ? start : start + length - 1
    const to = toLittle ? i * width : (i + 1) * width - 1
    const sign = source[from + (length - 1) * step] > 0x7f ? 0xff : 0
    for (let k = 0; k < width; k++) target[to + k * targetStep] = k < length ? source[from + k * step] : sign
    let lost = (target[to + (width - 1) * targetStep] ^ sign) & 0x80
    for (let k = width; k < length; k++) lost |= source[from + k * step] ^ sign
    if (lost !== 0) throw new InexactError(TOO_LARGE)
  }
  return resized
}
