// A hash table over values' bytes, so that equal means equal to the bit.
import { hashOf, hashOfNumber, tailOf } from './hash'
import { allocate, copyValue, enlarge, firstDifference, release, setWord, wordAt } from './memory'
import { sizeOfValue, valueAt } from './values'

/** Values are looked up this many at a time. */
const BATCH: u32 = 128
const FIRST_SLOTS: u32 = 256
/** A small table grows in larger steps, since each step hashes every entry again. */
const SMALL_SLOTS: u32 = 1 << 20
const CACHED_SLOTS: u32 = 1 << 14
/** Set in a translation once its entry is in a batch. */
const SEEN: u32 = 1 << 31

// For each value of the batch: its address, its place in the source, its hash and its index.
const VALUES = memory.data(BATCH * 4, 16)
const PLACES = memory.data(BATCH * 4, 16)
const HASHES = memory.data(BATCH * 4, 16)
const FOUND = memory.data(BATCH * 4, 16)
/** The values of the batch that are yet to be found. */
const LEFT = memory.data(BATCH * 4, 16)

@unmanaged
class Dictionary {
  width: u32 = 0
  count: u32 = 0
  bytes: usize = 0
  length: u32 = 0
  capacity: u32 = 0
  /** Of each entry, and of the end. */
  offsets: usize = 0
  /** Each is 0, or an entry's index plus one, in the bits of `mask`, under the other bits of its hash. */
  slots: usize = 0
  mask: u32 = 0
  /** The input dictionary last seen: our index for each of its own, then its offsets, then its bytes. */
  source: usize = 0
  sourceLength: u32 = 0
  sourceCount: u32 = 0
  unseen: u32 = 0
}

export function newDictionary(width: u32): Dictionary {
  const dictionary = new Dictionary()
  dictionary.width = width
  dictionary.bytes = allocate(0)
  dictionary.offsets = allocate(0)
  setWord(dictionary.offsets, 0, 0)
  rebuild(dictionary, FIRST_SLOTS)
  return dictionary
}

export function freeDictionary(dictionary: Dictionary): void {
  release(dictionary.bytes)
  release(dictionary.offsets)
  release(dictionary.source)
  release(dictionary.slots)
  release(changetype<usize>(dictionary))
}

export function dictionaryCount(dictionary: Dictionary): u32 {
  return dictionary.count
}

export function dictionaryLength(dictionary: Dictionary): u32 {
  return dictionary.length
}

/** Returns about how much memory the dictionary has allocated. */
export function dictionaryMemory(dictionary: Dictionary): u32 {
  return dictionary.capacity + dictionary.mask * (dictionary.width ? 4 : 6) + dictionary.sourceLength
}

export function dictionaryBytes(dictionary: Dictionary): usize {
  return dictionary.bytes
}

export function dictionaryOffsets(dictionary: Dictionary): usize {
  return dictionary.offsets
}

/** Writes each value's index to `out`, adding the values that are new. */
export function encodeValues(dictionary: Dictionary, values: usize, count: u32, out: usize): void {
  const width = dictionary.width
  let value = values
  for (let from: u32 = 0; from < count; from += BATCH) {
    const batch = min(BATCH, count - from)
    for (let i: u32 = 0; i < batch; i++, value += sizeOfValue(value, width)) setWord(VALUES, i, u32(value))
    lookUp(dictionary, batch)
    for (let i: u32 = 0; i < batch; i++) setWord(out, from + i, wordAt(FOUND, i))
  }
}

/** Makes room for another input dictionary. The caller puts its `count + 1` offsets there, and then its bytes. */
export function beginSource(dictionary: Dictionary, count: u32, length: u32): usize {
  release(dictionary.source)
  // So that it is not released again if the allocation fails.
  dictionary.source = 0
  dictionary.sourceLength = count * 8 + 4 + length
  dictionary.source = allocate(dictionary.sourceLength)
  dictionary.sourceCount = count
  dictionary.unseen = count
  memory.fill(dictionary.source, 0, count * 4)
  return dictionary.source + count * 4
}

/** Translates indexes into the source, in place. Only the entries that they use are added, in order of first use. */
export function remapIndexes(dictionary: Dictionary, indexes: usize, count: u32): void {
  const translations = dictionary.source
  for (let i: u32 = 0; i < count && dictionary.unseen > 0; ) {
    const wanted = min(BATCH, dictionary.unseen)
    let batch: u32 = 0
    // Without a branch, which could not be predicted.
    for (; i < count && batch < wanted; i++) {
      const place = wordAt(indexes, i)
      const translation = wordAt(translations, place)
      setWord(translations, place, translation | SEEN)
      setWord(PLACES, batch, place)
      batch += u32(translation === 0)
    }
    translateBatch(dictionary, batch)
  }
  for (let i: u32 = 0; i < count; i++) setWord(indexes, i, wordAt(translations, wordAt(indexes, i)) & ~SEEN)
}

function translateBatch(dictionary: Dictionary, batch: u32): void {
  const width = dictionary.width
  const translations = dictionary.source
  const offsets = translations + dictionary.sourceCount * 4
  const bytes = offsets + dictionary.sourceCount * 4 + 4 - (width ? 0 : wordAt(offsets, 0))
  for (let i: u32 = 0; i < batch; i++) setWord(VALUES, i, u32(valueAt(bytes, offsets, width, wordAt(PLACES, i))))
  lookUp(dictionary, batch)
  for (let i: u32 = 0; i < batch; i++) setWord(translations, wordAt(PLACES, i), wordAt(FOUND, i) | SEEN)
  dictionary.unseen -= batch
}

/**
 * Resolves the numbers that are in their first slot. It has no branch to mispredict, so the processor fetches many
 * slots at once. Returns how many values are left.
 */
function settleNumbers(dictionary: Dictionary, batch: u32): u32 {
  const width = dictionary.width
  const bytes = dictionary.bytes
  const slots = dictionary.slots
  const mask = dictionary.mask
  let left: u32 = 0
  for (let i: u32 = 0; i < batch; i++) setWord(HASHES, i, hashOfNumber(tailOf(wordAt(VALUES, i), width)))
  for (let i: u32 = 0; i < batch; i++) setWord(FOUND, i, (wordAt(slots, wordAt(HASHES, i) & mask) & mask) - 1)
  for (let i: u32 = 0; i < batch; i++) {
    const index = wordAt(FOUND, i)
    const differs = tailOf(bytes + index * width, width) !== tailOf(wordAt(VALUES, i), width)
    setWord(LEFT, left, i)
    left += u32(differs) | u32(index === u32.MAX_VALUE)
  }
  return left
}

/** Hashes the values, and brings their slots and likely entries into the cache. Each loop's reads overlap. */
function hashOthers(dictionary: Dictionary, batch: u32): u32 {
  const bytes = dictionary.bytes
  const offsets = dictionary.offsets
  const width = dictionary.width
  const slots = dictionary.slots
  const mask = dictionary.mask
  for (let i: u32 = 0; i < batch; i++) {
    const value = wordAt(VALUES, i)
    setWord(HASHES, i, hashOf(value, sizeOfValue(value, width)))
    setWord(LEFT, i, i)
  }
  for (let i: u32 = 0; i < batch; i++) setWord(FOUND, i, wordAt(slots, wordAt(HASHES, i) & mask))
  if (mask < CACHED_SLOTS) return batch
  for (let i: u32 = 0; i < batch; i++) {
    const slot = wordAt(FOUND, i)
    const isLikely = u32(slot !== 0) & u32(((slot ^ wordAt(HASHES, i)) & ~mask) === 0)
    setWord(FOUND, i, u32(valueAt(bytes, offsets, width, ((slot & mask) - 1) * isLikely)))
  }
  for (let i: u32 = 0; i < batch; i++) setWord(FOUND, i, load<u32>(wordAt(FOUND, i)) | load<u32>(wordAt(FOUND, i), 28))
  return batch
}

/** Finds or adds the batch's values. */
function lookUp(dictionary: Dictionary, batch: u32): void {
  const width = dictionary.width
  const slots = dictionary.slots
  const offsets = dictionary.offsets
  const mask = dictionary.mask
  const left = width > 0 && width <= 8 ? settleNumbers(dictionary, batch) : hashOthers(dictionary, batch)
  for (let next: u32 = 0; next < left; next++) {
    const i = wordAt(LEFT, next)
    const value = wordAt(VALUES, i)
    const size = sizeOfValue(value, width)
    const hash = wordAt(HASHES, i)
    let place = hash & mask
    let slot = wordAt(slots, place)
    for (; slot; place = (place + 1) & mask, slot = wordAt(slots, place)) {
      if ((slot ^ hash) & ~mask) continue
      const entry = valueAt(dictionary.bytes, offsets, width, (slot & mask) - 1)
      // Values of varying width begin with their length, so two of different lengths differ there.
      if (firstDifference(entry, value, size) >= size) break
    }
    if (!slot) {
      slot = (hash & ~mask) | add(dictionary, value, size)
      setWord(slots, place, slot)
    }
    setWord(FOUND, i, (slot & mask) - 1)
  }
  if (dictionary.count * 2 > mask) rebuildLarger(dictionary)
}

/** Adds an entry, and returns the new count. */
function add(dictionary: Dictionary, value: usize, size: u32): u32 {
  const end = dictionary.length + size
  if (end > dictionary.capacity) {
    dictionary.capacity = max(end, dictionary.capacity * 2)
    dictionary.bytes = enlarge(dictionary.bytes, dictionary.capacity)
  }
  copyValue(dictionary.bytes + dictionary.length, value, size)
  dictionary.length = end
  dictionary.count++
  if (dictionary.width === 0) setWord(dictionary.offsets, dictionary.count, end)
  return dictionary.count
}

function rebuildLarger(dictionary: Dictionary): void {
  const slotCount = dictionary.mask + 1
  rebuild(dictionary, slotCount * (slotCount < SMALL_SLOTS ? 4 : 2))
}

/** Rehashes the table. Between batches it is under half full, so it and the offsets have room for a whole batch more. */
function rebuild(dictionary: Dictionary, slotCount: u32): void {
  const width = dictionary.width
  const mask = slotCount - 1
  release(dictionary.slots)
  dictionary.slots = 0
  const slots = allocate(slotCount * 4)
  memory.fill(slots, 0, slotCount * 4)
  dictionary.slots = slots
  dictionary.mask = mask
  if (width === 0) dictionary.offsets = enlarge(dictionary.offsets, (slotCount / 2 + BATCH + 1) * 4)
  let value = dictionary.bytes
  for (let from: u32 = 0; from < dictionary.count; from += BATCH) {
    const batch = min(BATCH, dictionary.count - from)
    for (let i: u32 = 0; i < batch; i++, value += sizeOfValue(value, width))
      setWord(HASHES, i, hashOf(value, sizeOfValue(value, width)))
    // Only to have the slots fetched all at once.
    for (let i: u32 = 0; i < batch; i++) setWord(LEFT, i, wordAt(slots, wordAt(HASHES, i) & mask))
    for (let i: u32 = 0; i < batch; i++) {
      const hash = wordAt(HASHES, i)
      let place = hash & mask
      while (wordAt(slots, place)) place = (place + 1) & mask
      setWord(slots, place, (hash & ~mask) | (from + i + 1))
    }
  }
}
