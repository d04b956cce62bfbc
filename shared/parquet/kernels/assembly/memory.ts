const SLACK: usize = 64

export function allocate(length: usize): usize {
  return heap.alloc(length + SLACK)
}

export function enlarge(block: usize, length: usize): usize {
  return heap.realloc(block, length + SLACK)
}

export function release(block: usize): void {
  heap.free(block)
}

export function wordAt(array: usize, index: u32): u32 {
  return load<u32>(array + (index << 2))
}

export function setWord(array: usize, index: u32, word: u32): void {
  store<u32>(array + (index << 2), word)
}

/** Copies a value, quicker than `memory.copy` if it is short. What passes the end is overwritten by the next value. */
export function copyValue(to: usize, from: usize, length: u32): void {
  let at: u32 = 0
  do {
    v128.store(to + at, v128.load(from + at))
    v128.store(to + at, v128.load(from + at, 16), 16)
    at += 32
  } while (at < length)
}

/** Finds where two runs of bytes first differ, which is `length` or more if they do not. */
export function firstDifference(a: usize, b: usize, length: u32): u32 {
  let at: u32 = 0
  do {
    const differing = i8x16.bitmask(i8x16.ne(v128.load(a + at), v128.load(b + at)))
    if (differing) return at + ctz(differing)
    at += 16
  } while (at < length)
  return at
}
