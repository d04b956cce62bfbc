// Nessie, which signs its clients' requests to MinIO, and shows each table as one snapshot.
import { randomBytes } from 'node:crypto'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { startLocalStack } from '../../infra/local/local-stack.ts'
import { openPorts, openStore } from '../../shared/adapters/open.ts'
import { PART_BYTES } from '../../shared/adapters/s3/parts.ts'
import { isRestCommit, portsOn } from '../shared/adapters/contract/fixtures.ts'
import { storeContract } from '../shared/adapters/contract/store-contract.ts'
import { namesIn } from '../shared/adapters/contract/support.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startNessie } from './support/catalog-servers.ts'
import { firn, flink, scratchFolder, spark, startMinio, tryFirn, waitFor } from './support/index.ts'
import { expectImportCreates } from './tables/imported.ts'
import { besideAppends, expectRewrites, expectWritesAfter, ordersIn, WITH_DELETES } from './tables/in-a-catalog.ts'

const minio = await startMinio()
await minio.createBucket('lake')
const s3Endpoint = minio.endpoint
const nessie = await startNessie({ warehouse: 's3://lake/nessie', s3Endpoint })
afterAll(() => Promise.all([minio.stop(), nessie.stop()]))

const uri = `${nessie.endpoint}/iceberg`
const direct = openStore({ endpoint: s3Endpoint })
// For the engines. Iceberg 1.12 no longer reads the names under which this Nessie gives its signer.
const WITH_OWN_KEYS = { uri, 'header.X-Iceberg-Access-Delegation': 'vended-credentials' }
const catalog = await spark.addCatalog({ type: 'rest', ...WITH_OWN_KEYS })
const NO_AWS = Object.fromEntries(
  ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'REGION', 'DEFAULT_REGION'].map((name) => [`AWS_${name}`, undefined]),
)
const access = { flags: ['--catalog', uri], env: NO_AWS, s3Endpoint }
const locationOf = ({ table }) => spark.python('return load_table(table).location()', { table })

test('every job, with no AWS settings: it rewrites, deletes nothing, and says why', async () => {
  const orders = await ordersIn(catalog, 'db.orders', access, WITH_DELETES)
  await expectRewrites(orders)
  await spark.sql(`ALTER TABLE ${orders.table} SET TBLPROPERTIES ('gc.enabled' = 'true')`)
  const location = await locationOf(orders)
  const before = await namesIn(direct, location)
  expect(before.filter((name) => name.includes('_firn'))).toEqual([])

  // These have keys of their own, with which they could list and delete.
  const refusalOf = async (...args) =>
    (await tryFirn([...args, '--catalog', uri, '--no-vended-credentials', '--endpoint', s3Endpoint])).stderr
  expect(await refusalOf('expire', 'db.orders', '--older-than', '1ms')).toContain("use Nessie's GC tool")
  expect(await refusalOf('remove-orphans', 'db.orders', '--older-than', '1ms', '--allow-recent')).toContain(
    "Nessie's GC",
  )
  await expect(orders.run('tag create', 'good')).rejects.toThrow('Nessie keeps no Iceberg tags')
  await expect(orders.run('rollback', '--to', '1')).rejects.toThrow('has no tag, branch or snapshot')
  const { tables } = await orders.run('maintain', '--older-than', '1ms', '--remove-orphans')
  expect(tables).toMatchObject([{ outcome: 'done', skipped: [{ job: 'expiry' }, { job: 'orphans' }] }])
  expect(await namesIn(direct, location)).toEqual(before)
  await expectWritesAfter(orders)
})

test('an import creates a table, with no AWS settings', () =>
  expectImportCreates(`${catalog}.fresh.t`, 'fresh.t', access))

test('compacts while Spark appends', async () => {
  const orders = await ordersIn(catalog, 'db.busy', access)
  await besideAppends(orders, async () =>
    expect(await orders.run('compact', '--rewrite-all')).toMatchObject({ outcome: 'committed' }),
  )
  await orders.expectAll()
})

test('a Flink job that is restored after a compaction commits nothing twice', async () => {
  const table = `${catalog}.flink.events`
  await spark.sql(`CREATE NAMESPACE ${catalog}.flink`)
  await flink.createTable(table, { upsert: false })
  const job = {
    catalog: { 'catalog-impl': 'org.apache.iceberg.rest.RESTCatalog', ...WITH_OWN_KEYS },
    tables: [{ name: 'flink.events' }],
    upsert: false,
    every: '3s',
  }
  const first = await flink.start(job)
  // The crash must come after a checkpoint's commit and before the next checkpoint. The first commit is too slow for that.
  const commits = async () =>
    (await (await fetch(`${uri}/v1/main/namespaces/flink/tables/events`)).json()).metadata['last-sequence-number']
  await waitFor('two commits', async () => (await commits()) >= 2, { intervalMs: 50 })
  const restoreFrom = await first.crash()
  const report = await firn(['compact', 'flink.events', '--rewrite-all', ...access.flags], NO_AWS)
  expect(report).toMatchObject({ outcome: 'committed' })
  const model = await (await flink.start({ ...job, restoreFrom })).finish()
  expect(await spark.read(table)).toEqual(model)
})

describe('when Spark commits', () => {
  /** Compacts through a proxy, which gives firn's first commit to `meddle`. */
  async function compactWith(name, meddle) {
    const proxy = await startFaultServer(nessie.endpoint)
    onTestFinished(proxy.stop)
    const orders = await ordersIn(catalog, name, access)
    proxy.strike(isRestCommit, (call) => meddle(call, orders))
    const { stdout } = await tryFirn(
      ['compact', name, '--rewrite-all', '--json', '--catalog', `${proxy.endpoint}/iceberg`],
      NO_AWS,
    )
    await orders.expectAll()
    return JSON.parse(stdout).outcome
  }

  test('an append just before firn, both land', async () => {
    expect(await compactWith('db.append', (call, { append }) => append().then(call.pass))).toBe('committed')
  })

  test('an update just before firn, the update stays', async () => {
    const update = (call, { table }) => spark.sql(`UPDATE ${table} SET weight = id / 8 WHERE id = 3`).then(call.pass)
    expect(await compactWith('db.updated', update)).toBe('conflict')
  })

  test.each(['reset', 'pass'])(
    "an append that hides firn's commit, whose reply is lost, its files stay (%s)",
    async (end) => {
      const hide = (call, { append }) => call.deliver().then(append).then(call[end])
      expect(await compactWith(`db.hidden_${end}`, hide)).toBe('unknown')
    },
  )
})

describe("the store behind Nessie's signer", async () => {
  const location = await locationOf(await ordersIn(catalog, 'db.files', access, { sizes: [1] }))
  const { store, catalog: own } = await openPorts({ type: 'rest', uri }, {}, portsOn())
  await own.load('db.files')

  // The signer signs no listing, so those are made with this process's keys.
  storeContract(() => ({ store, root: `${location}/${crypto.randomUUID()}` }))

  test('uploads in parts', async () => {
    const bytes = randomBytes(PART_BYTES + 1)
    const writer = store.openWriter(`${location}/large`)
    await writer.write([bytes])
    await writer.close()
    expect(bytes.equals(await direct.read(`${location}/large`))).toBe(true)
  })
})

// This comes last, because a local stack replaces this process's AWS settings.
test("the stack's functions compact through the signer, since MinIO does not know their keys", async () => {
  const orders = await ordersIn(catalog, 'stack.orders', access, { sizes: [5, 5, 5, 5, 5] })
  const folder = scratchFolder('stack')
  await mkdir(join(folder, 'lake'))
  const settings = { 'firn.expiry.older-than': '1ms', 'firn.orphans.enabled': 'true' }
  const context = {
    catalog: uri,
    bucket: 'lake',
    include: 'stack.*',
    eventDelaySeconds: '0',
    smallRuns: 'false',
    ...settings,
  }
  const lines = []
  const stack = await startLocalStack({ folder, context, lentBuckets: ['lake'], onLog: (line) => lines.push(line) })
  onTestFinished(stack.stop)
  await stack.fireSchedule()
  await stack.settled()
  expect([stack.executions.map(({ status }) => status), stack.deadLetters], lines.join('\n')).toEqual([
    ['succeeded'],
    [],
  ])
  expect(await spark.files(orders.table)).toHaveLength(1)
  expect(JSON.stringify([lines, stack.executions])).not.toContain('s3sign')
  await orders.expectAll()
})
