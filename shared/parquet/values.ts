import { ByteWriter, FormatError, NO_BYTES, viewOf, withCapacity } from './bytes.ts'
import { LIMITS } from './limits.ts'

/**
 * A column's non-null values, laid out as the PLAIN encoding has them, except that a boolean takes a byte.
 * Nothing interprets them on the way through, which is what keeps them exact.
 */
export interface Values {
  count: number
  /** Bytes for each value, or 0 where that varies. */
  width: number
  bytes: Uint8Array
  /** Where the width varies: value `i` is its 4-byte length and its content, from `offsets[i]` to `offsets[i + 1]`. */
  offsets: Int32Array
}

export const LENGTH_BYTES = 4
const NO_OFFSETS = new Int32Array(1)

export function fixedValues(bytes: Uint8Array, width: number): Values {
  return { count: bytes.length / width, width, bytes, offsets: NO_OFFSETS }
}

export function noValues(width: number): Values {
  return { count: 0, width, bytes: NO_BYTES, offsets: NO_OFFSETS }
}

export function startOf(values: Values, index: number): number {
  return values.width > 0 ? index * values.width : values.offsets[index]
}

export function byteLengthOf(values: Values): number {
  return startOf(values, values.count) - startOf(values, 0)
}

export function bytesOf(values: Values): Uint8Array {
  return values.bytes.subarray(startOf(values, 0), startOf(values, values.count))
}

export function sliceValues(values: Values, from: number, to: number): Values {
  const { width, bytes, offsets } = values
  if (width > 0) return fixedValues(bytes.subarray(from * width, to * width), width)
  return { count: to - from, width, bytes, offsets: offsets.subarray(from, to + 1) }
}

/** The bytes that the picked values take when laid end to end. */
export function pickedByteLength({ width, offsets }: Values, picks: Int32Array): number {
  if (width > 0) return picks.length * width
  let length = 0
  for (let i = 0; i < picks.length; i++) length += offsets[picks[i] + 1] - offsets[picks[i]]
  return length
}

export function checkDecodedSize(bytes: number): void {
  if (bytes > LIMITS.pageBytes)
    throw new FormatError(`a page decodes to more than the limit of ${LIMITS.pageBytes} bytes`)
}

// Below this, a loop is quicker than making the view that `set` needs.
const SHORT_VALUE = 96
const STRIDE = 16

export class ValueBuffer {
  readonly width: number
  readonly data = new ByteWriter()
  offsets = new Int32Array(64)
  count = 0

  constructor(width: number) {
    this.width = width
  }

  /** A view, good until the next change. */
  values(): Values {
    return { count: this.count, width: this.width, bytes: this.data.written(), offsets: this.offsets }
  }

  clear(): void {
    this.count = 0
    this.data.length = 0
  }

  append(values: Values): void {
    if (this.width === 0) {
      this.offsets = withCapacity(this.offsets, this.count + values.count + 1)
      const { offsets, count } = this
      const shift = this.data.length - values.offsets[0]
      for (let i = 1; i <= values.count; i++) offsets[count + i] = values.offsets[i] + shift
    }
    this.data.append(bytesOf(values))
    this.count += values.count
  }

  appendPicked(values: Values, picks: Int32Array): void {
    const length = pickedByteLength(values, picks)
    this.reserve(picks.length, length + STRIDE)
    const { width, data } = this
    if (width === 0) pickVariable(values, picks, data, this.offsets.subarray(this.count + 1))
    else if (width % 4 === 0) pickWords(viewOf(values.bytes), width, picks, data.view, data.length)
    else pickBytes(values.bytes, width, picks, data.bytes, data.length)
    data.length += length
    this.count += picks.length
  }

  /** Adds the value from `start` to `end` of `bytes`. */
  push(bytes: Uint8Array, start: number, end: number): void {
    this.reserve(1, end - start)
    const { data } = this
    const target = data.bytes
    if (end - start > SHORT_VALUE) target.set(bytes.subarray(start, end), data.length)
    else for (let from = start, to = data.length; from < end; ) target[to++] = bytes[from++]
    data.length += end - start
    this.count++
    if (this.width === 0) this.offsets[this.count] = data.length
  }

  private reserve(count: number, bytes: number): void {
    this.data.reserve(bytes)
    if (this.width === 0) this.offsets = withCapacity(this.offsets, this.count + count + 1)
  }
}

function pickWords(source: DataView, width: number, picks: Int32Array, target: DataView, at: number): void {
  for (let word = 0; word < width; word += 4) {
    for (let i = 0, to = at + word; i < picks.length; i++, to += width) {
      target.setInt32(to, source.getInt32(picks[i] * width + word, true), true)
    }
  }
}

function pickBytes(source: Uint8Array, width: number, picks: Int32Array, target: Uint8Array, at: number): void {
  for (let i = 0, to = at; i < picks.length; i++) {
    for (let from = picks[i] * width, end = from + width; from < end; ) target[to++] = source[from++]
  }
}

/** Copies in whole strides. What passes a value's end is overwritten by the next value. */
function pickVariable({ bytes, offsets }: Values, picks: Int32Array, data: ByteWriter, ends: Int32Array): void {
  const source = viewOf(bytes)
  const target = data.view
  const lastSafeEnd = bytes.length - STRIDE
  let at = data.length | 0
  for (let i = 0; i < picks.length; i++) {
    const start = offsets[picks[i]]
    const end = offsets[picks[i] + 1]
    if (end - start > SHORT_VALUE || end > lastSafeEnd) data.bytes.set(bytes.subarray(start, end), at)
    else {
      for (let from = start, to = at; from < end; from += STRIDE, to += STRIDE) {
        target.setInt32(to, source.getInt32(from, true), true)
        target.setInt32(to + 4, source.getInt32(from + 4, true), true)
        target.setInt32(to + 8, source.getInt32(from + 8, true), true)
        target.setInt32(to + 12, source.getInt32(from + 12, true), true)
      }
    }
    at += end - start
    ends[i] = at
  }
}
