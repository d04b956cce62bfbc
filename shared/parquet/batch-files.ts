// Converts between in-memory Parquet files and runs of rows. This is how other formats enter and leave the engine.

import { concatBytes } from '../base/bytes.ts'
import { compressorFor } from '../compression/codecs.ts'
import type { Batch } from './batch.ts'
import { type Column, columnsOf, fileSchemaOf } from './column.ts'
import { Planner } from './column-plan.ts'
import { openChunks, outputBatches, rowGroupsOf } from './input.ts'
import type { WriteSettings } from './merge-types.ts'
import type { ParquetFile } from './read/input-file.ts'
import { fetchRows } from './read/row-group-reader.ts'
import { RowGroupBuilder } from './row-group-builder.ts'
import type { SchemaNode } from './schema.ts'
import { sumOf } from './sum.ts'
import { ValueBuffer } from './values.ts'
import { FileWriter } from './write/file-writer.ts'
import { PageMemory } from './write/page-memory.ts'

/** Whole rows of one column, with both kinds of level and no dictionary. */
export interface FlatBatch extends Batch {
  repetition: Uint8Array
  definition: Uint8Array
  indexes: undefined
}

const RUN_ROWS = 2000

/** Encodes a Parquet file in memory. Each run has the same rows of every column, and may reuse its memory. */
export async function encodeBatches(
  fields: SchemaNode[],
  settings: WriteSettings,
  runs: Iterable<FlatBatch[]>,
): Promise<Uint8Array> {
  const columns = columnsOf(fields)
  const format = { settings, compressor: await compressorFor(settings.codec) }
  const chunks: Uint8Array[] = []
  const write = async (more: readonly Uint8Array[]): Promise<void> => {
    for (const chunk of more) chunks.push(chunk)
  }
  const file = new FileWriter({ write, close: async () => {} }, { fields, columns }, settings)
  let group: RowGroupBuilder | undefined
  for (const run of runs) {
    group ??= new RowGroupBuilder(columns, format, settings.rowGroupBytes, 'sample', new PageMemory())
    group.addBatches(
      run.map(({ repetition, definition, ...batch }, i) => [
        {
          ...batch,
          repetition: columns[i].maxRepetition > 0 ? repetition : undefined,
          definition: columns[i].maxDefinition > 0 ? definition : undefined,
        },
      ]),
    )
    if (!group.isFull(() => Number.POSITIVE_INFINITY)) continue
    await file.writeRowGroup(group.rows, group.finish())
    group = undefined
  }
  if (group) await file.writeRowGroup(group.rows, group.finish())
  await file.close()
  return concatBytes(chunks)
}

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
