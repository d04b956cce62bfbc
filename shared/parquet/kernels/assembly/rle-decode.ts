// Decodes the hybrid of runs and bit-packed groups, into numbers of `size` bytes each: 1 or 4.
import { setWord } from './memory'

const ENDS_EARLY = 1
const OUT_OF_RANGE = 2
/** A number, and the 7 bits that may come before it in its first byte, must fit a lane. */
const MAX_LANE_WIDTH: u32 = 25

// For each number of a group: the four bytes that hold it, and the factor that moves it to bit 7.
const LANE_BYTES = memory.data(32, 16)
const LANE_FACTORS = memory.data(32, 16)

function prepareLanes(width: u32): void {
  for (let lane: u32 = 0; lane < 8; lane++) {
    const bit = lane * width
    const halfStart = lane < 4 ? 0 : width >> 1
    setWord(LANE_BYTES, lane, ((bit >> 3) - halfStart) * 0x01010101 + 0x03020100)
    setWord(LANE_FACTORS, lane, 0x80 >> (bit & 7))
  }
}

function unpackHalf(from: usize, half: usize, masks: v128): v128 {
  const lanes = i8x16.swizzle(v128.load(from), v128.load(LANE_BYTES + half))
  return v128.and(i32x4.shr_u(i32x4.mul(lanes, v128.load(LANE_FACTORS + half)), 7), masks)
}

/** Unpacks numbers, and returns whether all of them are below `limit`. */
function unpack(from: usize, width: u32, limit: u32, out: usize, count: u32, size: u32): bool {
  const mask = u32((u64(1) << u64(width)) - 1)
  const masks = i32x4.splat(mask)
  let largest = i32x4.splat(0)
  let done: u32 = 0
  for (let at = from; width <= MAX_LANE_WIDTH && done + 8 <= count; done += 8, at += width) {
    const low = unpackHalf(at, 0, masks)
    const high = unpackHalf(at + (width >> 1), 16, masks)
    largest = i32x4.max_u(largest, i32x4.max_u(low, high))
    if (size === 4) {
      v128.store(out + done * 4, low)
      v128.store(out + done * 4, high, 16)
    } else {
      const halves = i16x8.narrow_i32x4_u(low, high)
      v128.store(out + done, i8x16.narrow_i16x8_u(halves, halves))
    }
  }
  for (; done < count; done++) {
    const bit = u64(done) * width
    const value = u32(load<u64>(from + usize(bit >> 3)) >> (bit & 7)) & mask
    if (value >= limit) return false
    // Where the size is 1, the next number overwrites this one's upper bytes.
    store<u32>(out + done * size, value)
  }
  return i32x4.all_true(i32x4.lt_u(largest, i32x4.splat(limit)))
}

/** Expands a run, and returns whether its number is below `limit`. */
function repeat(from: usize, length: u32, limit: u32, out: usize, count: u32, size: u32): bool {
  const value = u32(load<u64>(from) & ((u64(1) << u64(length << 3)) - 1))
  const values = i32x4.splat(size === 1 ? value * 0x01010101 : value)
  for (let at: u32 = 0; at < count * size; at += 16) v128.store(out + at, values)
  return value < limit
}

/** Decodes `count` numbers. Returns 0, or the code of the problem. */
export function decodeRle(from: usize, end: usize, width: u32, limit: u32, out: usize, wanted: u32, size: u32): i32 {
  prepareLanes(width)
  let at = from
  for (let done: u32 = 0; done < wanted; ) {
    let header: u64 = 0
    for (let shift: u64 = 0, byte: u64 = 0x80; byte >= 0x80; shift += 7) {
      if (at >= end || shift > 49) return ENDS_EARLY
      byte = load<u8>(at++)
      header |= (byte & 0x7f) << shift
    }
    const isPacked = (header & 1) === 1
    const count = u32(min<u64>((header >> 1) << (isPacked ? 3 : 0), wanted - done))
    // Some writers do not pad the last group, so only the bytes of the wanted numbers must be there.
    const length = u32((u64(isPacked ? count : 1) * width + 7) >> 3)
    if (length > end - at) return ENDS_EARLY
    if (count > 0) {
      const to = out + done * size
      const fits = isPacked ? unpack(at, width, limit, to, count, size) : repeat(at, length, limit, to, count, size)
      if (!fits) return OUT_OF_RANGE
    }
    at += length
    done += count
  }
  return 0
}
