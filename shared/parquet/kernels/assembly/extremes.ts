// Finds the least and the greatest of the picked values or, where `picks` is 0, of the first `count`.
// Both kernels fill five words at `result`: the address and length of each bound, and the number of NaNs.
import { firstDifference, setWord, wordAt } from './memory'
import { sizeOfValue, valueAt } from './values'

const SIGN: i64 = i64.MIN_VALUE
const DOUBLE_INFINITY: i64 = 0x7ff0000000000000
const FLOAT_INFINITY: i64 = 0x7f80000000000000
const NUMBER_BOUNDS = memory.data(16, 8)

function report(result: usize, min: usize, minLength: u32, max: usize, maxLength: u32, nans: u32): void {
  setWord(result, 0, u32(min))
  setWord(result, 1, minLength)
  setWord(result, 2, u32(max))
  setWord(result, 3, maxLength)
  setWord(result, 4, nans)
}

/** Makes numbers sort as signed integers do, and undoes that. */
function flip(bits: i64, isFloat: bool, isUnsigned: bool): i64 {
  if (isFloat) return bits ^ ((bits >> 63) >>> 1)
  return isUnsigned ? bits ^ SIGN : bits
}

/** Scans pairs of 8-byte numbers, and leaves the least and greatest key at `NUMBER_BOUNDS`. False if one is NaN. */
function scanPairs(bytes: usize, count: u32, isFloat: bool, isUnsigned: bool): bool {
  const floatBits = i64x2.splat(isFloat ? i64.MAX_VALUE : 0)
  const signBit = i64x2.splat(isUnsigned ? SIGN : 0)
  const infinities = i64x2.splat(DOUBLE_INFINITY)
  let least = i64x2.splat(i64.MAX_VALUE)
  let greatest = i64x2.splat(i64.MIN_VALUE)
  let nans = i64x2.splat(0)
  for (let at = bytes; at < bytes + count * 8; at += 16) {
    const bits = v128.load(at)
    nans = v128.or(nans, i64x2.gt_s(v128.and(bits, floatBits), infinities))
    const keys = v128.xor(v128.xor(bits, signBit), v128.and(i64x2.lt_s(bits, i64x2.splat(0)), floatBits))
    // Seldom true, so no pair waits for the one before.
    if (!v128.any_true(v128.or(i64x2.lt_s(keys, least), i64x2.gt_s(keys, greatest)))) continue
    least = v128.bitselect(keys, least, i64x2.lt_s(keys, least))
    greatest = v128.bitselect(keys, greatest, i64x2.gt_s(keys, greatest))
  }
  store<i64>(NUMBER_BOUNDS, min(i64x2.extract_lane(least, 0), i64x2.extract_lane(least, 1)))
  store<i64>(NUMBER_BOUNDS, max(i64x2.extract_lane(greatest, 0), i64x2.extract_lane(greatest, 1)), 8)
  return !v128.any_true(nans)
}

/** Finds the bounds of numbers of 4 or 8 bytes. The narrow ones are compared in the upper half of 64 bits. */
export function numberExtremes(
  bytes: usize,
  width: u32,
  picks: usize,
  count: u32,
  isFloat: bool,
  isUnsigned: bool,
  result: usize,
): void {
  const shift = i64(64 - width * 8)
  const infinity = width === 8 ? DOUBLE_INFINITY : FLOAT_INFINITY
  let least = i64.MAX_VALUE
  let greatest = i64.MIN_VALUE
  let nans: u32 = 0
  let scanned: u32 = 0
  if (width === 8 && !picks && scanPairs(bytes, count & ~1, isFloat, isUnsigned)) {
    scanned = count & ~1
    least = load<i64>(NUMBER_BOUNDS)
    greatest = load<i64>(NUMBER_BOUNDS, 8)
  }
  for (let i = scanned; i < count; i++) {
    const bits = load<i64>(bytes + (picks ? wordAt(picks, i) : i) * width) << shift
    if (isFloat && (bits & ~SIGN) > infinity) {
      nans++
      continue
    }
    const key = flip(bits, isFloat, isUnsigned)
    least = min(least, key)
    greatest = max(greatest, key)
  }
  store<i64>(NUMBER_BOUNDS, flip(least, isFloat, isUnsigned) >> shift)
  store<i64>(NUMBER_BOUNDS, flip(greatest, isFloat, isUnsigned) >> shift, 8)
  report(result, NUMBER_BOUNDS, width, NUMBER_BOUNDS + 8, width, nans)
}

function compareBytes(a: usize, aLength: u32, b: usize, bLength: u32): i32 {
  const length = min(aLength, bLength)
  const at = firstDifference(a, b, length)
  return at < length ? i32(load<u8>(a + at)) - i32(load<u8>(b + at)) : i32(aLength - bLength)
}

/** Compares big-endian two's complement numbers of any two lengths. */
function compareDecimals(a: usize, aLength: u32, b: usize, bLength: u32): i32 {
  const aSign = aLength > 0 && load<i8>(a) < 0 ? 0xff : 0
  const bSign = bLength > 0 && load<i8>(b) < 0 ? 0xff : 0
  if (aSign !== bSign) return bSign - aSign
  for (let back = max(aLength, bLength); back > 0; back--) {
    const aByte = back > aLength ? aSign : i32(load<u8>(a + aLength - back))
    const bByte = back > bLength ? bSign : i32(load<u8>(b + bLength - back))
    if (aByte !== bByte) return aByte - bByte
  }
  return 0
}

function compare(a: usize, aLength: u32, b: usize, bLength: u32, isDecimal: bool): i32 {
  return isDecimal ? compareDecimals(a, aLength, b, bLength) : compareBytes(a, aLength, b, bLength)
}

/** Keeps the first of each pick, and returns how many that is. `seen` has a byte for each value. */
export function distinctPicks(picks: usize, count: u32, seen: usize, values: u32): u32 {
  memory.fill(seen, 0, values)
  let distinct: u32 = 0
  for (let i: u32 = 0; i < count && distinct < values; i++) {
    const index = wordAt(picks, i)
    setWord(picks, distinct, index)
    distinct += 1 - load<u8>(seen + index)
    store<u8>(seen + index, 1)
  }
  return distinct
}

/** Returns the first 8 bytes, padded with zeros, as a number. Where two of these differ, they order their values. */
function prefixOf(content: usize, length: u32): u64 {
  const bits = bswap<u64>(load<u64>(content))
  return length >= 8 ? bits : bits & ~(u64.MAX_VALUE >> u64(length << 3))
}

/** Finds the bounds of one or more byte strings or decimals. */
export function byteExtremes(
  bytes: usize,
  offsets: usize,
  width: u32,
  picks: usize,
  count: u32,
  isDecimal: bool,
  result: usize,
): void {
  const header: u32 = width ? 0 : 4
  let least: usize = 0
  let leastLength: u32 = 0
  let greatest: usize = 0
  let greatestLength: u32 = 0
  let leastPrefix = u64.MAX_VALUE
  let greatestPrefix: u64 = 0
  let value = bytes
  for (let i: u32 = 0; i < count; i++) {
    if (picks) value = valueAt(bytes, offsets, width, wordAt(picks, i))
    const content = value + header
    const length = sizeOfValue(value, width) - header
    value = content + length
    const prefix = prefixOf(content, length)
    if (!isDecimal && prefix > leastPrefix && prefix < greatestPrefix) continue
    if (i === 0 || compare(content, length, greatest, greatestLength, isDecimal) > 0) {
      greatest = content
      greatestLength = length
      greatestPrefix = prefix
    }
    if (i === 0 || compare(content, length, least, leastLength, isDecimal) < 0) {
      least = content
      leastLength = length
      leastPrefix = prefix
    }
  }
  report(result, least, leastLength, greatest, greatestLength, 0)
}
