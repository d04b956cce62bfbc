import type { ListingOptions } from '../base/catalog.ts'
import { canonicalLocation, joinLocation } from '../base/location.ts'

/** The tables that a stack maintains. */
export interface Scope {
  /** The folder that the stack may read and write. */
  warehouse: string
  /** Whether a table's name is its location below the warehouse. */
  pathBased: boolean
  /** Patterns over `db.table`, in which `*` stands for any text. */
  include: string[]
  exclude: string[]
}

/** Returns the rest of a location after the warehouse, or undefined if it lies elsewhere. */
export function pathInWarehouse({ warehouse }: Scope, location: string): string | undefined {
  const prefix = joinLocation(canonicalLocation(warehouse), '')
  const canonical = canonicalLocation(location)
  return joinLocation(canonical, '').startsWith(prefix) ? canonical.slice(prefix.length) : undefined
}

/** Returns `db.table`. The path-based table in `<warehouse>/db/table` goes by that name too. */
export function dottedName(scope: Scope, table: string): string {
  return (scope.pathBased && pathInWarehouse(scope, table)?.replaceAll('/', '.')) || table
}

export function isChosen(scope: Scope, table: string): boolean {
  const name = dottedName(scope, table)
  const matches = (pattern: string) => matchesPattern(pattern, name)
  return scope.include.some(matches) && !scope.exclude.some(matches)
}

/** Lists no more of the catalog than could hold an included table. */
export function listingFor({ include }: Scope): ListingOptions {
  const starts = include.map((pattern) => pattern.split('*')[0])
  const mayHold = (prefix: string) => starts.some((start) => start.startsWith(prefix) || prefix.startsWith(start))
  return { wantsNamespace: (namespace) => mayHold(`${namespace}.`), skipClosed: true }
}

/** Tests a name against a pattern in which `*` stands for any text. */
export function matchesPattern(pattern: string, name: string): boolean {
  return new RegExp(`^${pattern.split('*').map(literal).join('.*')}$`, 's').test(name)
}

function literal(text: string): string {
  return text.replace(/[\\^$.|?+()[\]{}]/g, '\\$&')
}
