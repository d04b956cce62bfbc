import { UnsupportedError } from '../base/errors.ts'
import type { Batch } from './batch.ts'
import { columnsOf, nameOf } from './column.ts'
import { Planner } from './column-plan.ts'
import { decodeAll, STEP, stepsOf } from './decode-input.ts'
import { blame, openInput, outputBatches, planInput } from './input.ts'
import type { FileInput } from './merge-types.ts'
import type { ParquetFile } from './read/input-file.ts'
import type { ReadingMemory } from './reading-memory.ts'
import type { SchemaNode } from './schema.ts'
import type { ColumnSlice, RowSlice } from './slices.ts'
import { byteLengthOf, ValueBuffer } from './values.ts'

/**
 * Reads all rows in order, converted as a merge would. Leaves may lie in structs, not in lists or maps. Of a large file
 * only those columns are fetched. Every error names the file. Files that are read at the same time share a `memory`.
 */
export async function* readColumns(
  input: FileInput,
  schema: SchemaNode[],
  memory?: ReadingMemory,
): AsyncIterable<RowSlice> {
  try {
    yield* readSlices(await openInput(await input.open(undefined, schema), input), input, schema, memory)
  } catch (cause) {
    throw blame(input.location, cause)
  }
}

/** Reads the footer, only to throw if the file has another number of rows than is on record. */
export async function checkRowCount(input: FileInput): Promise<void> {
  try {
    await openInput(await input.open(undefined, []), input)
  } catch (cause) {
    throw blame(input.location, cause)
  }
}

/** Decodes every page under the file's own schema, only to throw if one is damaged. */
export async function readThrough(input: FileInput): Promise<void> {
  try {
    const file = await openInput(await input.open(), input)
    await decodeAll(planInput(file, input, new Planner(file.footer.schema)))
  } catch (cause) {
    throw blame(input.location, cause)
  }
}

/** Does what `readColumns` does, on a file that is open. */
export async function* readSlices(
  file: ParquetFile,
  input: FileInput,
  fields: SchemaNode[],
  memory?: ReadingMemory,
): AsyncIterable<RowSlice> {
  const columns = columnsOf(fields)
  const repeated = columns.find(({ maxRepetition }) => maxRepetition > 0)
  if (repeated) throw new UnsupportedError(`column ${nameOf(repeated)} lies in a list or a map`)
  if (file.rows === 0) return
  // A merge's input has backfills as well, which belong to another schema.
  const planned = planInput(file, { ...input, backfills: undefined }, new Planner({ fields, columns }))
  const bytes = memory?.stepBytes ?? STEP.bytes
  const release = await memory?.claim(planned)
  try {
    for await (const { chunks, range } of stepsOf(planned, { ...STEP, bytes })) {
      const rows = range.to - range.from
      yield { rows, columns: chunks.map((chunk) => toSlice([...outputBatches(chunk, range)], rows, bytes)) }
    }
  } finally {
    release?.()
  }
}

/** A dictionary is passed on only if it fits into a step, since callers may copy or encode all of a slice's values. */
function toSlice(batches: Batch[], rows: number, stepBytes: number): ColumnSlice {
  const first = batches.find(({ present }) => present > 0) ?? batches[0]
  const isShared =
    (!first.indexes || byteLengthOf(first.values) <= stepBytes) &&
    batches.every((batch) => batch === first || batch.present === 0 || (batch.indexes && batch.values === first.values))
  const joined = isShared ? undefined : new ValueBuffer(first.values.width)
  const picks = new Int32Array(rows)
  let row = 0
  for (const batch of batches) {
    const { entries, definition, maxDefinition, values } = batch
    const indexes = joined ? undefined : batch.indexes
    let next = joined?.count ?? 0
    for (let i = 0; i < entries; i++) {
      if (definition && definition[i] !== maxDefinition) picks[row++] = -1
      else picks[row++] = indexes ? indexes[next++] : next++
    }
    if (batch.indexes) joined?.appendPicked(values, batch.indexes)
    else joined?.append(values)
  }
  return { values: joined?.values() ?? first.values, picks }
}
