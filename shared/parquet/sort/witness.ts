// A sort moves every column on its own, so counts cannot show that a row is still whole. Chosen rows therefore get a
// hash of all their levels and values as they are read. It travels with them as one more column, and must fit the
// row that it arrives with.
import type { Batch } from '../batch.ts'
import { viewOf } from '../bytes.ts'
import { fixedValues, startOf } from '../values.ts'
import type { ColumnShape } from './held-column.ts'

export const WITNESS_SHAPE: ColumnShape = { width: 4, maxDefinition: 1, maxRepetition: 0 }

export class Witnesses {
  /** 1 for each row that is hashed. */
  private readonly chosen: Uint8Array
  private readonly hashes: Int32Array

  constructor(chosen: Uint8Array) {
    this.chosen = chosen
    this.hashes = new Int32Array(chosen.length)
  }

  static every(spacing: number, rows: number): Witnesses {
    const chosen = new Uint8Array(rows)
    for (let row = 0; row < rows; row += spacing) chosen[row] = 1
    return new Witnesses(chosen)
  }

  /** Columns must come in order. `firstRow` is the first row that begins in the batch. */
  add({ entries, repetition, definition, maxDefinition, values, indexes }: Batch, firstRow: number): void {
    const { chosen, hashes } = this
    const view = viewOf(values.bytes)
    for (let i = 0, row = firstRow - 1, value = -1; i < entries; i++) {
      const repeats = repetition ? repetition[i] : 0
      const level = definition ? definition[i] : maxDefinition
      if (repeats === 0) row++
      if (level === maxDefinition) value++
      if (chosen[row] === 0) continue
      let hash = mix(hashes[row], 0x10000 | (repeats << 8) | level)
      if (level === maxDefinition) {
        const index = indexes ? indexes[value] : value
        const end = startOf(values, index + 1)
        let at = startOf(values, index)
        for (; at + 4 <= end; at += 4) hash = mix(hash, view.getInt32(at, true))
        for (; at < end; at++) hash = mix(hash, view.getUint8(at))
      }
      hashes[row] = hash
    }
  }

  /** The hashes as a column, which is null in the other rows. */
  toBatch(): Batch {
    const { chosen, hashes } = this
    const kept = new Int32Array(chosen.length)
    let present = 0
    for (let row = 0; row < chosen.length; row++) if (chosen[row] === 1) kept[present++] = hashes[row]
    return {
      entries: chosen.length,
      rows: chosen.length,
      present,
      repetition: undefined,
      definition: chosen,
      maxDefinition: 1,
      values: fixedValues(new Uint8Array(kept.buffer, 0, present * 4), 4),
      indexes: undefined,
    }
  }
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1)
  return product ^ (product >>> 15)
}

/** Whether the rows of these columns are the ones that the witness column was made from. Its values are as wide as indexes, so it has none. */
export function witnessesAgree(columns: readonly Batch[], witness: Batch): boolean {
  const found = new Witnesses(witness.definition ?? new Uint8Array(witness.rows).fill(1))
  for (const batch of columns) found.add(batch, 0)
  return Buffer.compare(found.toBatch().values.bytes, witness.values.bytes) === 0
}
