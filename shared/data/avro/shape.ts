// Converts an Avro schema to Parquet columns, and back.

import type { AvroType } from '../../avro/schema.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { decimalBytes, type PrimitiveType, sanitizeName } from '../../iceberg/schema.ts'
import type { LeafNode, SchemaNode } from '../../parquet/schema.ts'
import { leafType } from '../parquet-layout.ts'

/** One field of an Avro record, array or map. */
export type Shape = {
  node: SchemaNode
  /** The index of `null` in its union of two branches. Absent for a required field. */
  nullBranch: number | undefined
} & (
  | { kind: 'leaf'; node: LeafNode; avro: AvroType }
  /** An array or a map has the fields of one item. A map's items are encoded as those of an array of pairs. */
  | { kind: 'record' | 'repeated'; fields: Shape[] }
)

function primitiveOf(avro: AvroType): PrimitiveType | undefined {
  const { logicalType, precision = 0, scale = 0, 'adjust-to-utc': adjusts } = avro.attributes ?? {}
  const isUtc = String(adjusts) === 'true'
  switch (`${avro.kind} ${logicalType ?? ''}`.trim()) {
    case 'bytes':
      return { kind: 'binary' }
    case 'int date':
      return { kind: 'date' }
    case 'long time-micros':
      return { kind: 'time' }
    case 'long timestamp-micros':
      return { kind: isUtc ? 'timestamptz' : 'timestamp' }
    case 'long timestamp-nanos':
      return { kind: isUtc ? 'timestamptz_ns' : 'timestamp_ns' }
    case 'fixed decimal':
    case 'bytes decimal':
      return precision >= 1 && precision <= 38 ? { kind: 'decimal', precision, scale } : undefined
  }
  if (avro.kind === 'fixed') {
    if (logicalType === 'uuid' && avro.size === 16) return { kind: 'uuid' }
    return logicalType === undefined && avro.size > 0 ? { kind: 'fixed', length: avro.size } : undefined
  }
  const kind = (['boolean', 'int', 'long', 'float', 'double', 'string'] as const).find((each) => each === avro.kind)
  return kind && logicalType === undefined ? { kind } : undefined
}

function leafOf(name: string, avro: AvroType): ReturnType<typeof leafType> {
  const { logicalType, 'adjust-to-utc': adjusts } = avro.attributes ?? {}
  const isAdjustedToUTC = String(adjusts) === 'true'
  if (avro.kind === 'long' && logicalType === 'timestamp-millis')
    return { physicalType: 'INT64', logicalType: { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC } }
  const type = primitiveOf(avro)
  if (!type)
    throw new UnsupportedError(
      `its field ${name} has the Avro type ${logicalType ?? avro.kind}, which Iceberg does not use`,
    )
  return leafType(type)
}

function itemFields(avro: Extract<AvroType, { items: AvroType }>): { type: 'LIST' | 'MAP'; fields: Shape[] } {
  const { logicalType, 'element-id': elementId, 'key-id': keyId, 'value-id': valueId } = avro.attributes ?? {}
  if (avro.kind === 'map')
    return { type: 'MAP', fields: [shapeOf('key', keyId, { kind: 'string' }), shapeOf('value', valueId, avro.items)] }
  if (logicalType === 'map' && avro.items.kind === 'record' && avro.items.fields.length === 2) {
    return {
      type: 'MAP',
      fields: avro.items.fields.map(({ id, type }, i) => shapeOf(i === 0 ? 'key' : 'value', id, type)),
    }
  }
  return { type: 'LIST', fields: [shapeOf('element', elementId, avro.items)] }
}

function shapeOf(name: string, fieldId: number | undefined, declared: AvroType): Shape {
  if (typeof name !== 'string') throw new RangeError('its schema has a field without a name')
  const branches = declared.kind === 'union' ? declared.branches : [declared]
  const nullAt = branches.length === 2 ? branches.findIndex(({ kind }) => kind === 'null') : -1
  const avro = nullAt < 0 ? declared : branches[1 - nullAt]
  const nullBranch = nullAt < 0 ? undefined : nullAt
  const node = { name, fieldId, repetition: nullAt < 0 ? 'REQUIRED' : 'OPTIONAL' } as const
  if (avro.kind === 'record') {
    const fields = shapesOf(avro)
    return { kind: 'record', nullBranch, fields, node: { ...node, children: fields.map((field) => field.node) } }
  }
  if (avro.kind !== 'array' && avro.kind !== 'map')
    return { kind: 'leaf', nullBranch, avro, node: { ...node, ...leafOf(name, avro) } }
  const { type, fields } = itemFields(avro)
  const item = {
    name: type === 'LIST' ? 'list' : 'key_value',
    repetition: 'REPEATED',
    children: fields.map((field) => field.node),
  } as const
  return { kind: 'repeated', nullBranch, fields, node: { ...node, logicalType: { type }, children: [item] } }
}

/** Returns the shapes of a record's fields. A field of the type null takes no bytes, and is left out. */
export function shapesOf(record: AvroType): Shape[] {
  const fields = record.kind === 'record' ? record.fields.filter(({ type }) => type.kind !== 'null') : []
  if (fields.length === 0) throw new UnsupportedError('it has a record with no fields')
  return fields.map(({ name, id, type }) => shapeOf(name, id, type))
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
