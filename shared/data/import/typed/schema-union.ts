// The columns that many files have between them.
import { FileError, UnsupportedError } from '../../../base/errors.ts'
import { type Field, type PrimitiveType, type Type, typeName } from '../../../iceberg/schema.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import { foreignColumn, isAlwaysNull, kindOf, MAX_PRECISION, partsOf, primitiveOf } from './file-types.ts'

interface Found {
  name: string
  /** Absent while only nulls can be in it. */
  type?: PrimitiveType | { kind: 'struct' | 'list' | 'map' | 'variant' }
  /** The file that gave it this type. */
  location: string
  /** By lower-case name. */
  parts: Map<string, Found>
}

const ROLES: Record<string, string[] | undefined> = { list: ['element'], map: ['key', 'value'] }
const INTEGER_DIGITS: Record<string, number | undefined> = { int: 10, long: 19 }

function digitsOf(type: PrimitiveType): { whole: number; scale: number } | undefined {
  if (type.kind === 'decimal') return { whole: type.precision - type.scale, scale: type.scale }
  const whole = INTEGER_DIGITS[type.kind]
  return whole === undefined ? undefined : { whole, scale: 0 }
}

/** Returns the narrowest type that holds every value of two different ones, if there is one. */
function widened(a: PrimitiveType, b: PrimitiveType): PrimitiveType | undefined {
  const areAmong = (...kinds: string[]) => kinds.includes(a.kind) && kinds.includes(b.kind)
  if (areAmong('int', 'long')) return { kind: 'long' }
  if (areAmong('int', 'float', 'double')) return { kind: 'double' }
  if (areAmong('string', 'binary', 'fixed')) return { kind: 'binary' }
  if (areAmong('date', 'timestamp')) return { kind: 'timestamp' }
  const [first, second] = [digitsOf(a), digitsOf(b)]
  if (!first || !second) return undefined
  const scale = Math.max(first.scale, second.scale)
  const precision = Math.max(first.whole, second.whole) + scale
  return precision <= MAX_PRECISION ? { kind: 'decimal', precision, scale } : undefined
}

function isLeaf(type: NonNullable<Found['type']>): type is PrimitiveType {
  return !['struct', 'list', 'map', 'variant'].includes(type.kind)
}

function describe(type: NonNullable<Found['type']>): string {
  return isLeaf(type) ? typeName(type) : type.kind
}

function typeOf(node: SchemaNode, path: string[]): NonNullable<Found['type']> {
  const type = 'children' in node ? { kind: kindOf(node) } : primitiveOf(node)
  if (!type || node.foreignType) throw foreignColumn(path, node)
  if (!('children' in node)) return type
  const { length } = partsOf(node)
  if (length === 0) throw foreignColumn(path, node, 'a struct without fields')
  if (type.kind === 'map' && length !== 2) throw foreignColumn(path, node, 'a map without values')
  return type
}

export class SchemaUnion {
  readonly #columns = new Map<string, Found>()

  /** Adds a file's fields, in the standard layout. A file without rows can add columns, but changes no type. */
  add(location: string, nodes: SchemaNode[], hasRows: boolean): void {
    const visit = (found: Map<string, Found>, nodes: SchemaNode[], parent: string[], roles?: string[]): void => {
      const names = new Map<string, string>()
      for (const [place, node] of nodes.entries()) {
        const name = roles?.[place] ?? node.name
        const [key, path] = [name.toLowerCase(), [...parent, name]]
        if (names.has(key))
          throw new UnsupportedError(`its columns ${names.get(key)} and ${path.join('.')} have the same name`)
        names.set(key, path.join('.'))
        const column: Found = found.get(key) ?? { name, location, parts: new Map() }
        found.set(key, column)
        if (isAlwaysNull(node)) continue
        const type = typeOf(node, path)
        if (!column.type) Object.assign(column, { type, location })
        else if (describe(column.type) !== describe(type)) {
          if (!hasRows) continue
          widen(column, column.type, type, path)
        }
        if ('children' in node && type.kind !== 'variant') visit(column.parts, partsOf(node), path, ROLES[type.kind])
      }
    }
    const widen = (column: Found, known: NonNullable<Found['type']>, type: typeof known, path: string[]): void => {
      const wider = isLeaf(known) && isLeaf(type) ? widened(known, type) : undefined
      if (!wider) {
        const conflict = `column ${path.join('.')} is ${describe(type)} here and ${describe(known)} in ${column.location}`
        throw new FileError(location, `${conflict}, and no type holds both. Choose one with --schema`)
      }
      if (typeName(wider) === describe(type)) column.location = location
      column.type = wider
    }
    visit(this.#columns, nodes, [])
  }

  /** `onUntyped` is told of each column that no file gives a type. It becomes a string. */
  fields(onUntyped: (column: string) => void): Field[] {
    let id = 0
    const fieldsOf = (found: Map<string, Found>, parent: string[], isMap = false): Field[] =>
      [...found.values()].map((column, place) => ({
        id: ++id,
        name: column.name,
        required: isMap && place === 0,
        type: typeIn(column, [...parent, column.name]),
      }))
    const typeIn = ({ type, parts }: Found, path: string[]): Type => {
      if (!type) onUntyped(path.join('.'))
      if (!type || isLeaf(type)) return type ?? { kind: 'string' }
      const { kind } = type
      return kind === 'variant'
        ? { kind: 'opaque', name: kind }
        : { kind, fields: fieldsOf(parts, path, kind === 'map') }
    }
    return fieldsOf(this.#columns, [])
  }
}
