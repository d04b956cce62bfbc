// SQL catalogs that the real PyIceberg and the real Spark have made, and go on writing to.
import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { describe, expect, onTestFinished, test } from 'vitest'
import { codeBlocks } from '../docs/pages.ts'
import { range } from '../support/test-table.ts'
import { startMysql, startPostgres } from './support/databases.ts'
import { firn, firnScript, tryFirn } from './support/firn.ts'
import { pyiceberg, sortRows, spark } from './support/index.ts'
import { installNode24, installPyIceberg, run } from './support/install.ts'
import { expectSameRows } from './support/judges.ts'
import { childEnv, scratchFolder } from './support/processes.ts'
import { expectRunsBesideAWriter } from './tables/beside-a-writer.ts'
import { expectImportCreates, IMPORTED_ROWS, importNewTable } from './tables/imported.ts'
import { expectOrders, ORDER_FILTERS, ORDER_ROW, writeOrders } from './tables/orders.ts'
import { appendRows } from './tables/sql.ts'

describe('PyIceberg on SQLite', () => {
  const OPEN = `
from pyiceberg.catalog import load_catalog
catalog = load_catalog("default", type="sql", uri=uri, warehouse=warehouse)
def batch(start):
    ids = range(start, start + 5)
    return pa.table({"id": pa.array(ids, pa.int64()), "note": [f"note {i % 7}" for i in ids]})
`
  const CREATE = `
catalog.create_namespace("default")
table = catalog.create_table("default.taxi_dataset", batch(0).schema, properties={"commit.retry.num-retries": "20"})
for start in range(0, 30, 5):
    table.append(batch(start))
`
  const TABLE = 'default.taxi_dataset'
  const expected = (count) => sortRows(range(0, count).map((id) => ({ id, note: `note ${id % 7}` })))

  /** The set-up of PyIceberg's own first steps. */
  async function firstTable() {
    const folder = scratchFolder('warehouse')
    const place = { uri: `sqlite:///${folder}/pyiceberg_catalog.db`, warehouse: `file://${folder}` }
    const python = (code, args = {}) => pyiceberg.python(OPEN + code, { ...place, ...args })
    await python(CREATE)
    const read = async (where = 'true') =>
      sortRows(await python(`return read(catalog.load_table("${TABLE}"), where)`, { where }))
    return { ...place, folder, python, read }
  }

  test("the README's command compacts a first table", async () => {
    const { folder, python, read } = await firstTable()
    const line = codeBlocks('README.md', 'sh')
      .flatMap((block) => block.split('\n'))
      .find((each) => each.includes('sqlite:'))
    // Only the warehouse's folder differs, so that runs on one machine do not meet.
    const script = `firn() { "${process.execPath}" "${firnScript}" "$@"; }\n${line.replace('/tmp/warehouse', folder)}`
    const { stdout } = await promisify(execFile)('sh', ['-c', script], { env: childEnv() })
    expect(stdout).toMatch(/6 files .* became 1 file/)
    expect(await python(`return len(list(catalog.load_table("${TABLE}").scan().plan_files()))`)).toBe(1)
    expectSameRows(await read(), expected(30))
  })

  test('writes to a table that an import has created', async () => {
    const { uri, warehouse, python } = await firstTable()
    await importNewTable('fresh.t', ['--catalog', uri, '--warehouse', warehouse])
    const code = `
assert ("fresh",) in catalog.list_namespaces()
table = catalog.load_table("fresh.t")
table.append(table.scan().to_arrow())
return read(table)`
    expect(sortRows(await python(code))).toEqual(IMPORTED_ROWS.flatMap((row) => [row, row]))
  })

  test.each([
    ['DELETE', 0],
    ['WAL', 1],
  ])('loses nothing in a race, in journal mode %s and schema version %i', async (mode, version) => {
    const { folder, uri, python, read } = await firstTable()
    await python(
      `
import sqlite3
connection = sqlite3.connect(file)
connection.execute("PRAGMA journal_mode = ${mode}")
${version === 0 ? 'connection.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")' : ''}
connection.close()`,
      { file: `${folder}/pyiceberg_catalog.db` },
    )
    const stop = `${folder}/stop`
    const writing = python(
      `
import os, time
count = 30
while not os.path.exists(stop):
    catalog.load_table("${TABLE}").append(batch(count))
    count += 5
    time.sleep(0.1)
return count`,
      { stop },
    )
    const nodes = [process.execPath, await installNode24()]
    try {
      for (const round of range(0, 6)) {
        const args = ['compact', TABLE, '--catalog', uri, '--rewrite-all', '--json']
        const { stdout } = await run(nodes[round % 2], [firnScript, ...args], { env: childEnv() })
        expect(JSON.parse(stdout).outcome).toBe('committed')
      }
    } finally {
      writeFileSync(stop, '')
    }
    const count = await writing

    const history = await python(
      `return [s.summary.operation.value for s in catalog.load_table("${TABLE}").snapshots()]`,
    )
    expect(history.filter((operation) => operation === 'replace')).toHaveLength(6)
    expect(history.filter((operation) => operation === 'append')).toHaveLength(count / 5)
    expect(history.join().match(/replace,append/g).length).toBeGreaterThanOrEqual(3)
    expect(await firn(['expire', TABLE, '--catalog', uri, '--older-than', '0s'])).toMatchObject({
      outcome: 'expired',
    })
    expectSameRows(await read(), expected(count))
    const isMatch = ({ id, note }) => id >= 20 && note === 'note 3'
    expectSameRows(await read("id >= 20 AND note = 'note 3'"), expected(count).filter(isMatch))
  })

  test.each(['lake', 'file://./lake'])(
    'a warehouse at %s is maintained from where its writer runs',
    async (warehouse) => {
      const cwd = scratchFolder('project')
      mkdirSync(`${cwd}/lake`)
      const uri = 'sqlite:///lake/catalog.db'
      const program = await installPyIceberg()
      const prelude = `import json, pyarrow as pa\nuri, warehouse = "${uri}", "${warehouse}"\n${OPEN}`
      const python = async (code) => (await run(program, ['-c', prelude + code], { cwd, env: childEnv() })).stdout
      const here = (...args) =>
        run(process.execPath, [firnScript, ...args, TABLE, '--catalog', uri], { cwd, env: childEnv() })
      await python(CREATE)
      await here('compact')
      await here('expire', '--older-than', '0s')
      const orphan = `${cwd}/lake/default/taxi_dataset/data/orphan.parquet`
      writeFileSync(orphan, 'PAR1')
      await run('find', [`${cwd}/lake/default`, '-exec', 'touch', '-d', '30 days ago', '{}', '+'])
      await here('remove-orphans')
      expect(existsSync(orphan)).toBe(false)
      const rows = await python(`print(json.dumps(catalog.load_table("${TABLE}").scan().to_arrow().to_pylist()))`)
      expectSameRows(sortRows(JSON.parse(rows)), expected(30))
      const elsewhere = await tryFirn(['compact', TABLE, '--catalog', `sqlite:${cwd}/lake/catalog.db`])
      expect(elsewhere.stderr).toContain('run firn from the folder where the writer runs')
    },
  )
})

describe("Spark on Java's JdbcCatalog", () => {
  /** Gives firn what Spark's configuration has: the JDBC URI, and the user and password apart from it. */
  async function jdbcCatalog(start, properties) {
    const server = await start()
    onTestFinished(server.stop)
    const { jdbcUri: uri } = await server.createDatabase()
    const login = { 'jdbc.user': server.user, 'jdbc.password': server.password }
    const name = await spark.addCatalog({
      type: 'jdbc',
      uri,
      warehouse: scratchFolder('warehouse'),
      ...login,
      ...properties,
    })
    const env = { FIRN_CATALOG_CREDENTIAL: `${server.user}:${server.password}` }
    return { name, uri, env, onCatalog: (...args) => firn([...args, '--catalog', uri], env) }
  }

  async function expectFiltersAgree(table) {
    for (const where of ORDER_FILTERS) {
      // Arithmetic on a condition keeps it from the table's statistics.
      const scanned = await spark.read(table, { where: `cast((${where}) AS int) + hash(id) * 0 = 1` })
      expect(scanned.length).toBeGreaterThan(0)
      expectSameRows(await spark.read(table, { where }), scanned)
    }
  }

  test('on PostgreSQL, with views, it loses nothing in a race', async () => {
    const { name, uri, env, onCatalog } = await jdbcCatalog(startPostgres, { 'jdbc.schema-version': 'V1' })
    const table = `${name}.eu.sales.orders`
    await spark.sql(`CREATE NAMESPACE ${name}.eu.sales`)
    await writeOrders(table, { sizes: [40, 40], partitionedBy: 'country' })
    await spark.sql(`CREATE VIEW ${name}.eu.sales.recent AS SELECT id FROM ${table} WHERE id < 3`)
    await expectRunsBesideAWriter(table, async () => {
      const { tables } = await onCatalog('compact', 'eu.*', '--rewrite-all')
      expect(tables).toMatchObject([{ table: 'eu.sales.orders', outcome: 'committed' }])
    })
    const before = await spark.read(table)
    expect(await onCatalog('expire', 'eu.sales.orders', '--older-than', '0s')).toMatchObject({ outcome: 'expired' })
    expectSameRows(await spark.read(table), before)
    await expectFiltersAgree(table)
    expect(await spark.read(`${name}.eu.sales.recent`)).toHaveLength(3)
    await spark.sql(`CREATE NAMESPACE ${name}.placed LOCATION '${scratchFolder('placed')}'`)
    await expectImportCreates(`${name}.placed.t`, 'placed.t', { flags: ['--catalog', uri], env })
  })

  test('on MySQL, in the first schema, it writes after firn, also to a table that firn has registered', async () => {
    const { name, onCatalog } = await jdbcCatalog(startMysql, {})
    await writeOrders(`${name}.db.Orders`, { sizes: [40, 40], partitionedBy: 'country' })
    expect(await onCatalog('compact', 'db.orders', '--rewrite-all')).toMatchObject({ filesRemoved: 4 })
    const metadataFile = await spark.metadataLocation(`${name}.db.Orders`)
    await spark.sql(`DROP TABLE ${name}.db.Orders`)
    await onCatalog('register', 'moved.orders', metadataFile, '--catalog-name', name)
    const table = `${name}.moved.orders`
    expect(await spark.sql(`SHOW NAMESPACES IN ${name}`)).toEqual([{ namespace: 'moved' }])
    await appendRows(table, ORDER_ROW, [20], 80)
    await expectOrders(await spark.read(table), 100)
    await expectFiltersAgree(table)
  })
})
