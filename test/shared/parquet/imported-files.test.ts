import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import type { NameMapping } from '../../../shared/parquet/merge-types.ts'
import type { SchemaNode } from '../../../shared/parquet/schema.ts'
import { Harness, startDuckDb } from './support/harness.ts'
import { int } from './support/model.ts'

const duckdb = await startDuckDb()
const number = (name, fieldId, repetition = 'OPTIONAL') =>
  ({ name, fieldId, repetition, physicalType: 'INT32' }) as SchemaNode
const group = (name, fieldId, repetition, children, type?) =>
  ({ name, fieldId, repetition, children, logicalType: type && { type } }) as SchemaNode
const list = (name, fieldId, element) =>
  group(name, fieldId, 'OPTIONAL', [group('list', undefined, 'REPEATED', [element])], 'LIST')
const n = (value: number) => int(value, 4)

/** A file without ids, as DuckDB writes it. */
async function copied(bench: Harness, select: string, options = '') {
  const path = duckdb.newPath()
  const [[rows]] = await duckdb.query(`COPY (${select}) TO '${path}' (FORMAT parquet ${options})`)
  return bench.put(readFileSync(path), Number(rows))
}

async function mergedRows(bench: Harness, schema: SchemaNode[], input) {
  const { outputs, skipped } = await bench.merge(schema, [input], { verify: 'full' })
  if (skipped.length > 0) return skipped[0].reason
  return duckdb.rows(duckdb.source([await bench.store.read(outputs[0].location)]))
}

const entry = (names: string, fieldId: number, ...fields: NameMapping[]) => ({
  names: names.split(' '),
  fieldId,
  fields,
})

test('a name mapping finds renamed columns at any depth, and constants stand in for partition columns', async () => {
  const bench = new Harness()
  const input = await copied(bench, "SELECT 1 AS a, 2 AS b, [{'x': 3}, NULL] AS l, MAP {4: 5} AS m, 6 AS extra")
  const pairs = group('key_value', undefined, 'REPEATED', [number('key', 7, 'REQUIRED'), number('value', 8)])
  const schema = [
    number('b', 1),
    number('a', 2),
    list('points', 3, group('element', 4, 'OPTIONAL', [number('y', 5), number('added', 11)])),
    group('m', 6, 'OPTIONAL', [pairs], 'MAP'),
    number('p', 9, 'REQUIRED'),
    number('added', 10),
  ]
  const nameMapping = [
    entry('a', 1),
    entry('b', 2),
    entry('points l', 3, entry('element', 4, entry('x y', 5))),
    entry('m', 6, entry('key', 7), entry('value', 8)),
  ]
  expect(
    await mergedRows(bench, schema, {
      ...input,
      nameMapping,
      constants: new Map([
        [9, n(9)],
        [1, n(0)],
      ]),
    }),
  ).toEqual(["{'b': 1, 'a': 2, 'points': [{'y': 3, 'added': NULL}, NULL], 'm': {4=5}, 'p': 9, 'added': NULL}"])
})

test.each<[string, NameMapping[] | undefined, string, string]>([
  ['no mapping', undefined, '', 'it has no field ids, and there is no name mapping'],
  ['a mapping of other names', [entry('z', 1)], '', 'it has no field ids, and no column in the name mapping'],
  [
    'a mapping in another case',
    [entry('a', 1), entry('bb', 2)],
    '',
    'the name mapping leaves out its column bB, which may be b (field id 2)',
  ],
  [
    'only some ids',
    [entry('a', 1), entry('bB', 2)],
    ', FIELD_IDS {a: 1}',
    'it has columns without field ids, and none with the id of b (field id 2)',
  ],
])('a file with %s is skipped, not filled with nulls', async (_, nameMapping, options, reason) => {
  const bench = new Harness()
  const input = await copied(bench, 'SELECT 1 AS a, 2 AS bB', options)
  expect(await mergedRows(bench, [number('a', 1), number('b', 2)], { ...input, nameMapping })).toBe(reason)
})

test("a file's own ids beat the mapping, and each input has its own mapping", async () => {
  const bench = new Harness()
  const [straight, crossed] = [
    [entry('a', 1), entry('b', 2)],
    [entry('a', 2), entry('b', 1)],
  ]
  const bare = await copied(bench, 'SELECT 1 AS a, 2 AS b')
  const withIds = await copied(bench, 'SELECT 1 AS a, 2 AS b', ', FIELD_IDS {a: 1, b: 2}')
  const inputs = [
    { ...bare, nameMapping: straight },
    { ...bare, nameMapping: crossed },
    { ...withIds, nameMapping: crossed },
  ]
  const { outputs } = await bench.merge([number('a', 1), number('b', 2)], inputs)
  expect(await duckdb.query(`FROM ${duckdb.source([await bench.store.read(outputs[0].location)])}`)).toEqual([
    [1, 2],
    [2, 1],
    [1, 2],
  ])
})

const NUMBERS = list('l', 1, number('element', 2))
const STRUCTS = list('l', 1, group('element', 2, 'OPTIONAL', [number('x', 3)]))
const old = (repeated: SchemaNode) => group('l', 1, 'OPTIONAL', [repeated], 'LIST')
const STRUCT_ROWS = [{ 1: { 2: [{ 3: n(1) }, { 3: null }] } }, { 1: { 2: [] } }, { 1: null }]
const STRUCTS_READ = ["[{'x': 1}, {'x': NULL}]", '[]', 'NULL']

test.each<[string, SchemaNode, SchemaNode, object[], string[]]>([
  [
    'a repeated leaf',
    old(number('array', 2, 'REPEATED')),
    NUMBERS,
    [{ 1: { 2: [n(1), n(2)] } }, { 1: { 2: [] } }, { 1: null }],
    ['[1, 2]', '[]', 'NULL'],
  ],
  [
    'a repeated group named array',
    old(group('array', 2, 'REPEATED', [number('x', 3)])),
    STRUCTS,
    STRUCT_ROWS,
    STRUCTS_READ,
  ],
  [
    'a repeated group named as a tuple',
    old(group('l_tuple', 2, 'REPEATED', [number('x', 3)])),
    STRUCTS,
    STRUCT_ROWS,
    STRUCTS_READ,
  ],
  [
    'a repeated group of two',
    old(group('e', 2, 'REPEATED', [number('x', 3), number('y', 3 + 9)])),
    STRUCTS,
    [{ 1: { 2: [{ 3: n(1), 12: null }] } }],
    ["[{'x': 1}]"],
  ],
  [
    'a repeated list',
    old(group('array', 2, 'REPEATED', [number('array', 3, 'REPEATED')], 'LIST')),
    list('l', 1, list('element', 2, number('element', 3))),
    [{ 1: { 2: [{ 3: [n(1), n(2)] }, { 3: [] }] } }],
    ['[[1, 2], []]'],
  ],
])('an old list of %s gets three levels', async (_, source, target, rows, expected) => {
  const bench = new Harness()
  expect(await mergedRows(bench, [target], await bench.write([source], rows))).toEqual(
    expected.map((text) => `{'l': ${text}}`),
  )
})

test('a repeated field without an annotation is a list', async () => {
  const bench = new Harness()
  const input = await bench.write([number('l', undefined, 'REPEATED')], [{ items: [n(1), n(2)] }, { items: [] }])
  const nameMapping = [entry('l', 1, entry('element', 2))]
  expect(await mergedRows(bench, [NUMBERS], { ...input, nameMapping })).toEqual(["{'l': [1, 2]}", "{'l': []}"])
})

test('a list whose element has another id is skipped', async () => {
  const bench = new Harness()
  const input = await bench.write([list('l', 1, number('element', 5))], [{ 1: { items: [{ 5: n(1) }] } }])
  expect(await mergedRows(bench, [NUMBERS], input)).toBe('it lacks column l.list.element (field id 2)')
})

test('optional elements fit required ones if none is null, whatever the null count says', async () => {
  const bench = new Harness()
  const target = [list('l', 1, number('element', 2, 'REQUIRED'))]
  const nameMapping = [entry('l', 1, entry('element', 2))]
  const merged = async (lists: string) =>
    mergedRows(bench, target, { ...(await copied(bench, `FROM (VALUES ${lists}) t(l)`)), nameMapping })
  expect(await merged('([1]), ([]), (NULL)')).toEqual(["{'l': [1]}", "{'l': []}", "{'l': NULL}"])
  expect(await merged('([1, NULL])')).toBe('column l.list.element has a null where the table requires a value')
})

test('a struct that the file lacks is null, unless it has a default of its own', async () => {
  const bench = new Harness()
  const input = await bench.write([number('a', 1)], [{ 1: n(1) }])
  const schema = [group('s', 2, 'OPTIONAL', [number('x', 3, 'REQUIRED'), number('y', 4)])]
  const merged = (...ids: number[]) =>
    mergedRows(bench, schema, { ...input, constants: new Map(ids.map((id) => [id, n(7)])) })
  expect(await merged(3)).toEqual(["{'s': NULL}"])
  expect(await merged(2, 3)).toEqual(["{'s': {'x': 7, 'y': NULL}}"])
  expect(await merged(2)).toBe('it lacks column s.x (field id 3), which is required and has no default')
})

const bytes = (name, repetition = 'REQUIRED') => ({ name, repetition, physicalType: 'BYTE_ARRAY' }) as SchemaNode
const VARIANT = group('v', 1, 'OPTIONAL', [bytes('metadata'), bytes('value')], 'VARIANT')

test('a variant is copied, unless it is shredded', async () => {
  const bench = new Harness()
  // The rows of the test writer are keyed by id, and the parts of a variant are found by name.
  const parts = [
    { ...bytes('metadata'), fieldId: 8 },
    { ...bytes('value'), fieldId: 9 },
  ]
  const rows = [{ 1: { 8: Buffer.of(1, 0, 0), 9: Buffer.of(0x0c, 42) } }, { 1: null }]
  for (const annotation of ['VARIANT', undefined]) {
    const { outputs } = await bench.merge(
      [VARIANT],
      [await bench.write([group('v', 1, 'OPTIONAL', parts, annotation)], rows)],
    )
    const merged = duckdb.source([await bench.store.read(outputs[0].location)])
    expect(await duckdb.query(`SELECT typeof(v), v::INT FROM ${merged}`)).toEqual([
      ['VARIANT', 42],
      ['VARIANT', null],
    ])
  }
  const shredded = await copied(bench, 'SELECT 42::VARIANT AS v', ", SHREDDING {v: 'INTEGER'}")
  expect(await mergedRows(bench, [VARIANT], { ...shredded, nameMapping: [entry('v', 1)] })).toBe(
    'column v is a shredded variant, which is not supported',
  )
})

test.each([
  [{ type: 'GEOMETRY' }, 'GeometryType(crs=<null>)'],
  [{ type: 'GEOGRAPHY', crs: 'OGC:CRS83', algorithm: 'KARNEY' }, 'GeographyType(crs=OGC:CRS83, algorithm=KARNEY)'],
])('%o keeps its type and gets no bounds', async (logicalType, described) => {
  const bench = new Harness()
  const schema = [{ ...bytes('g', 'OPTIONAL'), fieldId: 1, logicalType }] as SchemaNode[]
  const point = Buffer.from('0101000000000000000000f03f0000000000000040', 'hex')
  const { outputs } = await bench.merge(schema, [await bench.write(schema, [{ 1: point }, { 1: null }])])
  expect([outputs[0].columns[0].min, outputs[0].columns[0].nullCount]).toEqual([undefined, 1])
  const merged = duckdb.source([await bench.store.read(outputs[0].location)])
  const about = (table: string) => merged.replace('read_parquet', table)
  expect(await duckdb.query(`SELECT g::VARCHAR FROM ${merged}`)).toEqual([['POINT (1 2)'], [null]])
  expect(await duckdb.query(`SELECT logical_type FROM ${about('parquet_schema')} WHERE name = 'g'`)).toEqual([
    [described],
  ])
  expect(await duckdb.query(`SELECT stats_min_value, stats_max_value FROM ${about('parquet_metadata')}`)).toEqual([
    [null, null],
  ])
})
