import { MissingFileError, UnsupportedError } from '../../base/errors.ts'
import {
  canonicalLocation,
  isSameLocation,
  isWithin,
  joinLocation,
  parentOf,
  possiblePathBelow,
  spellingKey,
} from '../../base/location.ts'
import type { ObjectInfo } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { homeOf, metadataFolder } from '../../iceberg/locations.ts'
import { isPathBasedVersion, versionNumber } from '../../iceberg/metadata/version-files.ts'
import { mayBeCopy } from '../../iceberg/own-spelling.ts'
import { NAMESAKE } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'
import { DeleteGuard, type DeleteScope } from '../cleanup/delete-scope.ts'
import type { Deleter } from '../cleanup/deleter.ts'
import { statedFolders } from '../cleanup/table-locations.ts'
import { oldestNeededVersion } from '../cleanup/versions.ts'
import { reload } from '../preconditions/checks.ts'
import { checkNoForkedHistory } from '../preconditions/forked-history.ts'
import { isIcebergName } from './iceberg-names.ts'
import { MAY_BE_LOST, possiblyLost } from './lost-manifests.ts'
import { checkSoleOwner, listMetadataFolder } from './metadata-listing.ts'
import { Referenced } from './referenced.ts'

export interface Search {
  cutoffMs: number
  deleteScope: DeleteScope
  /** Where an earlier search stopped. */
  startAfter?: string
  /** The listing stops at this time or at this many candidates, whichever comes first. */
  limit?: { deadlineMs: number; candidates: number }
}

export interface Findings {
  orphans: ObjectInfo[]
  filesListed: number
  /** Unreferenced, but not old enough. */
  filesTooYoung: number
  /** Present if the listing stopped early. */
  resumeAfter?: string
}

type Spare = (location: string, reason: string) => void

/** The files that were too young. A search with a `limit` keeps none. */
export interface YoungFiles {
  files: ObjectInfo[]
  /** Returns those of some files that would be deleted if they were old enough. */
  vet(files: ObjectInfo[], spare: Spare): Promise<ObjectInfo[]>
}

const MAX_RELOADS = 3

/** Applies Hadoop's rule for hidden paths, except that a partition's folder is not hidden by its column's name. */
function isHidden(path: string): boolean {
  return path.split('/').some((part, i, all) => /^[_.]/.test(part) && !(part.includes('=') && i < all.length - 1))
}

/** Adds the table's files to `referenced`. If another expiry deletes one meanwhile, it reads the newer version. */
async function addCurrent(ports: Ports, referenced: Referenced, from: Table): Promise<Table> {
  for (let table = from, reloads = 0; ; reloads++) {
    try {
      await referenced.addTable(table)
      return table
    } catch (error) {
      if (!(error instanceof MissingFileError) || reloads === MAX_RELOADS) throw error
      const earlier = table.metadataLocation
      table = await reload(ports, table)
      if (table.metadataLocation === earlier) throw error
    }
  }
}

function checkLocation(table: Table, { pathBased }: DeleteScope): void {
  const { name, metadata, metadataLocation } = table
  const isAtHome = homeOf(metadataLocation) === canonicalLocation(metadata.location)
  const isAsStated = isSameLocation(parentOf(metadataLocation), metadataFolder(metadata))
  if (pathBased || isAtHome || isAsStated) return
  const wayOut = mayBeCopy(table)
    ? '. Unless this is a copy on another cluster, its next commit, as by firn compact or firn set, spells the two alike'
    : ''
  throw new UnsupportedError(
    `${name}: its location is ${metadata.location}, but its metadata is at ${metadataLocation}, so that folder is not provably its own${wayOut}`,
  )
}

async function listCandidates(
  { store, clock }: Ports,
  folder: string,
  referenced: Referenced,
  { search, deleter, young }: { search: Search; deleter: Deleter; young: ObjectInfo[] },
): Promise<Findings> {
  const { cutoffMs, startAfter, limit } = search
  const found: Findings = { orphans: [], filesListed: 0, filesTooYoung: 0 }
  const prefixLength = joinLocation(folder, '').length
  let respelled = 0
  for await (const file of store.list(folder, { startAfter })) {
    found.filesListed++
    if (referenced.hasOnlyRespelled(file.location)) respelled++
    if (!referenced.has(file.location) && !isHidden(file.location.slice(prefixLength))) {
      // Some stores give the epoch for a time that they do not know.
      if (!file.modifiedMs) deleter.spare(file.location, 'the store does not say how old it is')
      else if (file.modifiedMs < cutoffMs) found.orphans.push(file)
      else {
        found.filesTooYoung++
        if (!limit) young.push(file)
      }
    }
    if (limit && (found.orphans.length >= limit.candidates || clock.now() > limit.deadlineMs)) {
      found.resumeAfter = file.location
      break
    }
  }
  if (respelled > 0) deleter.report.warnings.push(referenced.describeRespelled(respelled))
  return found
}

/** Finds the old, unreferenced files that are provably the table's own. Throws on any wider doubt. */
export async function findOrphans(
  ports: Ports,
  loaded: Table,
  search: Search,
  deleter: Deleter,
): Promise<Findings & { young: YoungFiles }> {
  const { store } = ports
  const folder = canonicalLocation(loaded.metadata.location)
  checkLocation(loaded, search.deleteScope)
  const stated = statedFolders(loaded.metadata).slice(1)
  for (const other of stated.filter((each) => possiblePathBelow(folder, each) === undefined)) {
    deleter.report.warnings.push(
      `${other} is not searched for orphans: it is outside the table's location, and may be shared`,
    )
  }
  const referenced = new Referenced(store, folder)
  await addCurrent(ports, referenced, loaded)
  const young: YoungFiles = {
    files: [],
    vet: (files, spare) => vet(ports, loaded, files, { referenced, search, spare }),
  }
  const found = await listCandidates(ports, folder, referenced, { search, deleter, young: young.files })
  return { ...found, young, orphans: found.orphans.length > 0 ? await young.vet(found.orphans, deleter.spare) : [] }
}

/** Returns those of some unreferenced files that nothing else can need, by the table as it is now. */
async function vet(
  ports: Ports,
  loaded: Table,
  files: ObjectInfo[],
  { referenced, search, spare }: { referenced: Referenced; search: Search; spare: Spare },
): Promise<ObjectInfo[]> {
  const { store } = ports
  const folder = canonicalLocation(loaded.metadata.location)
  const stated = statedFolders(loaded.metadata).slice(1)
  // In this order, a file that Flink commits meanwhile is seen either as pending or as committed.
  const listing = await listMetadataFolder(store, loaded, (location) => referenced.has(location))
  await checkSoleOwner(store, await reload(ports, loaded), listing)
  await checkNoForkedHistory(ports, loaded)
  const table = await addCurrent(ports, referenced, await reload(ports, loaded))
  const neededVersion = await oldestNeededVersion(store, table)
  const lost = await possiblyLost(store, table.metadata, listing.unreferenced)
  const below = ['data', 'metadata', ...stated.flatMap((each) => possiblePathBelow(folder, each) ?? [])]
  const swept = [...below.map((path) => joinLocation(folder, path)), ...stated]
  const metadataFolders = [canonicalLocation(metadataFolder(table.metadata)), swept[1]]

  const objectionTo = (location: string): string | undefined => {
    if (listing.pending.has(spellingKey(location))) return 'a Flink job has staged it, and may yet commit it'
    if (lost.has(spellingKey(location))) return MAY_BE_LOST
    if (referenced.hasNamesake(location)) return NAMESAKE
    if (location.endsWith('._COPYING_'))
      return 'hdfs dfs may still be copying it, and its time shows only when that began'
    if (!swept.some((each) => isWithin(each, location)))
      return "it is in neither the table's data folder nor its metadata folder"
    const home = isWithin(swept[0], location) ? undefined : metadataFolders.find((each) => isWithin(each, location))
    if (home !== undefined && !isIcebergName(location.slice(joinLocation(home, '').length)))
      return "it is in the metadata folder, and is of no kind that Iceberg writes, so it may be another engine's"
    const isNeeded = isPathBasedVersion(location) && (versionNumber(location) ?? 0) >= neededVersion
    return isNeeded && search.deleteScope.pathBased
      ? 'readers may pass through this version to find the current one'
      : undefined
  }
  const unnamed = files.filter(({ location }) => {
    if (referenced.has(location)) return false
    const objection = objectionTo(location)
    if (objection !== undefined) spare(location, objection)
    return objection === undefined
  })
  return new DeleteGuard(store, table, search.deleteScope, 'orphans').sift(unnamed, spare)
}
