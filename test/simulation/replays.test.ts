// Event orders that random seeds rarely reach: a commit step that is replayed after its outputs were deleted.
import { expect, test } from 'vitest'
import { overriding } from '../../shared/base/overriding.ts'
import { removeOrphans } from '../../shared/maintenance/orphans/remove.ts'
import { rollbackTable } from '../../shared/maintenance/rollback/rollback.ts'
import { prepare } from '../shared/maintenance/compaction/steps.ts'
import { DAY, expire, head } from '../shared/maintenance/expiry/support.ts'
import { range, TestTable } from '../support/test-table.ts'

const rollBack = (table, name) => rollbackTable(table.ports, { table: table.name, target: { name } })

async function prepared(formatVersion = 2) {
  const table = await TestTable.create({ formatVersion })
  const files = await table.appendMany(5)
  return { table, files, base: await head(table), ...(await prepare(table)) }
}

test.each([1, 2])('a commit that landed, was rolled back and expired does not land again on v%i', async (version) => {
  const { table, base, commit } = await prepared(version)
  await commit()
  await rollBack(table, base)
  // Its files are not deleted yet, so only the history shows that it landed.
  await expire(table, { ports: { ...table.ports, store: overriding(table.ports.store, { delete: async () => [] }) } })
  expect((await commit()).outcome).toBe('conflict')
  await expire(table)
  expect(await table.ids()).toEqual(range(0, 15))
})

test('a commit that was refused stays refused when the cause is rolled back', async () => {
  const { table, files, commit } = await prepared()
  const [later] = await table.appendMany(1, { from: 15 })
  const beforeDelete = await head(table)
  await table.commit([await table.positionDeleteFile([files[0], [0]])])
  const { unusedOutputs } = await commit()
  await rollBack(table, beforeDelete)
  expect((await commit()).outcome).toBe('conflict')
  await table.ports.store.delete(unusedOutputs)
  expect(await table.ids()).toEqual(range(0, 15 + later.recordCount))
})

test('a commit that comes after its outputs were removed as orphans does not land', async () => {
  const { table, outputs, commit } = await prepared()
  table.ports.clock.advance(4 * DAY)
  expect((await removeOrphans(table.ports, { table: table.name })).files).toEqual(outputs)
  expect(await commit()).toMatchObject({ outcome: 'conflict', reason: expect.stringContaining(outputs[0]) })
  expect(await table.ids()).toEqual(range(0, 15))
})

test('a rollback before the plan is no conflict', async () => {
  const table = await TestTable.create()
  await table.appendMany(5)
  const earlier = await head(table)
  await table.appendMany(1, { from: 15 })
  await rollBack(table, earlier)
  const { commit } = await prepare(table)
  await table.appendMany(1, { from: 15 })
  expect((await commit()).outcome).toBe('committed')
})
