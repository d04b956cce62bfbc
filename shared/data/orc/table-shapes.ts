// Reads an ORC file as a table's readers do. They allow less in ORC than in Parquet, and the rest is left alone.
import { UnsupportedError } from '../../base/errors.ts'
import { type Column, isPrimitive, type PrimitiveType, typeName } from '../../iceberg/schema.ts'
import type { OrcType, TypeKind } from '../../orc/types.ts'
import type { NameMapping } from '../../parquet/merge-types.ts'
import { type ColumnChoice, ownType, type Shape, shapesOf } from './shape.ts'

/** What a table says of its files' columns. Without it, they are read by their own attributes. */
export interface TableColumns {
  columns?: ReadonlyMap<number, Column>
  nameMapping?: NameMapping[]
  /** Top-level columns that the table has dropped, and that nothing will ask for. */
  droppedIds?: readonly number[]
}

const ID = 'iceberg.id'

/** The ORC types that Iceberg Java reads under each of Iceberg's. */
const READABLE: Record<PrimitiveType['kind'], TypeKind[]> = {
  boolean: ['boolean'],
  int: ['byte', 'short', 'int'],
  long: ['int', 'long'],
  float: ['float'],
  double: ['float', 'double'],
  decimal: ['decimal'],
  date: ['date'],
  time: ['long'],
  timestamp: ['timestamp'],
  timestamp_ns: ['timestamp'],
  timestamptz: ['instant'],
  timestamptz_ns: ['instant'],
  string: ['string', 'varchar', 'char'],
  uuid: ['binary'],
  fixed: ['binary'],
  binary: ['binary'],
}

const HIVE_NAMES: Partial<Record<TypeKind, string>> = {
  byte: 'tinyint',
  short: 'smallint',
  long: 'bigint',
  instant: 'timestamp with local time zone',
}

export function statedId({ attributes, path }: OrcType): number | undefined {
  const text = attributes.get(ID)
  if (text === undefined || /^\d{1,10}$/.test(text)) return text === undefined ? undefined : Number(text)
  throw new UnsupportedError(`column ${path} has "${text}" for its ${ID}`)
}

function hasIds(type: OrcType): boolean {
  return type.attributes.has(ID) || type.children.some(hasIds)
}

function mappedIds({ children }: OrcType, mapping: NameMapping[] = []): [OrcType, number | undefined][] {
  return children.flatMap((child) => {
    const entry = mapping.find(({ names }) => names.includes(child.name))
    return [[child, entry?.fieldId], ...mappedIds(child, entry?.fields)]
  })
}

/** Returns the type to read a leaf as. One that the table has widened keeps its own, and the page engine widens it. */
function leafUnder(type: OrcType, wanted: PrimitiveType): PrimitiveType {
  const own = type.children.length === 0 && READABLE[wanted.kind].includes(type.kind) ? ownType(type) : undefined
  if (own) return ['int', 'float', 'decimal'].includes(own.kind) ? own : wanted
  throw new UnsupportedError(
    `column ${type.path} is stored as ORC's ${HIVE_NAMES[type.kind] ?? type.kind}, which Iceberg Java does not read as ${typeName(wanted)}`,
  )
}

/** Finds the top-level columns that a reader can do without. Those with no id may be the ones it means. */
function unneeded(
  { children }: OrcType,
  idOf: (type: OrcType) => number | undefined,
  isWanted: (id: number) => boolean,
) {
  const known = children.filter((child) => idOf(child) !== undefined)
  const others = known.filter((child) => !isWanted(idOf(child) ?? -1))
  // One column must remain to count the rows by.
  return others.length < known.length ? others : others.slice(1)
}

/** Shapes a data or delete file. `wanted` are the ids of the top-level fields that will be read, if not all. */
export function tableShapes(
  root: OrcType,
  { columns, nameMapping, droppedIds }: TableColumns,
  wanted?: readonly number[],
): Shape[] {
  if (root.children.length > 0 && root.children.every(({ name }) => /^_col\d+$/.test(name))) {
    throw new UnsupportedError(
      'its columns are named _col0 and so on, as old Hive wrote them, and Iceberg Java then matches them by their place in each query',
    )
  }
  const mapped = hasIds(root) ? undefined : new Map(mappedIds(root, nameMapping))
  const idOf = (type: OrcType): number | undefined => (mapped ? mapped.get(type) : statedId(type))
  const leftOut = unneeded(root, idOf, (id) => (wanted ? wanted.includes(id) : !droppedIds?.includes(id)))
  return shapesOf(root, (type): ColumnChoice | undefined => {
    if (leftOut.includes(type)) return undefined
    const column = columns?.get(idOf(type) ?? -1)
    const as = column && isPrimitive(column.type) ? leafUnder(type, column.type) : undefined
    // The page engine applies the mapping itself, since it knows when a mapping is not to be trusted.
    return { fieldId: statedId(type), isRequired: column?.required, as }
  })
}
