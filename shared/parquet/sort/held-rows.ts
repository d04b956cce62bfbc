import type { Batch } from '../batch.ts'
import { RowSizes, type Step } from '../row-sizes.ts'
import type { RowSlice } from '../slices.ts'
import { sumOf } from '../sum.ts'
import { type ColumnShape, HeldColumn } from './held-column.ts'
import type { RowKeys } from './keys.ts'
import { sortByKeys } from './radix-sort.ts'

/** How rows are ordered. A section is a run of rows that shares no file with any other. */
export interface RowOrder {
  /** The leaves that keys are made from. None may lie in a list or a map. */
  fieldIds: number[]
  /** Encodes the keys of a slice of those leaves, in that order. The same values must always give the same key. */
  keysOf(slice: RowSlice): RowKeys
}

/** Computes a section's label, such as its partition, from the key columns of one of its rows. */
export type LabelOf<Label> = (slice: RowSlice, row: number) => Label

/** What is the same for all rows of one sort. */
export interface SortShape {
  columns: ColumnShape[]
  /** The places of the order's leaves among the columns. */
  keyColumns: number[]
  order: RowOrder
}

/** Some of the held rows, in order. */
export interface SortedRows {
  held: HeldRows
  keys: RowKeys
  rows: Int32Array
}

/** The sort's own arrays, a key's offset and marks, and the row's size. */
const BYTES_TO_SORT_A_ROW = 44
/** For all columns' hash tables, which lie in the kernels' memory. That never shrinks, and all groups share it. */
const HASH_TABLE_BYTES = 128 * 1024 * 1024
const MAX_STEP_BYTES = 32 * 1024 * 1024

/** Returns the most that rows may decode to as they are added or written, beside those that are held. */
export function stepBytesOf(memoryBytes: number): number {
  return Math.min(memoryBytes / 8, MAX_STEP_BYTES)
}

/** Rows in memory, column by column. */
export class HeldRows {
  readonly columns: HeldColumn[]
  rows = 0
  private readonly shape: SortShape
  private readonly sizes: RowSizes

  /** `memoryBytes` is about what they will be allowed to take. */
  constructor(shape: SortShape, expectedRows: number, memoryBytes: number) {
    this.shape = shape
    this.sizes = new RowSizes(expectedRows)
    const shareBytes = Math.min(HASH_TABLE_BYTES, memoryBytes / 4) / shape.columns.length
    const room = { expectedRows, shareBytes, mostBytes: memoryBytes + stepBytesOf(memoryBytes) }
    this.columns = shape.columns.map((column) => new HeldColumn(column, room, this.sizes))
  }

  /** The memory that they take, with what sorting them will need. */
  get bytes(): number {
    const keyBytes = sumOf(this.shape.keyColumns, (index) => this.columns[index].plainBytes)
    return sumOf(this.columns, ({ bytes }) => bytes) + keyBytes * 2 + this.rows * BYTES_TO_SORT_A_ROW
  }

  /** Takes the first of these rows that expand to no more than `bytes`, and at least one. */
  stepOf(rows: Int32Array, bytes: number): Step {
    return this.sizes.step(rows.length, bytes, rows)
  }

  /** Appends the same whole rows of every column. */
  append(batches: readonly Batch[]): void {
    for (const [i, batch] of batches.entries()) this.columns[i].append(batch)
    this.rows += batches[0].rows
  }

  keySlice(): RowSlice {
    return { rows: this.rows, columns: this.shape.keyColumns.map((index) => this.columns[index].slice()) }
  }

  /** Sorts the rows. None may be added after this. */
  sort(): SortedRows {
    for (const column of this.columns) column.seal()
    const keys = this.shape.order.keysOf(this.keySlice())
    return { held: this, keys, rows: sortByKeys(keys) }
  }

  /** Copies rows into batches that stand alone, for another `HeldRows` or for the disk. */
  copyOut(rows: Int32Array): Batch[] {
    return this.columns.map((column) => column.gather(rows, true))
  }
}
