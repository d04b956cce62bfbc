// ORC tables that Spark wrote. The judges are their Parquet twins, read by DuckDB, and the rows that Spark read.
import { stringify } from 'lossless-json'
import { describe, expect, test } from 'vitest'
import { fileInput } from '../../../../shared/data/formats.ts'
import { parquetSchema } from '../../../../shared/data/parquet-layout.ts'
import { estimateCost } from '../../../../shared/maintenance/inspect/cost-model.ts'
import { openParquet } from '../../../../shared/parquet/read/input-file.ts'
import { rowsWith, TestTable } from '../../../support/test-table.ts'
import { openFixture, rowsByPartition } from '../../maintenance/compaction/fixture-tables.ts'
import { compact, plan, prepare } from '../../maintenance/compaction/steps.ts'

const SETTING = 'firn.compaction.output-format'
const toParquet = (flags = {}) => ({ flags: { 'output-format': 'parquet', verify: 'full', ...flags } })
const formatsOf = async (table) =>
  [
    ...new Set([...(await table.dataFiles()), ...(await table.deleteFiles())].map(({ file }) => file.file_format)),
  ].sort()
const byId = (rows) => rows.toSorted((a, b) => a.id - b.id)

async function compacted(name, flags) {
  const { table, fixture } = await openFixture(name)
  expect(await compact(table, toParquet({ 'min-input-files': 2, ...flags }))).toMatchObject({
    filesRemoved: fixture.files.length,
    leftAlone: [],
  })
  return table
}

test.each([
  ['orc-types', 'spark-v2', {}],
  ['orc-types', 'spark-v2', { 'sort-order': 'zorder(small, kind)' }],
  ['orc-evolved', 'evolved', {}],
])('%s becomes what %s becomes, with %o', async (name, twinName, flags) => {
  const [table, twin] = [await compacted(name, flags), await compacted(twinName, flags)]
  // ORC cannot hold a time in the last second of 1969, which these rows of `orc-types` have.
  const where = 'id NOT IN (50, 58, 59)'
  const rows = await rowsByPartition(twin, where)
  expect(rows.length).toBeGreaterThan(50)
  expect(await rowsByPartition(table, where)).toEqual(rows)
  const metrics = async (each) =>
    (await each.dataFiles())
      .map(({ file }) =>
        stringify([file.null_value_counts, file.nan_value_counts, file.lower_bounds, file.upper_bounds]),
      )
      .sort()
  expect(await metrics(table)).toEqual(await metrics(twin))
})

describe('ORC deletes', () => {
  test('are applied and dropped, by a plan that was stored', async () => {
    const { table, fixture } = await openFixture('orc-upserts')
    expect(new Set(fixture.files.map(({ content }) => content)).size).toBe(3)
    expect(await (await prepare(table, toParquet())).commit()).toMatchObject({ outcome: 'committed' })
    expect(await table.deleteFiles()).toEqual([])
    expect(byId(await table.rows())).toEqual(byId(fixture.rows))
  })

  test('that are cut short are named, and nothing changes', async () => {
    const { table, fixture } = await openFixture('orc-upserts')
    const { store } = table.ports
    const path = fixture.files.find(({ content }) => content === 'position-deletes')['file-path']
    await store.write(path, (await store.read(path)).slice(0, -20))
    const before = await table.snapshot()
    await expect(compact(table, toParquet())).rejects.toThrow(`${path}: the file is damaged`)
    expect(await table.snapshot()).toEqual(before)
  })
})

describe(SETTING, () => {
  test('is named until a table that is set to ORC has it', async () => {
    const { table, fixture } = await openFixture('orc-upserts')
    expect(await compact(table)).toMatchObject({
      outcome: 'nothing',
      leftAlone: [{ reason: expect.stringMatching(`write.format.default is orc.* ${SETTING}=parquet`) }],
    })
    expect(await table.objects()).toEqual(fixture.objects.toSorted())
    await table.setProperties({ [SETTING]: 'Parquet' })
    await compact(table)
    expect(await formatsOf(table)).toEqual(['PARQUET'])
  })

  test.each([
    [{ 'write.format.default': 'orc' }, { settings: { [SETTING]: 'parquet' }, automatic: true }, 'PARQUET'],
    [{ 'write.format.default': 'avro', [SETTING]: 'parquet' }, {}, 'PARQUET'],
    [{ [SETTING]: 'avro' }, { settings: { [SETTING]: 'parquet' } }, 'AVRO'],
    [{ [SETTING]: 'avro' }, toParquet(), 'PARQUET'],
  ])('in a table with %o and a request with %o gives %s', async (properties, request, format) => {
    const table = await TestTable.create({ properties })
    for (const id of [1, 2, 3, 4, 5]) await table.append(rowsWith([id]))
    expect(await (await prepare(table, request)).commit()).toMatchObject({ filesRemoved: 5 })
    expect(await formatsOf(table)).toEqual([format])
  })

  test('does not take orc', async () => {
    const table = await TestTable.create({ properties: { [SETTING]: 'orc' } })
    await expect(compact(table)).rejects.toThrow(`${SETTING} is "orc", but it takes one of parquet, avro`)
  })
})

test('the independent check leaves ORC files out of the plan', async () => {
  const { table } = await openFixture('orc-types')
  expect(await plan(table, toParquet({ verify: 'independent' }))).toMatchObject({
    groups: [],
    leftAlone: Array(6).fill({ reason: 'it is ORC, and the independent check reads only Parquet' }),
  })
})

test('a file with a stripe that does not fit in memory is named with the setting, and the others are merged', async () => {
  const { table } = await openFixture('orc-types')
  const { filesRemoved, leftAlone } = await compact(table, toParquet({ 'page-memory-bytes': '32KB' }))
  expect(filesRemoved).toBe(5)
  expect(leftAlone).toMatchObject([{ reason: expect.stringMatching(/stripe.*page-memory-bytes/) }])
})

test('a reader of keys has only those converted', async () => {
  const { table, fixture } = await openFixture('orc-types')
  const [{ 'file-path': path, 'file-size-in-bytes': size, 'record-count': rows }] = fixture.files
  const keys = parquetSchema((await table.load()).schema.fields.filter(({ name }) => name === 'kind'))
  const input = fileInput(table.ports.store, { path, size, rows, format: 'orc' })
  const { footer } = await openParquet(await input.open(undefined, keys))
  expect(footer.schema.fields.map(({ name }) => name)).toEqual(['kind'])
})

test('the estimate of a plan allows for decoding ORC', async () => {
  const { groups } = await plan((await openFixture('orc-types')).table, toParquet())
  const seconds = (change) =>
    estimateCost(
      groups.map((group) => ({ ...group, files: group.files.map((file) => ({ ...file, size: 1e8, ...change })) })),
    ).lambda.gbSeconds
  expect(seconds({}) / seconds({ format: undefined })).toBeGreaterThan(1.5)
})
