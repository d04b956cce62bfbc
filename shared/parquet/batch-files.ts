// Decodes in-memory Parquet files to runs of rows. This is how rows leave the engine for another format.

import type { Batch } from './batch.ts'
import { type Column, fileSchemaOf } from './column.ts'
import { Planner } from './column-plan.ts'
import { openChunks, outputBatches, rowGroupsOf } from './input.ts'
import type { ParquetFile } from './read/input-file.ts'
import { fetchRows } from './read/row-group-reader.ts'
import type { SchemaNode } from './schema.ts'
import { sumOf } from './sum.ts'
import { ValueBuffer } from './values.ts'

/** Whole rows of one column, with both kinds of level and no dictionary. */
export interface FlatBatch extends Batch {
  repetition: Uint8Array
  definition: Uint8Array
  indexes: undefined
}

const RUN_ROWS = 2000

function flatten(batches: Batch[], { width, maxDefinition }: Column): FlatBatch {
  const entries = sumOf(batches, (batch) => batch.entries)
  const repetition = new Uint8Array(entries)
  const definition = new Uint8Array(entries).fill(maxDefinition)
  const values = new ValueBuffer(width)
  let at = 0
  for (const batch of batches) {
    if (batch.repetition) repetition.set(batch.repetition, at)
    if (batch.definition) definition.set(batch.definition, at)
    if (batch.indexes) values.appendPicked(batch.values, batch.indexes)
    else values.append(batch.values)
    at += batch.entries
  }
  const rows = sumOf(batches, (batch) => batch.rows)
  return {
    entries,
    rows,
    present: values.count,
    repetition,
    definition,
    maxDefinition,
    values: values.values(),
    indexes: undefined,
  }
}

/** Decodes a file's rows in order, a few thousand at a time. */
export async function* decodeBatches(file: ParquetFile, fields: SchemaNode[]): AsyncGenerator<FlatBatch[]> {
  const planned = { file, plans: new Planner(fileSchemaOf(fields)).plan(file.footer, {}) }
  for (const [group, position] of rowGroupsOf(file)) {
    const { chunks, opened } = await openChunks(planned, group, position, file.bytes.size)
    for (let from = 0; from < group.rows; from += RUN_ROWS) {
      const to = Math.min(from + RUN_ROWS, group.rows)
      await fetchRows(opened, to)
      yield chunks.map((chunk) => flatten([...outputBatches(chunk, { from, to })], chunk.plan.target))
    }
  }
}
