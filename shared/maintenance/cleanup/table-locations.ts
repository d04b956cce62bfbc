import pMap from 'p-map'
import type { Catalog, TableListing } from '../../base/catalog.ts'
import { FirnError, TableNotFoundError } from '../../base/errors.ts'
import { canonicalLocation, nameOf, parentOf } from '../../base/location.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { PARALLEL_READS } from '../../iceberg/references.ts'
import { loadTable } from '../../iceberg/table.ts'

/** The folders in which one table keeps files. */
export interface Claim {
  table: string
  folders: string[]
}

const PATH_PROPERTIES = [
  'write.data.path',
  'write.metadata.path',
  'write.object-storage.path',
  'write.folder-storage.path',
]

/** What the metadata says are the table's folders. */
export function statedFolders({ location, properties }: TableMetadata): string[] {
  return [location, ...PATH_PROPERTIES.flatMap((name) => properties.get(name) ?? [])].map(canonicalLocation)
}

/** The table's folder, going by the catalog's pointer alone. */
export function homeOf(metadataLocation: string): string {
  const folder = parentOf(canonicalLocation(metadataLocation))
  return nameOf(folder) === 'metadata' ? parentOf(folder) : folder
}

/** Loads every table of the catalog. One that cannot be read claims the folder that its pointer is in. */
export function readClaims(catalog: Catalog): Promise<Claim[]> {
  const claimOf = async ({ name, metadataLocation }: TableListing): Promise<Claim> => {
    try {
      const table = await loadTable(catalog, name)
      return { table: name, folders: [...new Set([homeOf(table.metadataLocation), ...statedFolders(table.metadata)])] }
    } catch (error) {
      if (error instanceof TableNotFoundError) return { table: name, folders: [] }
      if (!(error instanceof FirnError)) throw error
      return { table: name, folders: [homeOf(metadataLocation ?? (await catalog.currentLocation(name)))] }
    }
  }
  return pMap(catalog.listTables(), claimOf, { concurrency: PARALLEL_READS })
}
