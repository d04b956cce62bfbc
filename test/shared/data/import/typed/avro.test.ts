import { expect, test } from 'vitest'
import { encodeAvro } from '../../../../support/avro-files.ts'
import { rowsOf, source } from './support.ts'

const format = 'avro'
const record = (name, fields, more = {}) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  ...more,
})
const column = (type, ...values) =>
  encodeAvro(
    record('t', { c: type }),
    values.map((c) => ({ c })),
  )
const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more })

test.each([
  [{ type: 'enum', name: 'e', symbols: ['A', 'B'] }, 'B', 'string', 'B'],
  [logical('long', 'timestamp-millis'), -1n, 'timestamp', "'1969-12-31 23:59:59.999+00'"],
  [
    logical('long', 'timestamp-micros', { 'adjust-to-utc': false }),
    1n,
    'timestamp_ntz',
    "'1970-01-01 00:00:00.000001'",
  ],
  [logical('long', 'local-timestamp-nanos'), 2000n, 'timestamp_ntz', "'1970-01-01 00:00:00.000002'"],
  [logical('int', 'time-millis'), 1500, 'time', "'00:00:01.5'"],
  [logical('bytes', 'decimal', { precision: 20, scale: 2 }), Buffer.of(0xff), 'decimal(20,2)', '-0.01'],
  [logical('string', 'varchar', { maxLength: 5 }), 'ab', 'string', 'ab'],
  [logical('string', 'uuid'), 'ab', 'string', 'ab'],
  [logical('long', 'made-up'), 3n, 'bigint', '3'],
])('%j is read as Spark reads it', async (type, value, name, read) => {
  const file = await source(column(type, value), { format })
  expect(file.schema).toBe(`c ${name}`)
  expect(await file.rows()).toEqual([`{'c': ${read}}`])
})

/** avsc picks no branch between two numbers, so these give a union's bytes as a record's: the branch, and its value. */
function union(branches, branch: number, value) {
  return encodeAvro(
    record('t', { c: 'int', ...(value !== null && { v: branches[branch] }) }),
    [{ c: branch, v: value }],
    record('t', { c: branches }),
  )
}

test.each([
  [['string'], 'string', [[0, 'a', 'a']]],
  [
    ['int', 'null', 'long'],
    'bigint',
    [
      [0, -1, '-1'],
      [1, null, 'NULL'],
      [2, 2n ** 40n, '1099511627776'],
    ],
  ],
  [
    ['double', 'float'],
    'double',
    [
      [0, 0.1, '0.1'],
      [1, 0.5, '0.5'],
    ],
  ],
  [
    ['null', 'int', { type: 'array', items: 'string' }],
    'struct<member0:int,member1:array<string>>',
    [
      [0, null, 'NULL'],
      [1, 5, "{'member0': 5, 'member1': NULL}"],
      [2, ['a', 'b'], "{'member0': NULL, 'member1': [a, b]}"],
    ],
  ],
])('the union %j is %s', async (branches, name, cases) => {
  const files = await source(
    cases.map(([branch, value]) => union(branches, branch, value)),
    { format },
  )
  expect(files.schema.replaceAll(/(?<=[:,]) /g, '')).toBe(`c ${name}`)
  expect(await files.rows()).toEqual(cases.map(([, , read]) => `{'c': ${read}}`))
})

test('a branch that a union lacks is damage', async () => {
  const file = encodeAvro(record('t', { c: 'int' }), [{ c: 3 }], record('t', { c: ['null', 'int', 'string'] }))
  await expect(rowsOf(file, { format })).rejects.toThrow('/source/0: the file is damaged')
})

test('a field of the type null takes the type that another file gives it', async () => {
  const nulls = encodeAvro(record('t', { c: 'null', id: 'int' }), [{ c: null, id: 7 }])
  const files = await source([nulls, column(record('r', { x: 'int' }), { x: 1 })], { format })
  expect(await files.rows()).toEqual(["{'c': NULL, 'id': 7}", "{'c': {'x': 1}, 'id': NULL}"])
})

test('a list that only nulls can be in takes the structs of another file', async () => {
  const list = (items, ...values) => column({ type: 'array', items }, ...values)
  const files = [list(['null'], [], [null]), list(record('r', { x: 'int' }), [{ x: 1 }])]
  expect(await rowsOf(files, { format })).toEqual(["{'c': []}", "{'c': [NULL]}", "{'c': [{'x': 1}]}"])
})

test('types of one name are told apart by their namespaces', async () => {
  const fields = { a: record('n', { x: 'int' }), b: record('other.n', { y: 'string' }), c: 'n' }
  const file = encodeAvro(record('t', fields, { namespace: 'own' }), [{ a: { x: 1 }, b: { y: 'b' }, c: { x: 2 } }])
  expect(await rowsOf(file, { format })).toEqual(["{'a': {'x': 1}, 'b': {'y': b}, 'c': {'x': 2}}"])
})

test('a type that contains itself is refused by name', async () => {
  const file = encodeAvro(record('node', { next: ['null', 'node'] }), [{ next: null }])
  await expect(source(file, { format })).rejects.toThrow('/source/0: its type node contains itself')
})

test('a value that does not fit is named by its row, and a file without rows adds none', async () => {
  const options = { format, schema: 'c smallint' }
  expect(await rowsOf([column('long'), column('long', 1n)], options)).toEqual(["{'c': 1}"])
  await expect(rowsOf(column('long', 1n, 40_000n), options)).rejects.toThrow(
    '/source/0: in row 2, column c holds 40000',
  )
})

test('an input for the page engine knows its rows', async () => {
  const { reader, files, target } = await source(column('int', 1, 2, 3), { format })
  expect((await reader.inputOf(files[0], target)).rowCount).toBe(3)
})

test('in place, a timestamp has a zone only where the file says so', async () => {
  const file = column(logical('long', 'timestamp-micros'), 5n)
  const adopted = await source(file, { format, inPlace: true })
  expect(adopted.schema).toBe('c timestamp_ntz')
  expect(await adopted.adopt()).toMatchObject({ format: 'AVRO', recordCount: 1, splitOffsets: undefined })
  await expect((await source(file, { format })).adopt()).rejects.toThrow(
    'which Iceberg Java cannot read as timestamptz',
  )
})

test.each([
  [{ type: 'enum', name: 'e', symbols: ['A'] }, 'A'],
  [logical('string', 'uuid'), 'a'],
  [logical('long', 'local-timestamp-micros'), 1n],
])('%j cannot stay in place', async (type, value) => {
  const adopting = source(column(type, value), { format, inPlace: true }).then((file) => file.adopt())
  await expect(adopting).rejects.toThrow(/^\/source\/0: it cannot stay in place: .* without --in-place$/)
})
