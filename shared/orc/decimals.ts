// A decimal is a zigzag varint of any length with a scale of its own, since writers drop trailing zeros.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { endsEarly, type Stream } from './stream.ts'
import type { OrcType } from './types.ts'

export const MAX_PRECISION = 38
const MAX_VARINT_BYTES = 19
/** The longest varint that a double holds exactly. */
const SHORT_VARINT_BYTES = 7
const WORD = 2 ** 32
/** A word times this power of ten is still exact in a double. */
const DIGITS_AT_ONCE = 6
const POWERS = Array.from({ length: MAX_PRECISION + 1 }, (_, digits) => Number(10n ** BigInt(digits)))

const wordsOf = (value: bigint): Uint32Array =>
  Uint32Array.from({ length: 5 }, (_, i) => Number(BigInt.asUintN(32, value >> BigInt(32 * i))))
const POWER_WORDS = POWERS.map((_, digits) => wordsOf(10n ** BigInt(digits)))

/** The value in hand, without its sign. The fifth word shows an overflow. */
const magnitude = new Uint32Array(5)

export const decimalWidth = ({ precision }: OrcType): 2 | 4 => (precision <= 18 ? 2 : 4)

/** Reads a value for each of `scales`, and brings it to the type's scale. */
export function readDecimals(stream: Stream, scales: Int32Array, type: OrcType): Int32Array {
  const width = decimalWidth(type)
  const words = new Int32Array((scales.length >> 1) * width)
  const shortLimit = Math.min(POWERS[type.precision], Number.MAX_SAFE_INTEGER)
  for (let i = 0, at = 0; at < words.length; i += 2, at += width) {
    const digits = type.scale - scales[i]
    // Java refuses these too, and the C++ reader turns them into other numbers.
    if (scales[i + 1] !== 0 || scales[i] >>> 0 > MAX_PRECISION) throw new FormatError('a scale is impossible')
    if (stream.end - stream.at < MAX_VARINT_BYTES) stream.hold(MAX_VARINT_BYTES)
    const { bytes, at: start } = stream
    const sign = bytes[start] & 1
    let end = start + 1
    let value = ((bytes[start] & 0x7f) >> 1) + sign
    for (let factor = 64; bytes[end - 1] >= 0x80; factor *= 128) {
      if (end - start === MAX_VARINT_BYTES) throw new FormatError('a decimal is too long')
      value += (bytes[end++] & 0x7f) * factor
    }
    if (end > stream.end) throw endsEarly()
    stream.at = end
    const isShort = end - start <= SHORT_VARINT_BYTES && digits >= 0
    if (isShort && value * POWERS[digits] < shortLimit) {
      value *= sign ? -POWERS[digits] : POWERS[digits]
      const high = Math.floor(value / WORD)
      words[at] = value - high * WORD
      words[at + 1] = high
      if (width === 4) words[at + 2] = words[at + 3] = high >> 31
      continue
    }
    loadMagnitude(bytes, start, end)
    if (!rescale(digits) || !isBelow(POWER_WORDS[type.precision]))
      throw new UnsupportedError(
        `column ${type.path} has a value that does not fit decimal(${type.precision}, ${type.scale})`,
      )
    for (let word = 0, carry = sign; word < width; word++) {
      words[at + word] = (magnitude[word] ^ -sign) + carry
      if (magnitude[word] !== 0) carry = 0
    }
  }
  return words
}

function loadMagnitude(bytes: Uint8Array, start: number, end: number): void {
  magnitude[0] = (bytes[start] & 0x7f) >> 1
  magnitude[1] = magnitude[2] = magnitude[3] = magnitude[4] = 0
  for (let from = start + 1, bit = 6; from < end; from++, bit += 7) {
    const bits = bytes[from] & 0x7f
    magnitude[bit >> 5] |= bits << (bit & 31)
    if ((bit & 31) > 25) magnitude[(bit >> 5) + 1] |= bits >>> (32 - (bit & 31))
  }
  if (bytes[start] & 1) multiplyAdd(1, 1)
}

function multiplyAdd(factor: number, addend: number): void {
  for (let word = 0, carry = addend; word < 5; word++) {
    const product = magnitude[word] * factor + carry
    carry = Math.floor(product / WORD)
    magnitude[word] = product - carry * WORD
  }
}

/** Multiplies by a power of ten, and tells whether that was exact. Readers differ in how they round. */
function rescale(digits: number): boolean {
  if (digits < 0) {
    const value = magnitude.reduceRight((sum, word) => (sum << 32n) | BigInt(word), 0n)
    const divisor = 10n ** BigInt(-digits)
    magnitude.set(wordsOf(value / divisor))
    return value % divisor === 0n
  }
  for (let left = digits; left > 0; left -= DIGITS_AT_ONCE) {
    if (magnitude[4] !== 0) return false
    multiplyAdd(POWERS[Math.min(left, DIGITS_AT_ONCE)], 0)
  }
  return true
}

function isBelow(limit: Uint32Array): boolean {
  for (let word = 4; word >= 0; word--) if (magnitude[word] !== limit[word]) return magnitude[word] < limit[word]
  return false
}
