import { FirnError } from '../base/errors.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { compressorFor } from '../compression/codecs.ts'
import type { Batch } from './batch.ts'
import { type Column, columnsOf, nameOf } from './column.ts'
import type { MergeOutput, WriteSettings } from './merge-types.ts'
import { Outputs } from './outputs.ts'
import type { SchemaNode } from './schema.ts'
import type { ColumnSlice, RowSlice } from './slices.ts'

interface WriteRequest {
  location: string
  /** Top-level columns only. */
  schema: SchemaNode[]
  settings: WriteSettings
  /** At least one row. */
  slices: Iterable<RowSlice>
}

/** Writes one file, and reads all of it back. After any throw, no file is left. */
export async function writeColumns(store: ObjectStore, request: WriteRequest): Promise<MergeOutput> {
  const { location, schema: fields, settings } = request
  const columns = columnsOf(fields)
  const nested = columns.find(({ path, maxRepetition }) => path.length > 1 || maxRepetition > 0)
  if (nested) throw new FirnError(`${location} cannot be written: column ${nameOf(nested)} is nested`)
  const outputs = new Outputs(
    store,
    { fileBytes: Number.MAX_SAFE_INTEGER, nextLocation: () => location, verify: 'full' },
    { fields, columns },
    { settings, compressor: await compressorFor(settings.codec) },
  )
  try {
    for (const slice of request.slices) {
      const builder = await outputs.rowGroup(Number.POSITIVE_INFINITY)
      builder.addBatches(columns.map((column) => [toBatch(slice.columns[column.index], slice.rows, column)]))
    }
    await outputs.finish()
  } catch (error) {
    await outputs.discard()
    throw error
  }
  if (outputs.finished.length === 0) throw new FirnError(`${location} cannot be written: it would have no rows`)
  return outputs.finished[0]
}

function toBatch({ values, picks: all }: ColumnSlice, rows: number, column: Column): Batch {
  const picks = all.subarray(0, rows)
  const hasNulls = picks.includes(-1)
  if (hasNulls && column.maxDefinition === 0)
    throw new FirnError(`column ${nameOf(column)} is required, but has a null`)
  const indexes = hasNulls ? picks.filter((pick) => pick >= 0) : picks
  return {
    entries: rows,
    rows,
    present: indexes.length,
    repetition: undefined,
    definition: hasNulls ? Uint8Array.from(picks, (pick) => (pick < 0 ? 0 : 1)) : undefined,
    maxDefinition: column.maxDefinition,
    // A writer remembers a dictionary by its identity, and the caller may have refilled this one.
    values: { ...values },
    indexes,
  }
}
