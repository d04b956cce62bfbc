import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { expect, onTestFinished, test } from 'vitest'
import { Watcher } from '../../../../shared/workflow/watch/watcher.ts'
import { intercept, locationsIn, memoryPorts } from '../../../support/ports.ts'
import { folderPorts, runFirn } from '../../../support/run-firn.ts'
import { range, TestTable } from '../../../support/test-table.ts'
import { testTable as paimonTable } from '../../maintenance/paimon/support.ts'

const [MINUTE, DAY] = [60_000, 86_400_000]

function watching(ports, deployment, signal = new AbortController().signal) {
  const events = []
  const scope = { warehouse: 's3://lake', pathBased: true, include: ['*'], exclude: ['scratch.*'] }
  const watcher = new Watcher(ports, {
    deployment: { scope, settings: {}, workFolder: 's3://work/runs', ...deployment },
    scheduleMs: 5 * MINUTE,
    signal,
    onEvent: (event) => events.push(event),
    discard: async (folder) => ports.store.delete(await locationsIn(ports.store, folder)),
  })
  /** The events of one poll, but for new tables. */
  return async () => {
    await watcher.poll()
    return events.splice(0).filter(({ event }) => event !== 'found')
  }
}

test('a table is compacted once it is due, by flags that beat its properties, and then left in peace', async () => {
  const ports = memoryPorts()
  const poll = watching(ports, { overrides: { 'firn.compaction.min-input-files': '3' } })
  expect(await poll()).toEqual([])
  const table = await TestTable.create({ ports, properties: { 'firn.compaction.min-input-files': '50' } })
  const excluded = await TestTable.create({ ports, location: 's3://lake/scratch/t' })
  await excluded.appendMany(5)
  await table.appendMany(2)
  expect(await poll()).toEqual([])
  await table.appendMany(1, { from: 6 })
  expect(await poll()).toMatchObject([{ event: 'run', totals: { filesRemoved: 3, filesAdded: 1 } }])
  expect(await poll()).toEqual([])
  expect(await table.ids()).toEqual(range(0, 9))
  expect(await excluded.dataFiles()).toHaveLength(5)
  expect(await locationsIn(ports.store, 's3://work')).toEqual([])
})

test('the schedule expires snapshots, and removes an orphan at its second listing', async () => {
  const ports = memoryPorts()
  const table = await TestTable.create({ ports })
  await table.appendMany(3)
  const stray = `${table.name}/data/stray`
  await ports.store.write(stray, Buffer.from('x'))
  ports.clock.advance(4 * DAY)
  const poll = watching(ports, { overrides: { 'firn.expiry.older-than': '1h', 'firn.orphans.enabled': 'true' } })
  expect(await poll()).toMatchObject([{ housekeeping: { snapshotsExpired: 2, orphansMarked: 1 } }])
  expect(await table.objects()).toContain(stray)
  ports.clock.advance(DAY + MINUTE)
  await poll()
  expect(await table.objects()).not.toContain(stray)
  expect(await table.ids()).toEqual(range(0, 9))
})

test("a damaged or opted-out table is reported once, and stops no other's maintenance", async () => {
  const ports = memoryPorts()
  const create = (name, properties) => TestTable.create({ ports, location: `s3://lake/db/${name}`, properties })
  const tables = [await create('a'), await create('b', { 'firn.enabled': 'false' }), await create('c')]
  for (const table of tables) await table.appendMany(5)
  await ports.store.write((await tables[0].snapshot())['manifest-list'], Buffer.from('damaged'))
  const poll = watching(ports)
  expect(await poll()).toMatchObject([
    { event: 'failed', reason: expect.stringContaining('damaged') },
    { event: 'skipped', reason: expect.stringContaining('turned off') },
    { event: 'run', table: tables[2].name },
  ])
  ports.clock.advance(6 * MINUTE)
  expect(await poll()).toEqual([])
})

test('Paimon tables get their automatic tags on the schedule, and a problem is reported once', async () => {
  const ports = memoryPorts()
  const daily = { 'tag.automatic-creation': 'process-time', 'sink.process-time-zone': 'UTC' }
  const make = async (path, options) => {
    const table = await paimonTable({ ...daily, ...options }, { location: `s3://lake/${path}`, store: ports.store })
    await table.commit({ add: ['a'] })
    return table
  }
  const [orders, excluded] = [await make('db.db/orders'), await make('scratch.db/t')]
  const declining = await make('db.db/declining', { 'firn.enabled': 'false' })
  ports.clock.advance(MINUTE)
  expect(await watching(ports, { observeOnly: true })()).toContainEqual(expect.objectContaining({ outcome: 'planned' }))
  expect(await orders.tagNames()).toEqual([])

  const poll = watching(ports)
  expect(await poll()).toMatchObject([
    { event: 'skipped', table: declining.location, reason: 'firn.enabled is false' },
    { event: 'tags', table: orders.location, created: [{ name: '2025-12-31' }] },
  ])
  await orders.commit({ add: ['b'], timeMillis: orders.clock.now() + DAY })
  expect(await poll()).toEqual([])
  ports.clock.advance(DAY)
  expect(await poll()).toMatchObject([{ event: 'tags', outcome: 'committed' }])
  expect([await orders.tagNames(), await excluded.tagNames()]).toEqual([['2025-12-31', '2026-01-01'], []])
})

test('a stop in mid-run commits the group in hand and begins no other', async () => {
  const ports = memoryPorts()
  const table = await TestTable.create({ ports, partitionBy: 'region' })
  await table.appendMany(5)
  await table.appendMany(5, { from: 15, region: 'us' })
  const stop = new AbortController()
  const openWriter = (real, location) => {
    stop.abort()
    return real(location)
  }
  const poll = watching({ ...ports, store: intercept(ports.store, { openWriter }) }, {}, stop.signal)
  expect(await poll()).toMatchObject([{ totals: { filesRemoved: 5 }, failure: undefined }])
  expect(await table.ids()).toEqual(range(0, 30))
})

test('firn watch follows a writer in a folder, and ends cleanly on a signal', async () => {
  const root = mkdtempSync(join(tmpdir(), 'firn-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  const [warehouse, scratch] = [join(root, 'wh'), join(root, 'tmp')]
  mkdirSync(scratch)
  const table = await TestTable.create({ ports: await folderPorts(), location: join(warehouse, 'db/events') })
  await table.appendMany(4)
  const dryRun = await runFirn(['watch', warehouse, '--dry-run', '--min-input-files', '2'])
  expect(dryRun).toMatchObject({ code: 0, stdout: expect.stringContaining('due: compaction of 4 files') })
  expect(await runFirn(['watch', join(root, 'absent')])).toMatchObject({ code: 1 })

  const args = ['dist/cli/firn.mjs', 'watch', warehouse, '--interval', '20ms', '--json']
  const child = spawn(process.execPath, args, { env: { TMPDIR: scratch }, stdio: ['ignore', 'pipe', 'ignore'] })
  onTestFinished(() => child.kill('SIGKILL'))
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  const nextEvent = async () => JSON.parse((await lines.next()).value)
  expect(await nextEvent()).toMatchObject({ event: 'found', table: table.name })
  await table.appendMany(1, { from: 12 })
  expect(await nextEvent()).toMatchObject({ event: 'run', totals: { filesRemoved: 5 } })
  child.kill('SIGTERM')
  expect(await once(child, 'exit')).toEqual([0, null])
  expect(await table.ids()).toEqual(range(0, 15))
  expect(readdirSync(scratch)).toEqual([])
})
