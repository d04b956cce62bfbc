// The two tables in which Java's JdbcCatalog and PyIceberg's SqlCatalog keep a catalog, in both versions of the schema.
import { UsageError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { joinName, splitName } from '../table-name.ts'
import { type Database, failureOf, type Result, type Row, SqlError } from './database.ts'

export interface Key {
  catalog: string
  /** Its levels, with dots between them. Java allows none. */
  namespace: string
  table: string
}

export interface Entry extends Key {
  location: string | undefined
  previousLocation: string | undefined
  /** False for a view. */
  isTable: boolean
  /** Whether the schema has `iceberg_type`. It is read with each row, since a writer may add it at any time. */
  isTyped: boolean
}

const ATTEMPTS = 4
const BACKOFF = { minWaitMs: 200, maxWaitMs: 2000 }
const BY_KEY = 'catalog_name = ? AND table_namespace = ? AND table_name = ?'
const IS_TABLE = " AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)"

const valuesOf = ({ catalog, namespace, table }: Key) => [catalog, namespace, table]

export function keyOf(catalog: string, name: string): Key {
  const isBare = /^([^.`/]+|`([^`]|``)+`)$/.test(name)
  const { namespace, table } = splitName(isBare ? `_.${name}` : name)
  if (name.includes('\0')) throw new UsageError("a table's name cannot hold a NUL character")
  return { catalog, namespace: isBare ? '' : namespace.join('.'), table }
}

export function tableNameOf({ namespace, table }: Key): string {
  const levels = namespace === '' ? [] : namespace.split('.')
  return joinName([...(levels.includes('') ? [namespace] : levels), table])
}

/** Returns a row's texts. A schema made by hand may have names in capitals, or binary columns. */
function textsOf(row: Row): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [name.toLowerCase(), value?.toString()]))
}

export function entryOf(row: Row): Entry {
  const texts = textsOf(row)
  return {
    catalog: texts.catalog_name ?? '',
    namespace: texts.table_namespace ?? '',
    table: texts.table_name ?? '',
    location: texts.metadata_location || undefined,
    previousLocation: texts.previous_metadata_location,
    isTable: (texts.iceberg_type ?? 'TABLE').toUpperCase() === 'TABLE',
    isTyped: 'iceberg_type' in texts,
  }
}

/** The statements. Every name is a parameter, and none creates or alters a table. */
export class CatalogRows {
  readonly #database: Database
  readonly #ports: Pick<Ports, 'clock' | 'random'>

  constructor(database: Database, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#database = database
    this.#ports = ports
  }

  /** Runs a statement that may be repeated, through a lost connection or a busy moment. */
  async run(sql: string, values: string[] = []): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#database.run(sql, values)
      } catch (error) {
        const failure = failureOf(error)
        if (failure === 'no such table' && sql.includes('iceberg_tables')) throw this.#noCatalog()
        if ((failure !== 'busy' && failure !== 'unanswered') || attempt === ATTEMPTS) throw error
      }
      await this.#ports.clock.sleep(backoffMs(BACKOFF, attempt - 1, this.#ports.random))
    }
  }

  #noCatalog(): SqlError {
    return new SqlError(
      'refused',
      `${this.#database.description} holds no Iceberg catalog, as it has no iceberg_tables; firn creates none, so give it the URI that the table's writers use`,
    )
  }

  /** Lists the catalogs, also those that have only namespaces so far. */
  async catalogNames(): Promise<string[]> {
    const { rows } = await this.run('SELECT DISTINCT catalog_name FROM iceberg_tables')
    // A user who may only commit need not have a right to this table.
    const more = await this.run('SELECT DISTINCT catalog_name FROM iceberg_namespace_properties').catch((error) =>
      ['refused', 'no such table'].includes(failureOf(error)) ? { rows: [] } : Promise.reject(error),
    )
    return [...new Set([...rows, ...more.rows].map((row) => textsOf(row).catalog_name ?? ''))].sort()
  }

  async #entries(condition: string, values: string[]): Promise<Entry[]> {
    return (await this.run(`SELECT * FROM iceberg_tables WHERE ${condition}`, values)).rows.map(entryOf)
  }

  inCatalog = (catalog: string): Promise<Entry[]> => this.#entries('catalog_name = ?', [catalog])
  outside = (catalog: string): Promise<Entry[]> => this.#entries('catalog_name <> ?', [catalog])

  /** Finds the row of exactly this name. MySQL also matches other cases and accents, which would give a table two names. */
  async find(key: Key): Promise<Entry | undefined> {
    const entries = await this.#entries(BY_KEY, valuesOf(key))
    return entries.find(({ namespace, table }) => namespace === key.namespace && table === key.table)
  }

  /** Sends the commit once, and tells whether its condition held. */
  async swap(entry: Entry, from: string, to: string): Promise<boolean> {
    const update = 'UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?'
    const sql = `${update} WHERE ${BY_KEY} AND metadata_location = ?${entry.isTyped ? IS_TABLE : ''}`
    return (await this.#database.run(sql, [to, from, ...valuesOf(entry), from])).changes > 0
  }

  /** Adds a table, and its namespace if that is missing. Returns false if the name is taken. */
  async insert(key: Key, location: string): Promise<boolean> {
    const isTyped = await this.run('SELECT iceberg_type FROM iceberg_tables WHERE 1 = 0').then(
      () => true,
      (error) => (failureOf(error) === 'refused' ? false : Promise.reject(error)),
    )
    if (await this.find(key)) return false
    await this.#addNamespace(key)
    const [column, value] = isTyped ? [', iceberg_type', ", 'TABLE'"] : ['', '']
    const columns = `catalog_name, table_namespace, table_name, metadata_location${column}`
    try {
      await this.run(`INSERT INTO iceberg_tables (${columns}) VALUES (?, ?, ?, ?${value})`, [
        ...valuesOf(key),
        location,
      ])
      return true
    } catch (error) {
      if (failureOf(error) !== 'duplicate') throw error
      // The row is our own if the reply to an earlier try was lost.
      return (await this.find(key))?.location === location
    }
  }

  async namespaceLocation({ catalog, namespace }: Key): Promise<string | undefined> {
    const condition = "catalog_name = ? AND namespace = ? AND property_key = 'location'"
    const sql = `SELECT property_value FROM iceberg_namespace_properties WHERE ${condition}`
    const { rows } = await this.run(sql, [catalog, namespace]).catch((error) =>
      failureOf(error) === 'no such table' ? { rows: [] } : Promise.reject(error),
    )
    return rows.map((row) => textsOf(row).property_value).at(0)
  }

  /** Gives a new namespace the property by which both libraries keep one that has no tables. */
  async #addNamespace({ catalog, namespace }: Key): Promise<void> {
    if (namespace === '') return
    const below = `${namespace.replace(/[!_%]/g, '!$&')}.%`
    const isIn = async (table: string, column: string) => {
      const condition = `catalog_name = ? AND (${column} = ? OR ${column} LIKE ? ESCAPE '!')`
      const { rows } = await this.run(`SELECT 1 FROM ${table} WHERE ${condition} LIMIT 1`, [catalog, namespace, below])
      return rows.length > 0
    }
    try {
      if (
        (await isIn('iceberg_tables', 'table_namespace')) ||
        (await isIn('iceberg_namespace_properties', 'namespace'))
      )
        return
      const columns = 'catalog_name, namespace, property_key, property_value'
      await this.run(`INSERT INTO iceberg_namespace_properties (${columns}) VALUES (?, ?, 'exists', 'true')`, [
        catalog,
        namespace,
      ])
    } catch (error) {
      // Java's first releases had no such table, and to every release a table's row makes its namespace exist.
      if (failureOf(error) !== 'duplicate' && failureOf(error) !== 'no such table') throw error
    }
  }

  async delete(entry: Entry): Promise<void> {
    await this.run(`DELETE FROM iceberg_tables WHERE ${BY_KEY}${entry.isTyped ? IS_TABLE : ''}`, valuesOf(entry))
  }
}
