// Decodes in-memory Parquet files to runs of rows. This is how rows leave the engine for another format.

import type { Batch } from './batch.ts'
import { type Column, fileSchemaOf } from './column.ts'
import { Planner } from './column-plan.ts'
import { STEP, stepsOf } from './decode-input.ts'
import { outputBatches } from './input.ts'
import type { ParquetFile } from './read/input-file.ts'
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

/** Decodes a file's rows in order, a few thousand at a time, or fewer where they are long. */
export async function* decodeBatches(file: ParquetFile, fields: SchemaNode[]): AsyncGenerator<FlatBatch[]> {
  const planned = { file, plans: new Planner(fileSchemaOf(fields)).plan(file.footer, {}) }
  for await (const { chunks, range } of stepsOf(planned, { ...STEP, rows: RUN_ROWS }, file.bytes.size))
    yield chunks.map((chunk) => flatten([...outputBatches(chunk, range)], chunk.plan.target))
}
