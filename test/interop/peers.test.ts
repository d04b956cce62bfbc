// The engines must agree with each other, and distinguish similar values, before they can be used to check firn.
import { expect, onTestFinished, test } from 'vitest'
import {
  clickhouse,
  duckdb,
  icebergRust,
  pyiceberg,
  scratchFolder,
  spark,
  startMinio,
  startMiniStack,
} from './support/index.ts'

test('Spark and PyIceberg give the same exact rows', async () => {
  const { name, warehouse } = await spark.hadoopCatalog()
  await spark.sql(`CREATE TABLE ${name}.db.t USING iceberg AS SELECT
    9007199254740993L AS big, 7 AS small, double('-0.0') AS zero, float('NaN') AS nan, 0.00000010BD AS money,
    DATE '1969-12-31' AS day, TIMESTAMP '1970-01-01 00:00:01.000001' AS ts, X'00FF' AS bytes,
    named_struct('list', array(1, NULL), 'map', map('k', '🧊')) AS nested`)
  const expected = {
    big: '9007199254740993',
    small: 7,
    zero: '-0.0#8000000000000000',
    nan: 'nan#7fc00000',
    money: '0.00000010',
    day: -1,
    ts: 1_000_001,
    bytes: '00ff',
    nested: { list: [1, null], map: [['k', '🧊']] },
  }
  expect(await spark.read(`${name}.db.t`)).toEqual([expected])
  expect(await pyiceberg.read(`${warehouse}/db/t`)).toEqual([expected])
  expect(await spark.files(`${name}.db.t`)).toMatchObject([{ 'record-count': 1, 'data-sequence-number': 1 }])
})

test.each([
  ['DuckDB 1.4', duckdb['1.4']],
  ['ClickHouse 25.8', clickhouse['25.8']],
  ['iceberg-rust', icebergRust],
])('%s reads exact rows from the metadata file that it is given', async (_, engine) => {
  const { name } = await spark.hadoopCatalog({ warehouse: `file://${scratchFolder()}` })
  const table = `${name}.db.t`
  await spark.sql(`CREATE TABLE ${table} USING iceberg AS SELECT 9007199254740993L AS big, double('-0.0') AS zero`)
  const first = await spark.metadataLocation(table)
  await spark.sql(`INSERT INTO ${table} VALUES (1, 0)`)
  expect(await engine.read(first)).toEqual([{ big: '9007199254740993', zero: '-0.0#8000000000000000' }])
  expect(await engine.query(await spark.metadataLocation(table), 'SELECT count(*) AS n FROM {table}')).toEqual([
    { n: 2 },
  ])
})

test('ClickHouse 25.8 cannot read a file whose snapshot Spark has expired', async () => {
  const { name } = await spark.hadoopCatalog()
  const table = `${name}.db.t`
  await spark.sql(`CREATE TABLE ${table} USING iceberg AS SELECT 1 AS id`, `INSERT INTO ${table} VALUES (2)`)
  // With a process of its own, since it hangs until it is ended.
  const engine = clickhouse['25.8'].another('expiry')
  const read = async () => engine.read(await spark.metadataLocation(table))
  expect(await read()).toEqual([{ id: 1 }, { id: 2 }])
  await spark.sql(`CALL ${name}.system.expire_snapshots('db.t', TIMESTAMP '2100-01-01 00:00:00')`)
  await expect(read()).rejects.toThrow(/the process ended|write file schema is unknown/)
})

test("PyIceberg finds a table that Spark put in Java's DynamoDB catalog", async () => {
  const [minio, ministack] = await Promise.all([startMinio(), startMiniStack()])
  onTestFinished(() => Promise.all([minio.stop(), ministack.stop()]))
  await minio.createBucket('lake')
  const endpoints = { endpoint: ministack.endpoint, s3Endpoint: minio.endpoint }
  const { name } = await spark.dynamoDbCatalog({ warehouse: 's3://lake/warehouse', ...endpoints })
  await spark.sql(`CREATE NAMESPACE ${name}.db`, `CREATE TABLE ${name}.db.t USING iceberg AS SELECT id FROM range(3)`)
  expect(await pyiceberg.readFromDynamoDb('db.t', { ...endpoints, where: 'id > 0' })).toEqual([{ id: 1 }, { id: 2 }])
})

test('PyIceberg reads a path-based table that Spark wrote through S3A', async () => {
  const minio = await startMinio()
  onTestFinished(minio.stop)
  await minio.createBucket('by-path')
  const { name } = await spark.s3HadoopCatalog({ warehouse: 's3://by-path/warehouse', endpoint: minio.endpoint })
  await spark.sql(`CREATE TABLE ${name}.db.t USING iceberg AS SELECT id FROM range(2)`)
  expect(await pyiceberg.read('s3://by-path/warehouse/db/t', { s3Endpoint: minio.endpoint })).toEqual([
    { id: 0 },
    { id: 1 },
  ])
})
