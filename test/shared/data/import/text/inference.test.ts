import { describe, expect, test } from 'vitest'
import { inferred } from './support.ts'

test.each([
  ['bigint', '1', '-9223372036854775808', ''],
  ['decimal(38,0)', '1', '9223372036854775808'],
  ['string', '1', '1'.repeat(39)],
  ['string', '1', '007'],
  ['string', '1', '+4930123'],
  ['string', '1', '12E3'],
  ['string', '1', ' 2'],
  ['string', '1', 'true'],
  ['double', '1', '0.30000000000000004', '1.0E-300', 'NaN'],
  ['decimal(38,1)', '0.5', '9007199254740993'],
  ['decimal(38,17)', '0.12345678901234567'],
  ['string', '0.12345678901234567', 'NaN'],
  ['double', '1.9999999999999998E23', '2.82879384806159008E17'],
  ['string', '1.0e999'],
  ['boolean', 'true', 'FALSE'],
  ['date', '2025-02-01'],
  ['string', '2025-02-01', '2025-02-30'],
  ['timestamp_ntz', '2025-02-01 10:00:00.123456'],
  ['timestamp', '2025-02-01T10:00:00.000Z'],
  ['string', '2025-02-01T10:00:00+02:00'],
  ['string', '2025-02-01T10:00:00Z', '2025-02-01T10:00:00'],
  ['string', '2025-02-01 10:00:00.1234567'],
  ['string', ''],
])('%s for %j and %j, each in a file of its own', async (type, ...values) => {
  const { schema, rows } = await inferred(
    'csv',
    values.map((value) => `n,v\n1,${value}\n`),
  )
  expect([schema, rows.length]).toEqual([`n bigint, v ${type}`, values.length])
})

describe('a header', () => {
  test.each([
    ['above numbers', '\ufeffid, first name\r\n1,a\r\n', {}, 'id bigint, `first name` string', 1],
    ['none', '1,a\n2,b\n', {}, '_c0 bigint, _c1 string', 2],
    ['none, with nulls first', 'a,\nb,2\n3,4\n', {}, '_c0 string, _c1 bigint', 3, 0],
    ['the same in each file', ['a,b\nx,y\n', 'a,b\nz,w\n'], {}, 'a string, b string', 2],
    ['stated', 'title\n2019,2020\nx,y\n', { skipHeaderLines: 2 }, '`2019` string, `2020` string', 1],
    ['below a title', 'title\na,b\n1,y\n', { skipHeaderLines: 1 }, 'a bigint, b string', 1],
    ['below a padded title', 'title,\na,b\n1,y\n', { skipHeaderLines: 1 }, 'a bigint, b string', 1],
    ['denied', 'a,b\n1,y\n', { skipHeaderLines: 0 }, '_c0 string, _c1 string', 2],
    ["never in Hive's text", 'a\x01b\nx\x01y\n', {}, '_c0 string, _c1 string', 2],
    ['with a gap', ',a,\n0,1,\n', {}, '_c0 bigint, a bigint', 1],
    ['that differs between files', ['a,b\n', 'B,a\nx,1\n', 'c,a,b\n1,2.5,y\n'], {}, 'B string, a double, c bigint', 2],
    ['in only some files', ['a,b\n1,x\n', '2.5,y\n'], {}, 'a double, b string', 2],
  ])('%s', async (_, contents, options, schema, count, skipHeaderLines = options.skipHeaderLines) => {
    const found = await inferred('csv', contents, { ...options, skipHeaderLines })
    expect([found.schema, found.rows.length]).toEqual([schema, count])
  })

  test.each([
    ['a,b\nx,y\n', 'may be a header or a row'],
    ['a,NA\nb,1\n', 'may be a header or a row'],
    ['title\na,b\n', 'begins with a title'],
    ['a;b\n1;2,5\n', "separated by ';'"],
    ['a,A\n1,2\n', 'the name "A" twice'],
    [['1,2\n', '1,2,3\n'], '/in/1.csv: it has no header and 3 fields'],
    ['\n', 'no values to infer'],
  ])('%j is refused', (contents, message) => expect(inferred('csv', contents)).rejects.toThrow(message))
})

test('JSON is merged over all files, and mixed values keep their text', async () => {
  const { schema, rows } = await inferred('json', [
    '{"id":1,"code":"12","mixed":1.50,"s":{"a":[]},"none":null,"empty":{}}\n',
    '{"ID":18446744073709551615,"mixed":{"x":1},"s":{"A":[1.5,"NaN"],"b":"2025-02-01"}}\n',
  ])
  expect(schema).toBe(
    'id decimal(38,0), code string, mixed string, s struct<a:array<double>,b:date>, none string, empty map<string,string>',
  )
  expect(rows.map((row) => row.slice(0, 3))).toEqual([
    ['1', '12', '1.50'],
    ['18446744073709551615', null, '{"x":1}'],
  ])
})

test('an object whose keys are data is a map, and a row of that kind is refused', async () => {
  const objects = Array.from({ length: 10_001 }, (_, i) => `{"k${i}":${i}}`)
  const { schema, rows } = await inferred('json', objects.map((object) => `{"m":${object}}\n`).join(''))
  expect([schema, rows[0]]).toEqual(['m map<string,string>', ['{k0=0}']])
  await expect(inferred('json', objects.join('\n'))).rejects.toThrow('line 10001: the files have more than 10000 keys')
})
