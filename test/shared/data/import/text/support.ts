// Imports text through the reader, and has DuckDB say what was written.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { afterAll } from 'vitest'
import { textReader } from '../../../../../shared/data/import/text/reader.ts'
import { writeSettings } from '../../../../../shared/data/parquet-settings.ts'
import { formatSchemaText, parseSchemaText } from '../../../../../shared/iceberg/schema-text.ts'
import { storedFile } from '../../../../../shared/parquet/outputs.ts'
import { MemoryStore } from '../../../../support/memory-store.ts'

const folder = mkdtempSync(join(tmpdir(), 'firn-text-'))
afterAll(() => rmSync(folder, { recursive: true }))
const duckdb = await (await DuckDBInstance.create()).connect()
await duckdb.run("SET TimeZone = 'UTC'")
let written = 0

/** `contents` is one file's text or bytes, or a list of them. `given` has the folders' values by column name. */
export async function setUp(format, contents, options = {}) {
  const {
    schema,
    given = {},
    suffix = '',
    timeZone,
    leavesOutOthers = false,
    signal,
    settings = {},
    fileBytes,
    ...csv
  } = options
  const store = new MemoryStore()
  const target = { ...parseSchemaText(schema ?? 'unused int'), leavesOutOthers }
  const folderValues = new Map(
    target.fields.filter(({ name }) => name in given).map(({ id, name }) => [id, given[name]]),
  )
  const files = []
  for (const [i, content] of [contents].flat().entries()) {
    const [location, bytes] = [`/in/${i}.${format}${suffix}`, Buffer.from(content)]
    await store.write(location, bytes)
    files.push({ location, size: bytes.length, folderValues })
  }
  const seen = { warnings: [], bytes: 0 }
  const warn = (warning) => seen.warnings.includes(warning) || seen.warnings.push(warning)
  const reader = textReader(format, {
    store,
    csv,
    timeZone,
    signal,
    warn,
    onProgress: (bytes) => (seen.bytes += bytes),
  })
  const outputs = []
  const sink = {
    settings: { ...writeSettings(new Map(), {}), ...settings },
    fileBytes: fileBytes ?? 2 ** 29,
    verify: 'full',
    begin: () => storedFile(store, `/out/${outputs.push(`/out/${outputs.length + 1}`)}`),
  }
  /** Each value is as DuckDB spells it. */
  const rows = async () => {
    const found = []
    for (const output of outputs) {
      const path = join(folder, `${written++}.parquet`)
      writeFileSync(path, await store.read(output))
      // As JSON, since DuckDB's client drops a byte order mark from the start of a string.
      const query = 'SELECT to_json(list([*COLUMNS(*)])) FROM (SELECT COLUMNS(*)::VARCHAR FROM read_parquet($1))'
      found.push(JSON.parse((await duckdb.runAndReadAll(query, [path])).getRows()[0][0]))
    }
    return found.flat()
  }
  return { store, files, target, reader, sink, seen, rows }
}

export async function imported(format, contents, options) {
  const { files, target, reader, sink, seen, rows } = await setUp(format, contents, options)
  const result = await reader.write(files, target, sink)
  return { ...result, ...seen, rows: await rows() }
}

export const csv = async (contents, schema, options) => (await imported('csv', contents, { schema, ...options })).rows
export const json = async (contents, schema, options) => (await imported('json', contents, { schema, ...options })).rows

/** Returns the inferred schema, once the files have been imported with it. */
export async function inferred(format, contents, options) {
  const { files, reader } = await setUp(format, contents, options)
  const schema = formatSchemaText(await reader.inferFields(files))
  return { schema, rows: (await imported(format, contents, { ...options, schema })).rows }
}
