import { describe, expect, test } from 'vitest'
import { FileError } from '../../../../../shared/base/errors.ts'
import { prolepticDay } from '../../../../../shared/base/julian.ts'
import { parquetSchema } from '../../../../../shared/data/parquet-layout.ts'
import { mergeParquet } from '../../../../../shared/parquet/merge.ts'
import { duckdb, parquet, rowsOf, source } from './support.ts'

const column = (expression: string, options?: string) => parquet(`SELECT ${expression} AS c`, options)

describe('inference', () => {
  test.each([
    ['(-128)::TINYINT', 'int', '-128'],
    ['65535::USMALLINT', 'int', '65535'],
    ['4294967295::UINTEGER', 'bigint', '4294967295'],
    ['18446744073709551615::UBIGINT', 'decimal(20,0)', '18446744073709551615'],
    ["'1969-12-31 23:59:59.999'::TIMESTAMP_MS", 'timestamp_ntz', "'1969-12-31 23:59:59.999'"],
    ["'1969-12-31 23:59:59.999999'::TIMESTAMP_NS", 'timestamp_ntz', "'1969-12-31 23:59:59.999999'"],
    ["'2025-02-01 00:00:00Z'::TIMESTAMPTZ", 'timestamp', "'2025-02-01 00:00:00+00'"],
    ["'[1]'::JSON", 'string', "'[1]'"],
    ["[{'a': MAP {1: 2.5}}]", 'array<struct<a:map<int,decimal(2,1)>>>', "[{'a': {1=2.5}}]"],
  ])('%s is %s', async (expression, type, value) => {
    const read = await source(await column(expression))
    expect(read.schema.replaceAll(/(?<=[:,]) /g, '')).toBe(`c ${type}`)
    expect(await read.rows()).toEqual([`{'c': ${value}}`])
  })

  test.each([
    ['1::INT', '3000000000::BIGINT', 'bigint', '1', '3000000000'],
    ['16777217::INT', '0.5::FLOAT', 'double', '16777217.0', '0.5'],
    ['123.4::DECIMAL(4,1)', '-0.001::DECIMAL(3,3)', 'decimal(6,3)', '123.400', '-0.001'],
    ['-9223372036854775807::BIGINT', '0.5::DECIMAL(2,1)', 'decimal(20,1)', '-9223372036854775807.0', '0.5'],
    [
      "DATE '2025-02-01'",
      "TIMESTAMP '2025-02-01 01:00:00'",
      'timestamp_ntz',
      "'2025-02-01 00:00:00'",
      "'2025-02-01 01:00:00'",
    ],
  ])('%s and %s widen to %s', async (a, b, type, ...values) => {
    const read = await source([await column(a), await column(b)])
    expect(read.schema).toBe(`c ${type}`)
    expect(await read.rows()).toEqual(values.map((value) => `{'c': ${value}}`))
  })

  test('a conflict names the file that widened the type, and the one that does not fit', async () => {
    const files = await Promise.all(
      ['1::INT', '1::BIGINT', '1::INT', '1::DOUBLE'].map((value) => column(`{'x': ${value}}`)),
    )
    await expect(source(files)).rejects.toThrow('/source/3: column c.x is double here and long in /source/1')
  })

  test('a file without rows adds its columns, and changes no type', async () => {
    const read = await source([await parquet("SELECT 'x' AS c, 1 AS d LIMIT 0"), await column('7')])
    expect(read.schema).toBe('c int, d int')
    expect(await read.rows()).toEqual(["{'c': 7, 'd': NULL}"])
  })

  test('a type that Iceberg lacks is named, and can be left out', async () => {
    const file = await parquet('SELECT 1 AS id, INTERVAL 1 DAY AS c')
    await expect(source(file)).rejects.toThrow('/source/0: column c has a type that Iceberg lacks: INTERVAL')
    expect(await rowsOf(file, { schema: 'id int', leavesOutOthers: true })).toEqual(["{'id': 1}"])
  })
})

describe('matching', () => {
  test('names decide, in any letter case, at any depth and against field ids', async () => {
    const read = await source([
      await parquet("SELECT 1 AS a, 2 AS b, [{'x': 3}] AS l", 'FIELD_IDS {a: 2, b: 1}'),
      await parquet('SELECT [{\'Y\': 6, \'X\': 5}, NULL] AS "L", 4 AS "B"'),
    ])
    expect(await read.rows()).toEqual([
      "{'a': 1, 'b': 2, 'l': [{'x': 3, 'Y': NULL}]}",
      "{'a': NULL, 'b': 4, 'l': [{'x': 5, 'Y': 6}, NULL]}",
    ])
  })

  test('another column stops the import, unless the columns were listed', async () => {
    const file = await column("{'a': 1, 'b': 2}")
    await expect(rowsOf(file, { schema: 'c struct<a:int>' })).rejects.toThrow(
      '/source/0: its column c.b is not in the table',
    )
    const read = await source(file, { schema: 'c struct<a:int>', leavesOutOthers: true })
    expect(await read.rows()).toEqual(["{'c': {'a': 1}}"])
    expect([...read.warnings]).toEqual([expect.stringContaining('c.b')])
  })

  test('a file that would give only nulls is refused', async () => {
    const rows = rowsOf(await column('1'), { schema: 'id int', leavesOutOthers: true })
    await expect(rows).rejects.toThrow('none of its columns is in the schema: it has c')
  })

  test('a required column must be there, and have no null', async () => {
    const schema = 'c int not null, d int'
    await expect(rowsOf(await parquet('SELECT 1 AS d'), { schema })).rejects.toThrow(/lacks column c.*required/)
    await expect(rowsOf(await column('unnest([1, 2, NULL])'), { schema })).rejects.toThrow(
      'in row 3, column c has a null',
    )
  })

  test("a folder's value, even null, beats the file's", async () => {
    const file = await parquet("SELECT 1 AS id, 'own' AS dt, 5 AS n")
    const options = { schema: 'id int, dt int, n int', folder: { dt: 20250201, n: undefined } }
    expect(await rowsOf(file, options)).toEqual(["{'id': 1, 'dt': 20250201, 'n': NULL}"])
  })

  test("Hive's numbered columns go by position", async () => {
    const file = await parquet("SELECT 1 AS _col0, 'a' AS _col1")
    const options = { schema: 'dt int, id int, name string, later int', folder: { dt: 7 } }
    expect(await rowsOf(file, options)).toEqual(["{'dt': 7, 'id': 1, 'name': a, 'later': NULL}"])
  })

  test('an input for the page engine knows its rows, and is never skipped', async () => {
    const { reader, files, target, sink } = await source(await column("unnest(['a', 'b'])"), { schema: 'c int' })
    const input = await reader.inputOf(files[0], target)
    expect(input.rowCount).toBe(2)
    const merging = mergeParquet({ schema: parquetSchema(target.fields), inputs: [input] }, sink)
    await expect(merging).rejects.toThrow(new FileError('/source/0', 'column c is string, which cannot be read as int'))
  })

  test('a file that is cut short is named', async () => {
    const whole = await column('1')
    await expect(rowsOf([whole, whole.subarray(0, -3)], { schema: 'c int' })).rejects.toThrow(
      '/source/1: the file is damaged',
    )
  })
})

describe('values', () => {
  test.each([
    ['tinyint', '-128::INT', '-128', '128', 'holds 128, which does not fit tinyint'],
    ['int', '-2147483648::BIGINT', '-2147483648', '2147483648', 'holds 2147483648, which does not fit int'],
    ['bigint', '5::UBIGINT', '5', '9223372036854775808', 'holds 9223372036854775808, which does not fit'],
    ['bigint', '3::DOUBLE', '3', '3.5', 'holds 3.5, which does not fit'],
    ['float', '0.5::DOUBLE', '0.5', '0.1', 'holds 0.1, which does not fit float'],
    ['double', '9007199254740992::BIGINT', '9007199254740992.0', '9007199254740993', 'holds 9007199254740993'],
    ['decimal(4,1)', '-1.5::DECIMAL(30,3)', '-1.5', '-1.55', 'holds -1.550, which does not fit decimal(4, 1)'],
    ['decimal(4,3)', '9.9::DECIMAL(4,1)', '9.900', '10', 'holds 10.0, which does not fit'],
    ['varchar(2)', "'é😀'", 'é😀', "'abc'", 'holds 3 characters, which do not fit varchar(2)'],
    ['char(3)', "'é'", "'é  '", "'abcd'", 'holds 4 characters, which do not fit char(3)'],
    ['string', "'\\xC3\\xA9'::BLOB", 'é', "'\\xC3'::BLOB", 'holds bytes that are not UTF-8'],
    [
      'timestamp_ntz',
      "'1900-01-01'::TIMESTAMP_NS",
      "'1900-01-01 00:00:00'",
      "'1900-01-01 00:00:00.0000001'::TIMESTAMP_NS",
      'holds a time finer',
    ],
  ])('%s takes %s, and names the row of one that does not fit', async (type, good, read, bad, problem) => {
    const schema = `c ${type}`
    expect(await rowsOf(await column(good), { schema })).toEqual([`{'c': ${read}}`])
    const [[stored]] = await duckdb.query(`SELECT typeof(${good})`)
    const query = `SELECT CASE WHEN i % 3 = 0 THEN NULL WHEN i IN (4999, 5002) THEN (${bad})::${stored} ELSE ${good} END AS c FROM range(6000) t(i)`
    const rows = rowsOf(await parquet(query, 'COMPRESSION uncompressed, ROW_GROUP_SIZE 2048'), { schema })
    await expect(rows).rejects.toThrow(`/source/0: in row 5000, column c ${problem}`)
  })

  test('a value in a list is named by its row', async () => {
    const file = await column('unnest([[1, 2, 3], [], NULL, [4, 300], [400]])')
    await expect(rowsOf(file, { schema: 'c array<tinyint>' })).rejects.toThrow(
      'in row 4, column c.list.element holds 300',
    )
  })

  test('a column is named as its file spells it', async () => {
    const rows = rowsOf(await parquet('SELECT 300 AS "Unit Price"'), { schema: '`unit price` tinyint' })
    await expect(rows).rejects.toThrow('in row 1, column Unit Price holds 300')
  })

  test('pages are copied, also where their values are checked', async () => {
    const file = await parquet('SELECT (i * 7)::INT AS a, i::INT AS b FROM range(10000) t(i)')
    const { reader, files, target, sink } = await source(file, { schema: 'B smallint, A int' })
    expect((await reader.write(files, target, sink)).pages).toEqual({ spliced: 2, remapped: 0, recoded: 0 })
    await expect(rowsOf(file, { schema: 'a smallint, b int' })).rejects.toThrow('in row 4683, column a holds 32774')
  })

  test('the zone turns a wall clock into an instant, and back', async () => {
    const options = { schema: 'wall timestamp, instant timestamp_ntz', timeZone: 'Europe/Berlin' }
    const at = (time) => parquet(`SELECT TIMESTAMP '${time}' AS wall, TIMESTAMPTZ '${time}Z' AS instant`)
    expect(await rowsOf([await at('2025-03-30 00:59:59.5'), await at('2025-03-30 03:00:00')], options)).toEqual([
      "{'wall': '2025-03-29 23:59:59.5+00', 'instant': '2025-03-30 01:59:59.5'}",
      "{'wall': '2025-03-30 01:00:00+00', 'instant': '2025-03-30 05:00:00'}",
    ])
    await expect(rowsOf(await at('2025-03-30 02:30:00'), options)).rejects.toThrow('the clocks of Europe/Berlin skip')
  })
})

describe('old calendars', () => {
  const written = (keys: string) =>
    parquet("SELECT DATE '1000-01-06' AS d, TIMESTAMPTZ '1000-01-06 12:00:00Z' AS ts", `KV_METADATA {${keys}}`)
  const row = (d, t) => [`{'d': 1000-01-0${d}, 'ts': '1000-01-0${t} 12:00:00+00'}`]

  test.each([
    ["'org.apache.spark.version': '3.5.0'", 6, 6],
    [
      "'org.apache.spark.version': '3.5.0', 'org.apache.spark.legacyDateTime': '', 'org.apache.spark.timeZone': 'UTC'",
      1,
      1,
    ],
    ["'writer.date.proleptic': 'false'", 1, 6],
    ["'writer.date.proleptic': 'true'", 6, 6],
  ])('a file with %s', async (keys, d, t) => {
    expect(await rowsOf(await written(keys))).toEqual(row(d, t))
  })

  test('each file has its own calendar, and old times need a zone', async () => {
    const files = [await written("'a': 'b'"), await written("'org.apache.spark.version': '2.4.8'")]
    await expect(rowsOf(files)).rejects.toThrow(/source\/1: in row 1, column ts .* --time-zone/)
    expect(await rowsOf(files, { timeZone: 'UTC' })).toEqual([...row(6, 6), ...row(1, 1)])
  })

  test('days keep their year, month and day', () => {
    const day = (text) => Date.parse(text) / 86_400_000
    expect([-719_164, -141_428, -141_427].map(prolepticDay)).toEqual(
      ['0001-01-01', '1582-10-04', '1582-10-15'].map(day),
    )
  })
})
