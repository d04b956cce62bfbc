// Picks values from an array far larger than the processor's cache. Each loop is so short that the processor has many
// of its reads under way at once, which makes this several times as fast as copying value by value.
import { roomyViewOf } from '../../base/bytes.ts'
import { scratchBytes, scratchInts } from '../../base/scratch.ts'
import { fixedValues, type Values } from '../values.ts'

const AHEAD = 256
const LONG_VALUE = 96
const SPARE = 8

export function pickInts(all: Int32Array, places: Int32Array): Int32Array {
  const picked = scratchInts(places.length)
  for (let i = 0; i < places.length; i++) picked[i] = all[places[i]]
  return picked
}

/** Copies the picked values. `values` must begin at the start of their memory, and each must take at least a byte. */
export function gatherValues(values: Values, picks: Int32Array): Values {
  const { width, bytes, count } = values
  if (width === 0) return gatherVariable(values, picks)
  const picked = scratchBytes(picks.length * width)
  if (width % 4 === 0) {
    const source = new Int32Array(bytes.buffer, 0, (count * width) / 4)
    const target = new Int32Array(picked.buffer, picked.byteOffset, picked.length / 4)
    if (width === 8) pickPairs(source, picks, target)
    else for (let word = 0; word < width / 4; word++) pickWord(source, picks, target, width / 4, word)
  } else for (let byte = 0; byte < width; byte++) pickByte(bytes, picks, picked, width, byte)
  return fixedValues(picked, width)
}

function pickPairs(source: Int32Array, picks: Int32Array, target: Int32Array): void {
  for (let i = 0; i < picks.length; i++) {
    target[i * 2] = source[picks[i] * 2]
    target[i * 2 + 1] = source[picks[i] * 2 + 1]
  }
}

// These two are apart so that each loop sees one kind of array.
function pickWord(source: Int32Array, picks: Int32Array, target: Int32Array, width: number, word: number): void {
  for (let i = 0; i < picks.length; i++) target[i * width + word] = source[picks[i] * width + word]
}

function pickByte(source: Uint8Array, picks: Int32Array, target: Uint8Array, width: number, byte: number): void {
  for (let i = 0; i < picks.length; i++) target[i * width + byte] = source[picks[i] * width + byte]
}

function gatherVariable({ bytes: source, offsets: all }: Values, picks: Int32Array): Values {
  const starts = pickInts(all, picks)
  const offsets = pickedOffsets(all, picks)
  const length = offsets[picks.length]
  const picked = { count: picks.length, width: 0, bytes: scratchBytes(length + SPARE).subarray(0, length), offsets }
  for (let from = 0; from < picks.length; from += AHEAD)
    copySome(source, starts, picked, from, Math.min(from + AHEAD, picks.length))
  return picked
}

function pickedOffsets(all: Int32Array, picks: Int32Array): Int32Array {
  const offsets = scratchInts(picks.length + 1)
  offsets[0] = 0
  for (let i = 0, end = 0; i < picks.length; i++) {
    end += all[picks[i] + 1] - all[picks[i]]
    offsets[i + 1] = end
  }
  return offsets
}

function copySome(source: Uint8Array, starts: Int32Array, { bytes, offsets }: Values, from: number, to: number): void {
  // The last bytes come first, which brings the values into the cache.
  for (let i = from; i < to; i++) bytes[offsets[i + 1] - 1] = source[starts[i] + offsets[i + 1] - offsets[i] - 1]
  for (let i = from; i < to; i++) bytes[offsets[i]] = source[starts[i]]
  const [reading, writing] = [roomyViewOf(source), roomyViewOf(bytes)]
  for (let i = from; i < to; i++) {
    const start = starts[i]
    const at = offsets[i]
    const length = offsets[i + 1] - at
    if (length > LONG_VALUE) bytes.set(source.subarray(start, start + length), at)
    else if (length < 4) for (let j = 1; j < length; j++) bytes[at + j] = source[start + j]
    else {
      // The last word may overlap the one before.
      for (let j = 0; j < length - 4; j += 4) writing.setInt32(at + j, reading.getInt32(start + j, true), true)
      writing.setInt32(at + length - 4, reading.getInt32(start + length - 4, true), true)
    }
  }
}
