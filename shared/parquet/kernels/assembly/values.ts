// Values are plain-encoded. They have `width` bytes each or, where that is 0, begin with their length at `offsets`.
import { copyValue, setWord, wordAt } from './memory'

export function valueAt(bytes: usize, offsets: usize, width: u32, index: u32): usize {
  return bytes + (width ? index * width : wordAt(offsets, index))
}

/** Returns a value's size, with its length prefix if it has one. */
export function sizeOfValue(value: usize, width: u32): u32 {
  return width ? width : load<u32>(value) + 4
}

export function pickedLength(offsets: usize, picks: usize, count: u32): f64 {
  let length: u64 = 0
  for (let i: u32 = 0; i < count; i++) {
    const index = wordAt(picks, i)
    length += wordAt(offsets, index + 1) - wordAt(offsets, index)
  }
  return length as f64
}

/** Lays the picked values end to end. Where the width varies, each pick becomes `total` plus the bytes up to its end. */
export function pick(bytes: usize, offsets: usize, width: u32, picks: usize, count: u32, out: usize, total: u32): void {
  if (width > 0 && width <= 8) {
    for (let i: u32 = 0; i < count; i++) store<u64>(out + i * width, load<u64>(bytes + wordAt(picks, i) * width))
    return
  }
  let written: u32 = 0
  for (let i: u32 = 0; i < count; i++) {
    const value = valueAt(bytes, offsets, width, wordAt(picks, i))
    const size = sizeOfValue(value, width)
    copyValue(out + written, value, size)
    written += size
    setWord(picks, i, total + written)
  }
}

export function countBytes(bytes: usize, length: u32, wanted: u32): u32 {
  const wanteds = i8x16.splat(wanted as i8)
  let count: u32 = 0
  let at: u32 = 0
  for (; at + 16 <= length; at += 16) count += popcnt(i8x16.bitmask(i8x16.eq(v128.load(bytes + at), wanteds)))
  for (; at < length; at++) count += u32(u32(load<u8>(bytes + at)) === wanted)
  return count
}
