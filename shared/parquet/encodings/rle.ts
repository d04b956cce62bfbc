// The hybrid of runs and bit-packed groups that holds levels, dictionary indexes and booleans.
import { ByteReader, type ByteWriter, FormatError, viewOf } from '../bytes.ts'

type Numbers = Uint8Array | Int32Array

const GROUP = 8
/** As many groups as a one-byte header can count, which is where other writers stop. */
const MAX_PACKED = 63 * GROUP
/** A value this wide still lies within four bytes, wherever in a byte it begins. */
const MAX_FAST_WIDTH = 25

export function bitWidthOf(maxValue: number): number {
  return 32 - Math.clz32(maxValue)
}

/** Up to 32 bits, least significant first, from `bit` bits past byte `start`. */
export function readBits(bytes: Uint8Array, start: number, bit: number, width: number): number {
  let at = start + (bit >>> 3)
  let value = width > 0 ? bytes[at] >>> (bit & 7) : 0
  for (let have = 8 - (bit & 7); have < width; have += 8) value |= bytes[++at] << have
  return width < 32 ? value & ~(-1 << width) : value
}

/** Fills `out`, and throws unless every number is below `limit`. */
export function decodeRle(bytes: Uint8Array, width: number, limit: number, out: Numbers): void {
  if (width > 32) throw new FormatError(`${width} is not a valid bit width`)
  const reader = new ByteReader(bytes)
  const view = viewOf(bytes)
  for (let done = 0; done < out.length; ) {
    const header = reader.varint()
    const isPacked = header % 2 === 1
    const count = Math.min(isPacked ? (header - 1) * 4 : header / 2, out.length - done) | 0
    let highest: number
    if (isPacked) {
      // Some writers do not pad the last group.
      const start = reader.advance(Math.ceil((count * width) / 8))
      highest = unpack(bytes, view, start, width, out, done, count)
    } else {
      highest = reader.littleEndian((width + 7) >> 3)
      out.fill(highest, done, done + count)
    }
    if (highest >= limit && count > 0) throw new FormatError('a level or dictionary index is out of range')
    done += count
  }
}

/** Returns the highest number unpacked. */
function unpack(
  bytes: Uint8Array,
  view: DataView,
  start: number,
  width: number,
  out: Numbers,
  at: number,
  count: number,
): number {
  let highest = 0
  let i = 0
  if (width > 0 && width <= MAX_FAST_WIDTH) {
    const mask = (1 << width) - 1
    const safe = Math.min(count, Math.floor(((bytes.length - start - 4) * 8) / width)) | 0
    for (let bit = 0; i < safe; i++, bit += width) {
      const value = (view.getInt32(start + (bit >>> 3), true) >>> (bit & 7)) & mask
      out[at + i] = value
      if (value > highest) highest = value
    }
  }
  for (; i < count; i++) {
    const value = readBits(bytes, start, i * width, width) >>> 0
    out[at + i] = value
    if (value > highest) highest = value
  }
  return highest
}

/** Whether the data opens with one run of at least `count` times `value`, as levels without a null do. */
export function isOneRun(bytes: Uint8Array, value: number, count: number): boolean {
  const reader = new ByteReader(bytes)
  const header = reader.varint()
  return header % 2 === 0 && header / 2 >= count && reader.byte() === value
}

/** The deprecated BIT_PACKED encoding of levels: no runs, and the most significant bit first. */
export function decodeBitPacked(reader: ByteReader, width: number, limit: number, out: Uint8Array): void {
  const bytes = reader.take(Math.ceil((out.length * width) / 8))
  for (let i = 0, bit = 0; i < out.length; i++) {
    let value = 0
    for (let end = bit + width; bit < end; bit++) value = (value << 1) | ((bytes[bit >>> 3] >> (7 - (bit & 7))) & 1)
    if (value >= limit) throw new FormatError('a level is out of range')
    out[i] = value
  }
}

export function encodeRun(out: ByteWriter, value: number, count: number, width: number): void {
  out.varint(count * 2)
  for (let bit = 0; bit < width; bit += 8) out.byte(value >>> bit)
}

/** For widths of 1 to 24. */
export function encodeRle(out: ByteWriter, numbers: Numbers, width: number): void {
  const count = numbers.length
  let packedFrom = 0
  let at = 0
  while (at + GROUP <= count) {
    const value = numbers[at]
    let end = at + 1
    if (numbers[at + GROUP - 1] === value) while (end < count && numbers[end] === value) end++
    if (end - at >= GROUP) {
      encodePacked(out, numbers, packedFrom, at, width)
      encodeRun(out, value, end - at, width)
      at = end
      packedFrom = end
    } else at += GROUP
  }
  encodePacked(out, numbers, packedFrom, count, width)
}

function encodePacked(out: ByteWriter, numbers: Numbers, from: number, to: number, width: number): void {
  for (let start = from; start < to; start += MAX_PACKED) {
    const end = Math.min(start + MAX_PACKED, to)
    const groups = (end - start + GROUP - 1) >> 3
    out.byte(groups * 2 + 1)
    packBits(out, numbers, start, end, width, groups * width)
  }
}

/** Writes `length` bytes: the numbers, of up to 24 bits each, and then zeros. */
export function packBits(
  out: ByteWriter,
  numbers: Numbers,
  from: number,
  to: number,
  width: number,
  length: number,
): void {
  out.reserve(length + 4)
  const { view } = out
  const end = out.length + length
  let at = out.length
  let pending = 0
  let bits = 0
  for (let i = from; i < to; i++) {
    const value = numbers[i]
    pending |= value << bits
    bits += width
    if (bits >= 32) {
      view.setInt32(at, pending, true)
      at += 4
      bits -= 32
      pending = value >>> (width - bits)
    }
  }
  view.setInt32(at, pending, true)
  if (at + 4 < end) out.bytes.fill(0, at + 4, end)
  out.length = end
}
