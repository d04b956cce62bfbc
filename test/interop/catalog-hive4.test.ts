// The Hive 4 metastore: the contract suite, every job, and commits that meet those of Java's HiveCatalog.
import { readdir, stat } from 'node:fs/promises'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { FileStore } from '../../shared/adapters/files/file-store.ts'
import { fieldsOf, struct } from '../../shared/adapters/hive/wire.ts'
import { catalogContract } from '../shared/adapters/contract/catalog-contract.ts'
import { hiveFixture, isAlter } from '../shared/adapters/contract/fixtures.ts'
import { collect, commitOnce, registerEmpty, writersOf } from '../shared/adapters/contract/support.ts'
import { relay, startThriftProxy, startThriftServer } from '../shared/adapters/thrift-server.ts'
import { startMetastore4 } from './support/catalog-servers.ts'
import { scratchFolder, spark, tryFirn, waitFor } from './support/index.ts'
import { operations } from './support/judges.ts'
import { expectImportCreates } from './tables/imported.ts'
import { expectHistoryJobs, expectRewrites, expectWritesAfter, ordersIn, WITH_DELETES } from './tables/in-a-catalog.ts'

const [stock, checking] = await Promise.all(
  [false, true].map((checksConditions) => startMetastore4({ checksConditions })),
)
afterAll(() => Promise.all([stock.stop(), checking.stop()]))

/** Spark has Hive 2.3's client, whose `get_table` Hive 4.0.1 has dropped. Every other call goes through as it is. */
async function forOldClient(metastore, message) {
  if (message.name !== 'get_table') return relay(metastore.uri, message)
  const reply = await relay(metastore.uri, { ...message, name: 'get_table_req', fields: { 1: struct(message.fields) } })
  const fields = reply.fields[0] ? { 0: fieldsOf(reply.fields[0])[1] } : reply.fields
  return { ...reply, name: message.name, fields }
}

/** Creates a table. Spark and firn each have a proxy of their own, in which a test can hold a call. */
async function open(name, lock, options = {}) {
  const metastore = lock ? stock : checking
  const [java, own] = await Promise.all([
    startThriftServer((message) => forOldClient(metastore, message)),
    startThriftProxy(metastore.uri),
  ])
  const catalog = await spark.addCatalog({
    type: 'hive',
    uri: java.uri,
    warehouse: metastore.warehouse,
    'hadoop.iceberg.engine.hive.lock-enabled': String(lock),
  })
  const flags = ['--catalog', own.uri, ...(lock ? [] : ['--no-hive-lock'])]
  return { java, own, catalog, flags, orders: await ordersIn(catalog, `db.${name}_${lock}`, { flags }, options) }
}

/** Resolves with the next swap that reaches a proxy, which waits there until it is passed on. */
const nextSwap = (proxy) => new Promise((resolve) => proxy.strike(isAlter, resolve))
const callsOf = (proxy, name) => proxy.calls.filter((call) => call.name === name)

async function filesBelow(location) {
  const folder = location.replace('file:', '')
  const paths = await readdir(folder, { recursive: true })
  const stats = await Promise.all(paths.map((path) => stat(`${folder}/${path}`)))
  return paths.filter((_, i) => stats[i].isFile())
}

describe.each([true, false])('lock: %s', (lock) => {
  describe('the contract', () =>
    catalogContract(() =>
      hiveFixture(checking.uri, { store: new FileStore(), warehouse: scratchFolder('contract') }, { lock }),
    ))

  test('every job', async () => {
    const { orders, java, own, catalog, flags } = await open('jobs', lock, WITH_DELETES)
    await expectRewrites(orders)
    await expectHistoryJobs(orders, filesBelow)
    await expectWritesAfter(orders)
    expect([java, own].map((proxy) => callsOf(proxy, 'lock').length > 0)).toEqual([lock, lock])
    if (lock) await expectImportCreates(`${catalog}.fresh.t`, 'fresh.t', { flags })
  })

  test.each(['Java', 'firn'])('%s is about to swap the pointer when the other commits', async (first) => {
    const { orders, java, own } = await open(`race_${first}`.toLowerCase(), lock)
    const writers = [
      { proxy: java, operation: 'append', commit: orders.append },
      { proxy: own, operation: 'replace', commit: () => orders.run('compact', '--rewrite-all') },
    ]
    const [early, late] = first === 'Java' ? writers : writers.reverse()
    for (const { proxy } of writers) proxy.heal()
    const held = nextSwap(early.proxy)
    const commits = [early.commit()]
    const swap = await held
    commits.push(late.commit())
    if (lock) {
      await waitFor('the second to wait for the lock', async () => callsOf(late.proxy, 'check_lock').length > 1)
      expect(late.proxy.calls.filter(isAlter)).toEqual([])
    } else await commits[1]
    await swap.pass()
    await Promise.all(commits)

    const order = lock ? [early, late] : [late, early]
    expect((await operations(orders.table)).slice(3)).toEqual(order.map(({ operation }) => operation))
    // Without a lock, it is the metastore that turns the stale swap down.
    if (!lock) expect(early.proxy.calls.filter(isAlter)).toHaveLength(2)
    await orders.expectAll()
  })
})

test('without a lock, commits nothing to a metastore that cannot check a condition', async () => {
  const { orders } = await open('unchecked', true)
  const { code, stderr } = await tryFirn([
    'compact',
    orders.name,
    '--rewrite-all',
    '--catalog',
    stock.uri,
    '--no-hive-lock',
  ])
  expect([code, stderr]).toEqual([1, expect.stringContaining('every writer must take its lock')])
  expect(await operations(orders.table)).toEqual(['append', 'append', 'append'])
})

test('with direct SQL off, commits under the lock, and without it says that nothing was committed', async () => {
  const metastore = await startMetastore4({ checksConditions: true, directSql: false })
  onTestFinished(metastore.stop)
  const [store, location] = [new FileStore(), scratchFolder('no-sql')]
  const [locking, bare] = await Promise.all(
    [true, false].map(async (lock) => (await hiveFixture(metastore.uri, { store }, { lock })).catalog),
  )
  await registerEmpty({ catalog: bare, store }, 'db.t', {}, location)
  const before = await collect(store.list(location))
  await expect(commitOnce(bare, 'db.t', 'bare')).rejects.toThrow(/nothing was committed.*metastore.try.direct.sql/)
  expect(await collect(store.list(location))).toEqual(before)
  expect(await commitOnce(locking, 'db.t', 'locking')).toMatchObject({ kind: 'landed' })
  expect(await writersOf(bare, 'db.t')).toEqual(['locking'])
})
