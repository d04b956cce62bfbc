// What the stack does about races, damage, other formats and unpublished work.
import { expect, test } from 'vitest'
import { rollbackTable } from '../../../shared/maintenance/rollback/rollback.ts'
import { statusOf } from '../../../shared/workflow/status/status.ts'
import { commitStep } from '../../../shared/workflow/steps/commit.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { housekeepStep } from '../../../shared/workflow/steps/housekeep.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { exists, expireAsPyIceberg, head } from '../maintenance/expiry/support.ts'
import { createWorld, MINUTE } from './world.ts'

const TABLE = 'db.events'
const FOLDER = 's3://lake/wh/db.db/events'

async function worldWithWork(properties) {
  const world = await createWorld()
  const table = await TestTable.create({ ports: world.ports, name: TABLE, location: FOLDER, properties })
  const status = async () => statusOf({ table: TABLE, state: await world.state(TABLE) }, world.ports.clock.now())
  async function playOut(started) {
    let [run, again] = [started, true]
    while (again) ({ run, again } = await world.playRound(run))
    return finishStep(world.ports, { run })
  }
  const commit = async (round) => housekeepStep(world.ports, await commitStep(world.ports, round))
  return { world, table, files: await table.appendMany(5), status, playOut, commit }
}

test('a lost race is tried again at once, and only the fourth in a row pauses the partition', async () => {
  const { world, table, files, status, commit } = await worldWithWork({ 'firn.writers.merge-on-read-window': '0s' })
  let run = await world.startRun(TABLE)
  for (const file of files.slice(0, 4)) {
    expect((await status()).skipped).toEqual([])
    const round = await world.planAndRewrite(run)
    expect(round.groups).toHaveLength(1)
    await table.commit([await table.positionDeleteFile([file, [0]])])
    const ended = await commit(round)
    expect(ended).toMatchObject({ again: true, run: { failures: [], totals: { commits: 0 } } })
    run = ended.run
  }
  expect((await world.planAndRewrite(run)).groups).toEqual([])
  world.passTime(6 * MINUTE)
  expect((await world.playRound(run)).run.totals.commits).toBe(1)
})

test.each(['landed', 'met a conflict'])(
  'a replayed step that %s commits nothing, although expiry has hidden the rollback since',
  async (first) => {
    const { world, table, files } = await worldWithWork()
    const round = await world.planAndRewrite(await world.startRun(TABLE))
    await table.appendMany(1, { from: 15 })
    const target = await head(table)
    if (first !== 'landed') await table.commit([await table.positionDeleteFile([files[0], [0]])])
    const done = await commitStep(world.ports, round)
    expect(done.run.totals.commits).toBe(first === 'landed' ? 1 : 0)
    const undone = await head(table)
    await rollbackTable(world.ports, { table: TABLE, target: { name: target } })
    await expireAsPyIceberg(table, [undone])

    expect(await commitStep(world.ports, round)).toEqual(done)
    await housekeepStep(world.ports, done)
    expect([await head(table), await table.ids()]).toEqual([target, range(0, 18)])
  },
)

test('a run gives way to a branch that came after its plan, deletes its outputs, and evaluations say why', async () => {
  const { world, table, status, commit } = await worldWithWork()
  const round = await world.planAndRewrite(await world.startRun(TABLE))
  const main = await head(table)
  await table.setRef('audit', main)
  await table.append(rowsWith([100]), { branch: 'audit' })
  await finishStep(world.ports, await commit(round))
  expect([await head(table), (await world.dataFiles()).length]).toEqual([main, 6])
  expect(await world.look(TABLE)).toMatchObject({
    outcome: 'nothing',
    reasons: [expect.stringContaining('branch audit')],
  })
  expect((await status()).state).toBe('held')

  await table.setRef('main', (await table.snapshot('audit'))['snapshot-id'])
  expect(await world.look(TABLE)).toMatchObject({ outcome: 'started' })
})

test('a damaged file keeps its originals and the table failing, until it is restored', async () => {
  const { world, table, files, status, playOut } = await worldWithWork({ 'firn.expiry.older-than': '1s' })
  await compact(table)
  const [{ path }] = await table.dataFiles()
  const bytes = await world.ports.store.read(path)
  await world.ports.store.write(path, Buffer.from('garbage'.repeat(100)))
  for (const from of [100, 200]) {
    await table.appendMany(5, { from })
    world.passTime(MINUTE)
    expect(await playOut(await world.startRun(TABLE))).toMatchObject({ failure: expect.stringContaining(path) })
    expect([(await status()).state, await exists(table, files[0].path)]).toEqual(['failing', true])
  }
  await world.ports.store.write(path, bytes)
  await world.look(TABLE, 'schedule')
  expect((await playOut(world.started.at(-1))).failure).toBeUndefined()
  // Its quarantine has still to run out.
  expect([(await status()).state, await exists(table, files[0].path)]).toEqual(['skipped', false])
  world.passTime(10 * MINUTE)
  expect((await status()).state).toBe('idle')
})

test("a table over another format's files starts no run, and its status says why", async () => {
  const { world, status } = await worldWithWork()
  await world.ports.store.write(`${FOLDER}/_delta_log/00000000000000000000.json`, Buffer.from('{}'))
  await world.look(TABLE)
  expect(world.started).toEqual([])
  expect(await status()).toMatchObject({
    state: 'left-alone',
    skipped: [{ reason: expect.stringContaining('Delta Lake') }],
  })
})
