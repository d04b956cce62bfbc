import { UnsupportedError } from '../base/errors.ts'
import type { AvroReader } from './bytes.ts'
import { LIMITS } from './limits.ts'

const PRIMITIVES = ['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'] as const

export interface AvroField {
  name: string
  id: number | undefined
  type: AvroType
}

/** The attributes that Avro and Iceberg put on a type. */
export interface AvroAttributes {
  logicalType?: string
  precision?: number
  scale?: number
  'adjust-to-utc'?: boolean | string
  'element-id'?: number
  'key-id'?: number
  'value-id'?: number
}

/** A file's own schema, with named types resolved. */
export type AvroType = { attributes?: AvroAttributes } & (
  | { kind: (typeof PRIMITIVES)[number] }
  | { kind: 'enum'; symbols: string[] }
  | { kind: 'fixed'; size: number }
  | { kind: 'array' | 'map'; items: AvroType }
  | { kind: 'union'; branches: AvroType[] }
  | { kind: 'record'; fields: AvroField[] }
)

interface SchemaJson extends AvroAttributes {
  type: unknown
  name?: string
  namespace?: string
  size?: number
  items?: unknown
  values?: unknown
  symbols?: unknown[]
  fields?: { name: string; type: unknown; 'field-id'?: number | string | null }[]
}

export function parseAvroSchema(text: string): AvroType {
  // A name is known only once its definition is complete, so a recursive type is refused. Iceberg has none.
  const named = new Map<string, AvroType>(PRIMITIVES.map((kind) => [kind, { kind }]))
  const begun = new Set<string>()
  const shortName = (name: string): string => name.slice(name.lastIndexOf('.') + 1)

  const fullName = (name: string, space: string): string => (name.includes('.') ? name : `${space}.${name}`)

  function parse(node: unknown, depth: number, space: string): AvroType {
    checkDepth(depth)
    if (typeof node === 'string') {
      const type = named.get(fullName(node, space)) ?? named.get(shortName(node))
      if (!type && begun.has(shortName(node)))
        throw new UnsupportedError(`its type ${node} contains itself, which no Iceberg type can`)
      if (!type) throw new RangeError(`its schema names the unknown type "${node}"`)
      return type
    }
    if (Array.isArray(node)) return { kind: 'union', branches: node.map((branch) => parse(branch, depth + 1, space)) }
    const json = node as SchemaJson
    const name = fullName(json.name ?? '', json.namespace ?? space)
    const inner = name.slice(0, name.lastIndexOf('.'))
    const define = (type: AvroType): AvroType => {
      // Two namespaces may each have a type of one name.
      if (json.name !== undefined) named.set(name, type).set(shortName(name), type)
      return type
    }
    switch (json.type) {
      case 'record':
        begun.add(shortName(name))
        return define({
          kind: 'record',
          fields: (json.fields ?? []).map(({ name, type, 'field-id': id = null }) => ({
            name,
            id: id === null ? undefined : Number(id),
            type: parse(type, depth + 1, inner),
          })),
        })
      case 'fixed':
        if (!Number.isInteger(json.size)) throw new RangeError('its schema has a fixed type without a size')
        return define({ kind: 'fixed', size: Number(json.size), attributes: json })
      case 'enum':
        return define({ kind: 'enum', symbols: Array.from(json.symbols ?? [], String) })
      case 'array':
      case 'map':
        return { kind: json.type, items: parse(json.items ?? json.values, depth + 1, space), attributes: json }
      default:
        return json.logicalType
          ? { ...parse(json.type, depth + 1, space), attributes: json }
          : parse(json.type, depth + 1, space)
    }
  }

  return checkExpanded(parse(JSON.parse(text), 0, ''))
}

function checkDepth(depth: number): void {
  if (depth > LIMITS.avroNesting) throw new RangeError(`its schema is nested more than ${LIMITS.avroNesting} deep`)
}

/** Limits a schema's size with its named types expanded, since a short schema can stand for an enormous one. */
function checkExpanded(root: AvroType): AvroType {
  let types = 0
  function visit(type: AvroType, depth: number): void {
    checkDepth(depth)
    if (++types > LIMITS.avroTypes) throw new RangeError(`its schema has more than ${LIMITS.avroTypes} types`)
    if (type.kind === 'record') for (const field of type.fields) visit(field.type, depth + 1)
    if (type.kind === 'union') for (const branch of type.branches) visit(branch, depth + 1)
    if ('items' in type) visit(type.items, depth + 1)
    // A few bytes could count any number of such items.
    if (type.kind === 'array' && takesNoBytes(type.items)) throw new RangeError('its schema has an array of nothing')
  }
  visit(root, 0)
  return root
}

export function takesNoBytes(type: AvroType): boolean {
  if (type.kind === 'record') return type.fields.every((field) => takesNoBytes(field.type))
  return type.kind === 'null' || (type.kind === 'fixed' && type.size === 0)
}

export function unionReader<T>(branches: ((reader: AvroReader) => T)[]): (reader: AvroReader) => T {
  return (reader) => {
    const branch = branches[reader.number()]
    if (!branch) throw new RangeError('a value picks a branch that its union does not have')
    return branch(reader)
  }
}

/** Returns a function that skips one value of the type. */
export function skipper(type: AvroType): (reader: AvroReader) => unknown {
  switch (type.kind) {
    case 'null':
      return () => undefined
    case 'boolean':
      return (reader) => reader.advance(1)
    case 'int':
    case 'long':
    case 'enum':
      return (reader) => reader.skipNumber()
    case 'float':
      return (reader) => reader.advance(4)
    case 'double':
      return (reader) => reader.advance(8)
    case 'bytes':
    case 'string':
      return (reader) => reader.advance(reader.number())
    case 'fixed':
      return (reader) => reader.advance(type.size)
    case 'union':
      return unionReader(type.branches.map(skipper))
    case 'array':
    case 'map': {
      const skipItem = type.kind === 'map' ? inTurn([{ kind: 'string' }, type.items]) : skipper(type.items)
      return (reader) => reader.eachItem(skipItem)
    }
    case 'record':
      return inTurn(type.fields.map((field) => field.type))
  }
}

function inTurn(types: AvroType[]): (reader: AvroReader) => void {
  const skips = types.filter((type) => !takesNoBytes(type)).map(skipper)
  return (reader) => {
    for (const skip of skips) skip(reader)
  }
}
