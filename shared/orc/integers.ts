// Both versions of the integer run-length encoding. A value is two 32-bit words, the low one first, and sums wrap
// around at 64 bits as the writers' do.
import { FormatError } from '../base/bytes.ts'
import type { RunEncoding } from './runs.ts'
import { endsEarly, type Stream } from './stream.ts'

const MIN_REPEAT = 3
const MAX_RUN = 512
const MAX_PATCHES = 31
/** The widths in bits that five bits can name. */
const WIDTHS = [...Array.from({ length: 24 }, (_, i) => i + 1), 26, 28, 30, 32, 40, 48, 56, 64]
const SHORT_REPEAT = 0
const DIRECT = 1
const PATCHED_BASE = 2

const operand = new Int32Array(2)
const patches = new Int32Array(MAX_PATCHES * 2)

const malformed = (): FormatError => new FormatError('a run of integers is malformed')

function readVarint(stream: Stream, out: Int32Array, at: number): void {
  const { bytes } = stream
  let from = stream.at
  let low = 0
  let high = 0
  for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    if (shift > 63) throw malformed()
    byte = bytes[from++]
    const bits = byte & 0x7f
    if (shift < 32) low |= bits << shift
    if (shift >= 28) high |= shift === 28 ? bits >>> 4 : bits << (shift - 32)
  }
  if (from > stream.end) throw endsEarly()
  stream.at = from
  out[at] = low
  out[at + 1] = high
}

/** Reads big-endian values of `width` bits into `out`, from `start` to `end`. */
function unpack(stream: Stream, width: number, out: Int32Array, start: number, end: number): void {
  const { bytes, view, at: first } = stream
  stream.at += (((end - start) >> 1) * width + 7) >> 3
  if (stream.at > stream.end) throw endsEarly()
  if (width > 32) {
    for (let at = start, from = first, step = width >> 3; at < end; at += 2, from += step) {
      out[at] = view.getInt32(from + step - 4)
      out[at + 1] = view.getInt32(from) >>> (64 - width)
    }
    return
  }
  for (let at = start, bit = 0; at < end; at += 2, bit += width) {
    const from = first + (bit >> 3)
    out[at] = ((view.getInt32(from) << (bit & 7)) | (bytes[from + 4] >> (8 - (bit & 7)))) >>> (32 - width)
    out[at + 1] = 0
  }
}

function unzigzag(out: Int32Array, start: number, end: number): void {
  for (let at = start; at < end; at += 2) {
    const sign = -(out[at] & 1)
    out[at] = ((out[at] >>> 1) | (out[at + 1] << 31)) ^ sign
    out[at + 1] = (out[at + 1] >>> 1) ^ sign
  }
}

/** Continues from the value at `start` to `end`, in equal steps. */
function count(out: Int32Array, start: number, end: number, stepLow: number, stepHigh: number): void {
  let low = out[start]
  let high = out[start + 1]
  for (let at = start + 2; at < end; at += 2) {
    low = (low + stepLow) | 0
    high = (high + stepHigh + (low >>> 0 < stepLow >>> 0 ? 1 : 0)) | 0
    out[at] = low
    out[at + 1] = high
  }
}

/** Sets the value at `at` to the given one plus itself or, where `sign` is -1, minus itself. */
function addTo(out: Int32Array, at: number, low: number, high: number, sign: number): void {
  // a - b is ~(~a + b).
  const sum = ((low ^ sign) + out[at]) | 0
  out[at + 1] = ((high ^ sign) + out[at + 1] + (sum >>> 0 < out[at] >>> 0 ? 1 : 0)) ^ sign
  out[at] = sum ^ sign
}

function decodeVersion1(stream: Stream, out: Int32Array, start: number, isSigned: boolean): number {
  const header = stream.bytes[stream.at++]
  if (header >= 0x80) {
    const end = start + (0x100 - header) * 2
    for (let at = start; at < end; at += 2) readVarint(stream, out, at)
    if (isSigned) unzigzag(out, start, end)
    return end
  }
  const step = stream.view.getInt8(stream.at++)
  const end = start + (header + MIN_REPEAT) * 2
  readVarint(stream, out, start)
  if (isSigned) unzigzag(out, start, start + 2)
  count(out, start, end, step, step >> 31)
  return end
}

function decodeVersion2(stream: Stream, out: Int32Array, start: number, isSigned: boolean): number {
  const header = stream.bytes[stream.at++]
  const kind = header >> 6
  if (kind === SHORT_REPEAT) {
    const end = start + ((header & 7) + MIN_REPEAT) * 2
    unpack(stream, (header & 0x38) + 8, out, start, start + 2)
    if (isSigned) unzigzag(out, start, start + 2)
    count(out, start, end, 0, 0)
    return end
  }
  const widthCode = (header >> 1) & 0x1f
  const end = start + ((((header & 1) << 8) | stream.bytes[stream.at++]) + 1) * 2
  if (kind === DIRECT) {
    unpack(stream, WIDTHS[widthCode], out, start, end)
    if (isSigned) unzigzag(out, start, end)
  } else if (kind === PATCHED_BASE) {
    decodePatched(stream, WIDTHS[widthCode], out, start, end)
  } else {
    readVarint(stream, out, start)
    if (isSigned) unzigzag(out, start, start + 2)
    decodeDeltas(stream, widthCode, out, start, end)
  }
  return end
}

function decodeDeltas(stream: Stream, widthCode: number, out: Int32Array, start: number, end: number): void {
  readVarint(stream, operand, 0)
  unzigzag(operand, 0, 2)
  count(out, start, widthCode === 0 ? end : start + 4, operand[0], operand[1])
  if (widthCode === 0) return
  if (end < start + 4) throw malformed()
  unpack(stream, WIDTHS[widthCode], out, start + 4, end)
  const sign = operand[1] >> 31
  for (let at = start + 4; at < end; at += 2) addTo(out, at, out[at - 2], out[at - 1], sign)
}

function decodePatched(stream: Stream, width: number, out: Int32Array, start: number, end: number): void {
  const third = stream.bytes[stream.at++]
  const fourth = stream.bytes[stream.at++]
  const baseWidth = ((third >> 5) + 1) * 8
  const patchWidth = WIDTHS[third & 0x1f]
  const entryWidth = WIDTHS.find((each) => each > patchWidth + (fourth >> 5))
  const patchesEnd = (fourth & 0x1f) * 2
  if (!entryWidth || width === 64 || patchesEnd === 0) throw malformed()
  // The base's top bit is its sign.
  unpack(stream, baseWidth, operand, 0, 2)
  const signWord = baseWidth > 32 ? 1 : 0
  const signBit = 1 << ((baseWidth - 1) & 31)
  if (operand[signWord] & signBit) {
    operand[signWord] ^= signBit
    addTo(operand, 0, 0, 0, -1)
  }
  unpack(stream, width, out, start, end)
  unpack(stream, entryWidth, patches, 0, patchesEnd)
  for (let i = 0, at = start; i < patchesEnd; i += 2) {
    let low = patches[i]
    let high = patches[i + 1]
    at +=
      2 * (patchWidth < 32 ? ((low >>> patchWidth) | (high << (32 - patchWidth))) >>> 0 : high >>> (patchWidth - 32))
    if (at >= end) throw malformed()
    if (patchWidth < 32) low &= ~(-1 << patchWidth)
    high = patchWidth > 32 ? high & ~(-1 << (patchWidth - 32)) : 0
    if (width < 32) out[at] |= low << width
    out[at + 1] |= width < 32 ? (high << width) | (low >>> (32 - width)) : low << (width - 32)
  }
  const [low, high] = operand
  for (let at = start; at < end; at += 2) addTo(out, at, low, high, 0)
}

const NO_WORDS = new Int32Array(0)

export function integerEncoding(version: 1 | 2, isSigned: boolean): RunEncoding<Int32Array> {
  const decode = version === 1 ? decodeVersion1 : decodeVersion2
  return {
    width: 2,
    runElements: MAX_RUN * 2,
    runBytes: (MAX_RUN + MAX_PATCHES + 4) * 8,
    padding: 0,
    empty: NO_WORDS,
    decode: (stream, out, at) => decode(stream, out, at, isSigned),
  }
}

/** Returns the values as 32-bit integers, and throws `problem` unless all lie from `min` to `max`. */
export function narrowed(words: Int32Array, min: number, max: number, problem: string): Int32Array {
  const values = new Int32Array(words.length >> 1)
  for (let i = 0; i < values.length; i++) {
    const low = words[2 * i]
    if (words[2 * i + 1] !== low >> 31 || low < min || low > max) throw new FormatError(problem)
    values[i] = low
  }
  return values
}

/** Adds up lengths, none of which may be negative or pass 31 bits. */
export function sumOfLengths(words: Int32Array): number {
  let sum = 0
  for (let at = 0; at < words.length; at += 2) {
    if (words[at + 1] !== 0 || words[at] < 0) throw new FormatError('a length is impossible')
    sum += words[at]
  }
  return sum
}
