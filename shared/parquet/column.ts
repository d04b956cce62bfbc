import type { LeafNode, LogicalType, PhysicalType, SchemaNode } from './schema.ts'

/** How a column's values compare. The first three are little-endian numbers. */
export type SortOrder = 'signed' | 'unsigned' | 'float' | 'bytes' | 'decimal' | 'none'

/** A leaf of the schema, with what follows from its place and type. */
export interface Column {
  /** Its place among the leaves, and so among a row group's chunks. */
  index: number
  node: LeafNode
  path: string[]
  maxDefinition: number
  maxRepetition: number
  /** Bytes for each decoded value, or 0 where that varies. A boolean takes one. */
  width: number
  order: SortOrder
}

export interface FileSchema {
  fields: SchemaNode[]
  columns: Column[]
}

const WIDTHS: Partial<Record<PhysicalType, number>> = {
  BOOLEAN: 1,
  INT32: 4,
  INT64: 8,
  INT96: 12,
  FLOAT: 4,
  DOUBLE: 8,
  BYTE_ARRAY: 0,
}

const UNORDERED = new Set<LogicalType['type'] | undefined>(['FLOAT16', 'GEOMETRY', 'GEOGRAPHY'])

export function columnsOf(fields: readonly SchemaNode[]): Column[] {
  const columns: Column[] = []
  const visit = (node: SchemaNode, parent: Pick<Column, 'path' | 'maxDefinition' | 'maxRepetition'>): void => {
    const place = {
      path: [...parent.path, node.name],
      maxDefinition: parent.maxDefinition + (node.repetition === 'REQUIRED' ? 0 : 1),
      maxRepetition: parent.maxRepetition + (node.repetition === 'REPEATED' ? 1 : 0),
    }
    if ('children' in node) for (const child of node.children) visit(child, place)
    else columns.push({ index: columns.length, node, ...place, width: widthOf(node), order: orderOf(node) })
  }
  for (const field of fields) visit(field, { path: [], maxDefinition: 0, maxRepetition: 0 })
  return columns
}

export function fileSchemaOf(fields: SchemaNode[]): FileSchema {
  return { fields, columns: columnsOf(fields) }
}

export function widthOf({ physicalType, typeLength }: LeafNode): number {
  return WIDTHS[physicalType] ?? typeLength ?? 0
}

export function nameOf(column: Column): string {
  return column.path.join('.')
}

function orderOf({ physicalType, logicalType }: LeafNode): SortOrder {
  if (physicalType === 'INT96' || UNORDERED.has(logicalType?.type)) return 'none'
  if (physicalType === 'FLOAT' || physicalType === 'DOUBLE') return 'float'
  if (physicalType === 'INT32' || physicalType === 'INT64') {
    return logicalType?.type === 'INTEGER' && !logicalType.isSigned ? 'unsigned' : 'signed'
  }
  return logicalType?.type === 'DECIMAL' ? 'decimal' : 'bytes'
}
