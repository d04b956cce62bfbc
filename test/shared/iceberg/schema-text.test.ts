import fc from 'fast-check'
import { expect, test } from 'vitest'
import { columnsOf, typeName } from '../../../shared/iceberg/schema.ts'
import { formatSchemaText, parseSchemaText, withFreshIds } from '../../../shared/iceberg/schema-text.ts'

test("pasted DDL gives Iceberg's types, with ids in Java's order", () => {
  const { fields, limits } = parseSchemaText(`(\r
    \`user \`\`id\`\`\` BIGINT NOT NULL COMMENT 'it\\'s, (odd)', -- a remark
    s Struct< a : TinyInt comment "x", b:ARRAY<varchar(10)> >,
    m map<char(2), decimal( 10 , 2 )>,
    größe double precision, at timestamp, wall timestamp_ntz, comment decimal,
  );`)
  const described = columnsOf(fields).map(
    ({ id, path, type, required }) => `${id} ${path.join('.')} ${typeName(type)}${required ? '!' : ''}`,
  )
  expect(described).toEqual([
    '1 user `id` long!',
    '2 s struct',
    '8 s.a int',
    '9 s.b list',
    '10 s.b.element string',
    '3 m map',
    '11 m.key string!',
    '12 m.value decimal(10, 2)',
    '4 größe double',
    '5 at timestamptz',
    '6 wall timestamp',
    '7 comment decimal(10, 0)',
  ])
  expect(Object.fromEntries(limits)).toEqual({
    8: { declared: 'tinyint', bits: 8 },
    10: { declared: 'varchar(10)', maxLength: 10, isPadded: false },
    11: { declared: 'char(2)', maxLength: 2, isPadded: true },
  })
})

test('a struct stands for its fields', () => {
  expect(parseSchemaText('struct<id:int,name:string>')).toEqual(parseSchemaText('id int, name string'))
})

test.each(
  [
    ['', 'at its end: a column name is needed'],
    ['id int name string', 'character 8 ("name string"): a comma is needed'],
    ['id int,\n name strng', 'line 2, character 7 ("strng"): "strng" is not a type'],
    ['id int, ID long', 'the name "ID" is there twice'],
    ['first-name string', 'goes in backticks'],
    ['a array<int', '">" is needed'],
    ['a struct<>', 'a column name is needed'],
    ['a decimal(39,2)', 'precision from 1 to 38'],
    ['a char', 'a length is needed'],
    ['(a int) stored as orc', 'nothing may follow'],
    ['(a int) PARTITIONED BY (dt date)', 'partition columns go in the same list'],
    ['a int PARTITIONED BY (dt date)', 'character 7 ("PARTITIONED BY (dt date)"): partition columns'],
    ['CREATE EXTERNAL TABLE t (a int)', 'only the columns'],
    ['a timestamp(3)', 'timestamp takes nothing in parentheses'],
    [`a ${'array<'.repeat(200)}`, 'nested more than 100 deep'],
  ].map(([text, message]) => [message, text]),
)('a mistake is named: %s', (message, text) => {
  expect(() => parseSchemaText(text)).toThrow(
    expect.objectContaining({ name: 'UsageError', message: expect.stringContaining(message) }),
  )
})

test('what is printed parses back', () => {
  const kinds =
    'boolean int long float double date time timestamp timestamptz timestamp_ns timestamptz_ns string uuid binary'
  const leaves = [
    ...kinds.split(' ').map((kind) => ({ kind })),
    { kind: 'decimal', precision: 38, scale: 3 },
    { kind: 'fixed', length: 4 },
  ]
  const names = fc.oneof(fc.string({ minLength: 1 }), fc.constantFrom('struct', 'not', 'null', 'comment', '--', 'é`'))
  const { fields } = fc.letrec((tie) => {
    const field = (name, required = fc.boolean()) =>
      fc.record({ id: fc.constant(0), name, required, type: tie('type') })
    const parts = (kind, ...all) => fc.tuple(...all).map((fields) => ({ kind, fields }))
    return {
      fields: fc.uniqueArray(field(names), { minLength: 1, maxLength: 3, selector: ({ name }) => name.toLowerCase() }),
      type: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(...leaves),
        tie('fields').map((fields) => ({ kind: 'struct', fields })),
        parts('list', field(fc.constant('element'))),
        parts('map', field(fc.constant('key'), fc.constant(true)), field(fc.constant('value'))),
      ),
    }
  })
  const check = fc.property(
    fields,
    (some) => void expect(parseSchemaText(formatSchemaText(some)).fields).toEqual(withFreshIds(some)),
  )
  fc.assert(check, { seed: 1, numRuns: 300 })
})
