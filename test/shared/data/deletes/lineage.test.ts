import { expect, test } from 'vitest'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../../maintenance/compaction/steps.ts'
import { deleteIds } from './support.ts'

const lineage = true

test('row ids survive two compactions of a table that was upgraded', async () => {
  const table = await TestTable.create({ partitionBy: 'region' })
  const files = await table.appendMany(6)
  await table.append(rowsWith([50, 51], 'us'))
  await table.rewrite({ remove: [files[1]], operation: 'delete' })
  await table.upgrade(3)
  await table.appendMany(2, { from: 18 })
  await deleteIds(table, [0, 19])
  const before = await table.rows({ lineage })
  expect(new Set(before.map(({ _row_id }) => _row_id)).size).toBe(21)

  await compact(table)
  expect(await table.rows({ lineage })).toEqual(before)
  await table.append(rowsWith([60]))
  await deleteIds(table, [2])
  const later = await table.rows({ lineage })
  await compact(table, { rewriteAll: true })
  expect(await table.rows({ lineage })).toEqual(later)
  expect(later.slice(0, -1)).toEqual(before.filter(({ id }) => id !== 2))
})

test('next-row-id grows by the rows of the manifests that get ids, from where a rival left it', async () => {
  const table = await TestTable.create({ formatVersion: 3 })
  await table.appendMany(5)
  const run = await prepare(table)
  await table.append(rowsWith([15, 16]))
  await run.commit()
  expect(await table.snapshot()).toMatchObject({ 'first-row-id': 17, 'added-rows': 15 })
  expect((await table.json())['next-row-id']).toBe(32)
  const entries = await table.entries()
  expect(entries.find(({ path }) => path === run.outputs[0])).toMatchObject({
    file: { first_row_id: null },
    manifest: { first_row_id: 17n },
  })
  expect(
    entries
      .filter(({ status }) => status === 2)
      .map(({ file }) => Number(file.first_row_id))
      .sort((a, b) => a - b),
  ).toEqual([0, 3, 6, 9, 12])
  expect((await table.rows({ lineage })).map(({ _row_id }) => Number(_row_id))).toEqual(range(0, 17))
})

test('the last update of a row is the data sequence number of its file, not the one of the commit', async () => {
  const table = await TestTable.create()
  await table.appendMany(3)
  const run = await prepare(table, { rewriteAll: true })
  await table.commit([])
  await run.commit()
  await table.upgrade(3)
  await table.commit([])
  await compact(table, { rewriteAll: true })
  expect((await table.rows({ lineage })).map((row) => row._last_updated_sequence_number)).toEqual(Array(9).fill(3n))
})

test('a compaction that is the first commit after the upgrade gives every row an id of its own', async () => {
  const table = await TestTable.create({ partitionBy: 'region' })
  await table.appendMany(5)
  await table.append(rowsWith([15], 'us'))
  await table.upgrade(3)
  await compact(table)
  expect((await table.rows({ lineage })).map(({ _row_id }) => Number(_row_id)).sort((a, b) => a - b)).toEqual(
    range(0, 16),
  )
})

test.each([
  ['the table is upgraded', false, 'upgraded to format version 3'],
  ['its rows are given their ids', true, 'were given their ids in the meantime'],
])('a rewrite is refused if after its plan %s', async (_, upgradedBefore, reason) => {
  const table = await TestTable.create()
  await table.appendMany(5)
  if (upgradedBefore) await table.upgrade(3)
  const run = await prepare(table)
  if (!upgradedBefore) await table.upgrade(3)
  await table.commit([])
  expect(await run.commit()).toMatchObject({ outcome: 'conflict', reason: expect.stringContaining(reason) })
})
