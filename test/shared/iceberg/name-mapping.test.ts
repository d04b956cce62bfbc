import { expect, test } from 'vitest'
import { nameMappingText } from '../../../shared/iceberg/name-mapping.ts'
import { parseSchemaText } from '../../../shared/iceberg/schema-text.ts'

const mapping = (schema, existing?) =>
  JSON.parse(nameMappingText(parseSchemaText(schema).fields, existing && JSON.stringify(existing)))
const entry = (id, names, fields?) => ({ 'field-id': id, names, ...(fields && { fields }) })

test('every field is mapped, at any depth', () => {
  expect(mapping('m map<string,array<int>>')).toEqual([
    entry(1, ['m'], [entry(2, ['key']), entry(3, ['value'], [entry(4, ['element'])])]),
  ])
})

test('an existing mapping keeps its names and dropped fields, and gains the new ones', () => {
  const existing = [entry(1, ['old', 'OLD']), entry(9, ['dropped']), entry(2, ['s'], [entry(3, ['x'])])]
  expect(mapping('id int, s struct<x:int,y:int>', existing)).toEqual([
    entry(1, ['old', 'OLD', 'id']),
    entry(9, ['dropped']),
    entry(2, ['s'], [entry(3, ['x']), entry(4, ['y'])]),
  ])
})

test('a name stays with the field that older files mean by it', () => {
  expect(mapping('id int', [entry(9, ['id'])])).toEqual([entry(9, ['id']), entry(1, [])])
})

test('a complete mapping is returned as it was spelled', () => {
  const text = '[ {\n  "field-id" : 1,\n  "names" : [ "id" ]\n} ]'
  expect(nameMappingText(parseSchemaText('id int').fields, text)).toBe(text)
})
