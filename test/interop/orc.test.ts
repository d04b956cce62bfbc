// ORC files of Spark, Flink, Trino, Hive and pyarrow become Parquet. Spark, pyarrow and PyIceberg judge the rows.
import { copyFileSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { firn, flink, pyiceberg, scratchFolder, sortRows, spark, waitFor } from './support/index.ts'
import { expectSameReads, expectSameRows, operations } from './support/judges.ts'
import { ALL_TYPES_FILTERS, ALL_TYPES_ROW, writeAllTypes } from './tables/all-types.ts'
import { readWithPyarrow, writeHiveOrc, writePyarrowOrc } from './tables/orc-files.ts'
import { appendRows, tableProperties } from './tables/sql.ts'

const catalog = await spark.hadoopCatalog()
const ORC = { 'write.format.default': 'orc', 'write.delete.mode': 'merge-on-read' }
const TO_PARQUET = { 'firn.compaction.output-format': 'parquet' }

function tableNamed(name) {
  const [table, folder] = [`${catalog.name}.db.${name}`, `${catalog.warehouse}/db/${name}`]
  return {
    table,
    folder,
    compact: (...flags) => firn(['compact', folder, '--verify', 'full', ...flags]),
    alter: (...changes) => spark.sql(...changes.map((change) => `ALTER TABLE ${table} ${change}`)),
    kinds: async () =>
      [...new Set((await spark.files(table)).map((file) => `${file.content} ${file['file-format']}`))].sort(),
    paths: async () => (await spark.files(table)).map((file) => file['file-path']),
    addFiles: (source) => spark.sql(`CALL ${catalog.name}.system.add_files('${table}', '\`orc\`.\`${source}\`')`),
  }
}

async function expectCompacted(table, compact, filters) {
  const report = await expectSameReads(table, compact, { filters, sparkOnly: true })
  expect(report).toMatchObject({ outcome: 'committed', leftAlone: [] })
}

test("Spark's files of every type and codec, with their deletes, once the table allows Parquet", async () => {
  const { table, folder, compact, alter, kinds, paths } = tableNamed('types')
  await writeAllTypes(table, { sizes: [], properties: ORC })
  for (const [i, codec] of ['zlib', 'snappy', 'zstd', 'lz4', 'none'].entries()) {
    await alter(`SET ${tableProperties({ 'write.orc.compression-codec': codec })}`)
    await appendRows(table, ALL_TYPES_ROW, [50], i * 50)
  }
  await spark.sql(`DELETE FROM ${table} WHERE id % 50 = 49`)
  expect(await kinds()).toEqual(['data orc', 'position-deletes orc'])
  expect(await compact()).toMatchObject({
    outcome: 'nothing',
    leftAlone: [{ reason: expect.stringContaining('firn.compaction.output-format=parquet') }],
  })
  await firn(['set', folder, 'firn.compaction.output-format=parquet'])
  // ORC's own filter hides so early a date from Spark.
  const hidden = "day = '0001-01-01'"
  await expectCompacted(
    table,
    compact,
    ALL_TYPES_FILTERS.filter((filter) => filter !== hidden),
  )
  expect(await spark.read(table, { where: hidden })).toHaveLength(1)
  expect(await kinds()).toEqual(['data parquet'])
  expectSameRows(sortRows(await readWithPyarrow(await paths())), await spark.read(table))
})

test('a v3 table keeps its row lineage through a sort, beside Parquet files and deletion vectors', async () => {
  const { table, compact, alter, kinds, paths } = tableNamed('v3')
  await spark.sql(`CREATE TABLE ${table} (id int, note string, at timestamp) USING iceberg
    ${tableProperties({ ...ORC, 'format-version': 3, 'write.update.mode': 'merge-on-read' })}`)
  const row = `id * 37 % 101, concat('n', id % 7), timestamp_micros(id * 999983 + 5000000)`
  await appendRows(table, row, [30, 30])
  await spark.sql(`UPDATE ${table} SET note = 'updated' WHERE id % 9 = 0`)
  await alter('ALTER COLUMN id TYPE long', `SET ${tableProperties({ 'write.format.default': 'parquet' })}`)
  await appendRows(table, row, [30], 60)
  expect(await kinds()).toEqual(['data orc', 'data parquet', 'position-deletes puffin'])
  const read = () => spark.read(table, { columns: ['*', '_row_id', '_last_updated_sequence_number'] })
  const before = await read()
  expect(await compact('--rewrite-all', '--sort-order', 'id desc')).toMatchObject({ filesAdded: 1, leftAlone: [] })
  expectSameRows(await read(), before)
  const stored = (await readWithPyarrow(await paths())).map(({ id }) => id)
  expect(stored).toEqual(before.map(({ id }) => id).sort((a, b) => b - a))
})

test("Trino's file", async () => {
  const { table, compact, paths } = tableNamed('trino')
  const fixture = (name) => new URL(`../fixtures/${name}`, import.meta.url)
  const path = join(scratchFolder('trino'), 'trino.orc')
  copyFileSync(fixture('trino.orc'), path)
  await spark.python(
    `
    identifier = iceberg.catalog.TableIdentifier.parse("db.trino")
    table = load_catalog(catalog).createTable(identifier, iceberg.SchemaParser.fromJson(schema))
    file = table.io().newInputFile(path)
    builder = iceberg.DataFiles.builder(table.spec()).withInputFile(file)
    table.newAppend().appendFile(builder.withMetrics(iceberg.orc.OrcMetrics.fromInputFile(file)).build()).commit()`,
    { catalog: catalog.name, path, schema: readFileSync(fixture('trino-orc-schema.json'), 'utf8') },
  )
  await expectCompacted(table, () => compact('--rewrite-all'), ["kind = 'kind-3' AND ts < '1950-01-01'", 'dec38 < 0'])
  // pyarrow gives ORC's timestamps in nanoseconds, and its UUIDs as bytes.
  const comparable = async (files) => (await readWithPyarrow(files)).map(({ ts, ts_local, uid, ...row }) => row)
  expectSameRows(await comparable(await paths()), await comparable([path]))
})

describe('a table that was migrated from Hive', () => {
  test('has its files matched by name, with partition values that only the folders have', async () => {
    const { table, compact, alter, addFiles, kinds } = tableNamed('migrated')
    const source = scratchFolder('hive')
    const select = (from) => `SELECT id, cast(id % 100 AS tinyint) AS tiny, cast(-id AS smallint) AS small,
      concat('text ', id % 9) AS comment, cast(id * 1.25 - 9 AS decimal(9, 2)) AS price,
      array(named_struct('sku', concat('s', id), 'n', nullif(id % 3, 0))) AS items, map(id % 4, id / 3) AS attrs
      FROM range(${from}, ${from + 40}, 1, 1)`
    await spark.python('spark.sql(query).write.orc(path)', { query: select(0), path: `${source}/p=a` })
    await writePyarrowOrc(`${source}/p=a/old.orc`, select(40), { file_version: '0.11', compression: 'zlib' })
    await writePyarrowOrc(`${source}/p=b/new.orc`, select(80), {
      compression: 'zstd',
      dictionary_key_size_threshold: 1,
    })
    await writeHiveOrc(
      `${source}/p=b/000000_0`,
      'struct<id:bigint,comment:varchar(9),code:char(2),at:timestamp,other:int>',
      [
        [200, 'hive', 'de', { millis: 1_700_000_000_123, nanos: 123_456_000 }, 1],
        [201, null, null, { millis: -86_400_000, nanos: 0 }, 2],
      ],
    )
    await spark.sql(`CREATE TABLE ${table} (id long, tiny int, small int, comment string, price decimal(9, 2),
      items array<struct<sku: string, n: long>>, attrs map<long, double>, code string, at timestamp_ntz, p string)
      USING iceberg PARTITIONED BY (p)`)
    await addFiles(source)
    await alter('RENAME COLUMN comment TO note', 'DROP COLUMN small', 'ADD COLUMN items.element.added date')
    const filters = ["p = 'a' AND note = 'text 4'", "code = 'de'", "at < '1970-01-01'", 'price < 0']
    await expectCompacted(table, () => compact('--min-input-files', '2'), filters)
    expect(await kinds()).toEqual(['data parquet'])
  })

  test('keeps, by name, the files that engines read differently or not at all', async () => {
    const { table, compact, addFiles, paths } = tableNamed('odd')
    const source = scratchFolder('hive')
    const time = (nanos) => ({ millis: 1_700_000_000_000, nanos })
    const files = [
      ['code:char(5)', 'ab', 'column code is a char(5) with padded values'],
      ['at:timestamp', time(5999), 'column at holds a timestamp that is finer than a microsecond'],
      ['CODE:string', 'ab', 'the name mapping leaves out its column CODE'],
      ['instant:timestamp', time(0), "column instant is stored as ORC's timestamp, which Iceberg Java does not read"],
      ['wide:tinyint', 3, "column wide is stored as ORC's tinyint, which Iceberg Java does not read as long"],
      ['code:string', 'sound'],
      ['at:timestamp', time(5000)],
    ]
    for (const [id, [column, value]] of files.entries())
      await writeHiveOrc(`${source}/${id}.orc`, `struct<id:int,${column}>`, [[id, value]])
    await spark.sql(
      `CREATE TABLE ${table} (id int, code string, at timestamp_ntz, instant timestamp, wide long) USING iceberg`,
    )
    await addFiles(source)
    const readable = () => spark.read(table, { columns: ['id', 'code', 'at'] })
    const before = await readable()
    for (const column of ['instant', 'wide'])
      await expect(spark.read(table, { columns: [column] })).rejects.toThrow('Can not promote')
    const { filesRemoved, leftAlone } = await compact()
    expect(filesRemoved).toBe(2)
    expect(sortRows(leftAlone)).toEqual(
      files.slice(0, 5).map(([, , reason], id) => ({
        subject: expect.stringContaining(`/${id}.orc`),
        reason: expect.stringContaining(reason),
      })),
    )
    expect(await paths()).toHaveLength(6)
    expectSameRows(await readable(), before)
  })
})

test("Flink's upserts are compacted with their rows unchanged", async () => {
  const { table, compact, kinds } = tableNamed('upserts')
  await flink.createTable(table, { properties: { ...ORC, ...TO_PARQUET } })
  const job = await flink.start({ catalog: { warehouse: catalog.warehouse }, tables: [{ name: 'db.upserts' }] })
  let model = []
  try {
    await waitFor('five checkpoints', async () => {
      job.assertHealthy()
      return (await spark.sql(`SELECT * FROM ${table}.snapshots`)).length >= 5
    })
    model = await job.finish()
  } finally {
    await job.stop()
  }
  expect(await kinds()).toEqual(['data orc', 'equality-deletes orc', 'position-deletes orc'])
  await expectCompacted(table, compact, ["region = 'eu' AND id < 30", 'note IS NULL', 'version > 500'])
  expect([await kinds(), (await operations(table)).at(-1)]).toEqual([['data parquet'], 'replace'])
  expectSameRows(await spark.read(table), model)
  expectSameRows(await pyiceberg.read(await spark.metadataLocation(table)), model)
})
