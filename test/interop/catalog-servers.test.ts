// Glue, REST and Hive on third-party servers: the contract suite, then the command beside Spark.
import { GetTableCommand, GlueClient } from '@aws-sdk/client-glue'
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { startLocalStack } from '../../infra/local/local-stack.ts'
import { FileStore } from '../../shared/adapters/files/file-store.ts'
import { appendSampleBatch, createSampleTable } from '../../shared/workflow/doctor/sample-writer.ts'
import { catalogContract } from '../shared/adapters/contract/catalog-contract.ts'
import { glueFixture, hiveFixture, restFixture } from '../shared/adapters/contract/fixtures.ts'
import { restFailure } from '../shared/adapters/fake-rest.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startMetastore, startMoto, startRestServer } from './support/catalog-servers.ts'
import { firn, pyiceberg, scratchFolder, spark, startMinio, startMiniStack, tryFirn } from './support/index.ts'
import { operations } from './support/judges.ts'
import { credentials } from './support/processes.ts'
import { expectImportCreates } from './tables/imported.ts'
import { besideAppends, ordersIn } from './tables/in-a-catalog.ts'
import { expectOrders, ORDER_ROW } from './tables/orders.ts'
import { appendRows } from './tables/sql.ts'

const minio = await startMinio()
await minio.createBucket('lake')
const [moto, ministack, rest, metastore] = await Promise.all([
  startMoto(),
  startMiniStack(),
  startRestServer({ warehouse: 's3://lake/rest', s3Endpoint: minio.endpoint }),
  startMetastore(),
])
afterAll(() => Promise.all([minio, moto, ministack, rest, metastore].map((server) => server.stop())))

describe('the contract', () => {
  const inFolder = () => ({ store: new FileStore(), warehouse: scratchFolder('contract') })
  // moto ignores VersionId, so it cannot test a race.
  describe("on MiniStack's Glue", () => catalogContract(() => glueFixture(ministack.endpoint, inFolder())))
  describe("on Iceberg's REST server", () =>
    catalogContract(() => restFixture(rest.endpoint, inFolder()), { takesUpdates: true }))
  describe.each([true, false])('on a Hive metastore (lock: %s)', (lock) =>
    catalogContract(() => hiveFixture(metastore.uri, inFolder(), { lock })),
  )
})

const s3FileIo = {
  'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
  's3.endpoint': minio.endpoint,
  's3.path-style-access': 'true',
}

/** Spark appends without pause while firn compacts and expires. Then every other kind of change is made once. */
async function expectMaintainedBesideSpark(properties, name, flags, env = {}, ownKeys = {}) {
  const catalog = await spark.addCatalog(properties)
  const layout = { properties: { comment: 'Orders', team: 'sales' } }
  const orders = await ordersIn(catalog, name, { flags, env, s3Endpoint: minio.endpoint }, layout)
  const { table, run } = orders
  const [{ 'file-path': firstFile }] = await spark.files(table)
  await besideAppends(orders, async () => {
    expect(await run('compact', '--rewrite-all')).toMatchObject({ outcome: 'committed' })
    await orders.expire(3)
  })

  await firn(['tag', 'create', name.toUpperCase(), 'good', ...flags], env)
  await appendRows(table, ORDER_ROW, [5], orders.count)
  await run('rollback', '--to', 'good')
  await run('tag delete', 'good')
  await orders.expire(1)
  expect(await operations(table)).toHaveLength(1)
  expect(await orders.exists(firstFile)).toBe(false)
  await orders.append()
  await orders.expectAll()
  const location = await spark.metadataLocation(table)

  // No catalog vends keys for a table that it does not have yet.
  await firn(['register', `copies.${catalog}`, location, ...flags], { ...env, ...ownKeys })
  await expectOrders(await spark.read(`${catalog}.copies.${catalog}`), orders.count)
  // Glue has no warehouse of its own.
  const warehouse = properties.warehouse ? ['--warehouse', properties.warehouse] : []
  const access = { flags: [...flags, ...warehouse], env, s3Endpoint: minio.endpoint }
  const folder = await expectImportCreates(`${catalog}.new_${catalog}.t`, `new_${catalog}.t`, access)
  expect(folder).toMatch(new RegExp(`/new_${catalog}(\\.db)?/t$`))
  const absent = await tryFirn(['inspect', 'copies.absent', ...flags], env)
  expect(absent).toMatchObject({ code: 1, stderr: expect.stringMatching(/^firn: copies.absent: no such table.*\n$/) })
}

describe('beside Spark', () => {
  test("Glue on moto, where only Java's DynamoDB lock keeps the two apart", async () => {
    const properties = {
      ...s3FileIo,
      'catalog-impl': 'org.apache.iceberg.aws.glue.GlueCatalog',
      'glue.endpoint': moto.endpoint,
      warehouse: 's3://lake/glue',
      'lock-impl': 'org.apache.iceberg.aws.dynamodb.DynamoDbLockManager',
      'lock.table': 'locks',
      'lock.acquire-interval-ms': '100',
      'dynamodb.endpoint': ministack.endpoint,
    }
    const env = {
      AWS_ENDPOINT_URL_GLUE: moto.endpoint,
      AWS_ENDPOINT_URL_S3: minio.endpoint,
      AWS_ENDPOINT_URL_DYNAMODB: ministack.endpoint,
    }
    const flags = ['--catalog', 'glue', '--lock-table', 'locks']
    await expectMaintainedBesideSpark(properties, 'db.orders', flags, env)

    const glue = new GlueClient({ endpoint: moto.endpoint })
    async function definition() {
      const { Table } = await glue.send(new GetTableCommand({ DatabaseName: 'db', Name: 'orders' }))
      const { metadata_location, previous_metadata_location, ...Parameters } = Table.Parameters
      return { ...Table, Parameters, VersionId: undefined, UpdateTime: undefined }
    }
    const before = await definition()
    expect([before.Description, before.StorageDescriptor.Columns.length]).toEqual(['Orders', 6])
    await firn(['tag', 'create', 'db.orders', 'last', ...flags], env)
    expect(await definition()).toEqual(before)
  })

  test("Iceberg's REST server, with OAuth2, a nested namespace and no S3 keys but the vended ones", async () => {
    // The server issues tokens, but neither checks them nor vends credentials, so a proxy does both.
    const proxy = await startFaultServer(rest.endpoint)
    onTestFinished(proxy.stop)
    const config = {
      's3.endpoint': minio.endpoint,
      's3.access-key-id': credentials.accessKeyId,
      's3.secret-access-key': credentials.secretAccessKey,
    }
    proxy.handle = async (call) => {
      const isKnown = call.headers.authorization === 'Bearer client-credentials-token:sub=firn'
      if (!isKnown && call.url !== '/v1/oauth/tokens') return restFailure(401, 'NotAuthorizedException')(call)
      const { status, body } = await call.deliver()
      const vends = status === 200 && call.headers['x-iceberg-access-delegation']
      call.reply(status, vends ? String(body).replace(/}$/, `,"config":${JSON.stringify(config)}}`) : body)
    }
    const env = { FIRN_CATALOG_CREDENTIAL: 'firn:secret', AWS_SECRET_ACCESS_KEY: 'wrong' }
    const properties = { ...s3FileIo, type: 'rest', uri: rest.endpoint }
    const flags = ['--catalog', proxy.endpoint]
    const own = { AWS_ENDPOINT_URL_S3: minio.endpoint, AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey }
    await expectMaintainedBesideSpark(properties, 'eu.sales.orders', flags, env, own)

    const refused = await tryFirn(['inspect', 'eu.sales.orders', ...flags], { FIRN_CATALOG_TOKEN: 'hunter2' })
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/^firn: .*check FIRN_CATALOG_TOKEN.*\n$/) })
  })

  test.each([true, false])('a Hive metastore (lock: %s)', async (lock) => {
    const properties = { type: 'hive', uri: metastore.uri, 'table-default.engine.hive.lock-enabled': String(lock) }
    await expectMaintainedBesideSpark(properties, `db.lock_${lock}`, ['--catalog', metastore.uri])
  })
})

// These come last, because a local stack replaces this process's AWS settings.
describe('the synthesized stack with its bundled functions', () => {
  async function expectCompactsOnEvents(context) {
    const seen = []
    const stack = await startLocalStack({
      folder: scratchFolder('stack'),
      context: { eventDelaySeconds: '0', include: 'stack.*', ...context },
      catalogServices: ministack.endpoint,
      onLog: (line) => seen.push(line),
      intercept: (_name, payload, invoke) => seen.push(payload) && invoke(),
    })
    onTestFinished(stack.stop)
    const location = `${stack.warehouse}/named/otherwise`
    await createSampleTable(stack.ports, 'stack.events', location)
    await stack.settled()
    for (let batch = 1; batch <= 5; batch++) await appendSampleBatch(stack.ports, 'stack.events', batch)
    const written = await stack.ports.catalog.currentLocation('stack.events')
    await stack.settled()
    await stack.fireSchedule()
    await stack.settled()

    // The run is a small one, which any trouble would have turned into an execution.
    expect([stack.executions, stack.deadLetters]).toEqual([[], []])
    const { metadataLocation, metadataJson } = await stack.ports.catalog.load('stack.events')
    expect(metadataJson).toContain('"replace"')
    expect(await pyiceberg.read(metadataLocation)).toEqual(await pyiceberg.read(written))
    return JSON.stringify([seen, stack.executions])
  }

  test('on Glue', () => expectCompactsOnEvents({ catalog: 'glue' }))
  test('on a Hive metastore', () => expectCompactsOnEvents({ catalog: metastore.uri }))

  test('on a REST catalog, with a token from Secrets Manager that shows nowhere else', async () => {
    const secret = new CreateSecretCommand({ Name: 'lake', SecretString: '{"token": "hunter2"}' })
    await new SecretsManagerClient(ministack.clientConfig).send(secret)
    const proxy = await startFaultServer(rest.endpoint)
    onTestFinished(proxy.stop)
    expect(await expectCompactsOnEvents({ catalog: proxy.endpoint, catalogSecret: 'lake' })).not.toContain('hunter2')
    expect(new Set(proxy.calls.map(({ headers }) => headers.authorization))).toEqual(new Set(['Bearer hunter2']))
  })
})
