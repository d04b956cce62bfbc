import { beginCall, copyIn, kernels } from './kernels/kernels.ts'
import { byteLengthOf, pickedByteLength, sliceValues, type Values } from './values.ts'

/** A decoded run of one column. An entry is a value or a null at any depth. It may begin and end in mid-row. */
export interface Batch {
  entries: number
  /** The rows that begin in it. */
  rows: number
  /** The entries that are not null. */
  present: number
  /** Absent where the column does not repeat. */
  repetition: Uint8Array | undefined
  /** May be absent where no entry is null. */
  definition: Uint8Array | undefined
  maxDefinition: number
  /** The present values in order or, where there are `indexes`, the dictionary that those point into. */
  values: Values
  indexes: Int32Array | undefined
}

/** About what an entry's levels take in a page. */
export const LEVEL_BYTES = 1 / 8
/** Limits how far ahead each piece is measured. */
const PIECE_ROWS = 20_000

export function countLevel(levels: Uint8Array, level: number): number {
  beginCall()
  return kernels.countBytes(copyIn(levels), levels.length, level)
}

/** Returns the values' size in the PLAIN encoding. */
export function plainByteLength({ values, indexes }: Batch): number {
  return indexes ? pickedByteLength(values, indexes) : byteLengthOf(values)
}

/** Tells whether the batch's values are exactly its dictionary, as with a column of distinct values. */
export function usesEachEntryInOrder({ values, indexes }: Batch): boolean {
  if (indexes?.length !== values.count) return false
  for (let i = 0; i < indexes.length; i++) if (indexes[i] !== i) return false
  return true
}

/** Splits, without copying, where the batch's row number `row` begins. The end of an earlier row goes to the head. */
export function splitBatch(batch: Batch, row: number): [head: Batch, tail: Batch] {
  const rows = Math.min(row, batch.rows)
  const entries = batch.repetition ? entryOfRow(batch.repetition, rows) : rows
  const present = batch.definition ? countLevel(batch.definition.subarray(0, entries), batch.maxDefinition) : entries
  return [
    part(batch, rows, [0, entries], [0, present]),
    part(batch, batch.rows - rows, [entries, batch.entries], [present, batch.present]),
  ]
}

/** Counts the first rows whose levels and values come to at most `bytes`. Values count as `valueBytes` each, if given. */
export function rowsWithin(batch: Batch, bytes: number, valueBytes = batch.values.width): number {
  const { entries, rows, present, repetition, definition, maxDefinition, values, indexes } = batch
  const total = (valueBytes > 0 ? present * valueBytes : plainByteLength(batch)) + entries * LEVEL_BYTES
  if (total <= bytes) return rows
  if (valueBytes > 0 && !repetition) return Math.max(0, Math.floor((rows * bytes) / total))
  const { offsets } = values
  for (let i = 0, begun = 0, next = 0, used = 0; i < entries; i++) {
    if (!repetition || repetition[i] === 0) begun++
    used += LEVEL_BYTES
    if (!definition || definition[i] === maxDefinition) {
      const place = indexes ? indexes[next++] : next++
      used += valueBytes || offsets[place + 1] - offsets[place]
    }
    if (used > bytes) return Math.max(0, begun - 1)
  }
  return rows
}

/** Returns up to `mostRows` first rows that come to at most `bytes`, and at least one. */
export function firstRowsWithin(batch: Batch, bytes: number, mostRows: number): Batch {
  const [first] = splitBatch(batch, mostRows)
  return splitBatch(first, Math.max(1, rowsWithin(first, bytes)))[0]
}

/** Yields all of a batch in pieces of whole rows that come to at most `bytes`, or of one row. */
export function* piecesOf(batch: Batch, bytes: number): Generator<Batch> {
  for (let rest = batch; rest.entries > 0; ) {
    const [piece, after] = splitBatch(rest, firstRowsWithin(rest, bytes, PIECE_ROWS).rows)
    yield piece
    rest = after
  }
}

function entryOfRow(repetition: Uint8Array, row: number): number {
  let seen = 0
  for (let i = 0; i < repetition.length; i++) if (repetition[i] === 0 && seen++ === row) return i
  return repetition.length
}

function part(batch: Batch, rows: number, entries: [number, number], present: [number, number]): Batch {
  return {
    entries: entries[1] - entries[0],
    rows,
    present: present[1] - present[0],
    repetition: batch.repetition?.subarray(...entries),
    definition: batch.definition?.subarray(...entries),
    maxDefinition: batch.maxDefinition,
    values: batch.indexes ? batch.values : sliceValues(batch.values, ...present),
    indexes: batch.indexes?.subarray(...present),
  }
}
