import fc from 'fast-check'
import { expect, test } from 'vitest'
import { imported, json } from './support.ts'

const PEOPLE = 'id int, name string'

test.each([
  ['clean', '{"id":1,"name":"Ann"}\n{"id":2}\n'],
  ['a byte order mark, CRLF and empty lines', '\ufeff\r\n{"id":1,"name":"Ann"}\r\n \r\n{"id":2}'],
  ['CR', '{"id":1,"name":"Ann"}\r{"id":2}\r'],
  ['spaces, order and case', ' { "NAME" : "\\u0041nn" ,\t"\\u0069d": "1" } \n{"Id":2.0,"name":null,"other":null}\n'],
  ['objects with no line breaks', '{"id":1,"name":"Ann"}{"id":2}'],
  ['an array on a line', '[{"id":1,"name":"Ann"}, {"id":2}]\n[]\n'],
])('%s', async (_, text) => {
  expect(await json(text, PEOPLE)).toEqual([
    ['1', 'Ann'],
    ['2', null],
  ])
})

test('values stay exact', async () => {
  const values = [
    ['bigint', '-9223372036854775807', '-9223372036854775807'],
    ['decimal(38,10)', '1234567890123456789012345678.0123456789', '1234567890123456789012345678.0123456789'],
    ['decimal(20,2)', '-1.5', '-1.50'],
    ['double', '"NaN"', 'nan'],
    ['double', '-Infinity', '-inf'],
    ['float', '-0.0', '-0.0'],
    ['binary', '"/wA="', '\\xFF\\x00'],
    ['timestamp', '"1969-12-31T23:59:59.999+01:00"', '1969-12-31 22:59:59.999+00'],
    ['string', '"\\ud83d\\ude00\\n\\\\"', '😀\n\\'],
    ['string', '{"a": [1.10, 12345678901234567890]}', '{"a": [1.10, 12345678901234567890]}'],
    ['map<int,string>', '{"10":"a","2":null}', '{10=a, 2=NULL}'],
    ['map<string,int>', '{"__proto__":1,"a":2,"A":3}', '{__proto__=1, a=2, A=3}'],
    ['uuid', '"f79c3e09-677c-4bbd-a479-3f349cb785e7"', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
  ]
  const line = `{${values.map(([, text], i) => `"c${i}":${text}`)}}`
  expect(await json(line, values.map(([type], i) => `c${i} ${type}`).join())).toEqual([values.map((each) => each[2])])
})

test('any nesting comes back, with nulls and empties at each depth', async () => {
  // Each type has its spelling, and values as JSON and as DuckDB prints them.
  const orNull = (values) => fc.oneof(fc.constant(['null', 'NULL']), values, values)
  const joined = (parts, side, name) => parts.map((part, i) => name(i) + part[side]).join(', ')
  const items = (inner) => fc.array(orNull(inner), { maxLength: 3 })
  const { type } = fc.letrec((tie) => ({
    type: fc.oneof(
      { maxDepth: 4 },
      fc.constant(['int', fc.nat(99).map((n) => [`${n}`, `${n}`])]),
      tie('type').map(([name, inner]) => [
        `array<${name}>`,
        items(inner).map((all) => [0, 1].map((side) => `[${joined(all, side, () => '')}]`)),
      ]),
      tie('type').map(([name, inner]) => [
        `map<string,${name}>`,
        items(inner).map((all) => [`{${joined(all, 0, (i) => `"k${i}":`)}}`, `{${joined(all, 1, (i) => `k${i}=`)}}`]),
      ]),
      fc
        .tuple(tie('type'), tie('type'))
        .map(([a, b]) => [
          `struct<f0:${a[0]} not null,f1:${b[0]}>`,
          fc
            .tuple(a[1], orNull(b[1]))
            .map((all) => [`{${joined(all, 0, (i) => `"f${i}":`)}}`, `{${joined(all, 1, (i) => `'f${i}': `)}}`]),
        ]),
    ),
  }))
  for (const [name, values] of fc.sample(type, { seed: 5, numRuns: 40 })) {
    const rows = fc.sample(orNull(values), { seed: 6, numRuns: 30 })
    const found = await json(rows.map(([text]) => `{"v":${text}}\n`).join(''), `v ${name}`)
    expect(
      found.map(([value]) => value ?? 'NULL'),
      name,
    ).toEqual(rows.map(([, printed]) => printed))
  }
})

test('a changed line is taken only if it is still JSON', async () => {
  const line = '{"a":[1,-0.5e3,true,null,{"b":"c\\"\\u00e9"}],"n":10,"s":""}'
  let refused = 0
  for (let at = 0; at < line.length; at++) {
    for (const char of ['', '"', ',', '0', '}', '\\']) {
      const text = line.slice(0, at) + char + line.slice(at + 1)
      try {
        JSON.parse(text)
      } catch {
        await expect(json(text, 'a string, n string', { leavesOutOthers: true }), text).rejects.toThrow(
          '/in/0.json: line 1',
        )
        refused++
      }
    }
  }
  expect(refused).toBeGreaterThan(200)
})

test("the folders' values beat the file's", async () => {
  expect(await json('{"id":1,"NAME":[5]}\n{"id":2}', PEOPLE, { given: { name: 'x' } })).toEqual([
    ['1', 'x'],
    ['2', 'x'],
  ])
})

test('keys that the user did not list are left out, and only so many are named', async () => {
  const text = Array.from({ length: 100 }, (_, i) => `{"s":{"a":${i},"k${i}":[1]}}\n`).join('')
  const { rows, warnings } = await imported('json', text, { schema: 's struct<a:int>', leavesOutOthers: true })
  expect([rows.length, rows[99], warnings.length]).toEqual([100, ["{'a': 99}"], 21])
  expect(warnings[0]).toContain('"s.k0"')
})

test.each(
  [
    ['{"id":1}\n\n{"s":{"a":[1,128]}}', 'line 3, column s.a.element: "128" does not fit tinyint'],
    ['{"id":1,"ID":2}', 'column id: its key is there twice'],
    ['{"m":{"1":1,"01":2}}', 'column m.key: the key "01" is there twice'],
    ['{"id":[1]}', 'column id: "[1]" is not of the type int'],
    ['{"s":"x"}', 'column s: the string "x" is not an object'],
    ['{"name":"\\ud800"}', 'half of a surrogate pair'],
    ['{"age":1}', 'column "age": the table has no such column'],
    ['{"id":1}\n{"name":"An', 'line 2: the line ends inside a value. The file is cut off'],
    ['{\n  "id": 1\n}\n', 'does not have each object on one line'],
    ['{"name":"a\n"}', 'line 1: the line ends inside'],
    ["{'id':1}", 'a key in double quotes is needed'],
    ['null', 'an object is needed'],
    [`{"name":${'['.repeat(101)}`, 'nested more than 100 deep'],
  ].map(([text, message]) => [message, text]),
)('a fault is named: %s', (message, text) =>
  expect(json(text, `${PEOPLE}, s struct<a:array<tinyint>>, m map<int,int>`)).rejects.toThrow(message),
)
