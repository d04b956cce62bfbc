// ClickHouse counts a table's rows as its records less its position deletes, so no delete may outlive its row.
import { expect, test } from 'vitest'
import { seededRandom } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { LARGE, pathsOf } from '../../data/deletes/support.ts'
import { withCatalog } from '../expiry/support.ts'
import { compact, prepare } from './steps.ts'

/** Expects the totals of every snapshot since the deletes to give these rows, and to agree with its manifests. */
async function expectCounted(table, ids, sinceSnapshots) {
  for (const { 'snapshot-id': at, summary } of (await table.json()).snapshots.slice(sinceSnapshots - 1)) {
    expect(await table.ids({ at })).toEqual(ids)
    expect(summary['total-records'] - summary['total-position-deletes']).toBe(ids.length)
    const listed = (await table.deleteFiles(at)).reduce((sum, { file }) => sum + Number(file.record_count), 0)
    expect(summary['total-position-deletes']).toBe(String(listed))
  }
}

/** Two large files and ten small ones, and one delete file for a row of each. */
async function sharedDeletes() {
  const table = await TestTable.create()
  const large = [await table.append(rowsWith(range(1000, 2000))), await table.append(rowsWith(range(2000, 3000)))]
  const small = await table.appendMany(10)
  const deletes = await table.positionDeleteFile(...[...large, ...small].map((file) => [file, [1]]))
  await table.commit([deletes])
  return { table, large, small, deletes, ids: await table.ids() }
}
const HALVES = { ...LARGE, 'max-file-group-input-files': 5 }
const copiesIn = async (table) => (await table.objects()).filter((path) => path.includes('trimmed'))

test('a delete file that stays loses the positions of the files that were rewritten', async () => {
  const { table, large, ids } = await sharedDeletes()
  const [{ sequence }] = await table.deleteFiles()
  expect(await compact(table, { flags: LARGE })).toMatchObject({
    filesRemoved: 10,
    deleteFilesRemoved: 1,
    deleteFilesAdded: 1,
  })
  await expectCounted(table, ids, 13)
  const [copy] = await table.deleteFiles()
  expect(copy).toMatchObject({ sequence, file: { record_count: 2n, referenced_data_file: null } })
  const pathIn = (bounds) => String(bounds.find(({ key }) => key === 2147483546).value)
  expect([copy.file.lower_bounds, copy.file.upper_bounds].map(pathIn)).toEqual(pathsOf(large))
  await compact(table, { rewriteAll: true })
  expect([await table.deleteFiles(), await table.ids()]).toEqual([[], ids])
})

test('each commit of partial progress counts right, and none loses to the one before', async () => {
  const { table, ids } = await sharedDeletes()
  const report = await compact(table, { flags: { ...HALVES, 'partial-progress.enabled': true } })
  expect(report).toMatchObject({ filesRemoved: 10, snapshotIds: { length: 2 }, dropped: [] })
  await expectCounted(table, ids, 13)
})

test('a group that is dropped keeps its deletes, and the copy of a lost attempt is deleted', async () => {
  const { table, small, ids } = await sharedDeletes()
  const { commit } = await prepare(table, { flags: HALVES })
  const rivals = [() => table.positionDeleteFile([small[0], [0]]).then((file) => table.commit([file]))]
  const racing = async (real, ...args) => {
    await rivals.pop()?.()
    return real(...args)
  }
  const result = await commit(withCatalog(table, { commit: racing }))
  expect(result).toMatchObject({ filesRemoved: 5, dropped: { length: 1 } })
  await table.ports.store.delete(result.unusedOutputs)
  await expectCounted(table, ids.slice(1), 14)
  expect(await copiesIn(table)).toEqual(pathsOf(await table.deleteFiles()).filter((path) => path.includes('trimmed')))
  expect(await copiesIn(table)).toHaveLength(1)
})

test('a replayed commit gives up nothing that landed', async () => {
  const { table, ids } = await sharedDeletes()
  const { commit } = await prepare(table, { flags: LARGE })
  for (const _ of [1, 2])
    expect(await commit()).toMatchObject({ outcome: 'committed', deleteFilesAdded: 1, unusedOutputs: [] })
  await expectCounted(table, ids, 13)
})

test('a v3 table, which takes no new position delete file, keeps the old one', async () => {
  const { table, deletes, ids } = await sharedDeletes()
  await table.upgrade(3)
  expect(await compact(table, { flags: LARGE })).toMatchObject({ filesRemoved: 10, deleteFilesAdded: 0 })
  expect([pathsOf(await table.deleteFiles()), await table.ids()]).toEqual([[deletes.path], ids])
})

test.each(range(0, 20))('random deletes %i are counted right after any choice of files', async (seed) => {
  const random = seededRandom(seed)
  const pick = (items) => items[Math.floor(random.fraction() * items.length)]
  const table = await TestTable.create()
  const files = await table.appendMany(8, { size: 6 })
  for (const from of [1000, 2000, 3000]) files.push(await table.append(rowsWith(range(from, from + 1000))))
  for (const row of range(0, 4)) {
    const some = files.filter(() => random.fraction() < 0.4)
    await table.commit([
      await table.positionDeleteFile(...[...new Set([...some, pick(files)])].map((file) => [file, [row]])),
    ])
  }
  const ids = await table.ids()
  const flags = { ...pick([LARGE, HALVES]), 'partial-progress.enabled': pick([true, false]), 'min-input-files': 2 }
  for (const where of [pick(['id < 24', 'id > 12 and id < 2500']), undefined])
    expect(await compact(table, { flags, where, automatic: where && pick([true, false]) })).toMatchObject({
      dropped: [],
    })
  expect((await table.json()).snapshots.length).toBeGreaterThan(15)
  await expectCounted(table, ids, 15)
})
