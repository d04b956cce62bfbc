// Columns that no writer at hand makes, given as the reader would give them. hyparquet reads the result.
import { parquetReadObjects } from 'hyparquet'
import { describe, expect, test } from 'vitest'
import { orcRows } from '../../../../shared/data/orc/orc-rows.ts'
import { shapesOf } from '../../../../shared/data/orc/shape.ts'
import { tableShapes } from '../../../../shared/data/orc/table-shapes.ts'
import { TRANSIT_SETTINGS } from '../../../../shared/data/transit.ts'
import { convertedFile } from '../../../../shared/parquet/converted-file.ts'

function rootOf(...columns) {
  const leaf = ({ name = 'v', kind, ...attributes }, i) => {
    return {
      id: i + 1,
      kind,
      name,
      path: name,
      children: [],
      maxLength: 3,
      attributes: new Map(Object.entries(attributes)),
    }
  }
  return { id: 0, kind: 'struct', name: '', path: '', attributes: new Map(), children: columns.map(leaf) }
}

/** Shapes a file of one column without ids, under a table in which it has this type. */
function under(kind, type, required = false) {
  const table = { columns: new Map([[7, { id: 7, type, required }]]), nameMapping: [{ names: ['v'], fieldId: 7 }] }
  return tableShapes(rootOf({ kind }), table)
}

async function read(shapes, column, readAs = 'iceberg') {
  const count = column.seconds?.length ?? column.strings.offsets.length - 1
  const rows = column.present?.length ?? count
  const file = { batches: () => [{ rows, columns: [undefined, { entries: rows, count, ...column }] }] }
  const { held } = await convertedFile(orcRows(file, shapes, { readAs }), TRANSIT_SETTINGS, Infinity)
  const same = (value) => value
  const parsers = { timestampFromMicroseconds: same, timestampFromNanoseconds: same }
  return (await parquetReadObjects({ file: held.slice().buffer, parsers })).map(({ v }) => v)
}

const times = (...pairs) => ({
  form: 'timestamp',
  seconds: Float64Array.from(pairs, ([seconds]) => seconds),
  nanos: Int32Array.from(pairs, ([, nanos]) => nanos),
})
const texts = (...values) => ({
  form: 'bytes',
  strings: {
    bytes: Buffer.from(`>${values.join('')}`),
    offsets: Int32Array.from([...values, ''], (_, i) => 1 + values.slice(0, i).join('').length),
  },
})

describe('timestamps', () => {
  const [least, most] = [
    [-9_223_372_037, 145_224_192],
    [9_223_372_036, 854_775_807],
  ]

  test('are exact to the ends of a column of nanoseconds, and refused beyond', async () => {
    const shapes = under('timestamp', { kind: 'timestamp_ns' })
    expect(await read(shapes, times(least, most, [-1, 999_999_999]))).toEqual([-(2n ** 63n), 2n ** 63n - 1n, -1n])
    await expect(read(shapes, times([most[0], most[1] + 1]))).rejects.toThrow(
      'column v holds a value outside the range',
    )
  })

  test('are never cut to microseconds', async () => {
    const shapes = under('instant', { kind: 'timestamptz' })
    expect(await read(shapes, times([253_402_300_799, 999_999_000]))).toEqual([253_402_300_799_999_999n])
    await expect(read(shapes, times([0, 1]))).rejects.toThrow(
      'column v holds a timestamp that is finer than a microsecond',
    )
  })

  test('keep the nanoseconds of any year as INT96', async () => {
    const shapes = shapesOf(rootOf({ kind: 'timestamp' }), () => ({ isInt96: true }))
    expect(await read(shapes, times([253_402_300_799, 999_999_999], [-62_135_596_800, 1]))).toEqual([
      253_402_300_799_999_999_999n,
      -62_135_596_799_999_999_999n,
    ])
  })
})

test("binary takes the table's fixed length, and a value of another is refused", async () => {
  const shapes = under('binary', { kind: 'fixed', length: 2 })
  expect((await read(shapes, texts('ab', 'cd'))).map((bytes) => Buffer.from(bytes).toString())).toEqual(['ab', 'cd'])
  await expect(read(shapes, texts('a', 'bcd'))).rejects.toThrow(
    'column v holds a value of 1 bytes, where its type has 2',
  )
})

test("a char is refused only where it is padded, and read as a table's", async () => {
  const shapes = under('char', { kind: 'string' })
  expect(await read(shapes, texts('a b', ''))).toEqual(['a b', ''])
  await expect(read(shapes, texts('abc', 'a  '))).rejects.toThrow('column v is a char(3) with padded values')
  expect(await read(shapes, texts('a  '), 'hive')).toEqual(['a  '])
  expect(await read(under('varchar', { kind: 'string' }), texts('a  '))).toEqual(['a  '])
})

test('a null in a required column is refused', async () => {
  const column = { ...texts('a'), present: Uint8Array.of(0, 1) }
  expect(await read(under('string', { kind: 'string' }), column)).toEqual([null, 'a'])
  await expect(read(under('string', { kind: 'string' }, true), column)).rejects.toThrow('column v has a null where')
})

test.each([
  ['short', 'long', 'smallint'],
  ['long', 'int', 'bigint'],
  ['timestamp', 'timestamptz', 'timestamp'],
  ['instant', 'timestamp', 'timestamp with local time zone'],
  ['date', 'timestamp', 'date'],
  ['string', 'binary', 'string'],
  ['binary', 'string', 'binary'],
])('%s is not read as %s', (stored, kind, name) => {
  expect(() => under(stored, { kind })).toThrow(
    `column v is stored as ORC's ${name}, which Iceberg Java does not read as ${kind}`,
  )
})

test.each([
  [[{ kind: 'union' }], 'column v is a union'],
  [[{ kind: 'struct' }], 'column v has no field'],
  [[{ kind: 'int', 'iceberg.id': '1.5' }], 'column v has "1.5" for its iceberg.id'],
  [['_col0', '_col1'].map((name) => ({ name, kind: 'int' })), 'its columns are named _col0'],
])('a file with %o is left alone', (columns, reason) => {
  expect(() => tableShapes(rootOf(...columns), {})).toThrow(reason)
})
