import { sameBytes, viewOf } from '../bytes.ts'
import { scratchInts } from '../scratch.ts'
import { bytesOf, sliceValues, startOf, ValueBuffer, type Values } from '../values.ts'

/** Places in `Values`. Absent for all of them. */
type Picks = Int32Array | undefined

const UNSEEN = -1
const LOOKAHEAD = 128

/** An output chunk's dictionary: a hash table over the values' bytes, so that equal means equal to the bit. */
export class Dictionary {
  /** Only so that the compiler keeps the reads that warm the cache. */
  touched = 0
  private readonly entries: ValueBuffer
  /** Pairs of a hash and an entry's index plus one, which is 0 in a free slot. */
  private slots = new Int32Array(2 * 64)
  /** For the input dictionary last seen: our index for each of its own. */
  private translation: { source: Values; indexes: Int32Array } | undefined

  constructor(width: number) {
    this.entries = new ValueBuffer(width)
  }

  get count(): number {
    return this.entries.count
  }

  get byteLength(): number {
    return this.entries.data.length
  }

  /** A view, good until the next addition. */
  values(): Values {
    return this.entries.values()
  }

  /** Writes each value's index to `out`, adding the values that are new. */
  encode(values: Values, out: Int32Array, at: number): void {
    this.lookUp(values, undefined, out.subarray(at, at + values.count))
  }

  /** Translates indexes into another dictionary. Only the entries that they use are added. */
  remap(source: Values, indexes: Int32Array, out: Int32Array, at: number): void {
    if (this.translation?.source !== source)
      this.translation = { source, indexes: scratchInts(source.count).fill(UNSEEN) }
    const translated = this.translation.indexes
    const unseen = takeUnseen(indexes, translated)
    const found = scratchInts(unseen.length)
    this.lookUp(source, unseen, found)
    for (let i = 0; i < unseen.length; i++) translated[unseen[i]] = found[i]
    translate(indexes, translated, out, at)
  }

  /** Whether the shorter of the two dictionaries is the beginning of the longer. */
  agreesWith(source: Values): boolean {
    const shared = Math.min(this.count, source.count)
    return sameBytes(bytesOf(sliceValues(this.values(), 0, shared)), bytesOf(sliceValues(source, 0, shared)))
  }

  /** Adds the rest of a dictionary that agrees with this one. False if it repeats an entry, as indexes then differ. */
  extendTo(source: Values): boolean {
    const rest = sliceValues(source, this.count, source.count)
    this.encode(rest, scratchInts(rest.count), 0)
    return this.count === source.count
  }

  /** Fills `out` with the indexes of the picked values, or of all. */
  private lookUp(values: Values, picks: Picks, out: Int32Array): void {
    const view = viewOf(values.bytes)
    const { width } = values
    for (let from = 0; from < out.length; from += LOOKAHEAD) {
      const to = Math.min(from + LOOKAHEAD, out.length)
      if (width === 4 || width === 8) this.lookUpNumbers(view, width, picks, out, from, to)
      else this.lookUpBytes(values, view, picks, out, from, to)
    }
  }

  private lookUpBytes(values: Values, view: DataView, picks: Picks, out: Int32Array, from: number, to: number): void {
    for (let i = from; i < to; i++) {
      const index = picks ? picks[i] : i
      out[i] = hashOf(view, startOf(values, index), startOf(values, index + 1))
    }
    this.touch(out, from, to)
    for (let i = from; i < to; i++) out[i] = this.indexOf(values, view, picks ? picks[i] : i, out[i])
  }

  /** `mix` loses nothing, so two numbers with the same hash and the same first word are equal. */
  private lookUpNumbers(view: DataView, width: number, picks: Picks, out: Int32Array, from: number, to: number): void {
    for (let i = from; i < to; i++) {
      const at = (picks ? picks[i] : i) * width
      const hash = mix(view.getInt32(at, true))
      out[i] = width === 4 ? hash : mix(hash ^ view.getInt32(at + 4, true))
    }
    this.touch(out, from, to)
    for (let i = from; i < to; i++) {
      const at = (picks ? picks[i] : i) * width
      const hash = out[i]
      const { slots } = this
      const mask = slots.length - 2
      let slot = hash & mask
      for (; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
        if (slots[slot] !== hash) continue
        if (width === 4 || this.entries.data.view.getInt32(slots[slot + 1] * 8 - 8, true) === view.getInt32(at, true))
          break
      }
      out[i] = slots[slot + 1] !== 0 ? slots[slot + 1] - 1 : this.add(view, at, at + width, slot, hash)
    }
  }

  /** A large table is not in the cache. Touching the slots first has the processor fetch them all at once. */
  private touch(hashes: Int32Array, from: number, to: number): void {
    const { slots } = this
    const mask = slots.length - 2
    let touched = 0
    for (let i = from; i < to; i++) touched |= slots[(hashes[i] & mask) + 1]
    this.touched = touched
  }

  private indexOf(values: Values, view: DataView, index: number, hash: number): number {
    const start = startOf(values, index)
    const end = startOf(values, index + 1)
    const { slots } = this
    const mask = slots.length - 2
    let slot = hash & mask
    for (; slots[slot + 1] !== 0; slot = (slot + 2) & mask) {
      if (slots[slot] === hash && this.holds(slots[slot + 1] - 1, view, start, end)) return slots[slot + 1] - 1
    }
    return this.add(view, start, end, slot, hash)
  }

  private add(view: DataView, start: number, end: number, slot: number, hash: number): number {
    const { slots, entries } = this
    entries.push(view, start, end)
    slots[slot] = hash
    slots[slot + 1] = entries.count
    if (entries.count * 4 > slots.length) this.grow()
    return entries.count - 1
  }

  /** Values of varying width begin with their length, so two of different lengths differ in the first word. */
  private holds(entry: number, view: DataView, start: number, end: number): boolean {
    const { width, offsets, data } = this.entries
    const own = data.view
    let at = width > 0 ? entry * width : offsets[entry]
    let from = start
    for (; from + 4 <= end; from += 4, at += 4) if (own.getInt32(at, true) !== view.getInt32(from, true)) return false
    for (; from < end; from++, at++) if (own.getUint8(at) !== view.getUint8(from)) return false
    return true
  }

  private grow(): void {
    const old = this.slots
    const slots = new Int32Array(old.length * 2)
    const mask = slots.length - 2
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue
      let slot = old[from] & mask
      while (slots[slot + 1] !== 0) slot = (slot + 2) & mask
      slots[slot] = old[from]
      slots[slot + 1] = old[from + 1]
    }
    this.slots = slots
  }
}

/** The indexes that have no translation yet, once each and in order of first use. Marks them as seen. */
function takeUnseen(indexes: Int32Array, translated: Int32Array): Int32Array {
  const unseen = scratchInts(Math.min(indexes.length, translated.length))
  let count = 0
  for (let i = 0; i < indexes.length && count < unseen.length; i++) {
    const index = indexes[i]
    if (translated[index] !== UNSEEN) continue
    translated[index] = 0
    unseen[count++] = index
  }
  return unseen.subarray(0, count)
}

function translate(indexes: Int32Array, translated: Int32Array, out: Int32Array, at: number): void {
  for (let i = 0; i < indexes.length; i++) out[at + i] = translated[indexes[i]]
}

function hashOf(view: DataView, start: number, end: number): number {
  let hash = 0
  let at = start
  for (; at + 4 <= end; at += 4) {
    hash = Math.imul(hash ^ view.getInt32(at, true), 0x9e3779b1)
    hash ^= hash >>> 15
  }
  for (; at < end; at++) hash = Math.imul(hash ^ view.getUint8(at), 0x01000193)
  return mix(hash)
}

function mix(word: number): number {
  const product = Math.imul(word ^ (word >>> 16), 0x85ebca6b)
  return product ^ (product >>> 15)
}
