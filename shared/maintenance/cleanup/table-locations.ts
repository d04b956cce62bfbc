import pMap from 'p-map'
import type { Catalog, Neighbour, TableListing } from '../../base/catalog.ts'
import { FirnError, TableNotFoundError } from '../../base/errors.ts'
import { canonicalLocation } from '../../base/location.ts'
import { homeOf } from '../../iceberg/locations.ts'
import { type Placement, parsePlacement } from '../../iceberg/metadata/table-metadata.ts'
import { folderProperty } from '../../iceberg/properties.ts'
import { PARALLEL_READS } from '../../iceberg/references.ts'
import { ADOPTED_FOLDERS, readableFolders } from '../../policy/import.ts'

/** The folders in which one table keeps files. */
export interface TableLocations {
  table: string
  /** The first is the one that holds its current metadata. */
  folders: string[]
}

const PATH_PROPERTIES = [
  'write.data.path',
  'write.metadata.path',
  'write.object-storage.path',
  'write.folder-storage.path',
]

/** Returns the table's folders according to its metadata. */
export function statedFolders({ location, properties }: Placement): string[] {
  return [location, ...PATH_PROPERTIES.flatMap((name) => folderProperty(properties, name) ?? [])].map(canonicalLocation)
}

/**
 * Returns the folders of every table in the catalog, and of its neighbours. An unreadable table gets the folder of its
 * metadata file.
 */
export async function readTableLocations(catalog: Catalog): Promise<TableLocations[]> {
  const locationsOf = async (owner: TableListing | Neighbour): Promise<TableLocations> => {
    const { name, metadataLocation } = owner
    try {
      const version = await ('loadHead' in owner ? owner.loadHead() : catalog.load(name, { headOnly: true }))
      const placement = parsePlacement(version)
      const adopted = readableFolders(placement.properties.get(ADOPTED_FOLDERS))
      const folders = [homeOf(version.metadataLocation), ...statedFolders(placement), ...adopted]
      return { table: name, folders: [...new Set(folders)] }
    } catch (error) {
      if (error instanceof TableNotFoundError) return { table: name, folders: [] }
      if (!(error instanceof FirnError)) throw error
      return { table: name, folders: [homeOf(metadataLocation ?? (await catalog.currentLocation(name)))] }
    }
  }
  const options = { concurrency: PARALLEL_READS }
  const own = await pMap(catalog.listTables(), locationsOf, options)
  return [...own, ...(await pMap((await catalog.listNeighbours?.()) ?? [], locationsOf, options))]
}
