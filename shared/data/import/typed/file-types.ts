// The Iceberg type that holds every value of a file's column. Avro and ORC columns are described as Parquet's.
import { UnsupportedError } from '../../../base/errors.ts'
import type { PrimitiveType } from '../../../iceberg/schema.ts'
import { describeType } from '../../../parquet/conversions.ts'
import type { GroupNode, LeafNode, SchemaNode } from '../../../parquet/schema.ts'

export const MAX_PRECISION = 38

const PLAIN_KINDS = {
  BOOLEAN: 'boolean',
  INT32: 'int',
  INT64: 'long',
  INT96: 'timestamptz',
  FLOAT: 'float',
  DOUBLE: 'double',
  BYTE_ARRAY: 'binary',
} as const

/** Returns undefined for a type that Iceberg lacks. Nanoseconds count as microseconds, which every table can have. */
export function primitiveOf(leaf: LeafNode): PrimitiveType | undefined {
  const { physicalType, typeLength = 0, logicalType: logical, foreignType } = leaf
  if (foreignType) return undefined
  switch (logical?.type) {
    case undefined:
      if (physicalType === 'FIXED_LEN_BYTE_ARRAY') return { kind: 'fixed', length: typeLength }
      return { kind: PLAIN_KINDS[physicalType] }
    case 'STRING':
    case 'ENUM':
    case 'JSON':
      return { kind: 'string' }
    case 'BSON':
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return { kind: 'binary' }
    case 'UUID':
      return { kind: 'uuid' }
    case 'DATE':
      return { kind: 'date' }
    case 'TIME':
      return { kind: 'time' }
    case 'TIMESTAMP':
      return { kind: logical.isAdjustedToUTC ? 'timestamptz' : 'timestamp' }
    case 'FLOAT16':
      return { kind: 'float' }
    case 'DECIMAL': {
      const { precision, scale } = logical
      const isValid = precision > 0 && precision <= MAX_PRECISION && scale >= 0 && scale <= precision
      return isValid ? { kind: 'decimal', precision, scale } : undefined
    }
    case 'INTEGER': {
      const bits = logical.bitWidth + (logical.isSigned ? 0 : 1)
      return bits > 64 ? { kind: 'decimal', precision: 20, scale: 0 } : { kind: bits > 32 ? 'long' : 'int' }
    }
    default:
      return undefined
  }
}

export function kindOf({ logicalType }: GroupNode): 'struct' | 'list' | 'map' | 'variant' {
  const type = logicalType?.type
  return type === 'LIST' ? 'list' : type === 'MAP' ? 'map' : type === 'VARIANT' ? 'variant' : 'struct'
}

/** Returns what a group in the standard layout holds: a struct's fields, a list's element, or a map's key and value. */
export function partsOf(group: GroupNode): SchemaNode[] {
  const [middle] = group.children
  return middle?.repetition === 'REPEATED' && 'children' in middle ? middle.children : group.children
}

/** Returns the group with other parts. */
export function withParts(group: GroupNode, children: SchemaNode[]): GroupNode {
  return { ...group, children: partsOf(group) === group.children ? children : [{ ...group.children[0], children }] }
}

/** Tells whether a column has the type of which the only value is null. */
export function isAlwaysNull(node: SchemaNode): boolean {
  return node.logicalType?.type === 'NULL'
}

export function foreignColumn(path: string[], node: SchemaNode, type = node.foreignType ?? describeType(node)): Error {
  return new UnsupportedError(
    `column ${path.join('.')} has a type that Iceberg lacks: ${type}. To leave it out, list the others in --schema`,
  )
}
