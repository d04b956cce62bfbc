// A sort moves every column on its own, so counts cannot show that a row is still whole. Chosen rows therefore get a
// hash of all their levels and values as they are read. It travels with them as one more column, and must fit the
// row that it arrives with.

import { roomyViewOf } from '../../base/bytes.ts'
import type { Batch } from '../batch.ts'
import { fixedValues, startOf, type Values } from '../values.ts'
import type { ColumnShape } from './held-column.ts'

export const CHECKSUM_SHAPE: ColumnShape = { width: 4, maxDefinition: 1, maxRepetition: 0 }

export class RowChecksums {
  /** 1 for each row that is hashed. */
  private readonly chosen: Uint8Array
  private readonly chosenRows: number[] = []
  private readonly hashes: Int32Array

  constructor(chosen: Uint8Array) {
    this.chosen = chosen
    for (let row = 0; row < chosen.length; row++) if (chosen[row] === 1) this.chosenRows.push(row)
    this.hashes = new Int32Array(chosen.length)
  }

  static every(spacing: number, rows: number): RowChecksums {
    const chosen = new Uint8Array(rows)
    for (let row = 0; row < rows; row += spacing) chosen[row] = 1
    return new RowChecksums(chosen)
  }

  /** Hashes one column's batch. Columns must come in order. `firstRow` is the first row that begins in the batch. */
  add(batch: Batch, firstRow: number): void {
    if (batch.repetition || batch.definition) this.addLevelled(batch, firstRow)
    else this.addPlain(batch, firstRow)
  }

  /** Hashes a batch in which each row is one value, so that the rows not chosen can be skipped. */
  private addPlain({ entries, maxDefinition, values, indexes }: Batch, firstRow: number): void {
    const { chosenRows, hashes } = this
    const view = roomyViewOf(values.bytes)
    for (let next = 0; next < chosenRows.length && chosenRows[next] < firstRow + entries; next++) {
      const row = chosenRows[next]
      const i = row - firstRow
      if (i >= 0)
        hashes[row] = mixValue(mixLevels(hashes[row], 0, maxDefinition), view, values, indexes ? indexes[i] : i)
    }
  }

  private addLevelled(
    { entries, repetition, definition, maxDefinition, values, indexes }: Batch,
    firstRow: number,
  ): void {
    const { chosen, hashes } = this
    const view = roomyViewOf(values.bytes)
    for (let i = 0, row = firstRow - 1, value = -1; i < entries; i++) {
      const repeats = repetition ? repetition[i] : 0
      const level = definition ? definition[i] : maxDefinition
      if (repeats === 0) row++
      if (level === maxDefinition) value++
      if (chosen[row] === 0) continue
      const hash = mixLevels(hashes[row], repeats, level)
      hashes[row] = level === maxDefinition ? mixValue(hash, view, values, indexes ? indexes[value] : value) : hash
    }
  }

  /** Returns the hashes as a column, which is null in the other rows. */
  toBatch(): Batch {
    const { chosen, hashes } = this
    const kept = Int32Array.from(this.chosenRows, (row) => hashes[row])
    return {
      entries: chosen.length,
      rows: chosen.length,
      present: kept.length,
      repetition: undefined,
      definition: chosen,
      maxDefinition: 1,
      values: fixedValues(new Uint8Array(kept.buffer), 4),
      indexes: undefined,
    }
  }
}

function mixLevels(hash: number, repeats: number, level: number): number {
  return mix(hash, 0x10000 | (repeats << 8) | level)
}

function mixValue(before: number, view: DataView, values: Values, index: number): number {
  const end = startOf(values, index + 1)
  let hash = before
  let at = startOf(values, index)
  for (; at + 4 <= end; at += 4) hash = mix(hash, view.getInt32(at, true))
  for (; at < end; at++) hash = mix(hash, view.getUint8(at))
  return hash
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1)
  return product ^ (product >>> 15)
}

/** Tells whether these rows match their checksum column, which has no indexes since its values are no wider. */
export function checksumsAgree(columns: readonly Batch[], checksum: Batch): boolean {
  const found = new RowChecksums(checksum.definition ?? new Uint8Array(checksum.rows).fill(1))
  for (const batch of columns) found.add(batch, 0)
  return Buffer.compare(found.toBatch().values.bytes, checksum.values.bytes) === 0
}
