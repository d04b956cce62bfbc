// The RLE/bit-packing hybrid, which holds levels, dictionary indexes and booleans.
import { ByteReader, type ByteWriter, FormatError } from '../../base/bytes.ts'
import { allot, beginCall, copyIn, copyOut, kernels, type Numbers } from '../kernels/kernels.ts'

const GROUP = 8
/** Indexed by the code that the decoder returns. */
const PROBLEMS = [undefined, 'data ends too early', 'a level or dictionary index is out of range']

export function bitWidthOf(maxValue: number): number {
  return 32 - Math.clz32(maxValue)
}

/** Reads up to 32 bits, least significant first, from `bit` bits past byte `start`. */
export function readBits(bytes: Uint8Array, start: number, bit: number, width: number): number {
  let at = start + (bit >>> 3)
  let value = width > 0 ? bytes[at] >>> (bit & 7) : 0
  for (let have = 8 - (bit & 7); have < width; have += 8) value |= bytes[++at] << have
  return width < 32 ? value & ~(-1 << width) : value
}

/** Fills `out`, and throws unless every number is below `limit`. */
export function decodeRle(bytes: Uint8Array, width: number, limit: number, out: Numbers): void {
  if (width > 32) throw new FormatError(`${width} is not a valid bit width`)
  beginCall()
  const from = copyIn(bytes)
  const to = allot(out.byteLength)
  const problem = kernels.decodeRle(from, from + bytes.length, width, limit, to, out.length, out.BYTES_PER_ELEMENT)
  if (problem) throw new FormatError(PROBLEMS[problem])
  copyOut(to, out, 0, out.length)
}

/** Tells whether the data opens with one run of at least `count` times `value`, as levels without a null do. */
export function isOneRun(bytes: Uint8Array, value: number, count: number): boolean {
  const reader = new ByteReader(bytes)
  const header = reader.varint()
  return header % 2 === 0 && header / 2 >= count && reader.byte() === value
}

/** Decodes the deprecated BIT_PACKED encoding of levels: no runs, and the most significant bit first. */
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

/** Encodes numbers with a bit width of 1 to 24. */
export function encodeRle(out: ByteWriter, numbers: Numbers, width: number): void {
  beginCall()
  const from = copyIn(numbers)
  // A group takes a header and `width` bytes at most, and so does each group's share of a run.
  const to = allot(Math.ceil(numbers.length / GROUP) * (width + 1))
  const length = kernels.encodeRle(from, numbers.length, numbers.BYTES_PER_ELEMENT, width, to)
  out.reserve(length)
  copyOut(to, out.bytes, out.length, length)
  out.length += length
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
