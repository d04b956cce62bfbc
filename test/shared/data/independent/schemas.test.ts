// Files from the tests' own writer, in every layout and under older schemas, go through a whole compaction.
import { describe, expect, test } from 'vitest'
import { verifyIndependently } from '../../../../shared/data/independent/verify.ts'
import { restoreFile, storeFile } from '../../../../shared/iceberg/manifest/stored-file.ts'
import type { SchemaNode } from '../../../../shared/parquet/schema.ts'
import { intercept } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, plan, prepare } from '../../maintenance/compaction/steps.ts'
import { randomLayout, randomSettings } from '../../parquet/support/merge-checks.ts'
import { int, olderVariant, type Rng, randomTable, seeded } from '../../parquet/support/model.ts'
import { writeParquet } from '../../parquet/support/naive-writer.ts'
import { upsert } from '../deletes/support.ts'
import { setSpec } from '../order/support.ts'

const ALL = { rewriteAll: true, flags: { verify: 'independent' } }
const node = (name, fieldId, repetition, rest): SchemaNode => ({ name, fieldId, repetition, ...rest })
const INT = { physicalType: 'INT32' }
const field = (id, name, type, rest = {}) => ({ id, name, required: false, type, ...rest })
const listOf = (id, element) => ({ type: 'list', 'element-id': id, 'element-required': false, element })

async function put(table, schema, rows, layout = {}, partition = []) {
  const path = `${table.name}/data/${table.ports.random.uuid()}.parquet`
  const bytes = await writeParquet(schema, rows, layout)
  await table.ports.store.write(path, bytes)
  return { content: 0, path, format: 'PARQUET', specId: 0, partition, recordCount: rows.length, size: bytes.length }
}

async function expectAllRewritten(table, request = ALL) {
  const { outcome, leftAlone } = await compact(table, request)
  expect({ outcome, leftAlone }).toEqual({ outcome: 'committed', leftAlone: [] })
}

/** The Iceberg fields of a later schema: at any depth, fields are dropped, renamed, promoted and added. */
function evolved(rng: Rng, schema: SchemaNode[]) {
  let lastId = 1000
  const added = () => {
    const [type, value] = rng.pick([
      ['string', '雪'],
      ['long', -7],
      ['decimal(30, 1)', '-1.5'],
      ['struct', {}],
      ['list', undefined],
    ])
    const id = ++lastId
    const nested = type === 'struct' ? { type, fields: [added(), added()] } : listOf(++lastId, 'int')
    const isNested = type === 'struct' || type === 'list'
    return field(id, `n${id}`, isNested ? nested : type, rng.chance(0.6) ? { 'initial-default': value } : {})
  }
  const typeOf = ({ children, logicalType: logical, physicalType, typeLength }) => {
    if (children && !logical) return { type: 'struct', fields: fieldsOf(children) }
    const [first, second] = children?.[0].children ?? []
    if (logical?.type === 'LIST') return listOf(first.fieldId, typeOf(first))
    if (logical?.type === 'MAP')
      return { type: 'map', 'key-id': first.fieldId, key: 'int', 'value-id': second.fieldId, value: typeOf(second) }
    if (logical?.type === 'DECIMAL') return `decimal(${rng.pick([logical.precision, 38])}, 2)`
    if (logical) return logical.type === 'DATE' ? rng.pick(['date', 'timestamp']) : logical.type.toLowerCase()
    const plain = { INT32: ['int', 'long'], INT64: ['long'], INT96: ['timestamptz'], FLOAT: ['float', 'double'] }
    const bytes = { BYTE_ARRAY: ['binary'], FIXED_LEN_BYTE_ARRAY: [`fixed[${typeLength}]`] }
    return rng.pick({ ...plain, ...bytes }[physicalType] ?? [physicalType.toLowerCase()])
  }
  // Iceberg has no unsigned types.
  const isKept = (each) => !JSON.stringify(each).includes('INTEGER') && rng.chance(0.85)
  const fieldsOf = (nodes) => [
    added(),
    ...nodes.filter(isKept).map((each) => field(each.fieldId, `r${each.fieldId}`, typeOf(each))),
  ]
  return fieldsOf(schema)
}

test.each(range(0, Number(process.env.INDEPENDENT_SEEDS ?? 25)))('random nested table %i passes', async (seed) => {
  const rng = seeded(seed + 2e6)
  const { schema, randomRows } = randomTable(rng)
  const codec = rng.pick(['zstd', 'gzip', 'snappy', 'brotli', 'lz4_raw', 'lz4', 'uncompressed'])
  const properties = { 'write.parquet.compression-codec': codec, 'write.parquet.page-version': rng.pick(['v1', 'v2']) }
  const table = await TestTable.create({ formatVersion: 3, fields: evolved(rng, schema), properties })
  const files = []
  for (const own of [schema, olderVariant(rng, schema), schema]) {
    const layout = { ...randomLayout(rng, randomSettings(rng)), bitPacksLevels: false }
    files.push(await put(table, own, randomRows(own, rng.pick([3, 120, 400])), layout))
  }
  await table.commit(files)
  await table.commit(await table.deletionVectors([files[0], [0, 2]]))
  await expectAllRewritten(table)
  // The lineage is now stored.
  await expectAllRewritten(table)
})

test('an imported file passes: a name mapping, older lists, a partition column that it lacks, a wrong size', async () => {
  const point = { type: 'struct', fields: [field(7, 'x', 'int'), field(8, 'y', 'int', { 'initial-default': 4 })] }
  const fields = [
    field(1, 'region', 'string'),
    field(2, 'renamed', listOf(5, 'long')),
    field(3, 'points', listOf(6, point)),
    field(4, 'bare', listOf(9, 'int')),
    field(10, 'at', 'timestamp'),
  ]
  const element = (id, inner) => [{ 'field-id': id, names: ['element'], fields: inner }]
  const mapping = [
    { 'field-id': 2, names: ['renamed', 'old'], fields: element(5) },
    { 'field-id': 3, names: ['points'], fields: element(6, [{ 'field-id': 7, names: ['x'] }]) },
    { 'field-id': 4, names: ['bare'], fields: element(9) },
    { 'field-id': 10, names: ['at'] },
  ]
  const properties = { 'schema.name-mapping.default': JSON.stringify(mapping) }
  const table = await TestTable.create({ formatVersion: 3, fields, partitionBy: 'region', properties })
  const list = (child) => ({ logicalType: { type: 'LIST' }, children: [child] })
  const millis = { physicalType: 'INT64', logicalType: { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC: false } }
  const files = []
  // The writer finds a value by its field id, so a file without ids holds one column.
  for (const [column, items] of [
    [node('old', undefined, 'OPTIONAL', list(node('array', undefined, 'REPEATED', INT))), { items: [int(1, 4)] }],
    [node('bare', undefined, 'REPEATED', INT), [int(2, 4), int(3, 4)]],
    [node('at', undefined, 'OPTIONAL', millis), int(-1, 8)],
    [
      node('points', undefined, 'OPTIONAL', {
        ...list(node('array', undefined, 'REPEATED', { children: [node('x', undefined, 'OPTIONAL', INT)] })),
      }),
      { items: [{ items: int(5, 4) }, { items: null }] },
    ],
  ])
    files.push(await put(table, [column], [{ items }, { items }], {}, ['eu']))
  for (const [i, error] of [-1, 1, 50_000_000].entries()) files[i].size += error
  await table.commit(files)
  await expectAllRewritten(table)
})

test('equality deletes pass with more keys than its memory takes, by sequence number', async () => {
  const table = await TestTable.create()
  await table.appendMany(3, { size: 300 })
  for (const from of [0, 100, 150, 800]) await upsert(table, rowsWith(range(from, from + 120), 'eu', `at ${from}`))
  await table.commit([await table.equalityDeleteFile(rowsWith([0], 'eu', 'at 0'), { keys: ['region', 'note'] })])
  const before = await table.rows()
  await expectAllRewritten(table, { ...ALL, flags: { ...ALL.flags, 'delete-memory-bytes': 2000 } })
  expect(await table.rows()).toEqual(before)
})

describe('a wrong result is refused', () => {
  /** Checks the first group's result after `spoil` has changed it. */
  async function check(table, request, spoil) {
    const [metadata, { results }] = [await table.load(), await prepare(table, request)]
    await spoil(results[0], metadata)
    return verifyIndependently(table.ports.store, metadata, { deletes: [], deleteMemoryBytes: 1e6 }, results[0])
  }
  const tags = [node('tags', 1, 'OPTIONAL', { logicalType: { type: 'LIST' } })]
  tags[0].children = [node('list', undefined, 'REPEATED', { children: [node('element', 2, 'OPTIONAL', INT)] })]
  const rowsOf = (lists) => lists.map((items) => ({ 1: items && { items: items.map((n) => ({ 2: n && int(n, 4) })) } }))

  test.each([
    ['an empty list for a null', [[1, 2], [3], [], [null]]],
    ['a null element for an empty list', [[1, 2], [3], null, []]],
    ['an element in the next row', [[1], [2, 3], null, [null]]],
    ['elements in another order', [[2, 1], [3], null, [null]]],
  ])('%s', async (_, wrong) => {
    const table = await TestTable.create({ fields: [field(1, 'tags', listOf(2, 'int'))] })
    await table.commit([await put(table, tags, rowsOf([[1, 2], [3], null, [null]]))])
    const replaceWith = (lists) => async (result, metadata) => {
      result.outputs = [storeFile(metadata, await put(table, tags, rowsOf(lists)))]
    }
    await check(table, ALL, replaceWith([[null], [3], null, [1, 2]]))
    await expect(check(table, ALL, replaceWith(wrong))).rejects.toThrow('tags.element (field id 2) has other values')
  })

  test.each([
    ['firstRowId', '_row_id'],
    ['sequenceNumber', '_last_updated_sequence_number'],
  ])('lineage from another %s', async (key, column) => {
    const table = await TestTable.create({ formatVersion: 3 })
    await table.appendMany(2)
    await expect(check(table, ALL, ({ replaced }) => replaced[0][key]++)).rejects.toThrow(`column ${column} `)
  })

  test('rows under the wrong partition of a new spec', async () => {
    const table = await TestTable.create()
    await table.appendMany(2, { size: 10 })
    await setSpec(table, [1, 'truncate[10]'])
    const misplace = ({ outputs }, metadata) => {
      outputs[0] = storeFile(metadata, { ...restoreFile(metadata, outputs[0]), partition: [10] })
    }
    await expect(check(table, { flags: { repartition: true } }, misplace)).rejects.toThrow(
      /by column id \(field id 1\), row 0 of .* does not belong in p0=10/,
    )
  })
})

describe('where it has no opinion', () => {
  test('a sound file that hyparquet cannot read is left alone, and is not marked as damaged', async () => {
    const table = await TestTable.create({ fields: [field(1, 'id', 'int')] })
    const odd = await put(table, [node('id', 1, 'OPTIONAL', INT)], [{ 1: int(1, 4) }], { bitPacksLevels: true })
    await table.commit([odd, await table.dataFile([{ id: 2 }])])
    const objects = await table.objects()
    expect(await compact(table, ALL)).toMatchObject({
      outcome: 'nothing',
      leftAlone: [{ reason: `the independent check cannot read ${odd.path}: its levels have the BIT_PACKED encoding` }],
    })
    // Neither an output nor a damage marker is left.
    expect(await table.objects()).toEqual(objects)
    await expectAllRewritten(table, { rewriteAll: true })
  })

  test('Avro files are left out of the plan, and the others are merged', async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const avro = { ...(await table.dataFile(rowsWith([9]))), format: 'AVRO' }
    await table.commit([avro])
    expect(await compact(table, ALL)).toMatchObject({
      filesRemoved: 2,
      leftAlone: [{ subject: avro.path, reason: 'it is AVRO, and the independent check reads only Parquet' }],
    })
    await table.setProperties({ 'write.format.default': 'avro' })
    expect(await plan(table, ALL)).toMatchObject({
      groups: [],
      leftAlone: [{ reason: 'write.format.default is avro, and the independent check reads only Parquet' }],
    })
  })

  test("a failure of the store is passed on, and is not taken for hyparquet's", async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const [result] = (await prepare(table, { rewriteAll: true })).results
    const outage = new Error('503')
    const store = intercept(table.ports.store, { readRange: () => Promise.reject(outage) })
    const checked = verifyIndependently(store, await table.load(), { deletes: [], deleteMemoryBytes: 1 }, result)
    await expect(checked).rejects.toBe(outage)
  })
})
