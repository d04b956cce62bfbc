// Orders rows by four bytes of their keys at a time, and then each run of ties by the next four.
import { viewOf } from '../../base/bytes.ts'
import { countUpTo, type KeyList } from './keys.ts'

const SIGN = 1 << 31
const INSERTION_ROWS = 48
/** Wider digits take fewer passes, but their counters cost too much for a short run. */
const WIDE_DIGIT_ROWS = 4096

interface Pairs {
  words: Int32Array
  rows: Int32Array
}

/** Returns the rows in the order of their keys. The sort is stable. */
export function sortByKeys(keys: KeyList): Int32Array {
  const count = keys.offsets.length - 1
  const view = viewOf(keys.bytes)
  const pairs: Pairs = { words: new Int32Array(count), rows: countUpTo(count) }
  const spare: Pairs = { words: new Int32Array(count), rows: new Int32Array(count) }
  const counters = new Int32Array(2 ** 11)
  const pending = count > 1 ? [0, count, 0] : []
  while (pending.length > 0) {
    const depth = pending.pop() ?? 0
    const to = pending.pop() ?? 0
    const from = pending.pop() ?? 0
    const varying = loadWords(view, keys.offsets, pairs, from, to, depth)
    if (to - from <= INSERTION_ROWS) insertionSort(pairs, from, to)
    else radixSort(pairs, spare, counters, from, to, varying)
    pushTies(keys.offsets, pairs, from, to, depth + 4, pending)
  }
  return pairs.rows
}

/** Queues each run of equal words whose keys go on at `depth`. No key is a prefix of another, so ties end together. */
function pushTies(offsets: Int32Array, pairs: Pairs, from: number, to: number, depth: number, pending: number[]): void {
  const { words, rows } = pairs
  for (let start = from, end = from + 1; end <= to; end++) {
    if (end < to && words[end] === words[start]) continue
    if (end - start > 1 && offsets[rows[start] + 1] - offsets[rows[start]] > depth) pending.push(start, end, depth)
    start = end
  }
}

/** Loads each key's word at `depth`, and returns the bits in which the words differ. */
function loadWords(view: DataView, offsets: Int32Array, pairs: Pairs, from: number, to: number, depth: number): number {
  const { words, rows } = pairs
  let varying = 0
  for (let i = from; i < to; i++) {
    const at = offsets[rows[i]] + depth
    const word = view.getInt32(at) & (-1 << (32 - Math.min(offsets[rows[i] + 1] - at, 4) * 8))
    words[i] = word
    varying |= word ^ words[from]
  }
  return varying
}

function insertionSort({ words, rows }: Pairs, from: number, to: number): void {
  for (let i = from + 1; i < to; i++) {
    const word = words[i]
    const row = rows[i]
    let at = i
    for (; at > from && (words[at - 1] ^ SIGN) > (word ^ SIGN); at--) {
      words[at] = words[at - 1]
      rows[at] = rows[at - 1]
    }
    words[at] = word
    rows[at] = row
  }
}

function radixSort(pairs: Pairs, spare: Pairs, counters: Int32Array, from: number, to: number, varying: number): void {
  const bits = to - from >= WIDE_DIGIT_ROWS ? 11 : 8
  let source = pairs
  for (let shift = 0; shift < 32; shift += bits) {
    if (((varying >>> shift) & ((1 << bits) - 1)) === 0) continue
    const target = source === pairs ? spare : pairs
    const mask = (1 << bits) - 1
    countDigits(source.words.subarray(from, to), counters.fill(0, 0, mask + 1), shift, mask)
    turnToStarts(counters, mask, from)
    distribute(source, target, counters, from, to, shift, mask)
    source = target
  }
  if (source === pairs) return
  pairs.words.set(spare.words.subarray(from, to), from)
  pairs.rows.set(spare.rows.subarray(from, to), from)
}

// Each loop has a function of its own: a long one is compiled while it runs, knowing nothing of what follows it.
function countDigits(words: Int32Array, counters: Int32Array, shift: number, mask: number): void {
  for (let i = 0; i < words.length; i++) counters[(words[i] >>> shift) & mask]++
}

function turnToStarts(counters: Int32Array, mask: number, from: number): void {
  for (let digit = 0, at = from; digit <= mask; digit++) {
    const count = counters[digit]
    counters[digit] = at
    at += count
  }
}

function distribute(
  { words, rows }: Pairs,
  target: Pairs,
  counters: Int32Array,
  from: number,
  to: number,
  shift: number,
  mask: number,
): void {
  for (let i = from; i < to; i++) {
    const at = counters[(words[i] >>> shift) & mask]++
    target.words[at] = words[i]
    target.rows[at] = rows[i]
  }
}
