import { describe, expect, test, vi } from 'vitest'
import { MAX_ROUNDS } from '../../../shared/policy/run-limits.ts'
import { evaluateMessage } from '../../../shared/workflow/messages.ts'
import { LEASE_MS, STARTING_LEASE_MS } from '../../../shared/workflow/state/lease.ts'
import { pausedAfter } from '../../../shared/workflow/state/pauses.ts'
import { updateTableState } from '../../../shared/workflow/state/table-state.ts'
import { commitStep } from '../../../shared/workflow/steps/commit.ts'
import { finishStep } from '../../../shared/workflow/steps/finish.ts'
import { housekeepStep } from '../../../shared/workflow/steps/housekeep.ts'
import { planStep } from '../../../shared/workflow/steps/plan.ts'
import { rewriteStep } from '../../../shared/workflow/steps/rewrite.ts'
import { createWorld, MINUTE } from './world.ts'

const TABLE = 'db.t'

async function worldWithWork(options) {
  const world = await createWorld(options)
  await world.createTable(TABLE, 5)
  return world
}

async function playRun(world) {
  const { run } = await world.playRound(await world.startRun(TABLE))
  return finishStep(world.ports, { run })
}

describe('a look', () => {
  test("starts one run however many race, and firn's own commit starts none", async () => {
    const world = await worldWithWork()
    const evaluations = await Promise.all(Array.from({ length: 6 }, () => world.look(TABLE)))
    expect(evaluations.map(({ outcome }) => outcome).sort()).toEqual([...Array(5).fill('busy'), 'started'])
    expect(world.started).toHaveLength(1)
    expect(world.started[0].id).toMatch(/^db-t-[\w-]{36}$/)

    const { run, again } = await world.playRound(world.started[0])
    expect(again).toBe(false)
    expect((await finishStep(world.ports, { run })).failure).toBeUndefined()
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'nothing' })
  })

  test("goes by the stack's settings", async () => {
    const world = await worldWithWork({ settings: { 'firn.compaction.min-input-files': '6' } })
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'nothing' })
  })

  test('leaves alone a table outside the warehouse', async () => {
    const world = await createWorld()
    await world.createTable(TABLE, 5, 's3://lake/wh2/t')
    expect(await world.look(TABLE, 'schedule')).toEqual({
      outcome: 'left-alone',
      reason: expect.stringMatching(/outside/),
    })
  })

  test('during a run is taken after it, even if the finish is replayed', async () => {
    const world = await worldWithWork()
    const run = await world.startRun(TABLE)
    await world.look(TABLE, 'schedule')
    await world.look(TABLE, 'write')
    vi.spyOn(world.ports.queue, 'send').mockRejectedValueOnce(new Error('no queue'))
    await expect(finishStep(world.ports, { run })).rejects.toThrow('no queue')
    await finishStep(world.ports, { run })
    expect(world.sent).toEqual([evaluateMessage(TABLE, 'schedule')])
  })

  test('refuses a state that a later release wrote', async () => {
    const world = await worldWithWork()
    await world.ports.records.put({ subject: TABLE, kind: 'table' }, { version: 2 }, { keepUntilMs: 0 })
    await expect(world.look(TABLE)).rejects.toThrow(/version 2/)
  })
})

describe('the lease', () => {
  test('is released if the run cannot be started', async () => {
    const world = await worldWithWork()
    vi.spyOn(world.ports.executions, 'start').mockRejectedValueOnce(new Error('throttled'))
    await expect(world.look(TABLE)).rejects.toThrow('throttled')
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'started' })
  })

  test('is recognised as its own by a look whose write landed unanswered', async () => {
    const world = await worldWithWork()
    const { records } = world.ports
    const put = records.put.bind(records)
    vi.spyOn(records, 'put').mockImplementationOnce((...args) => put(...args).then(() => false))
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'started' })
  })

  test('runs out after an abort, and the old run can then neither commit nor release it', async () => {
    const world = await worldWithWork()
    const aborted = await world.planAndRewrite(await world.startRun(TABLE))
    world.passTime(STARTING_LEASE_MS + MINUTE)
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'busy' })
    world.passTime(LEASE_MS)
    const { outcome, runId } = await world.look(TABLE)
    expect(outcome).toBe('started')

    await expect(commitStep(world.ports, aborted)).rejects.toThrow(/taken over/)
    await finishStep(world.ports, { run: aborted.run, stepFailure: 'taken over' })
    const { lease, pauses } = await world.state(TABLE)
    expect([lease.runId, pauses]).toEqual([runId, undefined])
  })

  test('is not taken again by a step that outlives its run', async () => {
    const world = await worldWithWork()
    const run = await world.startRun(TABLE)
    await finishStep(world.ports, { run })
    await expect(planStep(world.ports, { run })).rejects.toThrow(/already finished/)
    expect((await world.state(TABLE)).lease).toBeUndefined()
  })
})

describe('a round', () => {
  test('with every step replayed commits once and keeps its outputs', async () => {
    const world = await worldWithWork()
    const run = await world.startRun(TABLE)
    await planStep(world.ports, { run })
    const round = await world.planAndRewrite(run)
    const files = await world.dataFiles()
    await rewriteStep(world.ports, { ...round, group: 0 })
    const first = await commitStep(world.ports, round)
    const pointer = await world.ports.catalog.currentLocation(TABLE)
    expect(await commitStep(world.ports, round)).toEqual(first)
    await housekeepStep(world.ports, first)

    expect(first.run.totals).toMatchObject({ commits: 1, filesAdded: round.groups.length })
    expect(await world.ports.catalog.currentLocation(TABLE)).toBe(pointer)
    expect(await world.dataFiles()).toEqual(files)
  })

  test('that loses to another compactor deletes its outputs, and only those', async () => {
    const world = await worldWithWork()
    const run = await world.startRun(TABLE)
    const rival = await world.planAndRewrite(run)
    const kept = await world.dataFiles()
    const round = await world.planAndRewrite(run)
    await commitStep(world.ports, rival)
    const ended = await housekeepStep(world.ports, await commitStep(world.ports, round))
    expect(ended).toMatchObject({ again: true, run: { failures: [], totals: { commits: 0 } } })
    expect(await world.dataFiles()).toEqual(kept)
  })

  test('leaves the outputs of a failed rewrite to housekeeping, which deletes them', async () => {
    const world = await worldWithWork()
    const inputs = await world.dataFiles()
    const round = await planStep(world.ports, { run: await world.startRun(TABLE) })
    const { store } = world.ports
    // Outputs cannot be read back, so the rewrite fails once it has written them.
    const reads = ['read', 'readRange'].map((method) => {
      const read = store[method].bind(store)
      const isOutput = (location) => location.endsWith('.parquet') && !inputs.includes(location)
      return vi
        .spyOn(store, method)
        .mockImplementation((location, ...range) =>
          isOutput(location) ? Promise.reject(new Error('reset')) : read(location, ...range),
        )
    })
    await expect(rewriteStep(world.ports, { ...round, group: 0 })).rejects.toThrow('reset')
    for (const read of reads) read.mockRestore()
    expect(await world.dataFiles()).toHaveLength(inputs.length + 1)

    await housekeepStep(
      world.ports,
      await commitStep(world.ports, { ...round, rewrites: [{ group: 0, crash: 'Error' }] }),
    )
    expect(await world.dataFiles()).toEqual(inputs)
  })

  test('whose commit is unknown deletes nothing, and fails the run', async () => {
    const world = await worldWithWork()
    const round = await world.planAndRewrite(await world.startRun(TABLE))
    const files = await world.dataFiles()
    vi.spyOn(world.ports.catalog, 'commit').mockResolvedValue({ kind: 'unknown', reason: 'no reply' })
    vi.spyOn(world.ports.clock, 'sleep').mockResolvedValue()
    const { run } = await housekeepStep(world.ports, await commitStep(world.ports, round))
    expect((await finishStep(world.ports, { run })).failure).toMatch(/unknown.*no reply/)
    expect(await world.dataFiles()).toEqual(files)
  })

  test.each([
    [{ workRemains: true, progressed: true, rounds: 1 }, true],
    [{ workRemains: true, progressed: false, rounds: 1 }, false],
    [{ workRemains: true, progressed: true, rounds: MAX_ROUNDS }, false],
  ])('that ends %o is followed by another: %s; a new run takes up what remains', async (ending, again) => {
    const world = await worldWithWork()
    const run = { ...(await world.startRun(TABLE)), ...ending }
    expect(await housekeepStep(world.ports, { run, hasGroups: false })).toMatchObject({ again })
    await finishStep(world.ports, { run })
    expect(world.sent).toEqual([evaluateMessage(TABLE, 'write')])
  })
})

describe('work that gets nowhere', () => {
  test('a damaged file is set aside for ever longer, while the rest of its partition goes on, until it is mended', async () => {
    const world = await worldWithWork({ settings: { 'firn.compaction.min-input-files': '2' } })
    const [damaged] = await world.dataFiles()
    const bytes = await world.ports.store.read(damaged)
    await world.ports.store.write(damaged, bytes.slice(0, 40))

    const first = await world.playRound(await world.startRun(TABLE))
    expect(first.again).toBe(true)
    const report = await finishStep(world.ports, await world.playRound(first.run))
    expect(report).toMatchObject({
      failure: expect.stringContaining(damaged),
      totals: { commits: 2, filesRemoved: 14 },
    })
    expect(await world.look(TABLE)).toMatchObject({
      outcome: 'nothing',
      reasons: [expect.stringMatching(/quarantined until.*damaged/)],
    })

    world.passTime(6 * MINUTE)
    await world.look(TABLE, 'schedule')
    const retried = await finishStep(world.ports, await world.playRound(world.started.at(-1)))
    expect(retried).toMatchObject({ failure: expect.stringContaining(damaged), totals: { commits: 0 } })
    world.passTime(6 * MINUTE)
    expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'nothing' })

    await world.ports.store.write(damaged, bytes)
    world.passTime(6 * MINUTE)
    expect(await world.look(TABLE, 'schedule')).toMatchObject({ outcome: 'started' })
    expect((await world.playRound(world.started.at(-1))).run.totals).toMatchObject({ commits: 1, filesRemoved: 2 })
  })

  test('a group that keeps running out of memory is halved until it cannot be, and is then paused', async () => {
    const world = await worldWithWork()
    let run = await world.startRun(TABLE)
    const groupCounts = []
    for (let again = true; again; ) {
      const round = await planStep(world.ports, { run })
      groupCounts.push(round.groups.length)
      const rewrites = round.groups.map((group) => ({ group, crash: 'Runtime.OutOfMemory' }))
      ;({ run, again } = await housekeepStep(
        world.ports,
        round.hasGroups ? await commitStep(world.ports, { ...round, rewrites }) : round,
      ))
    }
    // Three partitions of 5 files, then of 3 and 2. The pair cannot be split, and pauses its partition.
    expect(groupCounts).toEqual([3, 6, 0])
    expect(await world.state(TABLE)).toMatchObject({
      groupLimits: { files: 2 },
      pauses: [{ count: 1 }, { count: 1 }, { count: 1 }],
    })
  })

  test('files that the rewrite leaves alone start no second run, and are no failure', async () => {
    const world = await worldWithWork()
    // The magic number of a file with an encrypted footer.
    const magic = new TextEncoder().encode('PARE')
    for (const location of await world.dataFiles()) {
      const bytes = await world.ports.store.read(location)
      for (const offset of [0, bytes.length - 4]) bytes.set(magic, offset)
      await world.ports.store.write(location, bytes)
    }
    expect(await playRun(world)).toMatchObject({ failure: undefined, totals: { commits: 0 } })
    await world.append(TABLE, 1)
    const { outcome, reasons } = await world.look(TABLE)
    expect([outcome, reasons[0]]).toEqual(['nothing', expect.stringMatching(/paused until.*encrypt/)])
  })

  test('a failed step releases the lease and pauses the table', async () => {
    const world = await worldWithWork()
    await finishStep(world.ports, { run: await world.startRun(TABLE), stepFailure: 'access denied' })
    expect(await world.look(TABLE)).toEqual({ outcome: 'paused', reason: 'access denied' })
    world.passTime(6 * MINUTE)
    expect(await playRun(world)).toMatchObject({ totals: { commits: 1 } })
    expect((await world.state(TABLE)).pauses).toEqual([])
  })

  test('a replayed setback counts once, and too many partitions in trouble pause the table', async () => {
    const setbacks = Array.from({ length: 1000 }, (_, i) => ({ partition: `day=${i}`, reason: 'x'.repeat(600) }))
    const pauses = pausedAfter([], setbacks, Date.now())
    expect(pausedAfter(pauses, setbacks, Date.now() + 1000)).toEqual(pauses)

    const world = await worldWithWork()
    const run = await world.startRun(TABLE)
    await updateTableState(world.ports, TABLE, (state) => ({ ...state, pauses }))
    await finishStep(world.ports, { run })
    expect(await world.look(TABLE)).toMatchObject({ outcome: 'paused' })
  })
})

describe('a dropped table', () => {
  const stored = (world) => world.ports.records.get({ subject: TABLE, kind: 'table' })

  test('is forgotten at its next look', async () => {
    const world = await worldWithWork()
    await playRun(world)
    await world.drop(TABLE)
    expect(await world.look(TABLE)).toEqual({ outcome: 'dropped' })
    expect(await stored(world)).toBeUndefined()
  })

  test('ends its run without a failure', async () => {
    const world = await worldWithWork()
    const round = await planStep(world.ports, { run: await world.startRun(TABLE) })
    await world.drop(TABLE)
    await world.ports.store.delete(await world.dataFiles())
    const rewrites = await Promise.all(round.groups.map((group) => rewriteStep(world.ports, { ...round, group })))
    const { run } = await housekeepStep(world.ports, await commitStep(world.ports, { ...round, rewrites }))
    expect((await finishStep(world.ports, { run })).failure).toBeUndefined()
    expect([await stored(world), world.sent]).toEqual([undefined, []])
  })
})
