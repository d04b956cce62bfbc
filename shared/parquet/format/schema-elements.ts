// The footer holds the schema tree as a flat list, depth first.
import { FormatError } from '../../base/bytes.ts'
import { LIMITS } from '../limits.ts'
import type { SchemaNode } from '../schema.ts'
import { PHYSICAL_TYPES } from './constants.ts'
import {
  type Annotation,
  fromConvertedType,
  readLogicalType,
  toConvertedType,
  writeLogicalType,
} from './logical-types.ts'
import type { ThriftReader, ThriftWriter } from './thrift.ts'

const REPETITIONS: readonly SchemaNode['repetition'][] = ['REQUIRED', 'OPTIONAL', 'REPEATED']

interface Element {
  name: string
  type?: number
  typeLength: number
  repetition: number
  childCount: number
  converted?: number
  scale: number
  precision: number
  fieldId?: number
  annotation?: Annotation
}

/** Reads the schema, and returns its top-level fields. */
export function readSchema(reader: ThriftReader): SchemaNode[] {
  const elements = reader.list(readElement)
  let next = 1
  const childrenOf = (parent: Element, depth: number): SchemaNode[] => {
    if (depth > LIMITS.nesting) throw new FormatError(`the schema is nested more than ${LIMITS.nesting} deep`)
    const children: SchemaNode[] = []
    while (children.length < parent.childCount) {
      const element = elements[next++]
      if (!element) throw new FormatError('the schema ends too early')
      children.push(toNode(element, childrenOf(element, depth + 1)))
    }
    return children
  }
  const fields = elements.length > 0 ? childrenOf(elements[0], 0) : []
  if (next !== elements.length) throw new FormatError('the schema is not one tree')
  return fields
}

function readElement(reader: ThriftReader): Element {
  const element: Element = { name: '', typeLength: 0, repetition: -1, childCount: 0, scale: 0, precision: 0 }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) element.type = reader.int()
    else if (id === 2) element.typeLength = reader.int()
    else if (id === 3) element.repetition = reader.int()
    else if (id === 4) element.name = reader.string()
    else if (id === 5) element.childCount = reader.size()
    else if (id === 6) element.converted = reader.int()
    else if (id === 7) element.scale = reader.int()
    else if (id === 8) element.precision = reader.int()
    else if (id === 9) element.fieldId = reader.int()
    else if (id === 10) element.annotation = readLogicalType(reader)
    else reader.skip()
  }
  return element
}

function toNode(element: Element, children: SchemaNode[]): SchemaNode {
  const { name, type, typeLength, converted, fieldId } = element
  const repetition = REPETITIONS[element.repetition]
  if (!repetition) throw new FormatError(`field ${name} has no valid repetition`)
  const isRepeated = repetition === 'REPEATED'
  const annotation =
    element.annotation ??
    (converted === undefined ? undefined : fromConvertedType(converted, { ...element, isRepeated }))
  const base = {
    name,
    repetition,
    // Arrow has written -1 for "no id".
    fieldId: fieldId !== undefined && fieldId >= 0 ? fieldId : undefined,
    ...(typeof annotation === 'string' ? { foreignType: annotation } : { logicalType: annotation }),
  }
  if (children.length > 0 || type === undefined) return { ...base, children }
  const physicalType = PHYSICAL_TYPES[type]
  if (!physicalType) throw new FormatError(`field ${name} has the unknown physical type ${type}`)
  if (physicalType !== 'FIXED_LEN_BYTE_ARRAY') return { ...base, physicalType }
  if (typeLength <= 0) throw new FormatError(`field ${name} has no valid length`)
  return { ...base, physicalType, typeLength }
}

export function writeSchema(writer: ThriftWriter, id: number, fields: SchemaNode[]): void {
  const flatten = (node: SchemaNode): SchemaNode[] => [
    node,
    ...('children' in node ? node.children.flatMap(flatten) : []),
  ]
  const root: SchemaNode = { name: 'table', repetition: 'REQUIRED', children: fields }
  writer.structs(id, flatten(root), (node) => {
    const logical = node.logicalType
    if ('physicalType' in node) {
      writer.i32(1, PHYSICAL_TYPES.indexOf(node.physicalType))
      writer.i32(2, node.typeLength)
    }
    if (node !== root) writer.i32(3, REPETITIONS.indexOf(node.repetition))
    writer.binary(4, node.name)
    if ('children' in node) writer.i32(5, node.children.length)
    if (logical) writer.i32(6, toConvertedType(logical))
    if (logical?.type === 'DECIMAL') {
      writer.i32(7, logical.scale)
      writer.i32(8, logical.precision)
    }
    writer.i32(9, node.fieldId)
    if (logical) writer.struct(10, () => writeLogicalType(writer, logical))
  })
}
