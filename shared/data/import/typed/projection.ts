// Matches a file's columns to the table's by name, whatever field ids it has.
import { UnsupportedError } from '../../../base/errors.ts'
import { columnsOf, type Field, isPrimitive, type Type, typeName } from '../../../iceberg/schema.ts'
import { type Conversion, conversionOf, describeType } from '../../../parquet/conversions.ts'
import type { Projection } from '../../../parquet/merge-types.ts'
import type { LeafNode, SchemaNode } from '../../../parquet/schema.ts'
import { leafType } from '../../parquet-layout.ts'
import { replacedWarning, type Target, type TypeLimit } from '../source-reader.ts'
import { byteCast } from './byte-casts.ts'
import { foreignColumn, isAlwaysNull, kindOf, partsOf, primitiveOf, withParts } from './file-types.ts'
import { numberCast } from './number-casts.ts'
import { type Clock, timeCast } from './time-casts.ts'

/** The id of a column that the table does not take. */
export const UNWANTED = -1

export interface Matching {
  target: Target
  /** The ids of the columns that the folders give. */
  given: ReadonlySet<number>
  warn(warning: string): void
}

function castOf(source: LeafNode, type: Type, limit: TypeLimit | undefined, clock: Clock): Conversion | undefined {
  if (!isPrimitive(type)) return undefined
  const target: LeafNode = { name: '', repetition: 'OPTIONAL', ...leafType(type) }
  if (isAlwaysNull(source) || type.kind === 'boolean') return conversionOf(source, target)
  if (['int', 'long', 'float', 'double', 'decimal'].includes(type.kind)) return numberCast(source, target, type, limit)
  if (['string', 'binary', 'fixed', 'uuid'].includes(type.kind)) return byteCast(source, target, type, limit)
  return timeCast(source, target, clock)
}

function describeNode(node: SchemaNode): string {
  if ('children' in node) return kindOf(node)
  const type = primitiveOf(node)
  return type ? typeName(type) : describeType(node)
}

/** Hive before 2.0 wrote these into ORC files, and kept the real names in its metastore alone. */
export function hasOnlyPositions(nodes: { name: string }[]): boolean {
  return nodes.every(({ name }, place) => name === `_col${place}`)
}

function namesakeOf(node: SchemaNode, fields: Field[], path: string): Field | undefined {
  const exact = fields.find(({ name }) => name === node.name)
  const loose = exact ? [exact] : fields.filter(({ name }) => name.toLowerCase() === node.name.toLowerCase())
  if (loose.length > 1) throw new UnsupportedError(`its column ${path} could be ${loose[0].name} or ${loose[1].name}`)
  return loose[0]
}

/**
 * Lets a column of the type null, as Arrow gives the elements of lists that are all empty, stand for a nested one. As a
 * struct it has the same levels. As anything else it counts as missing, which is null as well.
 */
function asNested(node: SchemaNode, fieldId: number, kind: Type['kind']): SchemaNode {
  if (kind !== 'struct') return { ...node, fieldId: UNWANTED }
  const { name, repetition } = node
  return { name, repetition, fieldId, children: [{ ...node, repetition: 'REQUIRED', fieldId: UNWANTED }] }
}

/** Gives each field of a standard layout the id of the table's column that it fills, or `UNWANTED`. */
export function withTableIds(nodes: SchemaNode[], { target, given, warn }: Matching): SchemaNode[] {
  const leaveOut = (node: SchemaNode, path: string): SchemaNode => {
    if (target.leavesOutOthers) warn(`The files' column ${path} is not in the schema, and was left out.`)
    else if (!isAlwaysNull(node))
      throw new UnsupportedError(
        `its column ${path} is not in the table. Add it to the table, or list the columns to import with --schema`,
      )
    return { ...node, fieldId: UNWANTED }
  }
  const fill = (node: SchemaNode, { id, type }: Field, path: string[]): SchemaNode => {
    if (isAlwaysNull(node) && 'fields' in type) return asNested(node, id, type.kind)
    if (node.foreignType) throw foreignColumn(path, node)
    if (!('children' in node) || !('fields' in type) || kindOf(node) !== type.kind) return { ...node, fieldId: id }
    const parts = partsOf(node)
    if (type.kind === 'struct') return { ...withParts(node, byName(parts, type.fields, path)), fieldId: id }
    if (parts.length !== type.fields.length) throw foreignColumn(path, node, 'a map without values')
    const filled = parts.map((part, i) => fill(part, type.fields[i], [...path, type.fields[i].name]))
    return { ...withParts(node, filled), fieldId: id }
  }
  const byName = (nodes: SchemaNode[], fields: Field[], parent: string[], positions?: Field[]): SchemaNode[] => {
    const taken = new Map<Field, string>()
    return nodes.map((node, place) => {
      const path = [...parent, node.name]
      const name = path.join('.')
      const field = positions ? positions[place] : namesakeOf(node, fields, name)
      if (!field) return leaveOut(node, name)
      if (taken.has(field)) throw new UnsupportedError(`its columns ${taken.get(field)} and ${name} have the same name`)
      taken.set(field, name)
      if (!given.has(field.id)) return fill(node, field, path)
      warn(replacedWarning(field.name))
      return { ...node, fieldId: UNWANTED }
    })
  }
  const stored = target.fields.filter(({ id }) => !given.has(id))
  const isByPosition = hasOnlyPositions(nodes) && !nodes.some((node) => namesakeOf(node, stored, node.name))
  if (isByPosition) warn("Columns named _col0, _col1 and so on were matched to the table's by position.")
  const matched = byName(nodes, target.fields, [], isByPosition ? stored : undefined)
  if (stored.length === 0 || matched.some(({ fieldId }, i) => fieldId !== UNWANTED || isAlwaysNull(nodes[i])))
    return matched
  throw new UnsupportedError(`none of its columns is in the schema: it has ${nodes.map(({ name }) => name).join(', ')}`)
}

export function projectionOf(fields: SchemaNode[], target: Target, clock: Clock): Projection {
  const columns = new Map(columnsOf(target.fields).map((column) => [column.id, column]))
  return {
    fields,
    conversionOf(source, wanted) {
      const column = columns.get(wanted.fieldId ?? UNWANTED)
      if (!column || !isPrimitive(column.type)) return conversionOf(source, wanted)
      const limit = target.limits.get(column.id)
      const conversion = castOf(source, column.type, limit, clock)
      if (conversion) return conversion
      const types = `${describeNode(source)}, which cannot be read as ${limit?.declared ?? typeName(column.type)}`
      throw new UnsupportedError(`column ${column.path.join('.')} is ${types}`)
    },
  }
}
