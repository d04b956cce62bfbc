import { withCapacity } from '../base/bytes.ts'
import type { Batch } from './batch.ts'

const MAX_SIZE = 2 ** 31 - 1
/** A null takes an offset, and however narrow a value is, it takes an index on its way through the engine. */
const LEAST_ENTRY_BYTES = 4

/** Some rows, and what they decode to. */
export interface Step {
  rows: number
  bytes: number
}

/** What each of many rows decodes to, over all its columns. Long values come in clusters, so an average cannot tell. */
export class RowSizes {
  private sizes: Int32Array
  private evenBytes = 0

  constructor(expectedRows: number) {
    this.sizes = new Int32Array(expectedRows)
  }

  /** Counts a column whose rows are all of one size. */
  addToEach(bytes: number): void {
    this.evenBytes += bytes
  }

  addTo(row: number, bytes: number): void {
    this.sizes = withCapacity(this.sizes, row + 1)
    this.sizes[row] = Math.min(this.sizes[row] + bytes, MAX_SIZE)
  }

  /** Counts a batch whose values have this width, or 0 if that varies. `firstRow` is the first row that begins in it. */
  addBatch(batch: Batch, width: number, firstRow: number): void {
    const { entries, repetition, definition, maxDefinition, values, indexes } = batch
    this.sizes = withCapacity(this.sizes, firstRow + batch.rows)
    const { sizes } = this
    const { offsets } = values
    const entryBytes = Math.max(width || values.width, LEAST_ENTRY_BYTES)
    const varies = width === 0 && values.width === 0
    for (let i = 0, row = firstRow - 1, next = 0; i < entries; i++) {
      if (!repetition || repetition[i] === 0) row++
      let size = entryBytes
      if (varies && (!definition || definition[i] === maxDefinition)) {
        const place = indexes ? indexes[next++] : next++
        size = offsets[place + 1] - offsets[place]
      }
      sizes[row] = Math.min(sizes[row] + size, MAX_SIZE)
    }
  }

  /** Takes as many of `count` rows as fit into `mostBytes`, and at least one. They are `order`'s, or else the first. */
  step(count: number, mostBytes: number, order?: Int32Array): Step {
    const { sizes, evenBytes } = this
    let [rows, bytes] = [0, 0]
    for (; rows < count; rows++) {
      const row = order ? order[rows] : rows
      const size = evenBytes + (row < sizes.length ? sizes[row] : 0)
      if (rows > 0 && bytes + size > mostBytes) break
      bytes += size
    }
    return { rows, bytes }
  }
}
