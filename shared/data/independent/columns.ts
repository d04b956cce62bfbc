// Finds a table's columns in a Parquet schema, by the spec's rules of projection, and types their raw values.
import type { SchemaElement, SchemaTree } from 'hyparquet'
import { type Field, isPrimitive, type Type, typeName } from '../../iceberg/schema.ts'
import { unscaledFromBytes, type Value } from '../../iceberg/values.ts'

/** An exact value in its column's type, with a string as its bytes. Undefined is null. */
export type Cell = Exclude<Value, string> | undefined

/** The fields on the way to a column that holds values, from the top. */
export type Leaf = Field[]

/** One entry of `schema.name-mapping.default`. */
export interface Mapping {
  'field-id'?: number
  names: string[]
  fields?: Mapping[]
}

/** What readers fall back on where a file lacks field ids or columns. */
export interface Fallbacks {
  mapping?: Mapping[]
  /** The values of missing columns, by field id. A struct's entry says only that the struct is not null. */
  constants?: ReadonlyMap<number, Cell>
}

/** How to read one leaf from one file. */
export interface Projection {
  /** The path to the stored column. For a leaf that the file lacks, it is a neighbour that shows the nesting, or empty. */
  stored: SchemaTree[]
  /** For each definition level that ends above the leaf: twice the depth of the null, plus one for an empty list or map. */
  gaps: number[]
  /** A neighbour's entries that repeat deeper than this are not the leaf's. */
  maxRepetition: number
  /** The gap where the file's levels show none, or `NO_GAP`. */
  lastGap: number
  cellOf(raw: unknown): Cell
}

export const NO_GAP = -1
/** The parts of a variant have no ids, and go by their names. */
const NO_ID = -1
const NANOS = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n }
const NANOS_IN_DAY = 86_400_000_000_000n
const JULIAN_EPOCH_DAY = 2_440_588n

export function leavesOf(fields: Field[]): Leaf[] {
  return fields.flatMap((field) => {
    const { type } = field
    if (type.kind === 'opaque' && type.name === 'unknown') return []
    const part = (name: string): Field => ({ id: NO_ID, name, required: true, type: { kind: 'binary' } })
    const parts = typeName(type) === 'variant' ? [part('metadata'), part('value')] : undefined
    const inner = 'fields' in type ? type.fields : parts
    return inner ? leavesOf(inner).map((leaf) => [field, ...leaf]) : [[field]]
  })
}

export function labelOf(leaf: Leaf): string {
  return `${leaf.map(({ name }) => name).join('.')} (field id ${leaf.findLast(({ id }) => id !== NO_ID)?.id})`
}

/** Returns a time or timestamp as nanoseconds, going by the file's annotation. */
function nanosOf({ type, logical_type: logical, converted_type: converted }: SchemaElement): (raw: bigint) => bigint {
  if (type === 'INT96')
    return (raw) => {
      const inDay = BigInt.asUintN(64, raw)
      if (inDay > NANOS_IN_DAY) throw new RangeError('an INT96 timestamp has a time outside its day')
      return ((raw >> 64n) - JULIAN_EPOCH_DAY) * NANOS_IN_DAY + inDay
    }
  if (logical?.type === 'DATE' || converted === 'DATE') return (raw) => raw * NANOS_IN_DAY
  const legacy = converted?.endsWith('_MILLIS') ? 'MILLIS' : converted?.endsWith('_MICROS') ? 'MICROS' : undefined
  const unit = logical && 'unit' in logical ? logical.unit : legacy
  if (!unit) throw new TypeError('a time has no unit')
  return (raw) => raw * NANOS[unit]
}

/** Returns the conversion of a stored column's physical values to the table's type. */
function converterOf(type: Type, element: SchemaElement): Projection['cellOf'] {
  const integerOf = (raw: unknown): bigint =>
    raw instanceof Uint8Array ? unscaledFromBytes(raw) : BigInt(raw as number | bigint)
  if (type.kind === 'long') return integerOf
  if (type.kind === 'decimal') {
    const scale = element.logical_type?.type === 'DECIMAL' ? element.logical_type.scale : (element.scale ?? 0)
    if (scale !== type.scale && element.logical_type?.type !== 'NULL')
      throw new TypeError(`a ${typeName(type)} is stored with the scale ${scale}`)
    return integerOf
  }
  if (!isPrimitive(type) || !type.kind.startsWith('time') || element.logical_type?.type === 'NULL')
    return (raw) => raw as Cell
  const toNanos = nanosOf(element)
  const unit = type.kind.endsWith('_ns') ? NANOS.NANOS : NANOS.MICROS
  if (element.type === 'INT64' && toNanos(1n) === unit) return integerOf
  return (raw) => {
    const nanos = toNanos(integerOf(raw))
    if (nanos % unit !== 0n) throw new RangeError(`a value is finer than a ${type.kind}`)
    return nanos / unit
  }
}

function hasIds({ children }: SchemaTree): boolean {
  return children.some((child) => child.element.field_id !== undefined || hasIds(child))
}

function firstLeafBelow({ children }: SchemaTree): SchemaTree[] {
  return children.length > 0 ? [children[0], ...firstLeafBelow(children[0])] : []
}

/** Tells whether a list's repeated field is itself the element, as in Parquet's older layouts. */
function isElement({ element, children }: SchemaTree, list: SchemaTree): boolean {
  const isNamedSo = element.name === 'array' || element.name === `${list.element.name}_tuple`
  return children.length !== 1 || children[0].element.repetition_type === 'REPEATED' || isNamedSo
}

/** Works out how to read a leaf from a file with this schema. */
export function project(leaf: Leaf, root: SchemaTree, { mapping, constants }: Fallbacks): Projection {
  const stored: SchemaTree[] = []
  const gaps: number[] = []
  let maxRepetition = 0
  let names = mapping && !hasIds(root) ? mapping : undefined
  let offered = root.children
  let depth = 0
  for (; depth < leaf.length; depth++) {
    const { id, name, type } = leaf[depth]
    const parent = leaf[depth - 1]?.type
    const place = parent && 'fields' in parent && parent.kind !== 'struct' ? parent.fields.indexOf(leaf[depth]) : -1
    const entry = names?.find((each) => each['field-id'] === id)
    const node = offered.find(({ element }, i) => {
      if (id === NO_ID) return element.name === name
      if (!names) return element.field_id === id
      return place >= 0 ? i === place : entry?.names.includes(element.name)
    })
    if (!node) break
    names &&= entry?.fields ?? []
    offered = node.children
    // An element that is its list's repeated field is on the path already.
    const isNew = node !== stored.at(-1)
    if (isNew) stored.push(node)
    if (node.element.repetition_type === 'OPTIONAL') gaps.push(2 * depth)
    if (type.kind !== 'list' && type.kind !== 'map') continue
    const isBare = isNew && node.element.repetition_type === 'REPEATED'
    const repeated = isBare ? node : node.children[0]
    if (!isBare) stored.push(repeated)
    gaps.push(2 * depth + 1)
    maxRepetition++
    offered = type.kind === 'list' && (isBare || isElement(repeated, node)) ? [repeated] : repeated.children
  }

  const found = { gaps, maxRepetition }
  if (depth === leaf.length) {
    const cellOf = converterOf(leaf[depth - 1].type, stored[stored.length - 1].element)
    return { ...found, stored, lastGap: NO_GAP, cellOf }
  }
  const nullAt = leaf.findIndex(({ id }, i) => i >= depth && constants?.get(id) === undefined)
  const constant = nullAt < 0 ? constants?.get(leaf[leaf.length - 1].id) : undefined
  return {
    ...found,
    stored: gaps.length > 0 ? [...stored, ...firstLeafBelow(stored[stored.length - 1])] : [],
    lastGap: nullAt < 0 ? NO_GAP : 2 * nullAt,
    cellOf: () => constant,
  }
}
