// Tables that DuckDB writes. Its summaries say little or are wrong, so other evidence must tell a whole list from a cut one.
import { mkdirSync, readdirSync, readFileSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { range } from '../support/test-table.ts'
import { startRestServer } from './support/catalog-servers.ts'
import { duckdb, firn, scratchFolder, tryFirn } from './support/index.ts'
import { offlineEnv } from './support/processes.ts'

const root = scratchFolder('warehouse')
const server = await startRestServer({ warehouse: `file://${root}`, s3Endpoint: offlineEnv.AWS_ENDPOINT_URL })
afterAll(() => server.stop())

/** Makes a table. In a statement, `{table}` stands for it. */
async function created(release, definition) {
  const name = `t${crypto.randomUUID().slice(0, 8)}`
  const folder = join(root, 'db', name)
  // DuckDB expects an object store, and makes no folders.
  for (const each of ['data', 'metadata']) mkdirSync(join(folder, each), { recursive: true })
  const sql = (...statements) =>
    duckdb[release].sql(...statements.map((each) => each.replace('{table}', `own.db.${name}`)))
  await sql(
    `ATTACH IF NOT EXISTS '' AS own (TYPE iceberg, ENDPOINT '${server.endpoint}', AUTHORIZATION_TYPE 'none')`,
    'CREATE SCHEMA IF NOT EXISTS own.db',
    `CREATE TABLE {table} ${definition}`,
  )
  return { name, folder, sql, target: [`db.${name}`, '--catalog', server.endpoint] }
}

function headList({ folder }) {
  const versions = readdirSync(join(folder, 'metadata')).filter((name) => name.endsWith('.metadata.json'))
  const { snapshots } = JSON.parse(readFileSync(join(folder, 'metadata', versions.sort().at(-1)), 'utf8'))
  return new URL(snapshots.at(-1)['manifest-list'])
}

test.each([
  ['its delete', (table) => table.sql('DELETE FROM {table} WHERE id = 2')],
  ['its update', (table) => table.sql('UPDATE {table} SET id = 99 WHERE id = 2')],
  ["firn's rewrite of manifests", (table) => firn(['rewrite-manifests', ...table.target])],
])('a table of DuckDB 1.4 loses no file once the list of %s is cut after its header', async (_, commit) => {
  const table = await created('1.4', '(id bigint)')
  await table.sql(...range(0, 3).map((i) => `INSERT INTO {table} FROM range(${10 * i}, ${10 * i + 5})`))
  await commit(table)
  const list = headList(table)
  const bytes = readFileSync(list)
  truncateSync(list, bytes.indexOf(bytes.subarray(-16)) + 16)
  const before = readdirSync(table.folder, { recursive: true })
  const now = ['--older-than', '0s']
  for (const [job, ...flags] of [['expire', ...now], ['remove-orphans', ...now, '--allow-recent', 'true'], ['compact']])
    expect(await tryFirn([job, ...table.target, ...flags])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${list.pathname}: the file is damaged`),
    })
  expect(readdirSync(table.folder, { recursive: true })).toEqual(before)
})

test("a table of DuckDB 1.5 stays whole while expiry passes the lists that are as long as other writers' blocks", async () => {
  const table = await created('1.5', "(id bigint, n int) WITH ('format-version' = '3')")
  // Its totals go on counting each deletion vector that it replaces.
  const updates = range(0, 70).map((id) => `UPDATE {table} SET n = 1 WHERE id = ${id}`)
  await table.sql('INSERT INTO {table} SELECT range, 0 FROM range(200)', ...updates)
  const rows = () => table.sql('SELECT * FROM {table} ORDER BY id')
  const before = await rows()
  expect(before).toHaveLength(200)
  const expire = (count) => firn(['expire', ...table.target, '--older-than', '0s', '--retain-last', String(count)])
  // A list passes 16,000 bytes at about the 60th update.
  for (const count of range(3, 20).reverse()) await expire(count)
  expect(await firn(['compact', ...table.target])).toMatchObject({ filesRemoved: 71, leftAlone: [] })
  await expire(1)
  expect(readdirSync(join(table.folder, 'data'))).toHaveLength(1)
  expect(await rows()).toEqual(before)
})
