// Has `firn import` create a table, which the engines must then open and write.
import { mkdirSync, writeFileSync } from 'node:fs'
import { expect } from 'vitest'
import { firn, pyiceberg, scratchFolder, spark } from '../support/index.ts'

export const IMPORTED_ROWS = [
  { id: 1, who: { name: 'a', tags: ['x'] }, dt: 20120 },
  { id: 2, who: null, dt: null },
]

/** Imports two rows into a table that does not exist yet. */
export async function importNewTable(name, flags, env = {}) {
  // A source with the table's name makes firn ask a REST server for the folder first.
  const source = `${scratchFolder('source')}/${name.replace(/^.*[./]/, '')}`
  const files = { '2025-02-01': { id: 1, who: { name: 'a', tags: ['x'] } }, __HIVE_DEFAULT_PARTITION__: { id: 2 } }
  for (const [day, row] of Object.entries(files)) {
    mkdirSync(`${source}/dt=${day}`, { recursive: true })
    writeFileSync(`${source}/dt=${day}/0.json`, JSON.stringify(row))
  }
  const schema = 'id bigint, who struct<name:string,tags:array<string>>, dt date'
  expect(await firn(['import', source, name, '--schema', schema, ...flags], env)).toMatchObject({
    outcome: 'committed',
    createsTable: true,
    rowsAdded: 2,
  })
}

/** `table` is Spark's name for the new table. Returns its location. */
export async function expectImportCreates(table, name, { flags, env = {}, s3Endpoint = undefined, sparkOnly = false }) {
  await importNewTable(name, flags, env)
  await spark.sql(`INSERT INTO ${table} VALUES (3, NULL, date'2025-02-01')`)
  const rows = [...IMPORTED_ROWS, { id: 3, who: null, dt: 20120 }]
  expect(await spark.read(table)).toEqual(rows)
  if (!sparkOnly) expect(await pyiceberg.read(await spark.metadataLocation(table), { s3Endpoint })).toEqual(rows)
  return spark.python('return load_table(table).location()', { table })
}
