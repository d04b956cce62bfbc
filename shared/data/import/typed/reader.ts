// Imports the formats that bring their own schema. All rows go through the page engine.
import { pMapIterable } from 'p-map'
import { isPrimitive } from '../../../iceberg/schema.ts'
import type { FileSchema } from '../../../parquet/column.ts'
import { blameSource } from '../../../parquet/input.ts'
import { mergeParquet } from '../../../parquet/merge.ts'
import type { MergeInput, Projection } from '../../../parquet/merge-types.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import { parquetSchema, plainValue } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, SourceReader, Target } from '../source-reader.ts'
import { avroFormat } from './avro.ts'
import { calendarsOf } from './calendars.ts'
import type { TypedFormat } from './format.ts'
import { parquetFormat } from './parquet.ts'
import { projectionOf, withTableIds } from './projection.ts'
import { SchemaUnion } from './schema-union.ts'

const FOOTERS_AT_ONCE = 32

const FORMATS: Record<string, TypedFormat> = { parquet: parquetFormat, avro: avroFormat }

async function blaming<T>({ location }: SourceFile, work: () => T | Promise<T>): Promise<T> {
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

export function typedReader(name: 'parquet' | 'orc' | 'avro', options: ReadOptions): SourceReader {
  const { store, timeZone, warn, signal, onProgress } = options
  const format = FORMATS[name]
  // Most files have the schema of the one before, and matching it again would be much of a tiny file's work.
  const known = new WeakMap<FileSchema, { target: Target; key: string; projection: Projection }>()

  const inputOf = (file: SourceFile, target: Target, rowCount: number): MergeInput => ({
    location: file.location,
    size: file.size,
    rowCount,
    heldBytes: format.heldBytes(file.size),
    constants: constantsOf(file, target),
    open: (allocate) =>
      blaming(file, () => {
        signal?.throwIfAborted()
        return format.open(store, file, allocate)
      }),
    projectionOf({ schema, keyValues }) {
      const clock = { ...calendarsOf(keyValues()), timeZone }
      const key = JSON.stringify([clock, ...file.folderValues.keys()])
      const last = known.get(schema)
      if (last?.target === target && last.key === key) return last.projection
      const matching = { target, given: new Set(file.folderValues.keys()), warn }
      const projection = projectionOf(withTableIds(standardLayout(schema.fields), matching), target, clock)
      known.set(schema, { target, key, projection })
      return projection
    },
  })

  return {
    async inferFields(files) {
      const union = new SchemaUnion()
      const outlineOf = async (file: SourceFile) => ({
        file,
        ...(await blaming(file, () => format.outline(store, file))),
      })
      // Files without rows come last, since their writers often guess at types. One of each schema is enough.
      const empty = new Map<string, Awaited<ReturnType<typeof outlineOf>>>()
      for await (const outline of pMapIterable(files, outlineOf, { concurrency: FOOTERS_AT_ONCE })) {
        signal?.throwIfAborted()
        const { file, fields, rows } = outline
        if (rows === 0) empty.set(JSON.stringify(fields), outline)
        else await blaming(file, () => union.add(file.location, fields, true))
      }
      for (const { file, fields } of empty.values()) await blaming(file, () => union.add(file.location, fields, false))
      return union.fields((column) => warn(`No file gives the column ${column} a type, so it is a string.`))
    },

    write(files, target, sink) {
      const inputs = files.map((file) => inputOf(file, target, 0))
      return mergeParquet({ schema: parquetSchema(target.fields), inputs, onProgress }, sink)
    },

    async inputOf(file, target) {
      const rows = await blaming(
        file,
        async () => format.countRows?.(store, file) ?? (await format.outline(store, file)).rows,
      )
      return inputOf(file, target, rows ?? 0)
    },
  }
}
