// The dictionary's hash, which is never stored.

const MIXER: u64 = 0x9e3779b97f4a7c15

function mix(hash: u64, word: u64): u64 {
  const product = (hash ^ word) * MIXER
  return product ^ (product >> 32)
}

/** Loads 1 to 8 bytes as a number. */
export function tailOf(at: usize, size: u32): u64 {
  return load<u64>(at) & (u64.MAX_VALUE >> u64(64 - (size << 3)))
}

/** Hashes up to 8 bytes, as `hashOf` would. */
export function hashOfNumber(number: u64): u32 {
  return u32((mix(0, number) * MIXER) >> 32)
}

export function hashOf(value: usize, size: u32): u32 {
  let even: u64 = 0
  let odd: u64 = 0
  let at: u32 = 0
  for (; at + 16 < size; at += 16) {
    even = mix(even, load<u64>(value + at))
    odd = mix(odd, load<u64>(value + at, 8))
  }
  if (at + 8 < size) {
    odd = mix(odd, load<u64>(value + at))
    at += 8
  }
  return hashOfNumber(even ^ rotl(odd, 29) ^ tailOf(value + at, size - at))
}
