import { expect, test, vi } from 'vitest'
import { describeStatus } from '../../../cli/output/status.ts'
import { overriding } from '../../../shared/base/overriding.ts'
import { range } from '../../support/test-table.ts'
import { fileCounts, HOUR, lakeWorld, MINUTE } from './lake-world.ts'

const parquetIn = async (world) => (await world.files()).filter((file) => file.endsWith('.parquet'))

test('a pause holds the tables that it matches, and resume takes their work up with no write or schedule', async () => {
  const world = await lakeWorld()
  const tables = await Promise.all(['raw.a', 'raw.b', 'finance.a'].map((name) => world.createTable(name)))
  expect((await world.pause('RAW.*')).warnings).toEqual([expect.stringContaining('matches none')])
  await world.schedule()
  expect(await fileCounts(tables)).toEqual([5, 5, 1])
  const report = await world.status()
  expect(report.tables.map(({ state, needsAttention }) => [state, needsAttention])).toEqual([
    ['idle', false],
    ['paused', true],
    ['paused', true],
  ])
  expect(describeStatus(report, world.clock.now()).join('\n')).toMatch(
    /raw\.a: paused\n.*since .* UTC.*\n.*To do +firn resume 'RAW\.\*'.*Paused: RAW\.\*, since .* until firn resume/s,
  )

  expect(await world.resume('raw.a')).toMatchObject({ tables: ['raw.a'], pauses: [{ except: ['raw.a'] }] })
  await world.settle()
  expect(await fileCounts(tables)).toEqual([1, 5, 1])
  expect(await world.resume()).toMatchObject({ outcome: 'resumed', tables: ['raw.b'], pauses: [] })
  await world.settle()
  expect(await fileCounts(tables)).toEqual([1, 1, 1])
  expect((await world.status()).needsAttention).toBe(false)
  expect((await world.resume()).outcome).toBe('nothing')
})

test('a pause with an end is over by itself, and queues one wake-up however many writes come', async () => {
  const world = await lakeWorld()
  const table = await world.createTable('db.t')
  const until = new Date(world.clock.now() + 2 * HOUR).toISOString()
  await world.pause('*', 2 * HOUR)
  for (const _ of range(0, 3)) await world.written(table).then(world.settle)
  expect(world.queued).toHaveLength(1)
  expect((await world.statusOf('db.t')).conditions).toMatchObject([{ kind: 'paused', until }])
  await world.pass(2 * HOUR - MINUTE)
  expect(await fileCounts([table])).toEqual([5])
  await world.pass(MINUTE)
  expect(await fileCounts([table])).toEqual([1])
})

test("the record of a pause does not expire with the tables' records", async () => {
  const world = await lakeWorld()
  const put = vi.spyOn(world.ports.records, 'put')
  await world.pause()
  expect(put.mock.calls[0][2].keepUntilMs).toBeGreaterThan(world.clock.now() + 100 * 365 * 24 * HOUR)
})

test.each(['plan', 'rewrite', 'commit', 'housekeep'])(
  'a pause that comes before the %s step stops the run, and nothing is lost or left behind',
  async (step) => {
    const settings = { 'firn.expiry.older-than': '1ms', 'firn.orphans.enabled': 'false' }
    const world = await lakeWorld({ settings })
    const table = await world.createTable('db.t')
    let atPause: { files: string[]; location: string }
    world.before[step] = async () => {
      delete world.before[step]
      await world.pause()
      atPause = { files: await world.files(), location: await world.ports.catalog.currentLocation('db.t') }
    }
    await world.schedule()
    await world.pass(HOUR)
    await world.schedule()
    expect(await world.ports.catalog.currentLocation('db.t')).toBe(atPause.location)
    expect(await world.files()).toEqual(atPause.files)
    expect(world.reports).toMatchObject([{ stopped: '* is paused', failure: undefined }])

    await world.resume()
    await world.settle()
    await world.pass(MINUTE)
    await world.schedule()
    expect(await table.ids()).toEqual(range(0, 15))
    expect(await parquetIn(world)).toEqual((await table.dataFiles()).map(({ path }) => path))
    expect(await fileCounts([table])).toEqual([1])
    expect(await world.statusOf('db.t')).toMatchObject({ state: 'idle', conditions: [] })
  },
)

test('a small run that is paused after its rewrite hands its outputs over, to be deleted after the pause', async () => {
  const world = await lakeWorld({ smallRuns: true })
  const table = await world.createTable('db.t')
  const { store } = world.ports
  const stat = async (location) => {
    // The run looks for its outputs just before it commits them.
    if (/firn-.*parquet$/.test(location) && world.ports.store !== store) {
      world.ports.store = store
      await world.pause()
    }
    return store.stat(location)
  }
  world.ports.store = overriding(store, { stat })
  await world.written(table).then(world.settle)
  expect([await fileCounts([table]), (await parquetIn(world)).length]).toEqual([[5], 6])
  await world.resume().then(world.settle)
  expect([await fileCounts([table]), (await parquetIn(world)).length]).toEqual([[1], 6])
})

test.each([
  ['commit', 'catalog', 'commit'],
  ['deletion', 'store', 'delete'],
])('pause returns only after a %s that had begun', async (_what, port, method) => {
  const world = await lakeWorld({ settings: { 'firn.expiry.older-than': '1ms' } })
  await world.createTable('db.t')
  const [real, order] = [world.ports[port], []]
  let pausing: Promise<unknown>
  const slow = async (...args) => {
    world.ports[port] = real
    pausing ??= world.pause().then(() => order.push('paused'))
    // The driven clock does not make the command wait, so it polls many times meanwhile.
    for (const _ of range(0, 200)) await Promise.resolve()
    return real[method](...args).finally(() => order.push('changed'))
  }
  world.ports[port] = overriding(real, { [method]: slow })
  await world.schedule()
  await pausing
  expect(order).toEqual(['changed', 'paused'])
})

test('a stack of the first release, and a name that can match no table, are refused', async () => {
  await expect((await lakeWorld({ stack: null })).pause()).rejects.toThrow('earlier ones ignore a pause')
  await expect((await lakeWorld()).pause('raw')).rejects.toThrow("'raw.*'")
})

test("a location is refused where tables go by the catalog's names", async () => {
  await expect((await lakeWorld()).pause('s3://lake/db.db')).rejects.toThrow('by their names')
})

test('the outputs of a stopped round stay if its commit step had accepted them, since that call may yet land', async () => {
  const world = await lakeWorld()
  const table = await world.createTable('db.t')
  const { catalog } = world.ports
  let land: () => Promise<unknown>
  const commit = async (...proposal) => {
    world.ports.catalog = catalog
    land = () => catalog.commit(...proposal)
    throw new Error('the function froze')
  }
  world.ports.catalog = overriding(catalog, { commit })
  await world.schedule()
  // The next run has only the stopped round to clear.
  world.ports.deployment.settings['firn.compaction.enabled'] = 'false'
  await world.pass(HOUR).then(world.schedule)
  expect(world.reports).toHaveLength(2)
  expect(await land()).toMatchObject({ kind: 'landed' })
  expect([await fileCounts([table]), await table.ids()]).toEqual([[1], range(0, 15)])
})
