// Creates a table, by path or in any catalog.
import type { Catalog, NewTable } from '../../base/catalog.ts'
import { TableNotFoundError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { checkDefinition, newTableMetadata, type TableDefinition } from '../create-table.ts'
import { formatJson } from '../metadata/json.ts'

export async function tableExists(catalog: Catalog, name: string): Promise<boolean> {
  try {
    await catalog.currentLocation(name)
    return true
  } catch (error) {
    if (error instanceof TableNotFoundError) return false
    throw error
  }
}

/**
 * Returns the folder that a new table would get, or undefined if the catalog chooses it. It changes nothing, and throws
 * where `createTable` would refuse the name or the folder.
 */
export async function locationFor({ catalog }: Ports, name: string, location?: string): Promise<string | undefined> {
  // It throws for a name that a Hive table or a view has.
  await tableExists(catalog, name)
  return catalog.locationFor(name, location)
}

/** Creates an empty table, and its namespace if that is missing. A table that has the name already is left as it is. */
export async function createTable(
  { catalog, clock, random }: Ports,
  name: string,
  { location, checkFolder, ...definition }: TableDefinition & Omit<NewTable, 'metadataAt'>,
): Promise<'created' | 'exists'> {
  checkDefinition(definition)
  if (await tableExists(catalog, name)) return 'exists'
  const identity = { uuid: random.uuid(), nowMs: clock.now() }
  const metadataAt = (folder: string) => formatJson(newTableMetadata(definition, { ...identity, location: folder }))
  try {
    return await catalog.create(name, { location, metadataAt, checkFolder })
  } catch (error) {
    // A rival's files make the folder look taken, and a request can take effect without an answer.
    if (await tableExists(catalog, name).catch(() => false)) return 'exists'
    throw error
  }
}
