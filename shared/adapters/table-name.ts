import { UsageError } from '../base/errors.ts'

export interface TableName {
  /** Outermost level first. */
  namespace: string[]
  table: string
}

const PART = /`((?:[^`]|``)+)`|([^.`]+)/gs
const NAME = new RegExp(`^(?:${PART.source})(?:\\.(?:${PART.source}))+$`, 's')

/** Parses `db.table`. As in Spark's SQL, a part with a dot in it goes in backticks. */
export function splitName(name: string): TableName {
  if (!NAME.test(name) || name.includes('://')) {
    throw new UsageError(`"${name}" is not a table name in a catalog; write it as db.table`)
  }
  const parts = [...name.matchAll(PART)].map(([, quoted, plain]) => plain ?? quoted.replaceAll('``', '`'))
  return { namespace: parts.slice(0, -1), table: parts[parts.length - 1] }
}

export function joinName(parts: string[]): string {
  return parts.map((part) => (/[.`]/.test(part) ? `\`${part.replaceAll('`', '``')}\`` : part)).join('.')
}

/** Parses a name for Glue or Hive, which have one level of namespace and keep every name in lower case. */
export function databaseAndTable(name: string, catalog: string): { database: string; table: string } {
  const { namespace, table } = splitName(name.toLowerCase())
  if (namespace.length > 1) throw new UsageError(`"${name}": ${catalog} has no nested namespaces; write it as db.table`)
  return { database: namespace[0], table }
}
