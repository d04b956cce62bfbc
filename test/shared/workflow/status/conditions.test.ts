import { expect, test } from 'vitest'
import { describeStatus } from '../../../../cli/output/status.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'
import { conditionsOf } from '../../../../shared/workflow/status/conditions.ts'
import { HOUR, lakeWorld } from '../lake-world.ts'

const isoAt = ({ clock }) => new Date(clock.now()).toISOString()

test('an idle table that the schedule visits stays healthy for days, and is stale once the schedule stops', async () => {
  const world = await lakeWorld()
  await world.createTable('db.t', { commits: 1 })
  for (let hour = 0; hour < 48; hour++) {
    world.clock.advance(HOUR)
    await world.schedule()
  }
  const since = isoAt(world)
  world.clock.advance(3 * HOUR)
  expect(await world.status()).toMatchObject({ needsAttention: false, tables: [{ state: 'idle', conditions: [] }] })
  world.clock.advance(1)
  expect(await world.status()).toMatchObject({
    needsAttention: true,
    tables: [
      { state: 'stale', conditions: [{ since, remedy: expect.stringContaining('firn status db.t --run-now') }] },
    ],
  })
})

test.each([
  ['rate(5 minutes)', 3],
  ['rate(6 hours)', 13],
  ['rate(1 day)', 49],
  ['cron(15 * * * ? *)', 3],
  ['cron(0 2 * * ? *)', 49],
  ['cron(0 2 ? * SUN *)', 337],
  ['cron(0 2 1 * ? *)', 1681],
])('with the schedule %s, a table is stale after %i hours', (schedule, hours) => {
  const facts = { stack: { schedule, deployment: { scope: { warehouse: '/w', include: ['*'], exclude: [] } } } }
  const kindsAt = (ms) => conditionsOf('db.t', { checkedMs: 1 }, facts, 1 + ms).map(({ kind }) => kind)
  expect([kindsAt(hours * HOUR), kindsAt(hours * HOUR + 1)]).toEqual([[], ['stale']])
})

test('a failure keeps the date of its first run, through more runs than are listed', async () => {
  const world = await lakeWorld()
  await world.createTable('db.t')
  world.before.plan = () => Promise.reject(new Error('access is denied'))
  const since = isoAt(world)
  for (let run = 0; run < 8; run++) await world.schedule().then(() => run < 7 && world.clock.advance(7 * HOUR))
  const report = await world.status()
  expect(report.tables[0].conditions).toMatchObject([{ kind: 'failing', reason: 'access is denied', since }])
  expect(describeStatus(report, world.clock.now()).join('\n')).toMatch(
    /Failing +since .* UTC: access is denied\n +To do/,
  )

  delete world.before.plan
  await world.status({ patterns: ['db.t'], runNow: true }).then(world.settle)
  expect(await world.status()).toMatchObject({ needsAttention: false, tables: [{ state: 'idle' }] })
})

test("a table that the day's budget holds, or that has a file skipped, is not called healthy", async () => {
  const world = await lakeWorld({ dailyBytes: 1 })
  await world.createTable('db.first')
  await world.schedule()
  await world.createTable('db.second')
  await world.createTable('db.typo', { commits: 1, properties: { 'firn.expiri.older-than': '1d' } })
  await world.schedule()
  expect((await world.status()).tables).toMatchObject([
    { state: 'idle' },
    { state: 'held', conditions: [{ since: isoAt(world), remedy: expect.stringContaining('dailyBytes') }] },
    { state: 'skipped', needsAttention: true, conditions: [{ reason: expect.stringContaining('firn.expiri') }] },
  ])
  expect((await world.status({ exclude: ['*.typo'] })).needsAttention).toBe(false)
})

test('a dropped table leaves the status at the next schedule, and a stack with no table needs attention', async () => {
  const world = await lakeWorld()
  await world.createTable('db.t')
  await world.schedule()
  await world.ports.catalog.unregister('db.t')
  await world.schedule()
  expect(await world.status()).toMatchObject({ needsAttention: true, tables: [] })
})

test('a table whose runs end without a report is failing, until one finishes', async () => {
  const world = await lakeWorld()
  const table = await world.createTable('db.t')
  const since = isoAt(world)
  const conditions = [{ kind: 'failing', since, reason: expect.stringContaining('without a report') }]
  for (let run = 0; run < 3; run++) {
    await world.written(table).then(world.deliver)
    expect((await world.statusOf('db.t')).conditions).toMatchObject(run === 0 ? [] : conditions)
    world.started.length = 0
    world.clock.advance(HOUR)
    expect(await world.statusOf('db.t')).toMatchObject({ state: 'failing', needsAttention: true, conditions })
  }
  await world.schedule()
  expect(await world.statusOf('db.t')).toMatchObject({ state: 'idle', conditions: [] })
})

test.each(['failed', 'was lost'])('a run that %s is forgiven once the schedule finds nothing due', async (end) => {
  const world = await lakeWorld()
  const table = await world.createTable('db.t')
  world.before.plan = () => Promise.reject(new Error('access is denied'))
  await world.written(table).then(world.deliver)
  if (end === 'failed') await world.playNext()
  world.started.length = 0
  world.clock.advance(HOUR)
  await compactTable(world.ports, { table: 'db.t' })
  await world.written(table).then(world.settle)
  expect((await world.statusOf('db.t')).state).toBe('failing')
  await world.schedule()
  expect(await world.statusOf('db.t')).toMatchObject({ state: 'idle', conditions: [] })
})
