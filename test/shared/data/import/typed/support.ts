// DuckDB writes the Parquet sources, and reads what the import makes of them.
import { readFileSync } from 'node:fs'
import { typedReader } from '../../../../../shared/data/import/typed/reader.ts'
import { newTableMetadata } from '../../../../../shared/iceberg/create-table.ts'
import { parseMetadata } from '../../../../../shared/iceberg/metadata/table-metadata.ts'
import { NAME_MAPPING, nameMappingText } from '../../../../../shared/iceberg/name-mapping.ts'
import { formatSchemaText, parseSchemaText, withFreshIds } from '../../../../../shared/iceberg/schema-text.ts'
import { storedFile } from '../../../../../shared/parquet/outputs.ts'
import { MemoryStore } from '../../../../support/memory-store.ts'
import { SETTINGS, startDuckDb } from '../../../parquet/support/harness.ts'

export const duckdb = await startDuckDb()

export async function parquet(query: string, options = 'COMPRESSION uncompressed') {
  const path = duckdb.newPath()
  await duckdb.query(`COPY (${query}) TO '${path}' (${options})`)
  return readFileSync(path)
}

/** Stores the files as /source/0 and so on. `folder` has the values that their folders give, by name. */
export async function source(contents, { format = 'parquet', schema = '', folder = {}, ...options } = {}) {
  const store = new MemoryStore()
  const warnings = new Set<string>()
  const reader = typedReader(format, { store, csv: {}, warn: (warning) => warnings.add(warning), ...options })
  const bare = [contents].flat().map((bytes, i) => ({ location: `/source/${i}`, size: bytes.length, bytes }))
  for (const { location, bytes } of bare) await store.write(location, bytes)
  const declared = schema ? parseSchemaText(schema) : undefined
  const fields =
    declared?.fields ??
    withFreshIds(await reader.inferFields(bare.map((file) => ({ ...file, folderValues: new Map() }))))
  const idOf = (name) => fields.find((field) => field.name === name).id
  const folderValues = new Map(Object.entries(folder).map(([name, value]) => [idOf(name), value]))
  const files = bare.map((file) => ({ ...file, folderValues }))
  const target = { fields, limits: declared?.limits ?? new Map(), leavesOutOthers: options.leavesOutOthers ?? false }
  const sink = { settings: SETTINGS, fileBytes: 2 ** 30, verify: 'full', begin: () => storedFile(store, '/output') }
  const rowsOf = async ({ outputs }) =>
    outputs.length === 0 ? [] : duckdb.rows(duckdb.source([await store.read('/output')]))
  return {
    ...{ reader, files, target, sink, rowsOf, warnings },
    schema: formatSchemaText(fields),
    rows: async () => rowsOf(await reader.write(files, target, sink)),
    adopt({ properties = {}, partitionBy = Object.keys(folder) } = {}) {
      const definition = { fields, partitionBy, properties: { [NAME_MAPPING]: nameMappingText(fields), ...properties } }
      const json = newTableMetadata(definition, { location: '/table', uuid: crypto.randomUUID(), nowMs: 0 })
      return reader.adopt(files[0], parseMetadata(JSON.stringify(json), '/table/metadata/v1.metadata.json'), target)
    },
  }
}

export const rowsOf = async (contents, options = {}) => (await source(contents, options)).rows()
