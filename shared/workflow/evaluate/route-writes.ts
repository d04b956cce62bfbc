import { joinLocation, nameOf, parentOf, withoutTrailingSlash } from '../../base/location.ts'
import { oncePerKey } from '../../base/once-per-key.ts'
import { LARGE_MANIFEST, type WriteMessage } from '../messages.ts'
import type { QueuePorts } from '../ports.ts'
import { isChosen, placeInWarehouse, type Scope } from '../scope.ts'
import { type FolderOwners, folderOf, ownerFinder, type TablePointer } from './folder-index.ts'

/** Long enough for a commit that follows its metadata file to have landed, the wait for a lock included. */
const REPEAT_DELAY_SECONDS = 60

const PATH_BASED_NAME = /^v\d+(\.gz)?\.metadata\.json(\.gz)?$/
const CATALOG_NAME = /^(\d+)-[0-9a-f]{8}-[0-9a-f]{4}-/

/**
 * Turns written metadata files into the tables to evaluate, for one batch. A write that seems to have come before
 * its commit is also queued once more.
 */
export function writeRouter(ports: QueuePorts): (write: WriteMessage) => Promise<string[]> {
  const { scope } = ports.deployment
  const findOwners = ownerFinder(ports)
  const ownersOf = oncePerKey(findOwners)
  const repeated = new Set<string>()

  async function routeByCatalog(write: WriteMessage, locations: string[]): Promise<string[]> {
    const owners: FolderOwners[] = []
    for (const location of locations) {
      owners.push(await ownersOf(folderOf(location)))
      if (owners[owners.length - 1].pointers.length > 0) break
    }
    const { pointers, mayBeNew } = owners[owners.length - 1]
    const chosen = pointers.filter(({ table }) => isChosen(scope, table))
    const early = mayBeNew || chosen.some((pointer) => isAhead(write.location, pointer))
    const folder = folderOf(write.location)
    if (early && !write.repeated && !repeated.has(folder)) {
      repeated.add(folder)
      await ports.queue.send([{ ...write, repeated: true }], { delaySeconds: REPEAT_DELAY_SECONDS })
    }
    return chosen.map(({ table }) => table)
  }

  return async (write) => {
    const locations = spellingsOf(write.location).filter((location) => placeInWarehouse(scope, location))
    if (locations.length === 0) return []
    if (!scope.pathBased) return routeByCatalog(write, locations)
    return locations.flatMap((location) => pathBasedTable(scope, location)).filter((table) => isChosen(scope, table))
  }
}

/** Returns the raw key and then the decoded one, because sources differ on whether EventBridge form-encodes it. */
function spellingsOf(location: string): string[] {
  try {
    return [...new Set([location, decodeURIComponent(location.replaceAll('+', ' '))])]
  } catch {
    return [location]
  }
}

/** Names the table as the catalog lists it. Of metadata files only `vN` counts: the others are staging. */
function pathBasedTable(scope: Scope, location: string): string[] {
  const folder = parentOf(location)
  const isNews = PATH_BASED_NAME.test(nameOf(location)) || location.endsWith(LARGE_MANIFEST.suffix)
  if (!isNews || nameOf(folder) !== 'metadata') return []
  const place = placeInWarehouse(scope, parentOf(folder))
  return place ? [withoutTrailingSlash(joinLocation(place.warehouse, place.path))] : []
}

function isAhead(written: string, { metadataLocation }: TablePointer): boolean {
  const versionOf = (location: string) => Number(CATALOG_NAME.exec(nameOf(location))?.[1] ?? -1)
  return versionOf(written) > versionOf(metadataLocation)
}
