// Converts an Avro schema to Parquet columns, and back.

import type { AvroField, AvroType } from '../../avro/schema.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { decimalBytes, sanitizeName } from '../../iceberg/schema.ts'
import type { LeafNode, SchemaNode } from '../../parquet/schema.ts'
import { leafOf, plainLeafOf } from './leaf-types.ts'

/** A table's file has only the types that Iceberg's readers know. A plain one may have any. */
export type Origin = 'table' | 'plain'

/** One field of an Avro record, array or map. */
export type Shape = {
  node: SchemaNode
  /** The index of `null` in its union of two branches. Absent for a required field. */
  nullBranch: number | undefined
  /** Present for any other union. As a struct, it has a value only in the field of the branch that was picked. */
  union?: { branches: AvroType[]; isStruct: boolean }
} & (
  | { kind: 'leaf'; node: LeafNode; avro: AvroType }
  /** An array or a map has the fields of one item. A map's items are encoded as those of an array of pairs. */
  | { kind: 'record' | 'repeated'; fields: Shape[] }
)

function itemFields(
  avro: Extract<AvroType, { items: AvroType }>,
  origin: Origin,
): { type: 'LIST' | 'MAP'; fields: Shape[] } {
  const { logicalType, 'element-id': elementId, 'key-id': keyId, 'value-id': valueId } = avro.attributes ?? {}
  if (avro.kind === 'map') {
    const fields = [shapeOf('key', keyId, { kind: 'string' }, origin), shapeOf('value', valueId, avro.items, origin)]
    return { type: 'MAP', fields }
  }
  if (logicalType === 'map' && avro.items.kind === 'record' && avro.items.fields.length === 2) {
    return {
      type: 'MAP',
      fields: avro.items.fields.map(({ id, type }, i) => shapeOf(i === 0 ? 'key' : 'value', id, type, origin)),
    }
  }
  return { type: 'LIST', fields: [shapeOf('element', elementId, avro.items, origin)] }
}

/** Reads a union as Spark does: as its one type, as the wider of two numbers, or as a struct with a field for each type. */
function unionShape(name: string, fieldId: number | undefined, branches: AvroType[]): Shape {
  const types = branches.filter(({ kind }) => kind !== 'null')
  const nullAt = branches.findIndex(({ kind }) => kind === 'null')
  if (branches.length - types.length > 1) throw new RangeError('its schema has a union with null in it twice')
  const kinds = types.map(({ kind, attributes }) => attributes?.logicalType ?? kind).sort()
  const wider = ({ 'int,long': 'long', 'double,float': 'double' } as const)[kinds.join()]
  const members = (): AvroType => ({
    kind: 'record',
    fields: types.map((type, i) => ({ name: `member${i}`, id: undefined, type: { kind: 'union', branches: [type] } })),
  })
  const isStruct = types.length > 1 && !wider
  const shape = shapeOf(
    name,
    fieldId,
    isStruct ? members() : wider ? { kind: wider } : (types[0] ?? branches[0]),
    'plain',
  )
  shape.node.repetition = 'OPTIONAL'
  return { ...shape, nullBranch: nullAt < 0 ? undefined : nullAt, union: { branches, isStruct } }
}

function shapeOf(name: string, fieldId: number | undefined, declared: AvroType, origin: Origin): Shape {
  if (typeof name !== 'string') throw new RangeError('its schema has a field without a name')
  const branches = declared.kind === 'union' ? declared.branches : [declared]
  const nullAt = branches.length === 2 ? branches.findIndex(({ kind }) => kind === 'null') : -1
  const avro = nullAt < 0 ? declared : branches[1 - nullAt]
  if (origin === 'plain' && avro === declared && avro.kind === 'union' && branches.length > 0)
    return unionShape(name, fieldId, branches)
  const nullBranch = nullAt < 0 ? undefined : nullAt
  const node = { name, fieldId, repetition: nullAt < 0 && avro.kind !== 'null' ? 'REQUIRED' : 'OPTIONAL' } as const
  if (avro.kind === 'record') {
    const fields = shapesOf(avro, origin)
    return { kind: 'record', nullBranch, fields, node: { ...node, children: fields.map((field) => field.node) } }
  }
  if (avro.kind !== 'array' && avro.kind !== 'map')
    return {
      kind: 'leaf',
      nullBranch,
      avro,
      node: { ...node, ...(origin === 'plain' ? plainLeafOf : leafOf)(name, avro) },
    }
  const { type, fields } = itemFields(avro, origin)
  const item = {
    name: type === 'LIST' ? 'list' : 'key_value',
    repetition: 'REPEATED',
    children: fields.map((field) => field.node),
  } as const
  return { kind: 'repeated', nullBranch, fields, node: { ...node, logicalType: { type }, children: [item] } }
}

/** Returns the shapes of a record's fields. One of the type null takes no bytes, and is left out of a table's file. */
export function shapesOf(record: AvroType, origin: Origin = 'table'): Shape[] {
  const isKept = ({ type }: AvroField) => type.kind !== 'null' || origin === 'plain'
  const fields = record.kind === 'record' ? record.fields.filter(isKept) : []
  if (fields.length === 0) throw new UnsupportedError('it has a record with no fields')
  return fields.map(({ name, id, type }) => shapeOf(name, id, type, origin))
}

function leafSchema({ physicalType, typeLength, logicalType: logical, fieldId }: LeafNode): unknown {
  const fixed = (size: number | undefined): object => ({ type: 'fixed', name: `fixed_${fieldId}`, size })
  switch (logical?.type) {
    case 'STRING':
      return 'string'
    case 'DATE':
      return { type: 'int', logicalType: 'date' }
    case 'TIME':
      return { type: 'long', logicalType: 'time-micros' }
    case 'TIMESTAMP':
      return {
        type: 'long',
        logicalType: `timestamp-${logical.unit.toLowerCase()}`,
        'adjust-to-utc': logical.isAdjustedToUTC,
      }
    case 'UUID':
      return { ...fixed(16), logicalType: 'uuid' }
    case 'DECIMAL':
      return {
        ...fixed(decimalBytes(logical.precision)),
        logicalType: 'decimal',
        precision: logical.precision,
        scale: logical.scale,
      }
  }
  if (physicalType === 'FIXED_LEN_BYTE_ARRAY') return fixed(typeLength)
  return {
    BOOLEAN: 'boolean',
    INT32: 'int',
    INT64: 'long',
    INT96: undefined,
    FLOAT: 'float',
    DOUBLE: 'double',
    BYTE_ARRAY: 'bytes',
  }[physicalType]
}

function typeSchema(node: SchemaNode): unknown {
  const wrapped = (schema: unknown): unknown => (node.repetition === 'OPTIONAL' ? ['null', schema] : schema)
  const logical = node.logicalType?.type
  if (logical !== undefined && !AVRO_TYPES.includes(logical)) {
    throw new UnsupportedError(`firn does not write the ${logical.toLowerCase()} column ${node.name} as Avro`)
  }
  if (!('children' in node)) return wrapped(leafSchema(node))
  if (logical === undefined) return wrapped(avroSchemaOf(`r${node.fieldId}`, node.children))
  const [item] = node.children
  const [first, second] = 'children' in item ? item.children : []
  if (logical === 'LIST') return wrapped({ type: 'array', items: typeSchema(first), 'element-id': first.fieldId })
  if (first.logicalType?.type === 'STRING') {
    return wrapped({ type: 'map', values: typeSchema(second), 'key-id': first.fieldId, 'value-id': second.fieldId })
  }
  return wrapped({
    type: 'array',
    logicalType: 'map',
    items: avroSchemaOf(`k${first.fieldId}_v${second.fieldId}`, [first, second]),
  })
}

const AVRO_TYPES = ['STRING', 'DATE', 'TIME', 'TIMESTAMP', 'UUID', 'DECIMAL', 'LIST', 'MAP']

/** Builds the Avro record for columns that `parquetSchema` laid out. */
export function avroSchemaOf(name: string, fields: SchemaNode[]): object {
  return {
    type: 'record',
    name,
    fields: fields.map((node) => ({
      name: sanitizeName(node.name),
      type: typeSchema(node),
      ...(node.repetition === 'OPTIONAL' && { default: null }),
      'field-id': node.fieldId,
    })),
  }
}
