// Presents an ORC file's rows as Parquet's columns.
import { UnsupportedError } from '../../base/errors.ts'
import type { OrcBatch, OrcFile, ReadOptions } from '../../orc/types.ts'
import type { Batch } from '../../parquet/batch.ts'
import { widthOf } from '../../parquet/column.ts'
import type { RowSource } from '../../parquet/converted-file.ts'
import { InexactError } from '../../parquet/value-converters.ts'
import { hasTrailingSpace, leafValues } from './leaf-values.ts'
import { type Levels, rowLevels, throughOptional, throughRepeated } from './levels.ts'
import type { Shape } from './shape.ts'

type Reading = Omit<ReadOptions, 'columns'>

function leafIds(shapes: Shape[]): number[] {
  return shapes.flatMap(({ type, as, children }) => (as ? type.id : leafIds(children)))
}

function batchesOf(shape: Shape, above: Levels, batch: OrcBatch, reading: Reading): Batch[] {
  const { type, node, as, children } = shape
  const column = batch.columns[type.id]
  const refuse = (problem: string) => new UnsupportedError(`column ${type.path} ${problem}`)
  const isRequired = node.repetition === 'REQUIRED'
  if (isRequired && column.count < column.entries) throw refuse('has a null where the table requires a value')
  const levels = isRequired ? above : throughOptional(above, column)
  if (!as || 'children' in node) {
    const inside = column.form === 'repeated' ? throughRepeated(levels, column.lengths) : levels
    return children.flatMap((child) => batchesOf(child, inside, batch, reading))
  }
  if (
    reading.readAs === 'iceberg' &&
    type.kind === 'char' &&
    column.form === 'bytes' &&
    hasTrailingSpace(column.strings)
  )
    throw refuse(`is a char(${type.maxLength}) with padded values, which Spark trims and Trino does not`)
  const { entries, repetition, definition, maxDefinition } = levels
  try {
    const values = leafValues(column, as, widthOf(node))
    return [{ entries, rows: batch.rows, present: column.count, repetition, definition, maxDefinition, ...values }]
  } catch (cause) {
    throw cause instanceof InexactError ? refuse(cause.message) : cause
  }
}

/** Reads the columns that `shapes` name. A value that does not fit its shape throws `UnsupportedError`. */
export function orcRows(file: OrcFile, shapes: Shape[], reading: Reading): RowSource {
  async function* runs(): AsyncGenerator<Batch[]> {
    for await (const batch of file.batches({ ...reading, columns: leafIds(shapes) }))
      yield shapes.flatMap((shape) => batchesOf(shape, rowLevels(batch.rows), batch, reading))
  }
  return { location: file.location, fields: shapes.map(({ node }) => node), isPaged: true, runs }
}
