// What a look costs, and what holds its work back.
import { expect, test, vi } from 'vitest'
import { scheduleEvaluations } from '../../../shared/workflow/evaluate/schedule.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { TestTable } from '../../support/test-table.ts'
import { createWorld, MINUTE } from './world.ts'

const TABLE = 'db.t'

async function manifestsReadBy(world, trigger) {
  const read = vi.spyOn(world.ports.store, 'read')
  const { outcome } = await world.look(TABLE, trigger)
  const manifests = read.mock.calls.filter(([location]) => /-m\d+\.avro$/.test(location)).length
  const requests = read.mock.calls.length
  read.mockRestore()
  return { outcome, manifests, requests }
}

test('a look reads only the manifests that are new, and none of an unchanged table', async () => {
  const world = await createWorld({ settings: { 'firn.compaction.min-input-files': '13' } })
  await world.createTable(TABLE, 10)
  expect(await manifestsReadBy(world, 'write')).toMatchObject({ outcome: 'nothing', manifests: 10 })
  expect(await manifestsReadBy(world, 'write')).toMatchObject({ outcome: 'unchanged', requests: 0 })
  expect(await manifestsReadBy(world, 'schedule')).toMatchObject({ outcome: 'nothing', manifests: 0 })
  for (const _ of [11, 12]) {
    await world.append(TABLE, 1)
    expect(await manifestsReadBy(world, 'write')).toEqual({ outcome: 'nothing', manifests: 1, requests: 3 })
  }
  expect(await manifestsReadBy(world, 'schedule')).toMatchObject({ outcome: 'nothing', manifests: 12 })
  await world.append(TABLE, 1)
  expect(await world.look(TABLE)).toMatchObject({ outcome: 'started' })
})

test('a changed policy, and a partition that has gone quiet, are noticed with no new file', async () => {
  const world = await createWorld()
  await world.createTable(TABLE, 3)
  await world.look(TABLE)
  await new TestTable(world.ports, TABLE).setProperties({ 'firn.compaction.min-input-files': '3' })
  await finishStep(world.ports, await world.playRound(await world.startRun(TABLE)))
  await world.append(TABLE, 1)
  expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'nothing' })
  world.passTime(361 * MINUTE)
  expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'started' })
})

test.each([
  [{ 'write.parquet.page-version': 'v3' }, 'write.parquet.page-version is "v3"'],
  [{ 'write.data.path': 's3://elsewhere/data' }, 'its data goes to s3://elsewhere/data, outside s3://lake/wh'],
])('a table with %o starts no run, and the look says why', async (properties, reason) => {
  const world = await createWorld()
  await world.createTable(TABLE, 5)
  await new TestTable(world.ports, TABLE).setProperties(properties)
  const look = await world.look(TABLE)
  expect(look.reason ?? look.reasons[0]).toContain(reason)
  expect(world.started).toEqual([])
})

test.each([
  [{ 'write.parquet.page-version': 'v3' }, { groups: 0, chores: ['expiry'] }],
  [{ 'history.expire.min-snapshots-to-keep': 'all' }, { groups: 3 }],
])('a table with %o still gets its other jobs', async (properties, due) => {
  const world = await createWorld({ settings: { 'firn.expiry.older-than': '1ms' } })
  world.ports.deployment.observeOnly = true
  await world.createTable(TABLE, 5)
  await new TestTable(world.ports, TABLE).setProperties(properties)
  world.passTime(MINUTE)
  expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'observed', ...due })
})

test('a stack that only observes says what is due, and starts nothing', async () => {
  const world = await createWorld({ settings: { 'firn.expiry.older-than': '1ms' } })
  world.ports.deployment.observeOnly = true
  await world.createTable(TABLE, 5)
  world.passTime(MINUTE)
  expect(await world.look(TABLE, 'schedule')).toMatchObject({
    outcome: 'observed',
    groups: 3,
    files: 15,
    chores: ['expiry'],
  })
  expect(world.started).toEqual([])
})

test('the daily budget is shared by all tables, and comes back the next day', async () => {
  const world = await createWorld()
  world.ports.deployment.dailyBytes = 1
  for (const table of [TABLE, 'db.other']) await world.createTable(table, 5)
  expect((await finishStep(world.ports, await world.playRound(await world.startRun(TABLE)))).totals.filesRemoved).toBe(
    5,
  )
  expect(await world.look('db.other')).toMatchObject({
    outcome: 'nothing',
    reasons: [expect.stringContaining('budget')],
  })
  world.passTime(24 * 60 * MINUTE)
  expect(await world.look('db.other', 'schedule')).toMatchObject({ outcome: 'started' })
})

test('the schedule queues 10,000 tables in batches, without loading one', async () => {
  const world = await createWorld()
  const batches = []
  const catalog = {
    async *listTables() {
      for (let i = 0; i < 10_000; i++) yield { name: `db.t${i}` }
    },
  }
  const queue = { send: async (messages) => batches.push(messages.length) }
  expect(await scheduleEvaluations({ ...world.ports, catalog, queue })).toEqual({ tables: 10_000 })
  expect([batches.reduce((sum, size) => sum + size), Math.max(...batches)]).toEqual([10_000, 500])
})
