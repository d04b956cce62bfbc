// Turns the arguments of `firn maintain` into tables.
import { absoluteLocation } from '../shared/adapters/files/paths.ts'
import { HadoopCatalog } from '../shared/adapters/hadoop/hadoop-catalog.ts'
import type { Catalog } from '../shared/base/catalog.ts'
import { messageOf, TableNotFoundError, UsageError } from '../shared/base/errors.ts'
import { canonicalLocation } from '../shared/base/location.ts'
import type { Ports } from '../shared/base/ports.ts'
import { isPaimonTable, PaimonTable, paimonTablesIn } from '../shared/paimon/table.ts'
import { unlessDropped } from '../shared/workflow/dropped.ts'
import { matchesPattern } from '../shared/workflow/scope.ts'

export interface TableList {
  /** The Iceberg tables. */
  tables: string[]
  paimon: PaimonTable[]
  /** The arguments that led to no table. */
  failures: { name: string; message: string }[]
  /** The catalogs that were named, or that hold the named tables. */
  catalogs: Catalog[]
}

async function namesIn(catalog: Catalog): Promise<string[]> {
  const names: string[] = []
  for await (const { name } of catalog.listTables()) names.push(name)
  return names.sort()
}

export async function listTables(
  ports: Ports,
  args: string[],
  { pathBased }: { pathBased: boolean },
): Promise<TableList> {
  const { catalog, store } = ports
  const paimon = new Map<string, PaimonTable>()
  const catalogs = pathBased ? [] : [catalog]
  let listing: Promise<string[]> | undefined

  async function inCatalog(name: string): Promise<string[]> {
    if (!name.includes('*')) return [name]
    listing ??= namesIn(catalog)
    const matches = (await listing).filter((table) => matchesPattern(name, table))
    if (matches.length === 0) throw new TableNotFoundError('no table of the catalog matches it')
    return matches
  }

  async function inFolder(name: string): Promise<string[]> {
    const folder = name.replace(/\/\*$/, '')
    const location = absoluteLocation(folder)
    const addPaimon = (table: string) => paimon.set(canonicalLocation(table), new PaimonTable(store, table))
    if (await isPaimonTable(store, location)) {
      addPaimon(location)
      return []
    }
    if (await unlessDropped(catalog.currentLocation(folder))) return [folder]
    const warehouse = new HadoopCatalog({ warehouse: folder }, ports)
    const paimonTables = await paimonTablesIn(store, location)
    for (const table of paimonTables) addPaimon(table)
    const tables = (await namesIn(warehouse)).filter((table) => !paimonTables.includes(table))
    if (tables.length + paimonTables.length === 0) {
      throw new TableNotFoundError('no path-based table is in or below this folder; db.table and db.* need --catalog')
    }
    catalogs.push(warehouse)
    return tables
  }

  const names = args.flatMap((arg) => arg.split(',').flatMap((name) => name.trim() || []))
  if (names.length === 0) throw new UsageError('name at least one table')
  const tables = new Map<string, string>()
  const failures: TableList['failures'] = []
  for (const name of names) {
    try {
      for (const table of await (pathBased ? inFolder(name) : inCatalog(name))) {
        tables.set(pathBased ? canonicalLocation(absoluteLocation(table)) : table, table)
      }
    } catch (error) {
      failures.push({ name, message: messageOf(error) })
    }
  }
  return { tables: [...tables.values()], paimon: [...paimon.values()], failures, catalogs }
}
