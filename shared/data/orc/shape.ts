// Maps ORC's types to Parquet's, by the ORC appendix of Iceberg's spec.
import { UnsupportedError } from '../../base/errors.ts'
import type { PrimitiveType } from '../../iceberg/schema.ts'
import type { OrcType } from '../../orc/types.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import { leafType } from '../parquet-layout.ts'

/** What a caller decides about one of a file's columns. */
export interface ColumnChoice {
  fieldId?: number
  /** A null in it makes the file unsupported. Map keys and the parts of a variant are always required. */
  isRequired?: boolean
  /** Reads a leaf as another type that is stored alike: a timestamp in any unit or zone, a long as a time or a timestamp, bytes as text or of a fixed length. */
  as?: PrimitiveType
  /** Gives a timestamp as INT96, which holds the nanoseconds of any year. */
  isInt96?: boolean
}

/** Is asked about each column, a parent before its children. `undefined` leaves out a field of a struct. */
export type ChooseColumn = (type: OrcType) => ColumnChoice | undefined

export interface Shape {
  type: OrcType
  node: SchemaNode
  /** Present on a leaf. */
  as?: PrimitiveType
  children: Shape[]
}

export function isVariant({ kind, attributes }: OrcType): boolean {
  return kind === 'struct' && attributes.get('iceberg.struct-type')?.toUpperCase() === 'VARIANT'
}

function binaryType({ attributes }: OrcType): PrimitiveType {
  const [stated, length] = [attributes.get('iceberg.binary-type'), Number(attributes.get('iceberg.length'))]
  if (stated === 'UUID') return { kind: 'uuid' }
  return stated === 'FIXED' && Number.isInteger(length) && length > 0 ? { kind: 'fixed', length } : { kind: 'binary' }
}

/** Returns the Iceberg type that a leaf has by its own kind and attributes. */
export function ownType(type: OrcType): PrimitiveType {
  const { kind, attributes, precision, scale } = type
  const isNanos = attributes.get('iceberg.timestamp-unit')?.toUpperCase() === 'NANOS'
  switch (kind) {
    case 'boolean':
    case 'float':
    case 'double':
    case 'date':
      return { kind }
    case 'byte':
    case 'short':
    case 'int':
      return { kind: 'int' }
    case 'long':
      return { kind: attributes.get('iceberg.long-type') === 'TIME' ? 'time' : 'long' }
    case 'string':
    case 'varchar':
    case 'char':
      return { kind: 'string' }
    case 'binary':
    case 'geometry':
    case 'geography':
      return binaryType(type)
    case 'decimal':
      return { kind, precision, scale }
    case 'timestamp':
      return { kind: isNanos ? 'timestamp_ns' : 'timestamp' }
    case 'instant':
      return { kind: isNanos ? 'timestamptz_ns' : 'timestamptz' }
    default:
      throw new UnsupportedError(`column ${type.path} is a ${kind}, which Iceberg has no type for`)
  }
}

function shapeOf(type: OrcType, { fieldId, isRequired, as, isInt96 }: ColumnChoice, choose: ChooseColumn): Shape {
  const { kind, name } = type
  const base = { name, fieldId, repetition: isRequired ? 'REQUIRED' : 'OPTIONAL' } as const
  const nodesOf = (shapes: Shape[]): SchemaNode[] => shapes.map(({ node }) => node)
  if (isVariant(type)) {
    const children = shapesOf(type, () => ({ isRequired: true }))
    return { type, children, node: { ...base, logicalType: { type: 'VARIANT' }, children: nodesOf(children) } }
  }
  if (kind === 'struct') {
    const children = shapesOf(type, choose)
    return { type, children, node: { ...base, children: nodesOf(children) } }
  }
  if (kind === 'list' || kind === 'map') {
    const children = type.children.map((child) =>
      shapeOf(child, { ...choose(child), ...(child.name === 'key' && { isRequired: true }) }, choose),
    )
    const [annotation, middleName] = kind === 'list' ? (['LIST', 'list'] as const) : (['MAP', 'key_value'] as const)
    const middle: SchemaNode = { name: middleName, repetition: 'REPEATED', children: nodesOf(children) }
    return { type, children, node: { ...base, logicalType: { type: annotation }, children: [middle] } }
  }
  const leaf = as ?? ownType(type)
  return { type, as: leaf, children: [], node: { ...base, ...(isInt96 ? { physicalType: 'INT96' } : leafType(leaf)) } }
}

/** Shapes the fields of a struct, such as a file's root. By default they have no ids, and are optional. */
export function shapesOf(struct: OrcType, choose: ChooseColumn = () => ({})): Shape[] {
  if (struct.kind !== 'struct') throw new UnsupportedError(`its rows are each a ${struct.kind}, and have no columns`)
  const shapes = struct.children.flatMap((child) => {
    const choice = choose(child)
    return choice ? shapeOf(child, choice, choose) : []
  })
  if (shapes.length > 0) return shapes
  throw new UnsupportedError(struct.path ? `column ${struct.path} has no field to read` : 'it has no column to read')
}
