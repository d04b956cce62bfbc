// ORC files from the tests' own writer, in tables that engines would take long to make. hyparquet reads the results.
import fc from 'fast-check'
import { parquetReadObjects } from 'hyparquet'
import { afterEach, describe, expect, test } from 'vitest'
import { scaleBuffers } from '../../../../shared/base/buffers.ts'
import { orcRows } from '../../../../shared/data/orc/orc-rows.ts'
import { shapesOf } from '../../../../shared/data/orc/shape.ts'
import { TRANSIT_SETTINGS } from '../../../../shared/data/transit.ts'
import { MetricMap } from '../../../../shared/iceberg/manifest/metric-map.ts'
import { convertedFile } from '../../../../shared/parquet/converted-file.ts'
import { intercept } from '../../../support/ports.ts'
import { DEFAULT_FIELDS, range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact } from '../../maintenance/compaction/steps.ts'
import { open } from '../../orc/rows.ts'
import { struct, writeOrc } from '../../orc/writer.ts'

const ALL = { flags: { verify: 'full' }, rewriteAll: true }
const withId = (id, kind) => ({ kind, attributes: { 'iceberg.id': id } })
const KEY = struct({ id: withId(1, 'int') })
const PLAIN = struct({ id: withId(1, 'int'), region: withId(2, 'string'), note: withId(3, 'string') })

/** Stores a file, and describes it as `like` or as a data file with no metrics. */
async function orcFile(table, schema, stripes, like = { content: 0, specId: 0, partition: [] }) {
  const path = `${table.name}/data/${table.ports.random.uuid()}.orc`
  const bytes = await writeOrc(schema, stripes, { codec: 'SNAPPY', dictionary: true })
  await table.ports.store.write(path, bytes)
  return { ...like, path, format: 'ORC', size: bytes.length, recordCount: stripes.flat().length }
}

test('any nesting of nulls, lists and structs keeps its rows, in batches of any size', async () => {
  const { type } = fc.letrec((tie) => ({
    type: fc.oneof(
      { maxDepth: 4, depthSize: 'xlarge' },
      fc.constantFrom({ kind: 'int' }, { kind: 'string' }),
      tie('type').map((element) => ({ kind: 'list', children: [element] })),
      fc.tuple(tie('type'), tie('type')).map(([a, b]) => struct({ a, b })),
    ),
  }))
  const valuesOf = ({ kind, children }) => {
    if (kind === 'list') return fc.array(fc.option(valuesOf(children[0])), { maxLength: 3 })
    if (kind !== 'struct') return kind === 'int' ? fc.integer() : fc.constantFrom('', 'a', '雪', 'long'.repeat(40))
    const fields = children.map((child) => [child.name, fc.option(valuesOf(child))])
    return fc.record(Object.fromEntries(fields))
  }
  const files = type
    .map((v) => struct({ v }))
    .chain((schema) =>
      fc.tuple(fc.constant(schema), fc.array(fc.array(valuesOf(schema), { minLength: 1 }), { maxLength: 3 })),
    )
  const plain = (rows) => JSON.parse(JSON.stringify(rows, (_, value) => value ?? null))
  const property = fc.asyncProperty(
    files,
    fc.boolean(),
    fc.constantFrom(1, 4, 99),
    async ([schema, stripes], dictionary, batchRows) => {
      const file = await open(await writeOrc(schema, stripes, { dictionary }))
      const rows = orcRows(file, shapesOf(file.schema), { readAs: 'iceberg', batchRows })
      const { held } = await convertedFile(rows, TRANSIT_SETTINGS, Number.POSITIVE_INFINITY)
      expect(plain(await parquetReadObjects({ file: held.slice().buffer }))).toEqual(plain(stripes.flat()))
    },
  )
  await fc.assert(property, { seed: 21, numRuns: 200 })
})

describe('a file that is too large to hold', () => {
  afterEach(() => scaleBuffers(1))

  test('is fetched a stripe at a time, and loses only its deleted rows', async () => {
    const table = await TestTable.create()
    const note = (id) => `${id % 50}`.padEnd(2000, 'x')
    const stripes = range(0, 5).map((stripe) =>
      range(stripe * 2000, stripe * 2000 + 2000).map((id) => ({ id, region: `r${stripe}`, note: note(id) })),
    )
    const file = await orcFile(table, PLAIN, stripes)
    await table.commit([file])
    await table.commit([
      await table.positionDeleteFile([file, [0, 9999]]),
      await orcFile(table, KEY, [[{ id: 5000 }]], await table.equalityDeleteFile(rowsWith([5000]))),
    ])
    const whole = []
    const read = (call, path, ...rest) => {
      whole.push(path)
      return call(path, ...rest)
    }
    scaleBuffers(1 / 2000)
    const ports = { ...table.ports, store: intercept(table.ports.store, { read }) }
    expect(await compact(table, { ...ALL, ports })).toMatchObject({ filesRemoved: 1, rowsPurged: 3 })
    expect(whole).not.toContain(file.path)
    const rows = (await table.rows()).toSorted((a, b) => a.id - b.id)
    expect(rows).toEqual(stripes.flat().filter(({ id }) => ![0, 5000, 9999].includes(id)))
  })
})

test('a column that a file lacks gets its partition value or its default, and rows get their lineage', async () => {
  const fields = [...DEFAULT_FIELDS, { id: 4, name: 'level', required: true, type: 'int', 'initial-default': 7 }]
  const table = await TestTable.create({ formatVersion: 3, fields, partitionBy: 'region' })
  await table.commit([
    await orcFile(table, KEY, [[{ id: 1 }, { id: 2 }]], { content: 0, specId: 0, partition: ['eu'] }),
  ])
  await compact(table, ALL)
  expect(await table.rows({ lineage: true })).toEqual(
    [1, 2].map((id) => ({
      id,
      region: 'eu',
      note: null,
      level: 7,
      _row_id: BigInt(id - 1),
      _last_updated_sequence_number: 1n,
    })),
  )
})

test('a variant is copied as its bytes', async () => {
  const table = await TestTable.create({
    formatVersion: 3,
    fields: [{ id: 1, name: 'doc', required: false, type: 'variant' }],
  })
  const parts = struct({ metadata: { kind: 'binary' }, value: { kind: 'binary' } })
  const doc = { ...parts, attributes: { 'iceberg.id': 1, 'iceberg.struct-type': 'VARIANT' } }
  await table.commit([
    await orcFile(table, struct({ doc }), [[{ doc: { metadata: '010000', value: '0c2a' } }, { doc: null }]]),
  ])
  expect(await compact(table, ALL)).toMatchObject({ filesRemoved: 1 })
  expect(await table.rows()).toEqual([{ doc: 42 }, { doc: null }])
})

test('a file with neither ids nor a mapping is left alone', async () => {
  const table = await TestTable.create()
  const file = await orcFile(table, struct({ id: { kind: 'int' } }), [[{ id: 1 }]])
  await table.commit([file])
  expect((await compact(table, ALL)).leftAlone).toEqual([
    { subject: file.path, reason: 'it has no field ids, and there is no name mapping' },
  ])
})

describe('a dropped column', () => {
  async function tableWithout(name, file) {
    const table = await TestTable.create()
    await table.commit([await orcFile(table, ...file)])
    const drop = () =>
      table.edit((json) => {
        json.schemas.push({
          type: 'struct',
          'schema-id': 9,
          fields: DEFAULT_FIELDS.filter((each) => each.name !== name),
        })
        json['current-schema-id'] = 9
      })
    return { table, drop }
  }

  test('no longer keeps its file from being rewritten', async () => {
    const schema = struct({ id: withId(1, 'int'), note: withId(3, 'char') })
    const { table, drop } = await tableWithout('note', [schema, [[{ id: 1, note: 'a  ' }]]])
    expect(await compact(table, ALL)).toMatchObject({ filesRemoved: 0 })
    await drop()
    expect(await compact(table, ALL)).toMatchObject({ filesRemoved: 1, leftAlone: [] })
    expect(await table.rows()).toEqual([{ id: 1, region: null }])
  })

  test('is still read as the key of an earlier delete', async () => {
    const rows = ['a', 'b', null].map((note, id) => ({ id, region: 'eu', note }))
    const { table, drop } = await tableWithout('note', [PLAIN, [rows]])
    await table.commit([await table.equalityDeleteFile([rows[1]], { keys: ['note'] })])
    await drop()
    expect(await compact(table, ALL)).toMatchObject({ filesRemoved: 1, rowsPurged: 1 })
    expect(await table.ids()).toEqual([0, 2])
  })
})

describe('metrics', () => {
  test('bounds in whole milliseconds that hide a key from its delete stop the rewrite', async () => {
    const table = await TestTable.create({ fields: [{ id: 1, name: 'at', required: true, type: 'timestamp' }] })
    const schema = struct({ at: withId(1, 'timestamp') })
    const file = await orcFile(table, schema, [[{ at: 5_000_123_000n }]], await table.dataFile([{ at: 5_000_000n }]))
    await table.commit([file])
    await table.commit([await table.equalityDeleteFile([{ at: 5_000_123n }], { keys: ['at'] })])
    expect(await compact(table, ALL)).toMatchObject({
      filesRemoved: 0,
      deleteFilesRemoved: 0,
      leftAlone: expect.arrayContaining([
        expect.objectContaining({
          reason: expect.stringContaining(`${file.path} has keys that its bounds or null counts leave out`),
        }),
      ]),
    })
  })

  test("an output counts NaNs that its input's entry denied", async () => {
    const table = await TestTable.create({ fields: [{ id: 1, name: 'x', required: false, type: 'double' }] })
    const rows = range(1, 1000).map((x) => ({ x: x === 5 ? Number.NaN : x }))
    const like = { content: 0, specId: 0, partition: [], nanValueCounts: MetricMap.ofCounts([[1, 0]]) }
    await table.commit([await orcFile(table, struct({ x: withId(1, 'double') }), [rows], like)])
    await compact(table, ALL)
    expect((await table.dataFiles())[0].file.nan_value_counts).toEqual([{ key: 1, value: 1n }])
  })
})

test('an unattended run merges ORC equality deletes into Parquet, and leaves the large file', async () => {
  const properties = { 'write.format.default': 'orc', 'firn.compaction.output-format': 'parquet' }
  const table = await TestTable.create({ properties: { ...properties, 'firn.compaction.min-file-size-bytes': '1KB' } })
  await table.append(rowsWith(range(0, 5000)))
  for (const id of range(0, 12))
    await table.commit([await orcFile(table, KEY, [[{ id }]], await table.equalityDeleteFile(rowsWith([id])))])
  expect(await compact(table, { automatic: true })).toMatchObject({
    filesRemoved: 0,
    deleteFilesRemoved: 12,
    deleteFilesAdded: 1,
  })
  expect((await table.ids()).sort((a, b) => a - b)).toEqual(range(12, 5000))
})
