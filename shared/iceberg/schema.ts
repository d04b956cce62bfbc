import { type Json, JsonFields, type JsonObject } from './metadata/json.ts'

const SIMPLE_KINDS = [
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'date',
  'time',
  'timestamp',
  'timestamptz',
  'timestamp_ns',
  'timestamptz_ns',
  'string',
  'uuid',
  'binary',
] as const

export type PrimitiveType =
  | { kind: (typeof SIMPLE_KINDS)[number] }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'fixed'; length: number }

export type Type =
  | PrimitiveType
  /** A list has the one field `element`, a map the two fields `key` and `value`. */
  | { kind: 'struct' | 'list' | 'map'; fields: Field[] }
  /** A type whose values firn does not interpret, such as variant or geometry. */
  | { kind: 'opaque'; name: string }

export interface Field {
  id: number
  name: string
  required: boolean
  type: Type
  initialDefault?: Json
}

export interface Schema {
  id: number
  fields: Field[]
  identifierFieldIds: number[]
  json: JsonObject
}

/** A field at any depth. */
export interface Column extends Field {
  path: string[]
  /** The field ids along the path. */
  ids: number[]
  /** Whether it is inside a list or a map. */
  repeated: boolean
}

export function isPrimitive(type: Type): type is PrimitiveType {
  return !('fields' in type) && type.kind !== 'opaque'
}

export function typeName(type: Type): string {
  if (type.kind === 'decimal') return `decimal(${type.precision}, ${type.scale})`
  if (type.kind === 'fixed') return `fixed[${type.length}]`
  return type.kind === 'opaque' ? type.name : type.kind
}

/** Returns the fewest bytes that hold every decimal of this precision. */
export function decimalBytes(precision: number): number {
  return Math.ceil(((10n ** BigInt(precision) - 1n).toString(2).length + 1) / 8)
}

function parseLeafType(text: string): Type {
  const name = text.trim().toLowerCase()
  const simple = SIMPLE_KINDS.find((kind) => kind === name)
  if (simple) return { kind: simple }
  const decimal = /^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,3})\s*\)$/.exec(name)
  if (decimal) return { kind: 'decimal', precision: Number(decimal[1]), scale: Number(decimal[2]) }
  const fixed = /^fixed\[\s*(\d+)\s*\]$/.exec(name)
  return fixed ? { kind: 'fixed', length: Number(fixed[1]) } : { kind: 'opaque', name: text }
}

function parseType(json: Json | undefined): Type {
  if (typeof json === 'string') return parseLeafType(json)
  const type = new JsonFields(json, 'a column type')
  const part = (name: string): Field => ({
    id: type.number(`${name}-id`),
    name,
    required: name === 'key' || type.json[`${name}-required`] === true,
    type: parseType(type.json[name]),
  })
  switch (type.string('type')) {
    case 'struct':
      return { kind: 'struct', fields: type.objects('fields').map(parseField) }
    case 'list':
      return { kind: 'list', fields: [part('element')] }
    case 'map':
      return { kind: 'map', fields: [part('key'), part('value')] }
    default:
      return { kind: 'opaque', name: type.string('type') }
  }
}

function parseField(field: JsonFields): Field {
  return {
    id: field.number('id'),
    name: field.string('name'),
    required: field.json.required === true,
    type: parseType(field.json.type),
    initialDefault: field.json['initial-default'] ?? undefined,
  }
}

export function parseSchema(schema: JsonFields): Schema {
  return {
    id: schema.optionalNumber('schema-id') ?? 0,
    fields: schema.objects('fields').map(parseField),
    identifierFieldIds: schema.list('identifier-field-ids').map(Number),
    json: schema.json,
  }
}

/** Flattens the fields, each before its own children. */
export function columnsOf(fields: Field[], parent?: Column): Column[] {
  return fields.flatMap((field) => {
    const column = {
      ...field,
      path: [...(parent?.path ?? []), field.name],
      ids: [...(parent?.ids ?? []), field.id],
      repeated: parent !== undefined && (parent.repeated || parent.type.kind !== 'struct'),
    }
    return [column, ...('fields' in field.type ? columnsOf(field.type.fields, column) : [])]
  })
}

/** Finds a column by its dotted name. Another letter case will do where only one column fits. */
export function findColumn(schema: Schema, name: string): Column | undefined {
  const columns = columnsOf(schema.fields)
  const exact = columns.find((column) => column.path.join('.') === name)
  const loose = columns.filter((column) => column.path.join('.').toLowerCase() === name.toLowerCase())
  return exact ?? (loose.length === 1 ? loose[0] : undefined)
}

/** Escapes a name as Avro requires. */
export function sanitizeName(name: string): string {
  const escaped = name.replace(/[^A-Za-z0-9_]/g, (char) => `_x${char.charCodeAt(0).toString(16).toUpperCase()}`)
  return /^\d/.test(escaped) ? `_${escaped}` : escaped
}
