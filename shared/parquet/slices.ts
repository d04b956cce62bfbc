import type { Values } from './values.ts'

/** Consecutive rows of a column that does not repeat. */
export interface ColumnSlice {
  /** Where the pages are dictionary-encoded, this may be the dictionary. */
  values: Values
  /** For each row, its index in `values`, or -1 where it is null at any depth. */
  picks: Int32Array
}

/** The same rows of several columns, in the order of the schema's leaves. Its memory is not reused. */
export interface RowSlice {
  rows: number
  columns: ColumnSlice[]
}
