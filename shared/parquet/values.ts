import { ByteWriter, NO_BYTES, roomyViewOf, withCapacity } from '../base/bytes.ts'
import { formatBytes } from '../base/quantities.ts'
import { allot, beginCall, copyIn, copyOut, kernels } from './kernels/kernels.ts'
import { LIMITS, TooLargeError } from './limits.ts'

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

/** Returns one value, without its length. */
export function contentAt(values: Values, index: number): Uint8Array {
  return values.bytes.subarray(
    startOf(values, index) + (values.width > 0 ? 0 : LENGTH_BYTES),
    startOf(values, index + 1),
  )
}

/** Lays out values that are given one by one, without their lengths. */
export function valuesOf(count: number, width: number, contentOf: (index: number) => Uint8Array): Values {
  const data = new ByteWriter()
  const offsets = new Int32Array(count + 1)
  for (let i = 0; i < count; i++) {
    const content = contentOf(i)
    checkDecodedSize(data.length + content.length)
    if (width === 0) data.int32(content.length)
    data.append(content)
    offsets[i + 1] = data.length
  }
  return { count, width, bytes: data.written(), offsets }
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

/** Counts the bytes that the picked values take when laid end to end. */
export function pickedByteLength({ width, offsets }: Values, picks: Int32Array): number {
  if (width > 0) return picks.length * width
  let length = 0
  for (let i = 0; i < picks.length; i++) length += offsets[picks[i] + 1] - offsets[picks[i]]
  return length
}

const longestEntries = new WeakMap<Values, number>()

/** Returns no less than the size of a dictionary's longest entry, with its length. */
export function longestEntry(dictionary: Values): number {
  let longest = longestEntries.get(dictionary)
  if (longest !== undefined) return longest
  const { count, offsets, width } = dictionary
  longest = width + LENGTH_BYTES
  for (let i = 0; width === 0 && i < count; i++) longest = Math.max(longest, offsets[i + 1] - offsets[i])
  longestEntries.set(dictionary, longest)
  return longest
}

export function checkDecodedSize(bytes: number): void {
  if (bytes > LIMITS.pageBytes)
    throw new TooLargeError(`a page decodes to over ${formatBytes(LIMITS.pageBytes)}, more than firn can decode`)
}

// Below this, a loop is quicker than making the view that `set` needs.
export const SHORT_VALUE = 96
/** A pick in JavaScript takes about as long as copying this many bytes for the kernel does. */
const BYTES_PER_PICK = 512

/** The kernels' memory never shrinks, so more than this is not copied there at once. */
export const KERNEL_BYTES = 16 * 1024 * 1024

/** Tells whether the values are not worth copying for a kernel: so few are picked, or they are so large. */
function isSparse(values: Values, picks: Int32Array): boolean {
  return byteLengthOf(values) > Math.min(picks.length * BYTES_PER_PICK, KERNEL_BYTES)
}

/** Tells whether a kernel had better get the picked values than all of them. Repeated picks can be the larger. */
export function isWorthPicking(values: Values, picks: Int32Array): boolean {
  return isSparse(values, picks) && pickedByteLength(values, picks) <= byteLengthOf(values)
}

/** Where values lie in the kernels' memory. The offsets count from `bytes`. */
export interface ValueAddresses {
  bytes: number
  offsets: number
}

export function copyValuesIn(values: Values): ValueAddresses {
  const { width, offsets, count } = values
  const bytes = copyIn(bytesOf(values)) - startOf(values, 0)
  return { bytes, offsets: width > 0 ? 0 : copyIn(offsets.subarray(0, count + 1)) }
}

export function pickedValues(values: Values, picks: Int32Array): Values {
  const picked = new ValueBuffer(values.width)
  picked.appendPicked(values, picks)
  return picked.values()
}

export class ValueBuffer {
  readonly width: number
  readonly data = new ByteWriter()
  offsets = new Int32Array(64)
  count = 0

  constructor(width: number) {
    this.width = width
  }

  /** Returns a view that is valid until the next change. */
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
    const { width, data } = this
    if (isSparse(values, picks)) {
      this.reserve(picks.length, pickedByteLength(values, picks) + 4)
      const view = roomyViewOf(values.bytes)
      for (const pick of picks) this.push(view, startOf(values, pick), startOf(values, pick + 1))
      return
    }
    beginCall()
    const { bytes, offsets } = copyValuesIn(values)
    const ends = copyIn(picks)
    const length = width > 0 ? picks.length * width : kernels.pickedLength(offsets, ends, picks.length)
    this.reserve(picks.length, length)
    const picked = allot(length)
    kernels.pick(bytes, offsets, width, ends, picks.length, picked, data.length)
    copyOut(picked, data.bytes, data.length, length)
    if (width === 0) copyOut(ends, this.offsets, this.count + 1, picks.length)
    data.length += length
    this.count += picks.length
  }

  /** Adds the value from `start` to `end` of `source`. */
  push(source: DataView, start: number, end: number): void {
    // A spare word keeps the loop clear of the view's end.
    this.reserve(1, end - start + 4)
    const { data } = this
    if (end - start > SHORT_VALUE) {
      data.bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), data.length)
    } else {
      const { view } = data
      let from = start
      let to = data.length
      for (; from + 4 <= end; from += 4, to += 4) view.setInt32(to, source.getInt32(from, true), true)
      for (; from < end; from++, to++) view.setUint8(to, source.getUint8(from))
    }
    data.length += end - start
    this.count++
    if (this.width === 0) this.offsets[this.count] = data.length
  }

  private reserve(count: number, bytes: number): void {
    this.data.reserve(bytes)
    if (this.width === 0) this.offsets = withCapacity(this.offsets, this.count + count + 1)
  }
}
