import { describe, expect, test } from 'vitest'
import { openStateTable } from '../../../../library/stack.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'
import { rollbackBesideStack } from '../../../../shared/workflow/state/command-lease.ts'
import { leaseHolder, renewLease } from '../../../../shared/workflow/state/lease.ts'
import { readTableState } from '../../../../shared/workflow/state/table-state.ts'
import { intercept, memoryPorts } from '../../../support/ports.ts'
import { rowsWith, TestTable } from '../../../support/test-table.ts'
import { createWorld, MINUTE } from '../../workflow/world.ts'

/** Rows 0 and 1 under the tag "good", then row 2. */
async function spoiled(options, summaries = []) {
  const table = await TestTable.create(options)
  for (const id of [0, 1, 2]) {
    await table.append(rowsWith([id]), { summary: summaries[id] })
    if (id === 1) await table.setRef('good', (await table.snapshot())['snapshot-id'], { type: 'tag' })
  }
  const rollback = (request, ports = table.ports) =>
    rollbackBesideStack(ports, { table: table.name, target: { name: 'good' }, ...request })
  return { table, rollback }
}

function onFirstCommit({ ports }, first) {
  const pending = [first]
  const commit = (real, ...args) => (pending.pop() ?? ((go) => go()))(() => real(...args))
  return { ...ports, catalog: intercept(ports.catalog, { commit }) }
}

test.each([1, 2, 3])('a v%i table goes back, forward again, and takes new writes', async (formatVersion) => {
  const { table, rollback } = await spoiled({ formatVersion })
  await table.setRef('main', (await table.snapshot())['snapshot-id'], { type: 'branch', 'min-snapshots-to-keep': 7 })
  expect([(await rollback({ dryRun: true })).outcome, await table.ids()]).toEqual(['planned', [0, 1, 2]])
  const report = await rollback()
  expect([report, await table.ids()]).toMatchObject([
    { outcome: 'committed', snapshotsUndone: 1, warnings: [] },
    [0, 1],
  ])
  expect((await rollback()).outcome).toBe('nothing')
  expect((await rollback({ target: { name: report.fromSnapshotId } })).warnings).toEqual([])
  await table.append(rowsWith([3]))
  expect([await table.ids(), (await table.json()).refs.main['min-snapshots-to-keep']]).toEqual([[0, 1, 2, 3], 7])
})

test.each([
  ['Flink', (id) => ({ 'flink.job-id': id, 'flink.operator-id': 'sink', 'flink.max-committed-checkpoint-id': '1' })],
  ['Kafka Connect', (id) => ({ [`kafka.connect.offsets.control.${id}`]: '{"0":1}' })],
  ['Spark', (id) => ({ 'spark.sql.streaming.queryId': id, 'spark.sql.streaming.epochId': '1' })],
])('it warns of the %s writer whose checkpoint it undoes, and of no other', async (engine, summaryOf) => {
  const { rollback } = await spoiled({}, ['finished', 'running', 'running'].map(summaryOf))
  for (const dryRun of [true, false]) {
    expect((await rollback({ dryRun })).warnings).toEqual([expect.stringMatching(`checkpoint of ${engine}.*running`)])
  }
})

test('a tag can be reached across expired history', async () => {
  const { table, rollback } = await spoiled()
  await table.append(rowsWith([3]))
  await table.edit((json) => json.snapshots.splice(2, 1))
  expect([(await rollback()).warnings, await table.ids()]).toEqual([[], [0, 1]])
})

test("another branch's snapshot is taken with a warning", async () => {
  const { table, rollback } = await spoiled()
  await table.setRef('side', (await table.snapshot('good'))['snapshot-id'])
  await table.append(rowsWith([9]), { branch: 'side' })
  expect((await rollback({ target: { name: 'side' } })).warnings).toEqual([expect.stringContaining('another line')])
})

test('a rollback in doubt is not repeated over what a writer has built on it', async () => {
  const { table, rollback } = await spoiled()
  const ports = onFirstCommit(table, async (commit) => {
    await commit()
    await table.append(rowsWith([7]))
    return { kind: 'unknown', reason: 'timed out' }
  })
  expect([(await rollback({}, ports)).outcome, await table.ids()]).toEqual(['committed', [0, 1, 7]])
})

test('a rollback in doubt that did not land is repeated, although its target was logged by a clock that is ahead', async () => {
  const { table, rollback } = await spoiled()
  const [good, last] = [await table.snapshot('good'), await table.snapshot()]
  await table.edit((json) => {
    json['snapshot-log'] = [
      { 'snapshot-id': BigInt(good['snapshot-id']), 'timestamp-ms': json['last-updated-ms'] + MINUTE / 2 },
      { 'snapshot-id': BigInt(last['snapshot-id']), 'timestamp-ms': json['last-updated-ms'] },
    ]
  })
  const ports = onFirstCommit(table, async () => ({ kind: 'unknown', reason: 'timed out' }))
  expect([(await rollback({}, ports)).outcome, await table.ids()]).toEqual(['committed', [0, 1]])
})

test('without the lease, a compaction that was running cannot bring the undone rows back', async () => {
  const { table, rollback } = await spoiled()
  const ports = onFirstCommit(table, (commit) => rollback().then(commit))
  expect((await compactTable(ports, { table: table.name, rewriteAll: true })).outcome).toBe('conflict')
  expect(await table.ids()).toEqual([0, 1])
})

describe("under a stack's lease", async () => {
  const world = await createWorld({ scope: { pathBased: true } })
  let tables = 0
  async function inStack() {
    const { table, rollback } = await spoiled({ ports: memoryPorts(), location: `s3://lake/wh/db/t${tables++}` })
    const stepPorts = { ...world.ports, clock: table.ports.clock }
    return {
      table,
      rollback: (waitMs, ports) =>
        rollback({ stack: { records: world.ports.records, pathBased: true, waitMs } }, ports),
      startRun: () => renewLease(stepPorts, { id: 'run-1', table: table.name.replace('s3:', 's3a:') }),
      holder: async () => leaseHolder(await readTableState(stepPorts, table.name), table.ports.clock.now()),
    }
  }

  test('no run can start meanwhile, and the lease is released after a failure too', async () => {
    const { table, rollback, startRun, holder } = await inStack()
    await expect(rollback(0, onFirstCommit(table, startRun))).rejects.toThrow(/run rollback-.* has taken over/)
    expect(await holder()).toBeUndefined()
    expect([(await rollback(0)).leased, await holder(), await table.ids()]).toEqual([true, undefined, [0, 1]])
  })

  test('it waits for a run to end, as long as it was told to', async () => {
    const { table, rollback, startRun } = await inStack()
    await startRun()
    table.ports.clock.advance(30 * MINUTE - 10_000)
    await expect(rollback(4000)).rejects.toThrow('run run-1 holds its lease')
    expect(await table.ids()).toEqual([0, 1, 2])
    expect((await rollback(MINUTE)).outcome).toBe('committed')
  })

  test('a mistyped state table stops it', async () => {
    const { table, rollback } = await spoiled()
    const stack = { records: await openStateTable('absent', undefined), pathBased: true, waitMs: 0 }
    await expect(rollback({ stack })).rejects.toThrow('DynamoDB table absent: it does not exist')
    expect(await table.ids()).toEqual([0, 1, 2])
  })
})
