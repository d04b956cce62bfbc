// Tables with odd metadata, which Spark reads. Real engines write them where one does, and judge what firn leaves.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { describe, expect, test } from 'vitest'
import { cutAt, editLists, editManifests } from '../support/edit-avro.ts'
import { readAvro } from '../support/peer-reader.ts'
import { folderPorts } from '../support/run-firn.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { clickhouse, duckdb, firn, icebergRust, pyiceberg, scratchFolder, spark, tryFirn } from './support/index.ts'
import { appendRows, tableProperties } from './tables/sql.ts'

const root = scratchFolder('warehouse')
const { name: catalog } = await spark.hadoopCatalog({ warehouse: `file://${root}` })
const ch = clickhouse['25.8']

function newTable() {
  const name = `t${crypto.randomUUID().slice(0, 8)}`
  return { table: `${catalog}.db.${name}`, folder: join(root, 'db', name) }
}
const currentOf = async (folder) => (await folderPorts()).catalog.currentLocation(folder)
const dataFilesOf = async (table) => (await spark.files(table)).filter(({ content }) => content === 'data')
const countBy = async (engine, folder) => engine.query(await currentOf(folder), 'SELECT count(*) AS n FROM {table}')

/** Runs every job, and expects the same answers after each. Returns the compaction's report. */
async function everyJob(folder, answers, ...flags) {
  const before = await answers()
  const jobs = [
    ['inspect'],
    ['remove-orphans'],
    ['rewrite-manifests', '--rewrite-all'],
    ['compact', ...flags],
    ['expire', '--older-than', '0s'],
  ]
  const reports = []
  for (const [job, ...options] of jobs) {
    reports.push(await firn([job, folder, ...options]))
    expect(await answers(), job).toEqual(before)
  }
  return reports[3]
}

const bySpark = (table, where) => async () => [await spark.read(table), await spark.read(table, { where })]

describe('a table that ClickHouse wrote', () => {
  async function written(inserts) {
    const { table, folder } = newTable()
    const name = table.split('.').at(-1)
    const insert = (from) => `INSERT INTO ${name} SELECT number + ${from}, 'n' FROM numbers(3)`
    const create = `CREATE TABLE ${name} (id Int64, note String) ENGINE = IcebergLocal('${folder}/')`
    await ch.sql(
      'SET allow_experimental_insert_into_iceberg = 1',
      create,
      ...range(0, inserts).map((i) => insert(3 * i)),
    )
    return { table, folder, insert: (from) => ch.sql(insert(from)) }
  }

  test('is maintained, though its lists count the whole table in each manifest', async () => {
    const { table, folder, insert } = await written(6)
    const answers = async () => [
      // Spark cannot read the metrics that ClickHouse writes, so it takes no filter.
      await spark.read(table),
      await ch.read(await currentOf(folder), { where: 'id > 7' }),
      await countBy(ch, folder),
    ]
    expect(await everyJob(folder, answers)).toMatchObject({ filesRemoved: 6, filesAdded: 1 })
    // It copies the rows of the last manifest list byte for byte, under its own schema.
    await firn(['compact', folder, '--rewrite-all'])
    await insert(100)
    expect([await countBy(ch, folder), (await ch.read(await currentOf(folder))).length]).toEqual([[{ n: 21 }], 21])
    expect(await firn(['compact', folder, '--rewrite-all'])).toMatchObject({ filesRemoved: 2 })
  })

  test('keeps its files if they hold a struct, which Spark reads as null for want of field ids', async () => {
    const { table, folder } = newTable()
    const name = table.split('.').at(-1)
    await ch.sql(
      'SET allow_experimental_insert_into_iceberg = 1',
      `CREATE TABLE ${name} (id Nullable(Int64), at Tuple(x Nullable(Int32))) ENGINE = IcebergLocal('${folder}/')`,
      ...range(0, 5).map((id) => `INSERT INTO ${name} VALUES (${id}, tuple(7))`),
    )
    const answers = async () => [await spark.read(table), await ch.read(await currentOf(folder))]
    await firn(['rewrite-manifests', folder])
    const before = await answers()
    expect(await firn(['compact', folder])).toMatchObject({ filesRemoved: 0, leftAlone: { length: 5 } })
    expect(await answers()).toEqual(before)
  })

  test('needs nothing while it is empty', async () => {
    const { folder } = await written(0)
    expect(await everyJob(folder, () => countBy(ch, folder))).toMatchObject({ outcome: 'nothing' })
  })

  test('loses no file once a manifest is cut after its header', async () => {
    const { folder } = await written(6)
    const table = new TestTable(await folderPorts(), folder)
    const path = (await table.entries())[3].manifest.manifest_path
    const bytes = Buffer.from(await table.ports.store.read(path))
    await cutAt(table.ports.store, path, bytes.indexOf(bytes.subarray(-16)) + 16)
    for (const job of ['remove-orphans', 'compact', 'rewrite-manifests'])
      expect(await tryFirn([job, folder])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`${path}: the file is damaged`),
      })
    expect(readdirSync(join(folder, 'data'))).toHaveLength(6)
  })
})

describe('Spark reads the same before and after, from a table with', () => {
  const named = (name, change) => (_, value) => (value?.name === name && 'type' in value ? change(value) : value)
  const formats = { type: 'enum', name: 'f', symbols: ['ORC', 'PARQUET'] }
  const extra = { name: 'later', 'field-id': 1007, type: ['null', 'int'], default: null }
  const inLists = (record) => (table) => editLists(table, { record })
  const inManifests = (edit) => (table) => editManifests(table, edit)
  test.each([
    [
      'nullable items in its lists',
      (table) => editLists(table, { schema: (key, value) => (key === 'items' ? ['null', value] : value) }),
    ],
    ['field ids as text', inManifests({ schema: (key, value) => (key === 'field-id' ? String(value) : value) })],
    ['the format as an enum', inManifests({ schema: named('file_format', (each) => ({ ...each, type: formats })) })],
    [
      'a partition field that its spec lacks',
      inManifests({ schema: named('r102', (each) => ({ ...each, fields: [extra, ...each.fields] })) }),
    ],
    [
      'empty keys',
      inManifests({ record: (entry) => Object.assign(entry.data_file, { key_metadata: Buffer.alloc(0) }) }),
    ],
    [
      'counts and lengths that are too high',
      inLists((row) =>
        Object.assign(row, { added_files_count: 9, added_rows_count: 99n, manifest_length: row.manifest_length * 2n }),
      ),
    ],
    ['counts that are too low', inLists((row) => Object.assign(row, { added_files_count: 1, added_rows_count: 0n }))],
  ])('%s', async (_, spoil) => {
    const { table: name, folder } = newTable()
    const table = await TestTable.create({ ports: await folderPorts(), location: folder, partitionBy: 'region' })
    for (const from of [0, 2, 4])
      await table.commit(await Promise.all([from, from + 1].map((id) => table.dataFile(rowsWith([id])))))
    await spoil(table)
    expect(await spark.read(name, { where: "region = 'eu' AND id > 2" })).toHaveLength(3)
    expect(await everyJob(folder, bySpark(name, "region = 'eu' AND id > 2"))).toMatchObject({
      filesRemoved: 6,
      filesAdded: 1,
    })
  })

  test('a file that counts no rows, which its filters and counts pass over', async () => {
    const { table: name, folder } = newTable()
    const table = await TestTable.create({ ports: await folderPorts(), location: folder })
    const odd = await table.dataFile(rowsWith([100, 101]), { recordCount: 0 })
    await table.commit([odd])
    await table.appendMany(5)
    const answers = async () => [await bySpark(name, 'id > 7')(), await spark.sql(`SELECT count(*) AS n FROM ${name}`)]
    expect(await everyJob(folder, answers)).toMatchObject({ filesRemoved: 5, leftAlone: [{ subject: odd.path }] })
  })

  test('a fixed-length partition value, which Java stores against its own schema', async () => {
    const { table, folder } = newTable()
    await spark.sql(`CREATE TABLE ${table} (id bigint) USING iceberg`)
    const code = `
      table = load_table(name)
      table.updateSchema().addColumn("code", iceberg.types.Types.FixedType.ofLength(2)).commit()
      table.updateSpec().addField("code").commit()`
    await spark.python(code, { name: table })
    await spark.sql(`REFRESH TABLE ${table}`, `INSERT INTO ${table} VALUES (1, X'6162'), (2, X'6364')`)
    await spark.python('load_table(name).updateSpec().removeField("code").commit()', { name: table })
    await spark.sql(`REFRESH TABLE ${table}`)
    await appendRows(table, "id, X'6566'", Array(5).fill(2))
    expect(await everyJob(folder, bySpark(table, 'id > 1'))).toMatchObject({
      filesRemoved: 5,
      leftAlone: [{ subject: 'partition spec 1' }],
    })
  })
})

test('DuckDB reads the same nulls before and after, from files with neither field ids nor a mapping', async () => {
  const { folder } = newTable()
  const fields = [{ id: 1, name: 'id', required: false, type: 'int' }]
  const table = await TestTable.create({ ports: await folderPorts(), location: `file://${folder}`, fields })
  for (const id of range(0, 5)) {
    const path = `file://${folder}/data/${id}.parquet`
    const bytes = new Uint8Array(parquetWriteBuffer({ columnData: [{ name: 'id', data: [id], type: 'INT32' }] }))
    await table.ports.store.write(path, bytes)
    await table.commit([
      { content: 0, path, format: 'PARQUET', specId: 0, partition: [], recordCount: 1, size: bytes.length },
    ])
  }
  const answers = async () => duckdb['1.5'].read(await currentOf(folder))
  expect(await answers()).toEqual(Array(5).fill({ id: null }))
  expect(await everyJob(folder, answers)).toMatchObject({ filesRemoved: 0, leftAlone: { length: 5 } })
})

describe('after a change of schema', () => {
  async function altered(change) {
    const { table, folder } = newTable()
    await spark.sql(
      `CREATE TABLE ${table} (id int, note string, price decimal(5, 2)) USING iceberg PARTITIONED BY (price)`,
    )
    await appendRows(table, "int(id), 'n', CAST(id % 2 - 0.5 AS decimal(5, 2))", Array(5).fill(2))
    await spark.sql(`ALTER TABLE ${table} ${change}`)
    return { table, folder }
  }

  test('iceberg-rust reads the manifests of a decimal partition column that was widened', async () => {
    const { table, folder } = await altered('ALTER COLUMN price TYPE decimal(12, 2)')
    await spark.sql(`INSERT INTO ${table} VALUES (99, 'n', 1234567.5)`)
    const answers = async () => [
      await bySpark(table, 'price < 0')(),
      await icebergRust.read(await currentOf(folder), { columns: ['id', 'note'] }),
    ]
    expect(await everyJob(folder, answers, '--where', 'price < 0')).toMatchObject({ filesRemoved: 5 })
  })

  test('ClickHouse 25.8 still finds a renamed column if a rewrite of manifests is the first commit since', async () => {
    const { folder } = await altered('RENAME COLUMN note TO text')
    const answer = async () => ch.read(await currentOf(folder), { columns: ['id', 'text'] })
    const rows = range(0, 10).map((id) => ({ id, text: 'n' }))
    expect(await answer()).toEqual(rows)
    expect(await firn(['rewrite-manifests', folder])).toMatchObject({ outcome: 'committed' })
    expect(await answer()).toEqual(rows)
  })
})

describe('after a partition column is dropped', () => {
  async function dropped(...statements) {
    const { table, folder } = newTable()
    await spark.sql(
      `CREATE TABLE ${table} (id int, note string, country string) USING iceberg PARTITIONED BY (country)`,
    )
    await appendRows(table, "int(id), 'n', 'cn'", Array(5).fill(2))
    const changes = ['DROP PARTITION FIELD country', 'DROP COLUMN country', ...statements]
    await spark.sql(...changes.map((change) => `ALTER TABLE ${table} ${change}`))
    return { table, folder }
  }

  test("iceberg-rust goes on reading, and PyIceberg's time travel keeps the column", async () => {
    const { table, folder } = await dropped()
    const asOfNow = async () => {
      const { 'snapshot-id': snapshotId } = await new TestTable(await folderPorts(), folder).snapshot()
      return pyiceberg.read(await currentOf(folder), { snapshotId })
    }
    const answers = async () => [
      await bySpark(table, 'id > 3')(),
      await icebergRust.read(await currentOf(folder)),
      await asOfNow(),
    ]
    expect([await icebergRust.read(await currentOf(folder)), await asOfNow()]).toMatchObject([
      { length: 10 },
      Array(10).fill({ country: 'cn' }),
    ])
    expect(await everyJob(folder, answers)).toMatchObject({ filesRemoved: 5, filesAdded: 1 })
  })

  test('and another is added, iceberg-rust goes on reading after a rewrite of manifests', async () => {
    const { folder } = await dropped('ADD COLUMN more int')
    const answer = async () => icebergRust.read(await currentOf(folder), { columns: ['id'], where: 'id > 3' })
    expect(await firn(['rewrite-manifests', folder])).toMatchObject({ outcome: 'committed' })
    expect(await answer()).toEqual(range(4, 10).map((id) => ({ id })))
  })

  test('and others are changed, Java binds the spec to the header of each new manifest', async () => {
    const { table, folder } = await dropped('ALTER COLUMN id TYPE bigint', 'RENAME COLUMN note TO text')
    expect(await everyJob(folder, bySpark(table, 'id > 3'))).toMatchObject({ filesRemoved: 5, filesAdded: 1 })
    const [{ manifest }] = await new TestTable(await folderPorts(), folder).dataFiles()
    const { header } = readAvro(readFileSync(new URL(manifest.manifest_path)))
    const code = `
      schema = iceberg.SchemaParser.fromJson(header["schema"])
      spec = iceberg.PartitionSpecParser.fromJson(schema, '{"spec-id": 0, "fields": %s}' % header["partition-spec"])
      return [[each.name() for each in schema.columns()], spec.partitionType().toString()]`
    expect(await spark.python(code, { header })).toEqual([
      ['id', 'text', 'country'],
      'struct<1000: country: optional string>',
    ])
  })

  test('and its schema is cleaned away, the current spec is still compacted', async () => {
    const { table, folder } = await dropped()
    await appendRows(table, "int(id), 'n'", Array(6).fill(2))
    const cleaning = `table => '${table}', older_than => TIMESTAMP '2100-01-01', clean_expired_metadata => true`
    await spark.sql(`CALL ${catalog}.system.expire_snapshots(${cleaning})`)
    expect(await everyJob(folder, bySpark(table, 'id > 3'))).toMatchObject({
      filesRemoved: 6,
      leftAlone: [{ subject: 'partition spec 0', reason: expect.stringContaining('no schema has') }],
    })
  })
})

test("ClickHouse's count from the totals stays right when a delete file outlives some of its data files", async () => {
  const { table, folder } = newTable()
  const properties = { 'write.delete.mode': 'merge-on-read', 'write.delete.granularity': 'partition' }
  await spark.sql(`CREATE TABLE ${table} (id bigint, noise bigint) USING iceberg ${tableProperties(properties)}`)
  await appendRows(table, 'id, xxhash64(id)', [10, 10, 10, 10, 10, 20_000, 20_000])
  await spark.sql(`DELETE FROM ${table} WHERE id IN (1, 11, 21, 31, 41, 51, 30000)`)
  expect(await spark.files(table)).toHaveLength(8)
  const answers = async () => [await bySpark(table, 'id < 60')(), await countBy(ch, folder)]
  expect(await everyJob(folder, answers, '--target-file-size-bytes', '200KB')).toMatchObject({
    filesRemoved: 5,
    deleteFilesAdded: 1,
  })
  expect(await countBy(ch, folder)).toEqual([{ n: 40_043 }])

  // Java takes the copy for its own kind of file, and its totals stay right.
  await spark.sql(
    `CALL ${catalog}.system.rewrite_position_delete_files(table => '${table}', options => map('rewrite-all', 'true'))`,
  )
  expect([await countBy(ch, folder), (await dataFilesOf(table)).length]).toEqual([[{ n: 40_043 }], 3])
})
