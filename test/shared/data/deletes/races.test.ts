import { describe, expect, test } from 'vitest'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../../maintenance/compaction/steps.ts'
import { deleteIds, LARGE, pathsOf, positionsFor, SOLE, tableWithLargeFile, upsert, without } from './support.ts'

describe('a delete between plan and commit', () => {
  test.each([false, true])('by key stays in force, with manifests merged afterwards: %s', async (merged) => {
    const table = await TestTable.create()
    await table.append(rowsWith([1, 2, 3]))
    const run = await prepare(table, { rewriteAll: true })
    const deletes = await deleteIds(table, [2])
    await table.append(rowsWith([4]))
    if (merged) await table.rewrite({ operation: 'append' })
    expect((await run.commit()).outcome).toBe('committed')
    if (merged) await table.rewrite({ operation: 'replace' })
    expect(await table.ids()).toEqual([1, 3, 4])
    expect(pathsOf(await table.deleteFiles())).toEqual([deletes.path])
    expect((await table.dataFiles()).find(({ path }) => path === run.outputs[0]).sequence).toBe(1n)
  })

  test.each([
    [2, 'delete', 99],
    [2, 'overwrite', 100],
    [2, 'replace', 99],
    [3, 'delete', 99],
    [3, 'overwrite', 100],
  ])('by position drops that group alone (v%i, %s)', async (formatVersion, operation, rows) => {
    const table = await TestTable.create({ formatVersion, partitionBy: 'region' })
    const [victim] = await table.appendMany(5, { size: 10 })
    await table.appendMany(5, { size: 10, from: 50, region: 'us' })
    const run = await prepare(table)
    const updated = operation === 'overwrite' ? [await table.dataFile(rowsWith([7], 'eu', 'updated'))] : []
    await table.commit([...updated, ...(await positionsFor(table, [victim, [7]]))], { operation })
    expect(await run.commit()).toMatchObject({
      outcome: 'committed',
      filesRemoved: 5,
      dropped: [{ subject: 'region=eu', reason: `rows of ${victim.path} were deleted in the meantime` }],
      unusedOutputs: [expect.stringContaining('region=eu')],
    })
    expect(await table.rows()).toHaveLength(rows)
    await compact(table)
    expect(await table.rows()).toHaveLength(rows)
  })

  test.each([
    ['only new files, the commit lands', false, 'committed'],
    ['an input as well, it is refused', true, 'conflict'],
  ])('in position files with no bounds that name %s', async (_, namesInput, outcome) => {
    const table = await TestTable.create()
    const inputs = await table.appendMany(5)
    const run = await prepare(table)
    for (const checkpoint of range(0, 3)) {
      const rows = rowsWith([checkpoint, checkpoint], 'eu', 'new')
      const files = [await table.dataFile(rows), await table.dataFile(rowsWith([100 + checkpoint]))]
      const targets = [
        [files[0], [0]],
        [namesInput && checkpoint === 1 ? inputs[4] : files[1], [0]],
      ]
      await table.commit([...files, await table.equalityDeleteFile(rows), await table.positionDeleteFile(...targets)])
    }
    const before = await table.rows()
    expect((await run.commit()).outcome).toBe(outcome)
    expect(await table.rows()).toEqual(before)
    expect(await table.deleteFiles()).toHaveLength(6)
  })

  test('by key, but with a sequence number that misses the outputs, is a conflict', async () => {
    const table = await TestTable.create()
    await table.appendMany(5)
    const run = await prepare(table)
    await table.rewrite({
      add: [await table.equalityDeleteFile(rowsWith([0]))],
      dataSequenceNumber: 3,
      operation: 'replace',
    })
    expect((await run.commit()).outcome).toBe('conflict')
    expect(await table.ids()).toEqual(range(1, 15))
  })

  test('that is taken back is not made final', async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const deletes = await deleteIds(table, [0])
    const run = await prepare(table)
    await table.rewrite({ remove: [deletes] })
    expect((await run.commit()).outcome).toBe('conflict')
    expect(await table.ids()).toEqual(range(0, 6))
  })
})

test('a delete on a file from v1, whose sequence number is 0, survives the compaction of other files', async () => {
  const table = await TestTable.create({ formatVersion: 1 })
  const old = await table.append(rowsWith(range(0, 1000)))
  await table.upgrade(2)
  await table.commit([await table.positionDeleteFile([old, [1]])])
  await deleteIds(table, [2])
  await table.appendMany(5, { from: 1000 })
  await table.rewrite({ operation: 'append' })
  expect(await compact(table, { flags: LARGE })).toMatchObject({ filesRemoved: 5, deleteFilesRemoved: 0 })
  expect((await table.dataFiles()).find(({ path }) => path === old.path)).toMatchObject({
    sequence_number: 0n,
    manifest: { min_sequence_number: 0n },
  })
  expect(await table.ids()).toEqual(without(range(0, 1015), 1, 2))
})

describe.each([2, 3])('a conversion on v%i', (formatVersion) => {
  async function planned() {
    const { table, large } = await tableWithLargeFile({ formatVersion, properties: SOLE })
    const deletes = await deleteIds(table, [5])
    return { table, large, deletes, conversion: await prepare(table, { flags: LARGE }) }
  }

  test('is refused once its data file was rewritten, and the equality file stays', async () => {
    const { table, large, deletes, conversion } = await planned()
    await table.rewrite({
      remove: [large],
      add: [await table.dataFile(rowsWith(range(0, 1000)))],
      dataSequenceNumber: 1,
      operation: 'replace',
    })
    expect(await conversion.commit()).toMatchObject({ outcome: 'conflict', unusedOutputs: conversion.outputs })
    expect(pathsOf(await table.deleteFiles())).toEqual([deletes.path])
    expect(await table.ids()).toEqual(without(range(0, 1000), 5))
  })

  test('makes a rewrite that was planned before the equality delete fail, although its snapshot is a replace', async () => {
    const { table } = await tableWithLargeFile({ formatVersion, properties: SOLE })
    const rewrite = await prepare(table, { rewriteAll: true })
    await deleteIds(table, [5])
    expect(await compact(table, { flags: LARGE })).toMatchObject({ deleteFilesAdded: 1, deleteFilesRemoved: 1 })
    expect((await rewrite.commit()).outcome).toBe('conflict')
    expect(await table.ids()).toEqual(without(range(0, 1000), 5))
  })

  test('is refused after a new position delete on its file', async () => {
    const { table, large, conversion } = await planned()
    await table.commit(await positionsFor(table, [large, [9]]))
    expect((await conversion.commit()).outcome).toBe('conflict')
    expect(await table.ids()).toEqual(without(range(0, 1000), 5, 9))
  })

  test('is refused once the table has withdrawn its assertion', async () => {
    const { table, conversion } = await planned()
    await table.setProperties({ 'firn.no-other-compactor': 'false' })
    expect(await conversion.commit()).toMatchObject({
      outcome: 'conflict',
      reason: 'the table no longer has firn.no-other-compactor',
    })
  })

  test('keeps the equality deletes that came after its plan', async () => {
    const { table, conversion } = await planned()
    await upsert(table, rowsWith([6], 'eu', 'new'))
    expect(await conversion.commit()).toMatchObject({ outcome: 'committed', deleteFilesRemoved: 1 })
    expect(await table.ids()).toEqual(without(range(0, 1000), 5))
  })

  test('can be replayed', async () => {
    const { conversion } = await planned()
    const first = await conversion.commit()
    expect(await conversion.commit()).toEqual(first)
  })
})

test("without the table's assertion, a compactor that validates as Java does brings no row back", async () => {
  const { table, large } = await tableWithLargeFile()
  const foreignOutput = await table.dataFile(rowsWith(range(0, 1000)))
  await deleteIds(table, [5])
  await table.appendMany(5, { from: 1000 })
  expect(await compact(table, { flags: LARGE })).toMatchObject({ outcome: 'committed', deleteFilesAdded: 0 })
  await table.rewrite({ remove: [large], add: [foreignOutput], dataSequenceNumber: 1, operation: 'replace' })
  expect(await table.ids()).toEqual(without(range(0, 1015), 5))
})
