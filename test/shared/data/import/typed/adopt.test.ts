import { expect, test } from 'vitest'
import { NAME_MAPPING } from '../../../../../shared/iceberg/name-mapping.ts'
import { TRUSTED } from '../../../parquet/support/harness.ts'
import { int } from '../../../parquet/support/model.ts'
import { writeParquet } from '../../../parquet/support/naive-writer.ts'
import { parquet, source } from './support.ts'

const adopt = async (file, options = {}, table = {}) => (await source(await file, options)).adopt(table)
const hex = (map) => Object.fromEntries(map.entries().map(([id, bound]) => [id, Buffer.from(bound).toString('hex')]))
const counts = (map) => Object.fromEntries(map.entries())
const double = (value) => Buffer.from(Float64Array.of(value).buffer)

const leaf = (fieldId, name, physicalType, logicalType?) => ({
  fieldId,
  name,
  repetition: 'OPTIONAL',
  physicalType,
  logicalType,
})
const COLUMNS = [leaf(1, 'n', 'INT32'), leaf(2, 's', 'BYTE_ARRAY', { type: 'STRING' }), leaf(3, 'x', 'DOUBLE')]
const ROWS = [
  { 1: int(5, 4), 2: Buffer.from('bbbb'), 3: double(1) },
  { 1: null, 2: null, 3: null },
  { 1: int(-2, 4), 2: Buffer.from('aaaa'), 3: double(2) },
]

test("metrics come from a trusted footer, in the table's types and by its modes", async () => {
  const file = writeParquet(COLUMNS, ROWS, { ...TRUSTED, groupRows: 1 })
  const properties = { 'write.metadata.metrics.column.s': 'truncate(2)' }
  const entry = await adopt(file, { schema: 'n bigint, s string, x double, absent int' }, { properties })
  expect(entry).toMatchObject({ path: '/source/0', format: 'PARQUET', recordCount: 3, size: (await file).length })
  expect(entry.splitOffsets).toEqual([4, expect.any(Number), expect.any(Number)])
  expect(counts(entry.valueCounts)).toEqual({ 1: 3, 2: 3, 3: 3 })
  expect(counts(entry.nullValueCounts)).toEqual({ 1: 1, 2: 1, 3: 1 })
  expect(hex(entry.lowerBounds)).toEqual({ 1: 'feffffffffffffff', 2: '6161', 3: '000000000000f03f' })
  // The footer does not rule out a NaN in x.
  expect(hex(entry.upperBounds)).toEqual({ 1: '0500000000000000', 2: '6263' })
  expect(counts(entry.nanValueCounts)).toEqual({})
})

test("an unknown writer's statistics are left out, except where the values were read", async () => {
  const entry = await adopt(writeParquet(COLUMNS, ROWS, { statistics: 'wrong' }), {
    schema: 'n tinyint, s string, x double',
  })
  expect(counts(entry.valueCounts)).toEqual({ 1: 3, 2: 3, 3: 3 })
  expect([counts(entry.nullValueCounts), hex(entry.lowerBounds), hex(entry.upperBounds)]).toEqual([
    { 1: 1 },
    { 1: 'feffffff' },
    { 1: '05000000' },
  ])
})

const LEGACY = "KV_METADATA {'org.apache.spark.version': '2.4.8'}"

test.each([
  ['field ids of its own', 'SELECT 1 AS a, 2 AS b', 'FIELD_IDS {a: 2, b: 1}', {}, 'readers would take it for b'],
  ['an id on only one column', 'SELECT 1 AS a, 2 AS b', 'FIELD_IDS {a: 1}', {}, 'column b has no field id'],
  [
    'an id that a later column would get',
    'SELECT 1 AS a, 2 AS b',
    'FIELD_IDS {a: 1, b: 2}',
    { schema: 'a int', leavesOutOthers: true },
    'may give to another column',
  ],
  [
    'another letter case',
    "SELECT [{'X': 1}] AS l",
    undefined,
    { schema: 'l array<struct<x:int>>' },
    'in this letter case',
  ],
  ['milliseconds', "SELECT '2025-01-01'::TIMESTAMP_MS AS t", undefined, {}, 'misreads as timestamp'],
  ['nanoseconds', "SELECT '2025-01-01'::TIMESTAMP_NS AS t", undefined, {}, 'NANOS'],
  ['an unsigned number', 'SELECT 1::UTINYINT AS u', undefined, {}, 'cannot read as int'],
  ['bytes for a string', "SELECT 'a'::BLOB AS s", undefined, { schema: 's string' }, 'cannot read as string'],
  ['Brotli', 'SELECT 1 AS n', 'COMPRESSION brotli', {}, 'Brotli'],
  ['another scale', 'SELECT 1.5 AS d', undefined, { schema: 'd decimal(9,2)' }, 'is stored as INT32 DECIMAL(2, 1)'],
  ['a char without its padding', "SELECT 'a' AS s", undefined, { schema: 's char(2)' }, 'pad it'],
  ['a Julian date', "SELECT DATE '1000-01-01' AS d", LEGACY, {}, 'calendar'],
  [
    'other values than its folder',
    'SELECT unnest([7, 8]) AS dt',
    undefined,
    { folder: { dt: 7 } },
    'other values than its folder',
  ],
])('a file with %s is refused', async (_, query, writing, options, problem) => {
  const error = await adopt(parquet(query, writing), options).catch((error) => error)
  expect(error.message).toMatch(/^\/source\/0: it cannot stay in place: .* without --in-place$/)
  expect(error.message).toContain(problem)
})

test.each([
  ["the table's field ids", 'SELECT 1 AS a, 2 AS b', 'FIELD_IDS {a: 1, b: 2}', { schema: 'A bigint, b int' }],
  ['a column that is left out', 'SELECT 1 AS a, 2 AS b', undefined, { schema: 'a int', leavesOutOthers: true }],
  ['an old calendar, but no old date', "SELECT DATE '1582-10-15' AS d", LEGACY, {}],
  ['the value of its folder', 'SELECT 7 AS dt', undefined, { folder: { dt: 7 } }],
])('a file with %s is adopted', async (_, query, writing, options) => {
  expect(await adopt(parquet(query, writing), options)).toMatchObject({ recordCount: 1 })
})

test.each([
  [
    'a list of two levels',
    {
      name: 'l',
      fieldId: 1,
      repetition: 'OPTIONAL',
      logicalType: { type: 'LIST' },
      children: [{ ...leaf(2, 'array', 'INT32'), repetition: 'REPEATED' }],
    },
    { 2: [] },
    {},
    'old layout',
  ],
  ['a repeated field', { ...leaf(1, 'l', 'INT32'), repetition: 'REPEATED' }, [], {}, 'old layout'],
  [
    'RLE booleans',
    leaf(1, 'b', 'BOOLEAN'),
    Buffer.of(1),
    { encodingOf: () => ({ dictionaryPages: 0, encoding: 3 }) },
    'RLE',
  ],
  ["an LZ4 that may not be Hadoop's", leaf(1, 'n', 'INT32'), int(1, 4), { codec: 'LZ4' }, 'LZ4'],
])('a file with %s is refused', async (_, node, value, layout, problem) => {
  await expect(adopt(writeParquet([node], [{ 1: value }], layout))).rejects.toThrow(problem)
})

test('a second name in the mapping admits another letter case', async () => {
  const properties = { [NAME_MAPPING]: '[{"field-id": 1, "names": ["id", "ID"]}]' }
  expect(await adopt(parquet('SELECT 1 AS "ID"'), { schema: 'id int' }, { properties })).toMatchObject({
    recordCount: 1,
  })
})

test("a folder's column must be one of the table's partitions", async () => {
  const adopting = adopt(
    parquet('SELECT 1 AS id'),
    { schema: 'id int, dt int', folder: { dt: 7 } },
    { partitionBy: [] },
  )
  await expect(adopting).rejects.toThrow('only its folder gives column dt')
})

test('a value that a copy would refuse is named by its row', async () => {
  const adopting = adopt(parquet('SELECT unnest([1, 200]) AS n'), { schema: 'n tinyint' })
  await expect(adopting).rejects.toThrow('/source/0: in row 2, column n holds 200, which does not fit tinyint')
})
