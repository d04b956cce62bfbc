// What must not grow with a table or a catalog.
import { expect, test } from 'vitest'
import { MAX_GROUPS_PER_ROUND, MAX_ROUNDS } from '../../../shared/policy/run-limits.ts'
import { lookCosts, scheduleCosts, workOffBacklog } from './at-scale.ts'

test.each([12, 120])('evaluations cost the same at a table of %i manifests', async (manifests) => {
  expect(await lookCosts({ manifests, filesPerManifest: 10 })).toMatchObject({
    first: { outcome: 'nothing', manifests },
    unchanged: { outcome: 'unchanged', requests: 2 },
    scheduled: { outcome: 'unchanged', requests: 2 },
    afterCommit: { outcome: 'nothing', requests: 8, manifests: 1 },
  })
})

test("a table's record does not grow with its files or partitions", async () => {
  const few = await lookCosts({ manifests: 101, filesPerManifest: 1 })
  const many = await lookCosts({ manifests: 202, filesPerManifest: 20 })
  expect(many.recordBytes).toBeLessThan(few.recordBytes + 10)
})

test('the schedule lists the catalog once, and each table costs the same few requests', async () => {
  const { schedule, evaluations } = await scheduleCosts(250)
  // The second request lists the warehouse's folders, for Paimon tables.
  expect(schedule).toMatchObject({ tables: 250, requests: 2 })
  expect(evaluations).toEqual({ outcomes: Array(250).fill('unchanged'), requests: 250 * 2, manifests: 0 })
})

test("an execution's state grows only by the digits of its counts", async () => {
  const [few, many] = [await workOffBacklog(10, () => 2), await workOffBacklog(10, () => 200)]
  expect([few.filesAfter, many.filesAfter]).toEqual([10, 10])
  expect(many.stateBytes).toBeLessThan(few.stateBytes + 10)
  expect(many.recordBytes).toBeLessThan(few.recordBytes + 10)
}, 60_000)

test('a backlog too large for one execution is worked off by the next, best gain first', async () => {
  const partitions = MAX_GROUPS_PER_ROUND * MAX_ROUNDS + 20
  const backlog = await workOffBacklog(partitions, (n) => 2 + (n % 4))
  expect(backlog).toMatchObject({ executions: 2, filesAfter: partitions, rows: backlog.filesBefore })
  expect(backlog.groupFiles).toHaveLength(partitions)
  expect(backlog.groupFiles).toEqual(backlog.groupFiles.toSorted((a, b) => b - a))
}, 120_000)
