// Imports the formats that bring their own schema. All rows go through the page engine.
import { pMapIterable } from 'p-map'
import type { Field } from '../../../iceberg/schema.ts'
import { mergeParquet } from '../../../parquet/merge.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import { standardLayout } from '../../../parquet/standard-layout.ts'
import { parquetSchema } from '../../parquet-layout.ts'
import type { ReadOptions, SourceFile, SourceReader } from '../source-reader.ts'
import { adoptFile, refusingInPlace } from './adopt.ts'
import { avroFormat } from './avro.ts'
import type { TypedFormat } from './format.ts'
import { orcFormat } from './orc.ts'
import { parquetFormat } from './parquet.ts'
import { hasOnlyPositions } from './projection.ts'
import { SchemaUnion } from './schema-union.ts'
import { blaming, sourceInputs } from './source-inputs.ts'

const FOOTERS_AT_ONCE = 32
const FORMATS = { parquet: parquetFormat, avro: avroFormat, orc: orcFormat }

async function inferFields(format: TypedFormat, options: ReadOptions, files: SourceFile[]): Promise<Field[]> {
  const { store, inPlace, signal, warn } = options
  const union = new SchemaUnion()
  const add = (file: SourceFile, fields: SchemaNode[], hasRows: boolean) =>
    blaming(file, () => union.add(file.location, standardLayout(fields), hasRows))
  const outlineOf = async (file: SourceFile) => {
    const outline = () => format.outline(store, file, inPlace)
    const { fields, rows } = await (inPlace ? refusingInPlace : blaming)(file, outline)
    return { file, fields, rows }
  }
  // Files without rows come last, since their writers often guess at types. One of each schema is enough.
  const empty = new Map<string, [SourceFile, SchemaNode[]]>()
  for await (const { file, fields, rows } of pMapIterable(files, outlineOf, { concurrency: FOOTERS_AT_ONCE })) {
    signal?.throwIfAborted()
    if (rows === 0) empty.set(JSON.stringify(fields), [file, fields])
    else await add(file, fields, true)
    if (rows !== 0 && hasOnlyPositions(fields))
      warn('Hive has named the columns _col0, _col1 and so on. To give them their names, list them in --schema.')
  }
  for (const [file, fields] of empty.values()) await add(file, fields, false)
  return union.fields((column) => warn(`No file gives the column ${column} a type, so it is a string.`))
}

export function typedReader(name: TypedFormat['name'], options: ReadOptions): SourceReader {
  const { store, onProgress } = options
  const format = FORMATS[name]
  const inputOf = sourceInputs(format, options)
  const countRows = async (file: SourceFile) =>
    format.countRows?.(store, file) ?? (await format.outline(store, file)).rows
  return {
    inferFields: (files) => inferFields(format, options, files),
    write(files, target, sink) {
      const inputs = files.map((file) => inputOf(file, target))
      return mergeParquet({ schema: parquetSchema(target.fields), inputs, onProgress }, sink)
    },
    inputOf: async (file, target) => inputOf(file, target, await blaming(file, () => countRows(file))),
    async adopt(
      file,
      metadata,
      target = { fields: metadata.schema.fields, limits: new Map(), leavesOutOthers: false },
    ) {
      const adopted = await adoptFile(format, options, file, metadata, target)
      onProgress?.(file.size)
      return adopted
    },
  }
}
