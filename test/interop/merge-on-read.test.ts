// Deletes that Spark and Iceberg Java write, before and during a run, and those that firn writes for them.
import { describe, expect, test } from 'vitest'
import { openConnection } from '../../library/open.ts'
import { prepare } from '../shared/maintenance/compaction/steps.ts'
import { firn, pyiceberg, sortRows, spark } from './support/index.ts'
import { expectSameRows } from './support/judges.ts'
import { deleteByKey, deleteFilesOf, prepareJavaRewrite, SOLE_MAINTAINER, startSparkDelete } from './tables/deletes.ts'
import { appendRows, tableProperties } from './tables/sql.ts'

const MERGE_ON_READ = Object.fromEntries(['delete', 'update', 'merge'].map((w) => [`write.${w}.mode`, 'merge-on-read']))
const LINEAGE = ['*', '_row_id', '_last_updated_sequence_number']
/** Every file counts as large, so it is kept unless many of its rows are deleted. */
const KEEP_FILES = { 'min-file-size-bytes': '0' }
const LAYOUTS = [
  { layout: 'v2, a delete file for each data file', version: 2, properties: { 'write.delete.granularity': 'file' } },
  { layout: 'v2, one for each partition', version: 2, properties: { 'write.delete.granularity': 'partition' } },
  { layout: 'v3', version: 3 },
]

const catalog = await spark.hadoopCatalog()
const ports = await openConnection({})
let tableCount = 0

function nextTable() {
  const name = `t${tableCount++}`
  const folder = `${catalog.warehouse}/db/${name}`
  const flagsOf = (flags) => Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, value])
  return {
    table: `${catalog.name}.db.${name}`,
    folder,
    compact: (flags = {}) => firn(['compact', folder, ...flagsOf(flags)]),
    prepare: (flags) => prepare({ name: folder, ports }, { flags }),
  }
}

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index)
const rowOf = (id, note = `new ${id}`) => ({ id, part: id % 2, note })
const selectRow = (note) => `int(id) AS id, int(id % 2) AS part, concat('${note} ', id) AS note`

/** Creates a table, and a model of its rows that each statement also updates. */
async function create({ version, properties, sizes = [100, 100, 100], partitioned = false }) {
  const made = nextTable()
  const { table } = made
  await spark.sql(`CREATE TABLE ${table} (id int, part int, note string) USING iceberg
    ${partitioned ? 'PARTITIONED BY (part)' : ''}
    ${tableProperties({ 'format-version': version, ...MERGE_ON_READ, ...properties })}`)
  await appendRows(table, selectRow('new'), sizes)
  const count = sizes.reduce((sum, size) => sum + size)
  const model = new Map(range(0, count).map((id) => [id, rowOf(id)]))
  const forget = (ids) => ids.map((id) => model.delete(id))
  const rows = () => sortRows([...model.values()])
  return {
    ...made,
    forget,
    rows,
    expectModel: async () => expectSameRows(await spark.read(table), rows()),
    async DELETE(ids) {
      await spark.sql(`DELETE FROM ${table} WHERE id IN (${ids})`)
      forget(ids)
    },
    async UPDATE(ids) {
      await spark.sql(`UPDATE ${table} SET note = concat('updated ', id) WHERE id IN (${ids})`)
      for (const id of ids) model.set(id, rowOf(id, `updated ${id}`))
    },
    /** Deletes the first of the ids, and updates or inserts the others. */
    async MERGE(ids) {
      await spark.sql(`MERGE INTO ${table} t USING (SELECT ${selectRow('merged')} FROM (SELECT explode(array(${ids})) id)) s
        ON t.id = s.id WHEN MATCHED AND s.id = ${ids[0]} THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`)
      for (const id of ids) model.set(id, rowOf(id, `merged ${id}`))
      forget([ids[0]])
    },
    async deleteByKey(ids) {
      await deleteByKey(table, ids)
      forget(ids)
    },
  }
}

/** Runs `change`, and returns its result once Spark has read the model, with the lineage that it had before. */
async function expectRowsKept({ table, rows }, version, change) {
  const columns = version === 3 ? LINEAGE : ['*']
  const before = await spark.read(table, { columns })
  expectSameRows(
    before.map(({ id, part, note }) => ({ id, part, note })),
    rows(),
    'before',
  )
  if (version === 3) expect(new Set(before.map((row) => row._row_id ?? 'none')).size).toBe(before.length)
  const result = await change()
  for (const vectorized of [true, false]) expectSameRows(await spark.read(table, { columns, vectorized }), before)
  return result
}

const kindsOf = async (table) => (await deleteFilesOf(table)).map((file) => `${file.content} ${file['file-format']}`)
const dataFilesOf = async (table) => (await spark.files(table)).filter(({ content }) => content === 'data')
const positionsIn = (version) => `position-deletes ${version === 3 ? 'puffin' : 'parquet'}`
const EQUALITY = 'equality-deletes parquet'

describe.each(LAYOUTS)("Spark's statements on $layout", (layout) => {
  const { version } = layout

  test('are applied by a run, and go on working after it', async () => {
    const t = await create({ ...layout, partitioned: true })
    for (const first of [0, 20]) {
      await t.DELETE([first, first + 1, first + 100, 299 - first])
      await t.UPDATE([first + 2, first + 3, 150, 251])
      await t.MERGE([first + 4, first + 2, first + 105, first + 1000])
      expect(await kindsOf(t.table)).toContain(positionsIn(version))
      await expectRowsKept(t, version, () => t.compact({ verify: 'full' }))
      expect(await spark.files(t.table)).toMatchObject([{ content: 'data' }, { content: 'data' }])
    }
    expectSameRows(await pyiceberg.read(t.folder), t.rows())
  })

  test('between plan and commit drop only the group whose rows they change', async () => {
    const t = await create({ ...layout, partitioned: true })
    for (const [round, statement] of ['DELETE', 'UPDATE', 'MERGE'].entries()) {
      await t.DELETE([10 + 2 * round, 11 + 2 * round])
      const run = await t.prepare()
      await t[statement]([50 + 2 * round, 150 + 2 * round, 250 + 2 * round])
      const commit = await expectRowsKept(t, version, run.commit)
      expect(commit, statement).toMatchObject({ outcome: 'committed', dropped: [{ subject: 'part=0' }] })
      expect(new Set((await deleteFilesOf(t.table)).flatMap(({ partition }) => partition))).toEqual(new Set([0]))
    }
    await expectRowsKept(t, version, t.compact)
    expect(await deleteFilesOf(t.table)).toEqual([])
  })
})

describe.each([2, 3])('on v%i', (version) => {
  test("a DELETE that began before firn's commit sees the conflict", async () => {
    const t = await create({ version })
    const finishDelete = await startSparkDelete(t.table, 7)
    expect(await t.compact({ 'min-input-files': '2' })).toMatchObject({ outcome: 'committed' })
    await expect(finishDelete()).rejects.toThrow(/Cannot commit, missing data files/)
    await t.expectModel()
  })

  test('an equality delete between plan and commit reaches the new file', async () => {
    const t = await create({ version })
    await t.deleteByKey([1])
    const run = await t.prepare({ 'min-input-files': 2 })
    await t.deleteByKey([2, 202])
    expect(await expectRowsKept(t, version, run.commit)).toMatchObject({ outcome: 'committed', filesRemoved: 3 })
    expect(await deleteFilesOf(t.table)).toMatchObject([{ 'record-count': 2 }])
  })

  test('others read converted deletes, and Spark deletes on top of them', async () => {
    const t = await create({ version, properties: SOLE_MAINTAINER, sizes: [70_000, 100] })
    const dataFiles = await dataFilesOf(t.table)
    await t.DELETE([0, 66_000])
    await t.deleteByKey([...range(500, 1000), 65_535, 65_536, 70_099])
    expect(await t.compact(KEEP_FILES)).toMatchObject({ deleteFilesAdded: 2, deleteFilesRemoved: 2 })
    expect(await kindsOf(t.table)).toEqual([positionsIn(version), positionsIn(version)])
    expect(await dataFilesOf(t.table)).toEqual(dataFiles)
    const ids = t.rows().map(({ id }) => ({ id }))
    expectSameRows(await pyiceberg.read(t.folder, { columns: ['id'] }), sortRows(ids))

    await t.DELETE([1, 70_001])
    await t.expectModel()
    expect(await deleteFilesOf(t.table)).toHaveLength(2)
    expect(await t.compact(KEEP_FILES)).toMatchObject({ outcome: 'nothing' })
  })

  describe('conversion', () => {
    test("is off by default, so Java's compaction can run at the same time", async () => {
      const t = await create({ version })
      const commitRewrite = await prepareJavaRewrite(t.table)
      await t.deleteByKey([7])
      const { leftAlone } = await t.compact(KEEP_FILES)
      expect(leftAlone[0].reason).toContain('firn.no-other-compactor')
      await commitRewrite()
      await t.expectModel()
    })

    // This is why the property exists. If this test fails, Java has started to check for such deletes.
    test("is undone by Java's compaction where the table wrongly declares that none runs", async () => {
      const t = await create({ version, properties: SOLE_MAINTAINER })
      const commitRewrite = await prepareJavaRewrite(t.table)
      await t.deleteByKey([7])
      await expectRowsKept(t, version, () => t.compact(KEEP_FILES))
      await commitRewrite()
      expect(await spark.read(t.table, { where: 'id = 7' })).toEqual([rowOf(7)])
    })

    test('is dropped when Java has rewritten the file', async () => {
      const t = await create({ version, properties: SOLE_MAINTAINER })
      const commitRewrite = await prepareJavaRewrite(t.table)
      await t.deleteByKey([7])
      const run = await t.prepare(KEEP_FILES)
      await commitRewrite()
      expect(await run.commit()).toMatchObject({ outcome: 'conflict' })
      expect(await kindsOf(t.table)).toEqual([EQUALITY])
      await t.expectModel()
    })

    test('is dropped when Spark has deleted from the file', async () => {
      const t = await create({ version, properties: SOLE_MAINTAINER })
      await t.deleteByKey([7])
      const run = await t.prepare(KEEP_FILES)
      await t.DELETE([8])
      expect(await run.commit()).toMatchObject({ outcome: 'conflict' })
      await t.expectModel()
    })

    test('makes firn drop its own rewrite of the file, and no row comes back', async () => {
      const t = await create({ version, properties: SOLE_MAINTAINER })
      const run = await t.prepare({ 'min-input-files': 2 })
      await t.deleteByKey([7])
      expect(await t.compact(KEEP_FILES)).toMatchObject({ deleteFilesAdded: 1 })
      expect(await run.commit()).toMatchObject({ outcome: 'conflict' })
      await t.expectModel()
    })

    test('does not disturb a running DELETE, where the table declares only that no other compactor runs', async () => {
      const t = await create({ version, properties: { 'firn.no-other-compactor': 'true' } })
      await t.deleteByKey([7])
      const finishDelete = await startSparkDelete(t.table, 8)
      await t.compact(KEEP_FILES)
      expect(await kindsOf(t.table)).toEqual([version === 3 ? EQUALITY : positionsIn(2)])
      await finishDelete()
      t.forget([8])
      await t.expectModel()
    })
  })
})

test('others read merged position delete files, and Spark deletes on top of them', async () => {
  const t = await create({ ...LAYOUTS[1], sizes: [100, 100], partitioned: true })
  for (const id of [0, 2, 4]) await t.DELETE([id, id + 1, id + 100, id + 101])
  const report = await expectRowsKept(t, 2, () => t.compact(KEEP_FILES))
  expect(report).toMatchObject({ filesRemoved: 0, deleteFilesRemoved: 6, deleteFilesAdded: 4 })
  expectSameRows(await pyiceberg.read(t.folder), t.rows())
  await t.MERGE([6, 7, 106])
  await t.expectModel()
})

describe('a table upgraded from v2', () => {
  const upgrade = ({ table }) => spark.sql(`ALTER TABLE ${table} SET TBLPROPERTIES ('format-version' = '3')`)

  test('keeps the lineage of its rows through two runs', async () => {
    const t = await create({ ...LAYOUTS[1], partitioned: true })
    await t.DELETE([0, 1, 100])
    const run = await t.prepare()
    // The new files get another sequence number than their commit.
    await appendRows(t.table, selectRow('new'), [0, 0])
    expect(await run.commit()).toMatchObject({ outcome: 'committed' })
    await t.UPDATE([2, 3])
    await upgrade(t)
    for (const first of [10, 20]) {
      await t.MERGE([first, first + 1, first + 1000])
      await expectRowsKept(t, 3, t.compact)
      expect(await spark.files(t.table)).toHaveLength(2)
    }
  })

  test('gets its first row ids from a run, and Spark gives out none of them again', async () => {
    const t = await create({ version: 2 })
    await t.DELETE([0, 100, 200])
    await upgrade(t)
    expect(await t.compact()).toMatchObject({ outcome: 'committed', rowsPurged: 3 })
    await t.MERGE([1, 2, 1000])
    await expectRowsKept(t, 3, t.compact)
  })
})

describe('equality deletes that Java wrote', () => {
  /** Rows 100 apart share their keys, and the last of each hundred has nulls. */
  const COLUMNS = {
    day: ['date', "date_add(DATE '1969-12-01', k)"],
    instant: ['timestamp', 'timestamp_micros(k - 50)'],
    local: ['timestamp_ntz', 'cast(timestamp_micros(k * 1000000007L) AS timestamp_ntz)'],
    small: ['decimal(9, 2)', '(k - 50) * 0.01'],
    medium: ['decimal(18, 3)', '(k - 50) * 123456789012.001'],
    large: ['decimal(38, 10)', '(k - 50) * 12345678901234567890.0000000001'],
    bytes: ['binary', "unhex(repeat('ff', k))"],
    ratio: ['double', "CASE k WHEN 0 THEN double('NaN') WHEN 1 THEN -0.0D WHEN 2 THEN 0.0D ELSE k / 7 END"],
    nested: ['struct<pad: int, inner: struct<text: string, n: long>>', "(int(id), (concat('é', k), bigint(k % 10)))"],
  }
  const UUID = "regexp_replace(md5(string(k)), '(.{8})(.{4})(.{4})(.{4})(.{12})', '$1-$2-$3-$4-$5')"
  const KEYS = [
    ...['day', 'instant', 'local', 'small', 'medium', 'large', 'bytes', 'ratio', 'uid'].map((name) => [name]),
    ['nested.inner.text', 'nested.inner.n'],
    ['day', 'bytes', 'nested.inner.text'],
  ]

  test('for the whole table reach every partition, after the key was widened', async () => {
    const t = await create({ version: 2, sizes: [100] })
    await spark.sql(`ALTER TABLE ${t.table} ADD PARTITION FIELD part`)
    await t.MERGE([0, 1, 2, 100, 101, 102, 103])
    await t.deleteByKey([3, 100, 101])
    await spark.sql(`ALTER TABLE ${t.table} ALTER COLUMN id TYPE bigint`)
    await t.deleteByKey([1, 4, 102])
    await expectRowsKept(t, 2, () => t.compact({ 'max-files-to-rewrite': '1' }))
    expect((await kindsOf(t.table)).filter((kind) => kind === EQUALITY)).toHaveLength(2)
    await expectRowsKept(t, 2, t.compact)
    expect(await deleteFilesOf(t.table)).toEqual([])
  })

  test.each(KEYS.map((keys) => [keys.join(', '), keys]))('on %s are applied', async (_, keys) => {
    const { table, compact } = nextTable()
    const columns = Object.entries(COLUMNS).filter(([name]) => keys.some((key) => key.split('.')[0] === name))
    const values = columns.map(([, [, value]]) => value)
    await spark.sql(
      `CREATE TABLE ${table} (${['id int', ...columns.map(([name, [type]]) => `${name} ${type}`)]}) USING iceberg`,
    )
    if (keys.includes('uid')) {
      const add = 'load_table(table).updateSchema().addColumn("uid", iceberg.types.Types.UUIDType.get()).commit()'
      await spark.python(add, { table })
      values.push(UUID)
    }
    const append = (from) =>
      spark.sql(`INSERT INTO ${table} SELECT int(id), ${values.map((value) => `CASE WHEN k < 99 THEN ${value} END`)}
        FROM (SELECT id, int(id % 100) AS k FROM range(${from}, ${from + 100}, 1, 1))`)
    const deleted = [0, 1, 49, 73, 99]
    await append(0)
    await append(100)
    // A null among the keys would keep bounds from ruling a file out, so it has a delete file of its own.
    await deleteByKey(table, deleted.slice(0, -1), keys)
    await deleteByKey(table, deleted.slice(-1), keys)
    await append(200)

    const before = await spark.read(table)
    expect(await compact()).toMatchObject({ rowsPurged: 2 * deleted.length })
    expect(await deleteFilesOf(table)).toEqual([])
    const after = await spark.read(table)
    const kept = range(0, 300).filter((id) => id >= 200 || !deleted.includes(id % 100))
    expect(after.map(({ id }) => id).sort((a, b) => a - b)).toEqual(kept)
    // Java orders UUID bounds as signed numbers, so it misses the first delete file, and shows its 8 rows until the run.
    expect(before.length - after.length).toBe(keys.includes('uid') ? 8 : 0)
    expectSameRows(
      after,
      before.filter(({ id }) => kept.includes(id)),
    )
  })
})
