// Wrong figures in a manifest list or a summary are harmless. A file that was cut at a block's end looks much the same.
import { describe, expect, test } from 'vitest'
import { endsAbruptly } from '../../../shared/iceberg/manifest/cut-short.ts'
import { cutAt, editAvro, editLists } from '../../support/edit-avro.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { everyJob, JOBS } from '../maintenance/every-job.ts'
import { expire } from '../maintenance/expiry/support.ts'

const eachRecord = () => true

/** Three commits of three files. */
async function written(options) {
  const table = await TestTable.create(options)
  for (const from of [0, 3, 6])
    await table.commit(await Promise.all(range(from, from + 3).map((id) => table.dataFile(rowsWith([id])))))
  return table
}

const editSummaries = (table, change) =>
  table.edit((json) => {
    json.snapshots = json.snapshots.map((each) => ({ ...each, summary: change({ ...each.summary }) }))
  })
const withTotals = (change) => (summary) =>
  Object.fromEntries(
    Object.entries(summary).map(([key, text]) => [key, key.startsWith('total-') ? change(text) : text]),
  )
const withoutTotals = withTotals(() => undefined)

function asClickHouse(row) {
  row.existing_files_count = 3 * Number(row.sequence_number)
  row.manifest_length *= 2n
}
function doubled(row) {
  row.added_files_count *= 2
  row.added_rows_count *= 2n
}
const WRONG_ROWS = [
  ["the table's files as existing ones", (row) => Object.assign(row, { existing_files_count: 9 })],
  ["those, and the commit's length", asClickHouse],
  ['too great a length', (row) => Object.assign(row, { manifest_length: 1_000_000n })],
  ['no length', (row) => Object.assign(row, { manifest_length: 0n })],
  ['too many files and rows', doubled],
  ['too many deleted files', (row) => Object.assign(row, { deleted_files_count: 4, deleted_rows_count: 4n })],
  ['too few files and rows', (row) => Object.assign(row, { added_files_count: 1, added_rows_count: 1n })],
  ['negative counts', (row) => Object.assign(row, { added_files_count: -1, added_rows_count: -1n })],
  ['too many rows', (row) => Object.assign(row, { added_rows_count: 99n, existing_rows_count: 5n })],
]
const ALL_TOO_HIGH = (row) => {
  doubled(row)
  row.manifest_length *= 2n
}

describe('a whole table is maintained', () => {
  async function expectMaintained(table) {
    const { manifests, compaction } = await everyJob(table, range(0, 9))
    expect(manifests).toMatchObject({ manifestsRemoved: 3, entries: 9 })
    expect(compaction).toMatchObject({ filesRemoved: 9, filesAdded: 1, leftAlone: [] })
    expect((await table.objects()).filter((path) => path.endsWith('.parquet'))).toHaveLength(1)
  }

  test.each([...WRONG_ROWS, ['too much of everything', ALL_TOO_HIGH]])('if its lists give %s', async (_, record) => {
    const table = await written()
    await editLists(table, { record })
    await expectMaintained(table)
  })

  test.each(WRONG_ROWS)('if they give %s, and its snapshots have no totals', async (_, record) => {
    const table = await written()
    await editLists(table, { record })
    await editSummaries(table, withoutTotals)
    await expectMaintained(table)
  })

  test.each([
    ['too high', (text) => `${2 * text}`],
    ['too high by one', (text) => `${Number(text) + 1}`],
    ['zero', () => '0'],
    ['no numbers', () => 'many'],
  ])('if its totals are %s', async (_, change) => {
    const table = await written()
    await editSummaries(table, withTotals(change))
    await expectMaintained(table)
  })

  test('if its lists give a length that no file has', async () => {
    const table = await written()
    await editLists(table, { record: (row) => Object.assign(row, { manifest_length: 2n ** 40n }) })
    expect((await everyJob(table, range(0, 9))).compaction).toMatchObject({ filesRemoved: 9, filesAdded: 1 })
  })

  test('if a new deletion vector replaces one that its summary goes on counting, as in DuckDB 1.5', async () => {
    const table = await TestTable.create({ formatVersion: 3 })
    const [file] = await table.appendMany(5)
    const old = await table.deletionVectors([file, [0]])
    await table.commit(old)
    await table.rewrite({ add: await table.deletionVectors([file, [0, 1]]), remove: old, operation: 'delete' })
    await editLists(table, { records: (rows) => rows.filter((row) => row.deleted_files_count === 0) })
    const uncounted = { 'removed-delete-files': '0', 'total-delete-files': '2' }
    await editSummaries(table, (summary) => (summary['removed-delete-files'] ? { ...summary, ...uncounted } : summary))
    expect((await everyJob(table, range(2, 15))).compaction).toMatchObject({ filesRemoved: 5, deleteFilesRemoved: 1 })
  })

  test('if its summaries count each added file twice', async () => {
    const table = await written()
    const twice = (summary, key) => ({ [key]: `${2 * summary[key]}` })
    await editSummaries(table, (each) => ({
      ...each,
      ...twice(each, 'added-data-files'),
      ...twice(each, 'total-data-files'),
    }))
    await expectMaintained(table)
  })

  test('if a summary counts too few of the files that were removed', async () => {
    const table = await written()
    await table.rewrite({ remove: await table.appendMany(3, { from: 9 }), operation: 'delete' })
    const wrong = { 'deleted-data-files': '1', 'total-data-files': '11' }
    await editSummaries(table, (each) => (each.operation === 'delete' ? { ...each, ...wrong } : each))
    expect((await everyJob(table, range(0, 9))).compaction).toMatchObject({ filesRemoved: 9 })
  })

  test('if a delete of every file left an empty list and the old totals', async () => {
    const table = await written()
    await table.rewrite({ remove: await table.dataFiles(), operation: 'delete' })
    await editLists(table, { records: (rows) => rows.filter((row) => row.deleted_files_count === 0) })
    await editSummaries(table, (each) => (each.operation === 'delete' ? { ...each, 'total-data-files': '9' } : each))
    await everyJob(table, [])
    expect((await table.objects()).filter((path) => path.endsWith('.parquet'))).toEqual([])
  })

  test('if the list of a row delta ends in a full block, and its totals are too high', async () => {
    const table = await written()
    await table.commit([await table.equalityDeleteFile(rowsWith([1]))])
    await editLists(table, { endsBlock: eachRecord })
    await editSummaries(table, (each) => (each['added-delete-files'] ? { ...each, 'total-delete-files': '2' } : each))
    expect(await JOBS.compaction(table)).toMatchObject({ filesRemoved: 9 })
  })

  test('if it is empty, and its totals have been wrong since before that', async () => {
    const table = await written()
    await table.rewrite({ remove: await table.dataFiles(), operation: 'delete' })
    await table.commit([])
    await editSummaries(table, (summary) => ({ ...summary, 'total-data-files': '20' }))
    expect(await table.entries()).toEqual([])
    expect(await JOBS.orphans(table)).toMatchObject({ filesDeleted: 0 })
    expect(await JOBS.compaction(table)).toMatchObject({ outcome: 'nothing' })
  })

  test('if a writer removes files without a word, and its list ends as a whole one does', async () => {
    const table = await written()
    await table.rewrite({ remove: await table.appendMany(3, { from: 9 }), operation: 'delete' })
    await editLists(table, { records: (rows) => rows.filter((row) => row.deleted_files_count === 0) })
    await editSummaries(table, ({ operation }) => ({ operation }))
    expect((await everyJob(table, range(0, 9))).compaction).toMatchObject({ filesRemoved: 9, leftAlone: [] })
  })

  test('if its totals are too high, and only their parents show that its last lists are whole', async () => {
    const table = await TestTable.create()
    await table.appendMany(4)
    await editLists(table, { endsBlock: eachRecord })
    await table.appendMany(1, { from: 12 })
    await editAvro(table.ports.store, (await table.snapshot())['manifest-list'], { endsBlock: eachRecord })
    const [first] = (await table.json()).snapshots
    await editAvro(table.ports.store, first['manifest-list'])
    await editSummaries(
      table,
      withTotals((text) => `${2 * text}`),
    )
    expect((await expire(table)).kept).toContainEqual({ reason: expect.stringContaining('whole'), snapshots: 4 })
    expect((await everyJob(table, range(0, 15))).compaction).toMatchObject({ filesRemoved: 5 })
    expect((await table.json()).snapshots).toHaveLength(1)
  })

  test('and wrong counts do not make an expiry read the same manifests again', async () => {
    const table = await TestTable.create()
    await table.appendMany(150)
    const record = (row) => Object.assign(row, { added_files_count: 2, added_rows_count: 6n })
    await editLists(table, { record })
    await editSummaries(table, withoutTotals)
    const retainLast = (count) => ({ overrides: { 'firn.expiry.retain-last': String(count) } })
    await expire(table, retainLast(140))
    await table.appendMany(1, { from: 1000 })
    const { store } = table.ports
    const [read, reads] = [store.read.bind(store), []]
    store.read = (path, ...rest) => reads.push(path) && read(path, ...rest)
    expect(await expire(table, retainLast(130))).toMatchObject({ outcome: 'expired' })
    // The new one, and the 12 that the expiring snapshots and their successor added.
    expect(reads.filter((path) => /-m\d+\.avro$/.test(path))).toHaveLength(13)
  })
})

/** Expects each job to name the file, and to commit and delete nothing. */
async function expectRefused(table, path) {
  const objects = await table.objects()
  for (const name of ['inspect', 'orphans', 'manifests', 'compaction'])
    await expect(JOBS[name](table), name).rejects.toThrow(`${path}: the file is damaged`)
  await expect(JOBS.expiry(table)).rejects.toThrow(path)
  expect(await table.objects()).toEqual(objects)
}

describe("a manifest that was cut at a block's end stops every job", () => {
  /** One manifest of a new file and nine old ones, which only the expired snapshots would name after a cut. */
  async function merged(recordCount) {
    const table = await written()
    await table.rewrite({ add: [await table.dataFile(rowsWith([9]))], operation: 'append' })
    const entries = await table.entries()
    const { manifest_path: path } = entries.find(({ status }) => status === 0).manifest
    const record = ({ data_file: file }) => Object.assign(file, { record_count: recordCount ?? file.record_count })
    const ends = await editAvro(table.ports.store, path, { record, endsBlock: eachRecord })
    return { table, path, ends }
  }
  const cases = [
    ['its list is right', () => {}],
    ...WRONG_ROWS,
    ['too much of everything', ALL_TOO_HIGH],
    ['no existing rows', (row) => Object.assign(row, { existing_rows_count: 0n })],
  ].filter(([name]) => name !== 'no length')

  describe.each([0, 1, 8])('after %i entries', (kept) => {
    test.each(cases)('with %s', async (name, record) => {
      const { table, path, ends } = await merged()
      await editLists(table, { record })
      await cutAt(table.ports.store, path, ends[kept])
      // Where every manifest seems to lack entries, the totals cannot say which one does.
      await expectRefused(table, /too many (deleted )?files|everything/.test(name) ? '.avro' : path)
    })

    test('since the last expiry', async () => {
      const { table, path, ends } = await merged()
      await editLists(table)
      await table.appendMany(2, { from: 20 })
      await expire(table, { overrides: { 'firn.expiry.retain-last': '2' } })
      await cutAt(table.ports.store, path, ends[kept])
      await expectRefused(table, path)
    })

    test('with no totals', async () => {
      const { table, path, ends } = await merged()
      await editLists(table)
      await editSummaries(table, withoutTotals)
      await cutAt(table.ports.store, path, ends[kept])
      await expectRefused(table, path)
    })

    test('with totals that are too low by just what it lost', async () => {
      const { table, path, ends } = await merged()
      await editLists(table)
      const low = { 'total-data-files': `${kept + 1}`, 'total-records': `${kept + 1}` }
      await editSummaries(table, (summary) => (summary['total-records'] === '10' ? { ...summary, ...low } : summary))
      await cutAt(table.ports.store, path, ends[kept])
      await expectRefused(table, path)
    })

    test('whose files all count no rows', async () => {
      const { table, path, ends } = await merged(0n)
      await editLists(table, { record: (row) => Object.assign(row, { existing_rows_count: 0n }) })
      await cutAt(table.ports.store, path, ends[kept])
      await expectRefused(table, path)
    })

    test('before its length was taken', async () => {
      const { table, path, ends } = await merged()
      await cutAt(table.ports.store, path, ends[kept])
      await editLists(table)
      await expectRefused(table, path)
    })

    test('whose list counts no more than is left', async () => {
      const { table, path, ends } = await merged()
      const record = (row) =>
        row.manifest_path === path && Object.assign(row, { existing_files_count: 1, existing_rows_count: 0n })
      await editLists(table, { record })
      await cutAt(table.ports.store, path, ends[kept])
      await expectRefused(table, path)
    })
  })
})

describe("a manifest list that was cut at a block's end stops every job", () => {
  test.each([0, 1, 2, 3])('after %i manifests, where the parent shows what it lost', async (kept) => {
    const table = await written()
    await table.commit([await table.equalityDeleteFile(rowsWith([1]))])
    const list = (await table.snapshot())['manifest-list']
    const ends = await editAvro(table.ports.store, list, { endsBlock: eachRecord })
    await cutAt(table.ports.store, list, ends[kept])
    await expectRefused(table, list)
  })

  const last = (change) => (summary) => (summary['total-data-files'] === '9' ? { ...summary, ...change } : summary)
  test.each([
    ['an overwrite that only adds', last({ operation: 'overwrite' })],
    ['an append with no totals', withoutTotals],
    ['an append whose totals are too low', last({ 'total-data-files': '2' })],
  ])('after %s', async (_, change) => {
    const table = await written()
    await editSummaries(table, change)
    const list = (await table.snapshot())['manifest-list']
    await cutAt(table.ports.store, list, (await editAvro(table.ports.store, list, { endsBlock: eachRecord }))[1])
    await expectRefused(table, list)
  })

  describe.each([
    ['only its operation, as in DuckDB 1.4', ({ operation }) => ({ operation })],
    ['totals that are too low', withTotals(() => '1')],
  ])('where a summary has %s', (_, change) => {
    const LAST_COMMITS = {
      'a row delta': async (table) => table.commit([await table.equalityDeleteFile(rowsWith([1]))]),
      'an overwrite': async (table) =>
        table.rewrite({ add: [await table.dataFile(rowsWith([9]))], operation: 'overwrite' }),
      'a rewrite of manifests': JOBS.manifests,
    }
    async function cutAfter(commit, kept) {
      const table = await written()
      await LAST_COMMITS[commit](table)
      await editSummaries(table, change)
      const list = (await table.snapshot())['manifest-list']
      await cutAt(table.ports.store, list, (await editAvro(table.ports.store, list, { endsBlock: eachRecord }))[kept])
      await expectRefused(table, list)
    }
    test.each(Object.keys(LAST_COMMITS))('after its header, in %s', (commit) => cutAfter(commit, 0))
    test('after two blocks', () => cutAfter('a row delta', 2))
  })

  test('and where it has neither totals nor a parent, the files of its lost manifests are never orphans', async () => {
    const table = await written()
    await expire(table)
    await editSummaries(table, withoutTotals)
    const needed = (await table.entries()).flatMap(({ path, manifest }) => [path, manifest.manifest_path])
    const list = (await table.snapshot())['manifest-list']
    await cutAt(table.ports.store, list, (await editAvro(table.ports.store, list))[0])
    expect((await JOBS.orphans(table)).leftAlone).toHaveLength(12)
    expect(await table.objects()).toEqual(expect.arrayContaining(needed))
  })

  test('where it has no parent, and ends in a block as long as the others', async () => {
    const table = await written()
    await expire(table)
    const list = (await table.snapshot())['manifest-list']
    await cutAt(table.ports.store, list, (await editAvro(table.ports.store, list, { endsBlock: eachRecord }))[2])
    for (const name of ['orphans', 'compaction'])
      await expect(JOBS[name](table)).rejects.toThrow(`${list}: the file is damaged`)
  })

  test('and where only its totals hint at it, the files of its lost manifests are never orphans', async () => {
    const table = await written()
    await expire(table)
    const stray = await table.dataFile(rowsWith([99]))
    const needed = (await table.entries()).flatMap(({ path, manifest }) => [path, manifest.manifest_path])
    const list = (await table.snapshot())['manifest-list']
    await cutAt(table.ports.store, list, (await editAvro(table.ports.store, list, { endsBlock: eachRecord }))[1])
    await table.appendMany(1, { from: 50 })
    await expire(table)
    const { files, leftAlone } = await JOBS.orphans(table)
    expect(files.filter((path) => !path.endsWith('.json'))).toEqual([stray.path])
    expect(leftAlone).toHaveLength(8)
    expect(leftAlone[0].reason).toContain('cut short')
    expect(await table.objects()).toEqual(expect.arrayContaining(needed))
  })

  test.each([16_000, 64_000])('where it has no parent, and ends in a full block of %i bytes', async (size) => {
    const table = await TestTable.create({ location: `s3://lake/db/${'long'.repeat(200)}` })
    await table.appendMany(80, { size: 1 })
    await expire(table)
    const list = (await table.snapshot())['manifest-list']
    const ends = await editAvro(table.ports.store, list, { endsBlock: (_, bytes) => bytes >= size })
    await cutAt(table.ports.store, list, ends[1])
    for (const name of ['orphans', 'compaction'])
      await expect(JOBS[name](table)).rejects.toThrow(`${list}: the file is damaged`)
  })
})

test('DuckDB ends a block at 2,048 records, whatever their size', () => {
  const isFull = (records) => endsAbruptly({ summary: new Map() }, 0, [{ records, bytes: 400_000 }])
  expect([2047, 2048].map(isFull)).toEqual([false, true])
})
