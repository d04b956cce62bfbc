// The delta encodings. A 64-bit number is two 32-bit words, low first, so that no value needs a BigInt.
import { type ByteReader, type ByteWriter, FormatError, viewOf } from '../../base/bytes.ts'
import { checkDecodedSize, LENGTH_BYTES, startOf, type Values } from '../values.ts'
import { bitWidthOf, readBits } from './rle.ts'

const BLOCK = 128
const MINIBLOCKS = 4
const MINIBLOCK = BLOCK / MINIBLOCKS

type Words = [low: number, high: number]

function readZigzag(reader: ByteReader): Words {
  let low = 0
  let high = 0
  for (let shift = 0; shift < 70; shift += 7) {
    const byte = reader.byte()
    const bits = byte & 0x7f
    if (shift < 32) low |= bits << shift
    if (shift >= 28) high |= shift === 28 ? bits >>> 4 : bits << (shift - 32)
    if (byte < 0x80) return [((low >>> 1) | (high << 31)) ^ -(low & 1), (high >>> 1) ^ -(low & 1)]
  }
  throw new FormatError('a variable-length integer is too long')
}

function writeZigzag(out: ByteWriter, valueLow: number, valueHigh: number): void {
  const sign = valueHigh >> 31
  let low = (valueLow << 1) ^ sign
  let high = ((valueHigh << 1) | (valueLow >>> 31)) ^ sign
  while (high !== 0 || low >>> 7 !== 0) {
    out.byte(low | 0x80)
    low = (low >>> 7) | (high << 25)
    high >>>= 7
  }
  out.byte(low)
}

/** Decodes DELTA_BINARY_PACKED: `count` numbers of `words` words each. */
export function decodeDeltaIntegers(reader: ByteReader, count: number, words: number): Int32Array {
  const blockSize = reader.varint()
  const miniblocks = reader.varint()
  const miniblockSize = blockSize / miniblocks
  if (!(miniblockSize > 0 && miniblockSize % 8 === 0)) throw new FormatError('a delta block size is not valid')
  if (reader.varint() !== count) throw new FormatError('a delta-encoded page has the wrong number of values')
  const out = new Int32Array(count * words)
  let [low, high] = readZigzag(reader)
  out[0] = low
  if (words === 2) out[1] = high
  for (let done = 1; done < count; ) {
    const [minLow, minHigh] = readZigzag(reader)
    const widths = reader.take(miniblocks)
    for (let m = 0; m < miniblocks && done < count; m++) {
      const width = widths[m]
      if (width > 64) throw new FormatError(`${width} is not a valid bit width`)
      const used = Math.min(miniblockSize, count - done)
      const start = reader.advance(Math.ceil((used * width) / 8))
      // Some writers do not pad the last miniblock of a page.
      reader.position = Math.min(start + (miniblockSize * width) / 8, reader.bytes.length)
      for (let i = 0; i < used; i++, done++) {
        const sum = (low >>> 0) + (minLow >>> 0) + (readBits(reader.bytes, start, i * width, Math.min(width, 32)) >>> 0)
        low = sum | 0
        out[done * words] = low
        if (words === 1) continue
        const packedHigh = width > 32 ? readBits(reader.bytes, start, i * width + 32, width - 32) : 0
        high = (high + minHigh + packedHigh + Math.floor(sum / 2 ** 32)) | 0
        out[done * 2 + 1] = high
      }
    }
  }
  return out
}

/** Encodes numbers of `width` (4 or 8) bytes each as DELTA_BINARY_PACKED. */
export function encodeDeltaIntegers(out: ByteWriter, bytes: Uint8Array, width: number): void {
  const view = viewOf(bytes)
  const count = bytes.length / width
  const lowAt = (i: number) => view.getInt32(i * width, true)
  const highAt = (i: number) => (width === 8 ? view.getInt32(i * 8 + 4, true) : lowAt(i) >> 31)
  out.varint(BLOCK)
  out.varint(MINIBLOCKS)
  out.varint(count)
  writeZigzag(out, count > 0 ? lowAt(0) : 0, count > 0 ? highAt(0) : 0)
  const lows = new Int32Array(BLOCK)
  const highs = new Int32Array(BLOCK)
  for (let first = 1; first < count; first += BLOCK) {
    const size = Math.min(BLOCK, count - first)
    for (let i = 0, at = first; i < size; i++, at++) {
      lows[i] = lowAt(at) - lowAt(at - 1)
      highs[i] = width === 8 ? highAt(at) - highAt(at - 1) - borrow(lowAt(at), lowAt(at - 1)) : lows[i] >> 31
    }
    encodeBlock(out, lows, highs, size)
  }
}

function borrow(low: number, subtracted: number): number {
  return low >>> 0 < subtracted >>> 0 ? 1 : 0
}

function encodeBlock(out: ByteWriter, lows: Int32Array, highs: Int32Array, size: number): void {
  let minLow = lows[0]
  let minHigh = highs[0]
  for (let i = 1; i < size; i++) {
    if (highs[i] < minHigh || (highs[i] === minHigh && borrow(lows[i], minLow))) {
      minLow = lows[i]
      minHigh = highs[i]
    }
  }
  for (let i = 0; i < BLOCK; i++) {
    highs[i] = i < size ? highs[i] - minHigh - borrow(lows[i], minLow) : 0
    lows[i] = i < size ? lows[i] - minLow : 0
  }
  writeZigzag(out, minLow, minHigh)
  const widthsAt = out.length
  out.int32(0)
  for (let from = 0; from < size; from += MINIBLOCK) {
    let anyLow = 0
    let anyHigh = 0
    for (let i = from; i < from + MINIBLOCK; i++) {
      anyLow |= lows[i]
      anyHigh |= highs[i]
    }
    const width = anyHigh !== 0 ? 32 + bitWidthOf(anyHigh) : bitWidthOf(anyLow)
    out.bytes[widthsAt + from / MINIBLOCK] = width
    packWide(out, lows, highs, from, width)
  }
}

/** Packs one miniblock, 16 bits at a time. */
function packWide(out: ByteWriter, lows: Int32Array, highs: Int32Array, from: number, width: number): void {
  out.reserve((MINIBLOCK * width) / 8)
  let pending = 0
  let bits = 0
  for (let i = from; i < from + MINIBLOCK; i++) {
    for (let done = 0; done < width; done += 16) {
      pending |= (((done < 32 ? lows[i] : highs[i]) >>> (done & 31)) & 0xffff) << bits
      for (bits += Math.min(16, width - done); bits >= 8; bits -= 8, pending >>>= 8) out.bytes[out.length++] = pending
    }
  }
}

/** Decodes DELTA_BYTE_ARRAY or, without prefixes, DELTA_LENGTH_BYTE_ARRAY. */
export function decodeDeltaBytes(reader: ByteReader, count: number, width: number, hasPrefixes: boolean): Values {
  const prefixes = hasPrefixes ? decodeDeltaIntegers(reader, count, 1) : new Int32Array(count)
  const suffixes = decodeDeltaIntegers(reader, count, 1)
  const header = width > 0 ? 0 : LENGTH_BYTES
  const offsets = new Int32Array(count + 1)
  for (let i = 0, previous = 0, stored = 0; i < count; i++) {
    const length = prefixes[i] + suffixes[i]
    stored += suffixes[i]
    if (stored > reader.remaining) throw new FormatError('data ends too early')
    if (prefixes[i] < 0 || prefixes[i] > previous || suffixes[i] < 0 || (width > 0 && length !== width)) {
      throw new FormatError('a delta-encoded value has a wrong length')
    }
    checkDecodedSize(offsets[i] + header + length)
    offsets[i + 1] = offsets[i] + header + length
    previous = length
  }
  const bytes = new Uint8Array(offsets[count])
  const view = viewOf(bytes)
  for (let i = 0; i < count; i++) {
    let to = offsets[i] + header
    if (header > 0) view.setInt32(offsets[i], prefixes[i] + suffixes[i], true)
    for (let k = 0; k < prefixes[i]; k++) bytes[to++] = bytes[offsets[i - 1] + header + k]
    for (let from = reader.advance(suffixes[i]); from < reader.position; from++) bytes[to++] = reader.bytes[from]
  }
  return { count, width, bytes, offsets }
}

/** Encodes values as DELTA_BYTE_ARRAY. */
export function encodeDeltaBytes(out: ByteWriter, values: Values): void {
  const { bytes, count } = values
  const header = values.width > 0 ? 0 : LENGTH_BYTES
  const prefixes = new Int32Array(count)
  const suffixes = new Int32Array(count)
  for (let i = 0, previous = 0, previousLength = 0; i < count; i++) {
    const start = startOf(values, i) + header
    const length = startOf(values, i + 1) - start
    const most = Math.min(length, previousLength)
    let shared = 0
    while (shared < most && bytes[start + shared] === bytes[previous + shared]) shared++
    prefixes[i] = shared
    suffixes[i] = length - shared
    previous = start
    previousLength = length
  }
  encodeDeltaIntegers(out, new Uint8Array(prefixes.buffer), 4)
  encodeDeltaIntegers(out, new Uint8Array(suffixes.buffer), 4)
  for (let i = 0; i < count; i++) {
    const end = startOf(values, i + 1)
    out.reserve(suffixes[i])
    for (let from = end - suffixes[i]; from < end; from++) out.bytes[out.length++] = bytes[from]
  }
}
