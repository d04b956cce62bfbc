// The stack's runs on a table with files that a lifecycle rule has moved.
import { expect, test } from 'vitest'
import { S3Store } from '../../../shared/adapters/s3/s3-store.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { startFakeS3 } from '../adapters/fake-s3.ts'
import { createWorld, MINUTE } from './world.ts'

const TABLE = 'db.events'
const DAY = 24 * 60 * MINUTE
const ALLOWED = { 'firn.compaction.rewrite-cold-files': 'true' }

/** Returns a table with twelve files in each of three partitions, of which the `count` oldest are in this storage class. */
async function withColdFiles(state, count, settings = {}) {
  const world = await createWorld({ settings })
  await world.createTable(TABLE, count)
  const cold = await world.dataFiles()
  await world.append(TABLE, 12 - count)
  const s3 = await startFakeS3(world.ports.store)
  for (const location of cold) s3.classes.set(location, state)
  world.ports.store = new S3Store({ endpoint: s3.endpoint })
  async function runToEnd() {
    expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'started' })
    let run = world.started.at(-1)
    do run = (await world.playRound(run)).run
    while (run.workRemains && run.rounds < 8)
    await finishStep(world.ports, { run })
    return run
  }
  const callsForCold = () =>
    s3.calls.filter(({ url }) => cold.some((path) => decodeURIComponent(url).includes(path.slice(4))))
  return { world, s3, cold, runToEnd, callsForCold }
}

test.each([
  ['GLACIER', 6],
  ['STANDARD_IA', 6],
  ['GLACIER', 12],
])('files in %s (%i of 12) neither fail nor pause a table, and are not planned again', async (state, count) => {
  const { world, s3, cold, runToEnd, callsForCold } = await withColdFiles(state, count)
  expect(await runToEnd()).toMatchObject({
    failures: [],
    workRemains: false,
    totals: { filesRemoved: 3 * (12 - count) },
  })
  const { pauses = [], damagedFiles, setAside } = await world.state(TABLE)
  expect([pauses, damagedFiles, setAside]).toEqual([[], undefined, undefined])
  expect(callsForCold()).not.toEqual([])

  s3.calls = []
  world.passTime(DAY / 48)
  const { outcome, reasons } = await world.look(TABLE, 'schedule')
  expect(outcome).toBe('nothing')
  expect(reasons[0]).toMatch(new RegExp(`^s3://.*parquet: it is .*in ${state}`))
  await world.append(TABLE, 5)
  expect((await runToEnd()).totals.filesRemoved).toBeGreaterThanOrEqual(15)
  expect(callsForCold()).toEqual([])
  expect(await world.dataFiles()).toEqual(expect.arrayContaining(cold))
})

test('groups that each had one warm file are planned again together', async () => {
  const settings = { 'firn.compaction.max-file-group-input-files': '6', 'firn.compaction.min-input-files': '2' }
  const { world, s3, runToEnd } = await withColdFiles('GLACIER', 12, settings)
  await world.look(TABLE)
  const round = await world.planAndRewrite(world.started.at(-1))
  const groupOf = async (n) => JSON.parse(Buffer.from(await world.ports.store.read(`${round.folder}/group-${n}.json`)))
  for (const n of round.groups) s3.classes.delete((await groupOf(n)).content.group.files[0].path)
  await finishStep(world.ports, { run: round.run })
  expect(await runToEnd()).toMatchObject({ failures: [], rounds: 2, totals: { filesRemoved: 6 } })
})

test.each([
  ['the setting allows it', 'GLACIER_IR', (world) => Object.assign(world.ports.deployment.settings, ALLOWED)],
  [
    'a week has passed since they were copied back',
    'GLACIER',
    (world, s3) => s3.classes.clear() ?? world.passTime(8 * DAY),
  ],
])('takes cold files up once %s', async (_, state, change) => {
  const { world, s3, runToEnd } = await withColdFiles(state, 12)
  await runToEnd()
  change(world, s3)
  expect(await runToEnd()).toMatchObject({ failures: [], totals: { filesRemoved: 36 } })
})
