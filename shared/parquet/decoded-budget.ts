import { type Batch, splitBatch } from './batch.ts'
import type { Column } from './column.ts'
import { measureRange, sizeOfBatch } from './decoded-size.ts'
import type { InputChunk } from './input.ts'
import type { WriteSettings } from './merge-types.ts'
import type { RowRange } from './read/row-range.ts'
import { sumOf } from './sum.ts'

/** Half of what 32-bit offsets reach. Arrow reads a row group's nested column as one array, and fails beyond those. */
const MAX_COLUMN_BYTES = 1024 ** 3
/** A cut aims at this share of the room, so that uneven rows seldom need a second one. */
const AIM = 0.95

/** Limits what one output row group decodes to. Rows must be admitted here before they are added. */
export class DecodedBudget {
  /** It has turned rows away, so the row group must end. */
  isSpent = false
  private readonly columns: readonly Column[]
  private readonly used: number[]
  private readonly totalBytes: number
  private isEmpty = true

  constructor(columns: readonly Column[], { limitsDecodedBytes, rowGroupBytes }: WriteSettings) {
    this.columns = columns
    this.used = columns.map(() => 0)
    this.totalBytes = limitsDecodedBytes ? rowGroupBytes : Number.POSITIVE_INFINITY
  }

  /** Admits the first rows of a range, and returns how many. */
  async admitRange(chunks: readonly InputChunk[], { from, to }: RowRange): Promise<number> {
    const isClose = Number.isFinite(this.totalBytes)
    for (let rows = to - from; ; ) {
      const fitting = this.tryRows(rows, await measureRange(chunks, { from, to: from + rows }, isClose))
      if (fitting === rows || fitting === 0) return fitting
      rows = fitting
    }
  }

  /** Admits the first rows of a batch for each column, and returns those. They may be none. */
  admitBatches(offered: readonly Batch[]): readonly Batch[] {
    for (let batches = offered; ; ) {
      const { rows } = batches[0]
      const fitting = this.tryRows(
        rows,
        batches.map((batch, i) => sizeOfBatch(batch, this.columns[i].width)),
      )
      if (fitting === rows) return batches
      batches = batches.map((batch) => splitBatch(batch, fitting)[0])
      if (fitting === 0) return batches
    }
  }

  reset(): void {
    this.used.fill(0)
    this.isEmpty = true
    this.isSpent = false
  }

  /** Charges for rows of these sizes by column, and returns their number. If they do not fit, returns fewer to try. */
  private tryRows(rows: number, sizes: number[]): number {
    const { used } = this
    let share = (this.totalBytes - sumOf(used, Number)) / sumOf(sizes, Number)
    for (const [i, size] of sizes.entries()) if (size > 0) share = Math.min(share, (MAX_COLUMN_BYTES - used[i]) / size)
    // No row is too large for a row group of its own.
    const least = this.isEmpty ? 1 : 0
    if (share < 1 && rows > least) {
      this.isSpent = true
      return Math.max(least, Math.floor(rows * share * AIM))
    }
    for (const [i, size] of sizes.entries()) used[i] += size
    this.isEmpty &&= rows === 0
    return rows
  }
}
