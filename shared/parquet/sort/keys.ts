// Sort keys are byte strings that compare as their rows should. None is the beginning of another, so keys can be
// joined, and turned upside down for a descending order.
import { viewOf } from '../../base/bytes.ts'
import type { SortOrder } from '../column.ts'
import type { ColumnSlice } from '../slices.ts'
import { LENGTH_BYTES, type Values } from '../values.ts'
import { gatherValues } from './gather-values.ts'

/** Key `i` runs from `offsets[i]` to `offsets[i + 1]`. */
export interface KeyList {
  bytes: Uint8Array
  offsets: Int32Array
}

export interface RowKeys extends KeyList {
  /** How much of each key names the row's section. Absent where all rows are one section. */
  sectionBytes?: Int32Array
}

/** One term of a key: each row picks its own from a list, so that a dictionary's entries are encoded once. */
export interface KeyPart extends KeyList {
  /** Negative for null, whose key is the last in the list. */
  picks: Int32Array
}

export interface Direction {
  descending: boolean
  nullsFirst: boolean
}

/** Lists end with this many spare bytes, so that they can be read and written in whole words. */
const PADDING = 8
const PRESENT = 1
const CHECKED_ROWS = 4096
const CHECKED_BYTES = 256 * 1024

export function newKeyList(count: number, bytes: number): KeyList {
  return { bytes: new Uint8Array(bytes + PADDING), offsets: new Int32Array(count + 1) }
}

export function keyAt({ bytes, offsets }: KeyList, index: number): Uint8Array {
  return bytes.slice(offsets[index], offsets[index + 1])
}

/** Compares key `index` with `key`, and returns a negative number if it comes first. */
export function compareKey({ bytes, offsets }: KeyList, index: number, key: Uint8Array): number {
  const start = offsets[index]
  const length = Math.min(offsets[index + 1] - start, key.length)
  for (let i = 0; i < length; i++) if (bytes[start + i] !== key[i]) return bytes[start + i] - key[i]
  return 0
}

/** Encodes one sort term. Floats go from -Infinity through -0 and +0 to NaN, whatever its sign and payload. */
export function encodePart({ values, picks }: ColumnSlice, order: SortOrder, direction: Direction): KeyPart {
  const list = values.width > 0 ? encodeFixed(values, order) : encodeVariable(values)
  const { bytes, offsets } = list
  const end = offsets[values.count]
  if (direction.descending) for (let i = 0; i < end; i++) bytes[i] ^= 0xff
  bytes[end] = direction.nullsFirst ? 0 : 0xff
  offsets[values.count + 1] = end + 1
  return { ...list, picks }
}

function encodeFixed({ count, width, bytes: source }: Values, order: SortOrder): KeyList {
  const list = newKeyList(count + 1, count * (width + 1) + 1)
  const { bytes, offsets } = list
  const [from, to] = [viewOf(source), viewOf(bytes)]
  const isNumber = order === 'signed' || order === 'unsigned' || order === 'float'
  const infinity = width === 8 ? 0x7ff00000 : 0x7f800000
  for (let i = 0, at = 0; i < count; i++) {
    bytes[at++] = PRESENT
    if (isNumber) {
      let high = from.getInt32(i * width + width - 4, true)
      let low = width === 8 ? from.getInt32(i * 8, true) : 0
      if (order === 'float') {
        const magnitude = high & 0x7fffffff
        const isNan = magnitude > infinity || (magnitude === infinity && low !== 0)
        low = isNan ? 0 : low ^ (high >> 31)
        high = isNan ? 0x7fffffff : high ^ ((high >> 31) & 0x7fffffff)
      }
      to.setInt32(at, high)
      if (width === 8) to.setInt32(at + 4, low)
    } else for (let j = 0; j < width; j++) bytes[at + j] = source[i * width + j]
    if (order !== 'bytes' && order !== 'unsigned') bytes[at] ^= 0x80
    at += width
    offsets[i + 1] = at
  }
  return list
}

/** Encodes byte strings. Two zeros end a value, and a zero within it is followed by a one. */
function encodeVariable({ count, bytes: source, offsets: starts }: Values): KeyList {
  let zeros = 0
  for (let i = 0; i < count; i++)
    for (let from = starts[i] + LENGTH_BYTES; from < starts[i + 1]; from++) if (source[from] === 0) zeros++
  // The mark and the end take less room than the length did.
  const list = newKeyList(count + 1, starts[count] - starts[0] + zeros + 1)
  const { bytes, offsets } = list
  for (let i = 0, at = 0; i < count; i++) {
    bytes[at++] = PRESENT
    for (let from = starts[i] + LENGTH_BYTES, end = starts[i + 1]; from < end; from++) {
      bytes[at++] = source[from]
      if (source[from] === 0) bytes[at++] = 1
    }
    at += 2
    offsets[i + 1] = at
  }
  return list
}

/** Returns the index of a row's key in the part's list. */
export function pickOf({ picks, offsets }: KeyPart, row: number): number {
  return picks[row] < 0 ? offsets.length - 2 : picks[row]
}

/** Joins each row's parts into one key. The first `sectionParts` of them name its section. */
export function joinParts(parts: readonly KeyPart[], sectionParts: number, rows: number): RowKeys {
  const lengths = new Int32Array(rows)
  let sectionBytes: Int32Array | undefined
  let total = 0
  for (const [i, part] of parts.entries()) {
    total += addLengths(part, lengths)
    if (i + 1 === sectionParts) sectionBytes = lengths.slice()
  }
  const { bytes, offsets } = newKeyList(rows, total)
  const target = viewOf(bytes)
  const sources = parts.map((part) => viewOf(part.bytes))
  // What passes a part's end is overwritten by the next.
  for (let row = 0, at = 0; row < rows; row++) {
    for (let i = 0; i < parts.length; i++) {
      const part = parts[i]
      const pick = pickOf(part, row)
      const start = part.offsets[pick]
      const length = part.offsets[pick + 1] - start
      for (let j = 0; j < length; j += 4) target.setInt32(at + j, sources[i].getInt32(start + j, true), true)
      at += length
    }
    offsets[row + 1] = at
  }
  return { bytes, offsets, sectionBytes }
}

function addLengths(part: KeyPart, lengths: Int32Array): number {
  let total = 0
  for (let row = 0; row < lengths.length; row++) {
    const pick = pickOf(part, row)
    const length = part.offsets[pick + 1] - part.offsets[pick]
    lengths[row] += length
    total += length
  }
  return total
}

/** Finds where in `rows` each section after the first begins. Returns undefined if the rows are not in key order. */
export function sectionStarts(keys: RowKeys, rows: Int32Array): number[] | undefined {
  const starts: number[] = []
  const values = { ...keys, count: keys.offsets.length - 1, width: 0 }
  for (let from = 0, to = 0; from < rows.length - 1; from = to - 1) {
    to = from + countToCheck(keys, rows.subarray(from, from + CHECKED_ROWS + 1))
    const some = rows.subarray(from, to)
    const shared = sharedBytes(gatherValues(values, some))
    if (!shared) return undefined
    const { sectionBytes } = keys
    if (sectionBytes) for (let i = 1; i < some.length; i++) if (shared[i] < sectionBytes[some[i]]) starts.push(from + i)
  }
  return starts
}

/** Counts the first rows whose keys can be copied side by side. Comparing takes two. */
function countToCheck({ offsets }: KeyList, rows: Int32Array): number {
  let count = 0
  for (let bytes = 0; count < rows.length && (count < 2 || bytes < CHECKED_BYTES); count++)
    bytes += offsets[rows[count] + 1] - offsets[rows[count]]
  return count
}

/** Measures the prefix that each key shares with the one before. Returns undefined if they are not in order. */
function sharedBytes({ bytes, offsets }: KeyList): Int32Array | undefined {
  const shared = new Int32Array(offsets.length - 1)
  for (let i = 1; i < shared.length; i++) {
    const before = offsets[i - 1]
    const start = offsets[i]
    const length = offsets[i + 1] - start
    let same = 0
    while (same < length && bytes[before + same] === bytes[start + same]) same++
    if (same < length && bytes[before + same] > bytes[start + same]) return undefined
    shared[i] = same
  }
  return shared
}

export function sectionOf({ bytes, offsets, sectionBytes }: RowKeys, row: number): Uint8Array {
  return bytes.slice(offsets[row], offsets[row] + (sectionBytes?.[row] ?? 0))
}

export function countUpTo(length: number): Int32Array {
  const numbers = new Int32Array(length)
  for (let i = 0; i < length; i++) numbers[i] = i
  return numbers
}
