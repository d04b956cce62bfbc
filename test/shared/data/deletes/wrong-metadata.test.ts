// The interop suite has Spark and PyIceberg read the same tables.
import { describe, expect, test } from 'vitest'
import { rewriteManifests } from '../../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../../shared/maintenance/orphans/remove.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../../maintenance/compaction/steps.ts'
import { DAY, exists, expire } from '../../maintenance/expiry/support.ts'
import { commitMisstated, idBounds, pathBounds, twoRegions, WRONG_TABLES } from './wrong-tables.ts'

const pathsOf = (entries) => entries.map(({ path }) => path).sort()
const filesIn = async (table, region) =>
  pathsOf((await table.dataFiles()).filter(({ file }) => file.partition.region === region))
const stateOf = async (table) => [await table.rows(), await filesIn(table, 'eu'), pathsOf(await table.deleteFiles())]

describe.each(WRONG_TABLES)('with %s', (_, spoil, reason) => {
  test('the partition is left alone and named, and the other is compacted', async () => {
    const { table, files } = await twoRegions()
    await spoil(table, files)
    const before = await stateOf(table)
    const report = await compact(table)
    expect(report.leftAlone).toContainEqual({ subject: 'region=eu', reason: expect.stringContaining(reason) })
    expect(report).toMatchObject({ outcome: 'committed', filesRemoved: 5, deleteFilesRemoved: 0, dropped: [] })
    expect(await stateOf(table)).toEqual(before)
    expect((await table.objects()).filter((path) => path.includes('region=eu/firn-'))).toEqual([])
  })
})

test.each(WRONG_TABLES.filter(([name]) => !/data file|of data|without bounds/.test(name)))(
  'with %s that comes after the rewrite, its group is not committed',
  async (_, spoil) => {
    const { table, files } = await twoRegions()
    const run = await prepare(table)
    await spoil(table, files)
    const before = await stateOf(table)
    expect(await run.commit()).toMatchObject({ outcome: 'committed', filesRemoved: 5, deleteFilesRemoved: 0 })
    expect(await stateOf(table)).toEqual(before)
  },
)

describe('beside a large file that stays', () => {
  const flags = { 'min-file-size-bytes': 1500, 'target-file-size-bytes': '1MB' }
  async function withLargeFile(wrong = {}) {
    const table = await TestTable.create()
    const large = { ...(await table.dataFile(rowsWith(range(1000, 2000)))), ...wrong }
    await table.commit([large])
    await table.appendMany(5)
    return { table, large }
  }

  test.each([
    ['its own', {}, idBounds(5000, 5001)],
    ["the large file's", idBounds(5000, 5001), {}],
  ])('an equality delete that only %s stale bounds would free stays', async (_, onData, onDeletes) => {
    const { table } = await withLargeFile(onData)
    await table.commit([{ ...(await table.equalityDeleteFile(rowsWith([1000]))), ...onDeletes }])
    const before = await table.rows()
    expect((await compact(table, { flags })).leftAlone).toMatchObject([
      { reason: expect.stringContaining('keys that its') },
    ])
    expect([await table.rows(), (await table.deleteFiles()).length]).toEqual([before, 1])
  })

  test('a delete file whose bounds give the large file, and that names a small one too, holds the small ones', async () => {
    const { table, large } = await withLargeFile()
    const small = (await table.dataFiles()).find(({ path }) => path !== large.path)
    const deletes = await table.positionDeleteFile([large, [0]], [{ ...large, path: small.path }, [0]])
    await table.commit([{ ...deletes, ...pathBounds(large.path, large.path) }])
    const before = await table.rows()
    expect((await compact(table, { flags })).leftAlone).toMatchObject([
      { reason: expect.stringContaining('gives other paths') },
    ])
    expect(await table.rows()).toEqual(before)
  })

  test('an equality delete whose bounds are true goes', async () => {
    const { table } = await withLargeFile()
    await table.commit([await table.equalityDeleteFile(rowsWith([1]))])
    expect(await compact(table, { flags })).toMatchObject({ filesRemoved: 5, deleteFilesRemoved: 1, leftAlone: [] })
  })

  test('a position delete for a file that has gone goes once it has been read, and stays if it cannot be', async () => {
    const { table, large } = await withLargeFile()
    const gone = { ...large, path: `${table.name}/data/gone.parquet` }
    const [sound, lost] = [await table.positionDeleteFile([gone, [0]]), await table.positionDeleteFile([gone, [1]])]
    await table.commit([
      sound,
      { ...lost, ...pathBounds(gone.path, gone.path), format: 'LANCE', path: `${gone.path}.lance` },
    ])
    expect(await compact(table, { flags })).toMatchObject({
      filesRemoved: 5,
      deleteFilesRemoved: 1,
      leftAlone: [{ subject: `${gone.path}.lance`, reason: expect.stringContaining('cannot be read') }],
    })
    expect(pathsOf(await table.deleteFiles())).toEqual([`${gone.path}.lance`])
  })
})

test('absent bounds and summaries rule nothing out, and are no obstacle', async () => {
  const { table, files } = await twoRegions()
  await commitMisstated(table, await table.positionDeleteFile([files[0], [0]], [files[1], [0]]), {
    partitions: undefined,
  })
  await commitMisstated(table, await table.equalityDeleteFile(rowsWith([7]), { metrics: false }), { partitions: [] })
  const before = await table.rows()
  expect(await compact(table)).toMatchObject({ filesRemoved: 10, deleteFilesRemoved: 2, rowsPurged: 3, leftAlone: [] })
  expect(await table.rows()).toEqual(before)
})

test('a manifest that counts no files keeps its files from expiry, orphan removal and a manifest rewrite', async () => {
  const { table } = await twoRegions()
  const hidden = await table.dataFile(rowsWith([50]))
  await table.commit([hidden])
  await table.rewrite({ remove: [hidden] })
  await commitMisstated(table, hidden, { addedFiles: 0 })
  const before = await table.rows()
  expect(await rewriteManifests(table.ports, { table: table.name, rewriteAll: true })).toMatchObject({
    outcome: 'committed',
  })
  await expire(table)
  table.ports.clock.advance(4 * DAY)
  await removeOrphans(table.ports, { table: table.name })
  expect([await exists(table, hidden.path), await table.rows()]).toEqual([true, before])
})

test('a wrong partition summary is corrected only by a rewrite of all manifests, and compaction then goes on', async () => {
  const { table, files } = await twoRegions()
  await WRONG_TABLES.find(([name]) => name.includes('truncated'))[1](table, files)
  expect(await rewriteManifests(table.ports, { table: table.name })).toMatchObject({
    manifestsRemoved: 6,
    leftAlone: [{ reason: expect.stringContaining('leaves out region=eu') }],
  })
  await rewriteManifests(table.ports, { table: table.name, rewriteAll: true })
  expect(await compact(table)).toMatchObject({ filesRemoved: 11, leftAlone: [] })
})
