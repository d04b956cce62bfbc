// Leaves deleted rows out. A mask has a byte for each row of a row group, which is 1 where the row is dropped.
import type { RowSet } from '../../base/row-set.ts'
import { scratchBytes, scratchInts } from '../../base/scratch.ts'
import { type Batch, countLevel } from '../batch.ts'
import { pickedValues } from '../values.ts'
import type { RowRange } from './row-range.ts'

/** Builds the mask of these rows. Returns undefined if none of them is dropped. */
export function maskOf({ bits }: RowSet, firstRow: number, rows: number): Uint8Array | undefined {
  let mask: Uint8Array | undefined
  for (let byte = Math.floor(firstRow / 8); byte * 8 < firstRow + rows; byte++) {
    for (let left = bits[byte]; left > 0; left &= left - 1) {
      const row = byte * 8 + 31 - Math.clz32(left & -left) - firstRow
      if (row < 0 || row >= rows) continue
      mask ??= new Uint8Array(rows)
      mask[row] = 1
    }
  }
  return mask
}

export function countKept({ from, to, dropped }: RowRange): number {
  return dropped ? countLevel(dropped.subarray(from, to), 0) : to - from
}

/** Removes masked rows. `firstRow` is the first to begin in the batch, which may open with the rest of the one before. */
export function dropRows(batch: Batch, mask: Uint8Array | undefined, firstRow: number): Batch {
  const beginsMidRow = batch.entries > 0 && batch.repetition !== undefined && batch.repetition[0] !== 0
  if (!mask?.subarray(firstRow - (beginsMidRow ? 1 : 0), firstRow + batch.rows).includes(1)) return batch
  const { maxDefinition, indexes } = batch
  const repetition = batch.repetition && scratchBytes(batch.entries)
  const definition = batch.definition && scratchBytes(batch.entries)
  const picks = scratchInts(batch.present)
  let entries = 0
  let present = 0
  for (let i = 0, row = firstRow - 1, value = -1; i < batch.entries; i++) {
    const repeats = batch.repetition ? batch.repetition[i] : 0
    const level = batch.definition ? batch.definition[i] : maxDefinition
    if (repeats === 0) row++
    if (level === maxDefinition) value++
    if (mask[row] === 1) continue
    if (repetition) repetition[entries] = repeats
    if (definition) definition[entries] = level
    if (level === maxDefinition) picks[present++] = indexes ? indexes[value] : value
    entries++
  }
  const kept: Batch = {
    entries,
    rows: countKept({ from: firstRow, to: firstRow + batch.rows, dropped: mask }),
    present,
    repetition: repetition?.subarray(0, entries),
    definition: definition?.subarray(0, entries),
    maxDefinition,
    values: batch.values,
    indexes: picks.subarray(0, present),
  }
  if (indexes) return kept
  return { ...kept, values: pickedValues(batch.values, picks.subarray(0, present)), indexes: undefined }
}
