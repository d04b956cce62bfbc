// firn beside Java's DynamoDbCatalog, DynamoDbLockManager and HadoopCatalog, with MinIO as S3.
import { setTimeout as sleep } from 'node:timers/promises'
import { ListObjectsV2Command } from '@aws-sdk/client-s3'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { DynamoDbLock } from '../../shared/adapters/dynamodb/dynamodb-lock.ts'
import { lockIds } from '../../shared/adapters/hadoop/lock-ids.ts'
import { systemClock } from '../../shared/base/clock.ts'
import { systemRandom } from '../../shared/base/random.ts'
import { firn, pyiceberg, spark, startMinio, startMiniStack, tryFirn, waitFor } from './support/index.ts'
import { expectSameReads, operations } from './support/judges.ts'
import { expectRunsBesideAWriter } from './tables/beside-a-writer.ts'
import { writeWithPyIceberg } from './tables/from-pyiceberg.ts'
import { expectImportCreates } from './tables/imported.ts'
import { expectOrders, ORDER_FILTERS, ORDER_ROW, writeOrders } from './tables/orders.ts'
import { appendRows } from './tables/sql.ts'

const FIVE_SMALL = [20, 20, 20, 20, 20]

const [minio, ministack] = await Promise.all([startMinio(), startMiniStack()])
afterAll(() => Promise.all([minio.stop(), ministack.stop()]))
await minio.createBucket('lake')
const endpoints = { endpoint: ministack.endpoint, s3Endpoint: minio.endpoint }
const env = { AWS_ENDPOINT_URL_S3: minio.endpoint, AWS_ENDPOINT_URL_DYNAMODB: ministack.endpoint }

async function keysUnder(location) {
  const request = new ListObjectsV2Command({ Bucket: 'lake', Prefix: `${location.replace(/^s3a?:\/\/lake\//, '')}/` })
  return (await minio.s3.send(request)).Contents.map(({ Key }) => Key)
}

describe('the DynamoDB catalog', () => {
  let catalog = ''
  beforeAll(async () => {
    catalog = (await spark.dynamoDbCatalog({ warehouse: 's3://lake/catalog', ...endpoints })).name
    await spark.sql(`CREATE NAMESPACE ${catalog}.db`)
  })

  test('a table that Java made is compacted, and Spark writes on', async () => {
    const table = `${catalog}.db.orders`
    await writeOrders(table, { sizes: FIVE_SMALL, partitionedBy: 'country' })
    const compact = () => firn(['compact', 'db.orders', '--catalog', 'dynamodb'], env)
    await expectSameReads(table, compact, { filters: ORDER_FILTERS, s3Endpoint: minio.endpoint })
    expect(await spark.files(table)).toHaveLength(2)
    expect(await spark.metadataLocation(table)).toMatch(/\/metadata\/00006-[\da-f-]{36}\.metadata\.json$/)

    await appendRows(table, ORDER_ROW, [20], 100)
    await expectOrders(await pyiceberg.readFromDynamoDb('db.orders', endpoints), 120)
  })

  test("no commit is lost while Java's catalog keeps appending", async () => {
    await writeOrders(`${catalog}.db.busy`, { sizes: FIVE_SMALL })
    const args = ['compact', 'db.busy', '--catalog', 'dynamodb', '--rewrite-all']
    await expectRunsBesideAWriter(`${catalog}.db.busy`, () => firn(args, env))
  })

  test('firn register makes a catalog that Java and PyIceberg read, and Java writes', async () => {
    const options = { sizes: FIVE_SMALL, s3Endpoint: minio.endpoint, without: ['time'] }
    const metadata = await writeWithPyIceberg('s3://lake/imported', options)
    const rows = await pyiceberg.read(metadata, { s3Endpoint: minio.endpoint })
    await firn(['register', 'sales.imported', metadata, '--catalog', 'dynamodb:made-by-firn'], env)
    await firn(['compact', 'sales.imported', '--catalog', 'dynamodb:made-by-firn'], env)

    const connection = { ...endpoints, tableName: 'made-by-firn' }
    const { name } = await spark.dynamoDbCatalog({ warehouse: 's3://lake/catalog', ...connection })
    const table = `${name}.sales.imported`
    expect(await spark.sql(`SHOW NAMESPACES IN ${name}`)).toEqual([{ namespace: 'sales' }])
    expect(await spark.sql(`SHOW TABLES IN ${name}.sales`)).toMatchObject([{ tableName: 'imported' }])
    expect(await spark.files(table)).toHaveLength(1)
    expect(await spark.read(table)).toEqual(rows)

    await spark.sql(`DELETE FROM ${table} WHERE id >= 50`)
    expect(await pyiceberg.readFromDynamoDb('sales.imported', connection)).toEqual(rows.filter(({ id }) => id < 50))
  })

  test("an import creates a table in its namespace's location", async () => {
    await spark.sql(`CREATE NAMESPACE ${catalog}.placed WITH PROPERTIES ('default_location' = 's3://lake/placed')`)
    const access = { flags: ['--catalog', 'dynamodb'], env, s3Endpoint: minio.endpoint }
    expect(await expectImportCreates(`${catalog}.placed.t`, 'placed.t', access)).toBe('s3://lake/placed/t')
  })

  test("a catalog's table can be inspected by its location, but not changed", async () => {
    await writeOrders(`${catalog}.db.owned`, { sizes: [10, 10] })
    const location = 's3://lake/catalog/db.db/owned'
    const before = await keysUnder(location)
    await firn(['inspect', location], env)
    const { code, stderr } = await tryFirn(['compact', location, '--rewrite-all', '--sole-writer'], env)
    expect(stderr).toContain('--catalog')
    expect(code).not.toBe(0)
    expect(await keysUnder(location)).toEqual(before)
  })
})

describe('a path-based table on S3', () => {
  const LOCKS = 'locks'
  const LEASE_MS = 1500
  // Java sleeps through a holder's whole lease before it tries again.
  const quickLocks = {
    'lock.heartbeat-timeout-ms': LEASE_MS,
    'lock.heartbeat-interval-ms': 200,
    'lock.acquire-interval-ms': 100,
  }

  async function createTable(scheme, name, sizes) {
    const warehouse = `${scheme}://lake/paths`
    const lock = { endpoint: ministack.endpoint, tableName: LOCKS }
    const catalog = await spark.s3HadoopCatalog({ warehouse, endpoint: minio.endpoint, lock, properties: quickLocks })
    const table = `${catalog.name}.db.${name}`
    await writeOrders(table, { sizes })
    return { table, location: `${warehouse}/db/${name}` }
  }

  /** Checks that the promise is still pending after more than a lease, which is possible only with a heartbeat. */
  const outlastsLease = (promise) => Promise.race([promise.then(() => false), sleep(2.5 * LEASE_MS, true)])

  test('needs the lock table or an assertion that nothing else writes', async () => {
    const { table, location } = await createTable('s3', 'sole', FIVE_SMALL)
    const before = await keysUnder(location)
    const { code, stderr } = await tryFirn(['compact', location, '--endpoint', minio.endpoint])
    expect(stderr).toMatch(/--lock-table.*--sole-writer/s)
    expect(code).not.toBe(0)
    expect(await keysUnder(location)).toEqual(before)

    const compact = () => firn(['compact', location, '--endpoint', minio.endpoint, '--sole-writer'])
    await expectSameReads(table, compact, { filters: ORDER_FILTERS, s3Endpoint: minio.endpoint })
    expect(await spark.files(table)).toHaveLength(1)
  })

  test("an import creates a table under the writers' lock", async () => {
    const { table, location } = await createTable('s3', 'first', [1])
    const access = { flags: ['--lock-table', LOCKS], env, s3Endpoint: minio.endpoint }
    await expectImportCreates(`${table}_imported`, `${location}_imported`, access)
  })

  test("firn waits for Java's lock, though Java spells the table s3a", async () => {
    const { table, location } = await createTable('s3a', 'held', [10, 10])
    const properties = { 'lock.table': LOCKS, 'dynamodb.endpoint': ministack.endpoint, ...quickLocks }
    const entity = `${location}/metadata/v4.metadata.json`
    const acquire = `
      state["lock"] = iceberg.aws.dynamodb.DynamoDbLockManager()
      state["lock"].initialize({key: str(value) for key, value in properties.items()})
      return state["lock"].acquire(entity, "java")`
    expect(await spark.python(acquire, { properties, entity })).toBe(true)

    const run = firn(['compact', location.replace('s3a:', 's3:'), '--rewrite-all', '--lock-table', LOCKS], env)
    const manifestLists = async () => (await keysUnder(location)).filter((key) => key.includes('/snap-'))
    await Promise.race([run, waitFor('firn to reach its commit', async () => (await manifestLists()).length === 3)])
    expect(await outlastsLease(run)).toBe(true)
    expect(await operations(table)).toEqual(['append', 'append'])

    expect(await spark.python('return state.pop("lock").release(entity, "java")', { entity })).toBe(true)
    await run
    expect(await operations(table)).toEqual(['append', 'append', 'replace'])
    await expectOrders(await spark.read(table), 20)
    expect((await spark.files(table))[0]['file-path']).toMatch(/^s3a:/)
  })

  test("Spark's commit waits for firn's lock", async () => {
    const { table, location } = await createTable('s3a', 'ours', [10])
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', ministack.endpoint)
    const lock = new DynamoDbLock({ table: LOCKS, leaseMs: LEASE_MS }, { clock: systemClock, random: systemRandom })
    const lease = await lock.acquire(lockIds([location.replace('s3a:', 's3:')], 'v3.metadata.json'))
    vi.unstubAllEnvs()

    const append = appendRows(table, ORDER_ROW, [10], 10)
    const isStaged = async () => (await keysUnder(location)).some((key) => /\/[\da-f-]{36}\.metadata\.json$/.test(key))
    await Promise.race([append, waitFor('Spark to reach its commit', isStaged)])
    expect(await outlastsLease(append)).toBe(true)

    await lease.release()
    await append
    await expectOrders(await spark.read(table), 20)
  })

  test('no commit is lost while Spark keeps appending under the same lock', async () => {
    const { table, location } = await createTable('s3a', 'busy', FIVE_SMALL)
    await expectRunsBesideAWriter(table, () => firn(['compact', location, '--lock-table', LOCKS, '--rewrite-all'], env))
  })
})
