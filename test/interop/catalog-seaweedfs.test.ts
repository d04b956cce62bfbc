// SeaweedFS's REST catalog, with SigV4, on its own S3 server.
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { openStore } from '../../shared/adapters/open.ts'
import { isRestCommit } from '../shared/adapters/contract/fixtures.ts'
import { namesIn } from '../shared/adapters/contract/support.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startSeaweedFs } from './support/catalog-servers.ts'
import { scratchFolder, spark, tryFirn } from './support/index.ts'
import { expectImportCreates, importNewTable } from './tables/imported.ts'
import { expectHistoryJobs, expectRewrites, expectWritesAfter, ordersIn, WITH_DELETES } from './tables/in-a-catalog.ts'

const seaweed = await startSeaweedFs()
afterAll(seaweed.stop)

const { endpoint, s3Endpoint } = seaweed
const flags = ['--catalog', endpoint, '--sigv4', 's3tables', '--endpoint', s3Endpoint]
const catalog = await spark.addCatalog({
  type: 'rest',
  uri: endpoint,
  'rest.auth.type': 'sigv4',
  'rest.signing-name': 's3tables',
  'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
  's3.endpoint': s3Endpoint,
  's3.path-style-access': 'true',
})

test('every job', async () => {
  const orders = await ordersIn(catalog, 'db.orders', { flags, s3Endpoint }, WITH_DELETES)
  await expectRewrites(orders)
  await expectHistoryJobs(orders, (location) => namesIn(openStore({ endpoint: s3Endpoint }), location))
  await expectWritesAfter(orders)
})

test('Spark appends just before the commit of a compaction, and of an expiry', async () => {
  const proxy = await startFaultServer(endpoint)
  onTestFinished(proxy.stop)
  const orders = await ordersIn(catalog, 'db.raced', { flags: flags.with(1, proxy.endpoint), s3Endpoint })
  const appendFirst = () => proxy.strike(isRestCommit, (call) => orders.append().then(call.pass))
  appendFirst()
  expect(await orders.run('compact', '--rewrite-all')).toMatchObject({ outcome: 'committed' })
  appendFirst()
  expect(await orders.expire(1)).toMatchObject({ outcome: 'expired' })
  expect(proxy.calls.filter(isRestCommit).map(({ response }) => response.statusCode)).toEqual([409, 200, 409, 200])
  await orders.expectAll()
})

test('an import creates a table, and needs a folder for its ledger', async () => {
  await expect(importNewTable('fresh.refused', flags)).rejects.toThrow('--ledger-folder')
  const ledger = ['--ledger-folder', scratchFolder('ledger')]
  await expectImportCreates(`${catalog}.fresh.t`, 'fresh.t', { flags: [...flags, ...ledger], s3Endpoint })
})

test('a wrong key is turned down by the catalog', async () => {
  const { code, stderr } = await tryFirn(['inspect', 'db.orders', ...flags], { AWS_SECRET_ACCESS_KEY: 'hunter2' })
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^firn: the catalog at .* check the AWS credentials.*\n$/)])
})
