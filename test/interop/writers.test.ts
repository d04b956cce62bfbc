// What Spark and PyIceberg do when firn commits first: their rows of the table in docs/reference/writers.md.
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startRestServer } from './support/catalog-servers.ts'
import { firn, pyiceberg, scratchFolder, spark, waitFor } from './support/index.ts'
import { offlineEnv } from './support/processes.ts'
import { tableProperties } from './tables/sql.ts'

// Each table starts as two files. A write changes row 1 to `new`, deletes it, or adds row 9.
const UNCHANGED = '1old 2old 3old 4old'
const APPENDED = `${UNCHANGED} 9new`
const UPDATED = '1new 2old 3old 4old'
const MERGED = `${UPDATED} 9new`
const DELETED = '2old 3old 4old'
const REPLACED = '9new'

const newName = () => `db.t${crypto.randomUUID().slice(0, 8)}`
const textOf = (rows) => rows.map(({ id, v }) => `${id}${v}`).join(' ')
const errorOf = (writing) => writing.then(() => undefined).catch(({ message }) => message)

/** One case for each write and command. A write fails after the commands that its `errors` name. */
const casesOf = (writes) =>
  writes.flatMap(({ errors = {}, ...write }) =>
    ['compact', 'rewrite-manifests'].map((command) => {
      const error = errors[command]
      return [`${write.name} ${error ? 'fails' : 'commits'} after ${command}`, { ...write, command, error }]
    }),
  )

async function commitFirst(command, ...where) {
  expect(await firn([command, ...where, '--rewrite-all'])).toMatchObject({ outcome: 'committed' })
}

describe('PyIceberg, with a table loaded before the commit,', () => {
  const errors = { compact: 'ValidationException: Deleted data files were found matching the filter' }
  const WRITES = [
    { name: 'append', code: 'table.append(batch("new", 9))', rows: APPENDED },
    { name: 'upsert of new keys', code: 'table.upsert(batch("new", 9), ["id"])', rows: APPENDED },
    { name: 'upsert', code: 'table.upsert(batch("new", 1, 9), ["id"])', rows: MERGED, errors },
    { name: 'delete', code: 'table.delete("id = 1")', rows: DELETED, errors },
    { name: 'overwrite', code: 'table.overwrite(batch("new", 1), "id = 1")', rows: UPDATED, errors },
  ]
  let rest: Awaited<ReturnType<typeof startRestServer>>
  beforeAll(async () => {
    const warehouse = `file://${scratchFolder('warehouse')}`
    rest = await startRestServer({ warehouse, s3Endpoint: offlineEnv.AWS_ENDPOINT_URL })
  })
  afterAll(() => rest?.stop())

  test.each(casesOf(WRITES))('%s', async (_, { code, rows, command, error }) => {
    const name = newName()
    const python = (...lines) => {
      const batch = 'batch = lambda v, *ids: pa.table({"id": ids, "v": [v] * len(ids)})'
      return pyiceberg.python([batch, 'table = state.get(name)', ...lines].join('\n'), { name, uri: rest.endpoint })
    }
    const read = async () =>
      textOf(await python('return table.catalog.load_table(name).scan().to_arrow().sort_by("id").to_pylist()'))
    await python(
      'from pyiceberg.catalog.rest import RestCatalog',
      'catalog = RestCatalog("rest", uri=uri)',
      'catalog.create_namespace_if_not_exists("db")',
      'table = state[name] = catalog.create_table(name, batch("old", 1).schema)',
      'for ids in (1, 2), (3, 4): table.append(batch("old", *ids))',
    )
    await commitFirst(command, name, '--catalog', rest.endpoint)

    expect(await errorOf(python(code))).toEqual(error && expect.stringContaining(error))
    if (error) {
      expect(await read()).toBe(UNCHANGED)
      await python('table.refresh()', code)
    }
    expect(await read()).toBe(rows)
  })
})

describe('Spark', () => {
  const DYNAMIC = { 'spark.sql.sources.partitionOverwriteMode': 'dynamic' }
  const warehouse = scratchFolder('warehouse')
  let catalog: string
  beforeAll(async () => {
    catalog = (await spark.hadoopCatalog({ warehouse })).name
  })

  async function createTable(properties = {}) {
    const name = newName()
    const table = `${catalog}.${name}`
    await spark.sql(
      `CREATE TABLE ${table} (id int, v string, p int) USING iceberg PARTITIONED BY (p) ${tableProperties(properties)}`,
      `INSERT INTO ${table} VALUES (1, 'old', 0), (2, 'old', 0)`,
      `INSERT INTO ${table} VALUES (3, 'old', 0), (4, 'old', 0)`,
    )
    return { name, table, folder: join(warehouse, ...name.split('.')) }
  }

  // Other test files share the driver, so settings go in a session of their own.
  // `held(x)` returns x once the file `go` exists in the folder `gate`.
  const write = (table, statement, { settings = {}, gate = '' }) =>
    spark.python(
      `
      def held(x):
          import pathlib, time
          pathlib.Path(gate, "begun").touch()
          while not pathlib.Path(gate, "go").exists(): time.sleep(0.02)
          return x
      session = spark.newSession()
      for key, value in {**catalog, **settings}.items(): session.conf.set(key, value)
      session.udf.register("held", held, "int")
      session.sql(statement)`,
      {
        statement: statement.replace('$table', table),
        settings,
        gate,
        catalog: {
          [`spark.sql.catalog.${catalog}`]: 'org.apache.iceberg.spark.SparkCatalog',
          [`spark.sql.catalog.${catalog}.type`]: 'hadoop',
          [`spark.sql.catalog.${catalog}.warehouse`]: warehouse,
        },
      },
    )

  async function expectOutcome(table, writing, { rows, error }) {
    expect(await writing).toEqual(error && expect.stringContaining(error))
    expect(textOf(await spark.read(table))).toBe(error ? UNCHANGED : rows)
  }

  const NEW_ROW = "SELECT held(9), 'new', 0"
  const rowLevel = (mode, compact) =>
    [
      { name: 'DELETE', sql: 'DELETE FROM $table WHERE held(id) = 1', rows: DELETED },
      { name: 'UPDATE', sql: "UPDATE $table SET v = 'new' WHERE held(id) = 1", rows: UPDATED },
      {
        name: 'MERGE',
        sql: `MERGE INTO $table t USING (SELECT held(id) id, 'new' v, 0 p FROM VALUES (1), (9) ids(id)) s ON t.id = s.id
          WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
        rows: MERGED,
      },
    ].map(({ name, ...rest }) => ({
      ...rest,
      name: `${mode} ${name}`,
      properties: { [`write.${name.toLowerCase()}.mode`]: mode },
      errors: { compact },
    }))
  const STATEMENTS = [
    { name: 'INSERT INTO', sql: `INSERT INTO $table ${NEW_ROW}`, rows: APPENDED },
    { name: 'static INSERT OVERWRITE', sql: `INSERT OVERWRITE $table ${NEW_ROW}`, rows: REPLACED },
    { name: 'dynamic INSERT OVERWRITE', sql: `INSERT OVERWRITE $table ${NEW_ROW}`, rows: REPLACED, settings: DYNAMIC },
    ...rowLevel('copy-on-write', 'ValidationException: Missing required files to delete'),
    ...rowLevel('merge-on-read', 'ValidationException: Cannot commit, missing data files'),
  ]

  test.each(casesOf(STATEMENTS))('a running %s', async (_, { sql, properties, settings, command, ...outcome }) => {
    const { table, folder } = await createTable(properties)
    const gate = scratchFolder('gate')
    const writing = errorOf(write(table, sql, { settings, gate }))
    try {
      await waitFor('the statement to begin', () => existsSync(join(gate, 'begun')), { intervalMs: 20 })
      await commitFirst(command, folder)
    } finally {
      writeFileSync(join(gate, 'go'), '')
    }
    await expectOutcome(table, writing, outcome)
  })

  const call = (procedure, name, args) => errorOf(spark.sql(`CALL ${catalog}.system.${procedure}('${name}', ${args})`))
  const always = (error) => ({ compact: error, 'rewrite-manifests': error })
  const STAGED_WRITES = [
    { name: 'append', sql: "INSERT INTO $table VALUES (9, 'new', 0)", rows: APPENDED },
    {
      name: 'dynamic overwrite',
      sql: "INSERT OVERWRITE $table VALUES (9, 'new', 0)",
      rows: REPLACED,
      errors: { compact: 'ValidationException: Cannot cherry-pick replace partitions with changed partition' },
    },
    {
      name: 'copy-on-write DELETE',
      sql: 'DELETE FROM $table WHERE id = 1',
      errors: always('not append, dynamic overwrite, or fast-forward'),
    },
  ]

  test.each(casesOf(STAGED_WRITES))('publishing a staged %s', async (_, { sql, command, ...outcome }) => {
    const { name, table, folder } = await createTable({ 'write.wap.enabled': true })
    await write(table, sql, { settings: { ...DYNAMIC, 'spark.wap.id': 'audit' } })
    await commitFirst(command, folder)
    await expectOutcome(table, call('publish_changes', name, "'audit'"), outcome)
  })

  const FAST_FORWARD = { name: 'fast_forward', errors: always('Cannot fast-forward: main is not an ancestor of audit') }

  test.each(casesOf([FAST_FORWARD]))('%s', async (_, { command, ...outcome }) => {
    const { name, table, folder } = await createTable()
    await spark.sql(
      `ALTER TABLE ${table} CREATE BRANCH audit`,
      `INSERT INTO ${table}.branch_audit VALUES (9, 'new', 0)`,
    )
    await commitFirst(command, folder)
    await expectOutcome(table, call('fast_forward', name, "'main', 'audit'"), outcome)

    const [{ id }] = await spark.sql(`SELECT string(snapshot_id) id FROM ${table}.refs WHERE name = 'audit'`)
    await expectOutcome(table, call('cherrypick_snapshot', name, id), { rows: APPENDED })
  })
})
