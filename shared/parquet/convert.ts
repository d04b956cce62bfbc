// Turns an input's levels and values into the output's, as a column's plan says.

import { viewOf } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { type Batch, countLevel, plainByteLength, splitBatch } from './batch.ts'
import { nameOf } from './column.ts'
import { type ColumnPlan, type Fill, FORBIDDEN } from './column-plan.ts'
import { InexactError } from './value-converters.ts'
import { checkDecodedSize, fixedValues, LENGTH_BYTES, noValues, pickedValues, type Values } from './values.ts'

/** By the input's dictionary, so that each is converted once, and a writer sees the same one for every page. */
const convertedDictionaries = new WeakMap<Values, Values>()

/** A cell that does not fit. */
export class CellError extends UnsupportedError {
  /** Says the same with the row, and the file's own name for the column. */
  readonly located: string

  constructor({ source, target }: ColumnPlan, position: number, { message }: InexactError) {
    super(`column ${nameOf(target)} ${message}`)
    this.located = `in row ${position + 1}, column ${nameOf(source ?? target)} ${message}`
  }
}

/** Converts a batch whose first row is at `position` in its file. Throws a `CellError` at a cell that does not fit. */
export function convertBatch(plan: ColumnPlan, batch: Batch, position: number): Batch {
  let converted = attempt(plan, batch)
  // A dictionary may have entries that no row uses.
  const plain = converted instanceof InexactError ? withoutDictionary(batch) : batch
  if (plain !== batch) converted = attempt(plan, plain)
  if (converted instanceof InexactError) throw firstMisfit(plan, plain, position, converted)
  const { backfill } = plan
  if (!backfill || converted.present === converted.entries) return converted
  return replaceNulls(converted, backfill.start + backfill.step * position, backfill.step)
}

function attempt(plan: ColumnPlan, batch: Batch): Batch | InexactError {
  let converted = batch
  try {
    if (plan.fill) converted = fillIn(plan, plan.fill, batch)
    else if (plan.definitions) converted = mapLevels(batch, plan.definitions, plan.target.maxDefinition)
    return plan.conversion?.apply ? { ...converted, values: convertValues(batch, plan.conversion.apply) } : converted
  } catch (cause) {
    if (cause instanceof InexactError) return cause
    throw cause
  }
}

function withoutDictionary(batch: Batch): Batch {
  if (!batch.indexes) return batch
  checkDecodedSize(plainByteLength(batch))
  return { ...batch, values: pickedValues(batch.values, batch.indexes), indexes: undefined }
}

/** Finds the first row of a batch that fails, by bisection. The end of a row that began earlier counts as row -1. */
function firstMisfit(plan: ColumnPlan, batch: Batch, position: number, error: InexactError): CellError {
  let [fitting, failing, first] = [-1, batch.rows, error]
  while (failing - fitting > 1) {
    const rows = (fitting + failing) >> 1
    const outcome = attempt(plan, splitBatch(batch, rows)[0])
    if (outcome instanceof InexactError) [failing, first] = [rows, outcome]
    else fitting = rows
  }
  return new CellError(plan, position + fitting, first)
}

/** Makes a placeholder batch for a column that has no source. */
export function blankRows(rows: number): Batch {
  return {
    entries: rows,
    rows,
    present: rows,
    repetition: undefined,
    definition: undefined,
    maxDefinition: 0,
    values: noValues(0),
    indexes: undefined,
  }
}

function convertValues({ values, indexes }: Batch, apply: (values: Values) => Values): Values {
  if (!indexes) return apply(values)
  const converted = convertedDictionaries.get(values) ?? apply(values)
  convertedDictionaries.set(values, converted)
  return converted
}

function mapLevels(batch: Batch, definitions: Uint8Array, maxDefinition: number): Batch {
  const whenPresent = definitions[batch.maxDefinition]
  let definition = batch.definition?.map((level) => definitions[level])
  if (whenPresent !== maxDefinition) definition ??= new Uint8Array(batch.entries).fill(whenPresent)
  if (definition?.includes(FORBIDDEN)) throw new InexactError('has a null where the table requires a value')
  return { ...batch, definition, maxDefinition }
}

function fillIn({ target, definitions }: ColumnPlan, { value, maxRepetition }: Fill, guide: Batch): Batch {
  let { repetition, definition } = definitions ? mapLevels(guide, definitions, target.maxDefinition) : guide
  const levels = repetition
  if (levels) {
    definition = definition?.filter((_, i) => levels[i] <= maxRepetition)
    repetition = levels.filter((level) => level <= maxRepetition)
  }
  const entries = repetition?.length ?? guide.entries
  const present = definition ? countLevel(definition, target.maxDefinition) : entries
  return {
    entries,
    rows: guide.rows,
    present,
    repetition: target.maxRepetition > 0 ? (repetition ?? new Uint8Array(entries)) : undefined,
    definition,
    maxDefinition: target.maxDefinition,
    // Made afresh for each batch: a writer remembers a dictionary by its identity, in scratch memory.
    values: value ? oneValue(value, target.width) : noValues(target.width),
    indexes: value && new Int32Array(present),
  }
}

function oneValue(content: Uint8Array, width: number): Values {
  if (width > 0) return fixedValues(new Uint8Array(content), width)
  const bytes = new Uint8Array(LENGTH_BYTES + content.length)
  viewOf(bytes).setInt32(0, content.length, true)
  bytes.set(content, LENGTH_BYTES)
  return { count: 1, width, bytes, offsets: Int32Array.of(0, bytes.length) }
}

/** Backfills the nulls of a top-level INT64 column. */
function replaceNulls(batch: Batch, start: number, step: number): Batch {
  const { entries, definition, indexes } = batch
  const stored = viewOf(batch.values.bytes)
  const isConstant = step === 0 && batch.present === 0
  const count = isConstant ? 1 : entries
  const words = new Int32Array(count * 2)
  for (let row = 0, next = 0; row < count; row++) {
    if (definition?.[row] === 0) {
      const value = start + step * row
      words[row * 2] = value
      words[row * 2 + 1] = Math.floor(value / 2 ** 32)
    } else {
      const at = (indexes ? indexes[next++] : next++) * 8
      words[row * 2] = stored.getInt32(at, true)
      words[row * 2 + 1] = stored.getInt32(at + 4, true)
    }
  }
  return {
    ...batch,
    present: entries,
    definition: undefined,
    values: fixedValues(new Uint8Array(words.buffer), 8),
    indexes: isConstant ? new Int32Array(entries) : undefined,
  }
}
