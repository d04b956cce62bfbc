// Files whose manifest entries give another number of rows than they hold. Some readers count by the one, and some by the other.
import { expect, test } from 'vitest'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact } from './steps.ts'

const pathsOf = (files) => files.map(({ path }) => path)
const miscount = (subject) => ({ subject, reason: expect.stringMatching(/holds \d+ rows, and -?\d+ are on record/) })

test.each([
  [0, {}],
  [-1, {}],
  [1, {}],
  [7, {}],
  [0, { 'sort-order': 'id' }],
])(
  'a file of two rows that counts %i is named and stays, and the rest is merged, with %o',
  async (recordCount, flags) => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const odd = await table.dataFile(rowsWith([100, 101]), { recordCount })
    await table.commit([odd])
    await table.appendMany(3, { from: 6 })
    expect(await compact(table, { flags })).toMatchObject({
      filesRemoved: 5,
      filesAdded: 1,
      leftAlone: [miscount(odd.path)],
    })
    expect(pathsOf(await table.dataFiles())).toContain(odd.path)
    expect((await table.objects()).filter((path) => path.includes('_firn'))).toEqual([])
  },
)

test('a large file that counts too few rows keeps the deletes of the rows beyond', async () => {
  const table = await TestTable.create()
  const large = await table.dataFile(rowsWith(range(0, 1000)), { recordCount: 100 })
  await table.commit([large])
  for (const row of [1, 2]) await table.commit([await table.positionDeleteFile([large, [row, 500 + row]])])
  const before = pathsOf(await table.deleteFiles())
  const report = await compact(table, { flags: { 'min-file-size-bytes': 100 } })
  expect(pathsOf(await table.deleteFiles())).toEqual(before)
  expect(report.leftAlone).toEqual([miscount(large.path)])
})

test('a delete file that is miscounted holds back its own partition only', async () => {
  const table = await TestTable.create({ partitionBy: 'region' })
  await table.appendMany(5)
  await table.appendMany(5, { from: 15, region: 'us' })
  const deletes = await table.equalityDeleteFile(rowsWith([1]), { recordCount: 9 })
  await table.commit([deletes])
  expect(await compact(table)).toMatchObject({
    filesRemoved: 5,
    leftAlone: [{ subject: 'region=eu', reason: expect.stringContaining(deletes.path) }],
  })
  expect(await table.ids()).toEqual([0, ...range(2, 30)])
})

test('a file that firn wrote and counted is damaged if it holds other rows', async () => {
  const table = await TestTable.create()
  const [first] = await table.appendMany(5)
  await compact(table)
  const [{ path }] = await table.dataFiles()
  await table.ports.store.write(path, await table.ports.store.read(first.path))
  await table.appendMany(5, { from: 15 })
  await expect(compact(table)).rejects.toThrow(`${path}: the file is damaged: it holds 3 rows, and 15 are on record`)
})
