// Presents source files to the page engine.
import { isPrimitive } from '../../../iceberg/schema.ts'
import type { FileSchema } from '../../../parquet/column.ts'
import { blameSource } from '../../../parquet/input.ts'
import type { MergeInput, Projection } from '../../../parquet/merge-types.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import { plainValue } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, Target } from '../source-reader.ts'
import { calendarsOf } from './calendars.ts'
import type { Match, TypedFormat } from './format.ts'
import { projectionOf, withTableIds } from './projection.ts'

/** Runs `work`, and names the file in any refusal. */
export async function blaming<T>({ location }: SourceFile, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work()
  } catch (cause) {
    throw blameSource(location, cause)
  }
}

function constantsOf({ folderValues }: SourceFile, { fields }: Target): Map<number, Uint8Array> {
  const constants = new Map<number, Uint8Array>()
  for (const [id, value] of folderValues) {
    const type = fields.find((field) => field.id === id)?.type
    if (value !== undefined && type && isPrimitive(type)) constants.set(id, plainValue(type, value))
  }
  return constants
}

export type InputOf = (file: SourceFile, target: Target, rowCount?: number) => MergeInput

export function sourceInputs(format: TypedFormat, { store, timeZone, warn, signal }: ReadOptions): InputOf {
  // Most files have the schema of the one before, and matching it again would be much of a tiny file's work.
  const known = new WeakMap<FileSchema, { target: Target; key: string; projection: Projection }>()
  return (file, target, rowCount = 0) => {
    const match: Match = (fields) =>
      withTableIds(standardLayout(fields), { target, given: new Set(file.folderValues.keys()), warn })
    return {
      location: file.location,
      size: file.size,
      rowCount,
      heldBytes: format.heldBytes(file.size),
      constants: constantsOf(file, target),
      async open(allocate) {
        signal?.throwIfAborted()
        return format.open(store, file, allocate, match)
      },
      projectionOf({ schema, keyValues }) {
        const clock = { ...calendarsOf(keyValues()), timeZone }
        const key = JSON.stringify([clock, ...file.folderValues.keys()])
        const last = known.get(schema)
        if (last?.target === target && last.key === key) return last.projection
        const projection = projectionOf(match(schema.fields), target, clock)
        known.set(schema, { target, key, projection })
        return projection
      },
    }
  }
}
