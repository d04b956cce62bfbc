// Encodes the hybrid of runs and bit-packed groups, from numbers of `size` bytes each: 1 or 4.

/** The header of as many groups as one byte can count, which is where other writers stop. */
const FULL_HEADER: u8 = 127
/** Four numbers, and the half byte that may come before them, must fit 64 bits. */
const MAX_FOURS_WIDTH: u32 = 15

function numberAt(at: usize, size: u32): u32 {
  return size === 1 ? load<u8>(at) : load<u32>(at)
}

function fourNumbers(at: usize, size: u32): v128 {
  return size === 4 ? v128.load(at) : i32x4.extend_low_i16x8_u(v128.load8x8_u(at))
}

/** Packs four numbers into two of twice the width, in 64 bits each. */
function pairsOf(numbers: v128, width: u32): v128 {
  return v128.or(v128.and(numbers, i64x2.splat(0xffffffff)), i64x2.shl(i64x2.shr_u(numbers, 32), width))
}

/** Writes the `width` bytes of a group. */
function pack(low: v128, high: v128, width: u32, out: usize): void {
  const first = pairsOf(low, width)
  const second = pairsOf(high, width)
  if (width <= MAX_FOURS_WIDTH) {
    const evens = v128.shuffle<u64>(first, second, 0, 2)
    const fours = v128.or(evens, i64x2.shl(v128.shuffle<u64>(first, second, 1, 3), width * 2))
    putBits(out, 0, 0, i64x2.extract_lane(fours, 0))
    putBits(out, width * 4, i64x2.extract_lane(fours, 0) >>> ((width >> 1) << 3), i64x2.extract_lane(fours, 1))
    return
  }
  let rest = putPair(out, 0, width, 0, i64x2.extract_lane(first, 0))
  rest = putPair(out, 1, width, rest, i64x2.extract_lane(first, 1))
  rest = putPair(out, 2, width, rest, i64x2.extract_lane(second, 0))
  putPair(out, 3, width, rest, i64x2.extract_lane(second, 1))
}

/** Writes bits from `bit` on. `before` are the bits that its byte already has. */
function putBits(out: usize, bit: u32, before: u64, bits: u64): u64 {
  const word = before | (bits << u64(bit & 7))
  store<u64>(out + (bit >> 3), word)
  return word
}

/** Writes a pair, and returns the bits that share a byte with the next. */
function putPair(out: usize, place: u32, width: u32, before: u64, pair: u64): u64 {
  const bit = place * width * 2
  return putBits(out, bit, before, pair) >> u64(((bit & 7) + width * 2) & ~7)
}

/** Writes a run, and returns where it ends. */
function putRun(out: usize, value: u32, count: u32, width: u32): usize {
  let at = out
  let header = count << 1
  for (; header >= 0x80; header >>= 7) store<u8>(at++, header | 0x80)
  store<u8>(at++, header)
  store<u32>(at, value)
  return at + ((width + 7) >> 3)
}

/** Encodes at widths of 1 to 24, and returns the length. A run begins where a whole group of 8 is the same number. */
export function encodeRle(from: usize, count: u32, size: u32, width: u32, out: usize): u32 {
  const end = from + count * size
  // The last group is padded with zeros.
  v128.store(end, i32x4.splat(0))
  v128.store(end, i32x4.splat(0), 16)
  let to = out
  let openHeader: usize = 0
  for (let at = from; at < end; ) {
    const low = fourNumbers(at, size)
    const high = fourNumbers(at + size * 4, size)
    const value = u32(i32x4.extract_lane(low, 0))
    const values = i32x4.splat(value)
    let next = at + size * 8
    if (next <= end && !v128.any_true(v128.or(v128.xor(low, values), v128.xor(high, values)))) {
      while (next < end && numberAt(next, size) === value) next += size
      to = putRun(to, value, u32(next - at) / size, width)
      openHeader = 0
    } else {
      if (!openHeader || load<u8>(openHeader) === FULL_HEADER) {
        openHeader = to++
        store<u8>(openHeader, 1)
      }
      store<u8>(openHeader, load<u8>(openHeader) + 2)
      pack(low, high, width, to)
      to += width
    }
    at = next
  }
  return u32(to - out)
}
