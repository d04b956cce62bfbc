import pMap from 'p-map'
import { joinLocation, nameOf, parentOf } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { metadataFolder } from '../../iceberg/locations.ts'
import { isForeignVersion, isPathBasedVersion, versionNumber } from '../../iceberg/metadata/version-files.ts'
import { PARALLEL_READS, type SizedFile } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'
import type { DeleteGuard } from '../cleanup/delete-scope.ts'
import { BATCH_FILES, type Deleter } from '../cleanup/deleter.ts'
import { oldestNeededVersion } from '../cleanup/versions.ts'
import type { ExpiryMarker } from '../markers/markers.ts'
import { findUnreachable } from './unreachable.ts'

export interface Cleanup {
  store: ObjectStore
  /** As loaded after the commit. */
  table: Table
  guard: DeleteGuard
  deleter: Deleter
}

/**
 * Deletes what only the markers' snapshots reach, and returns whether nothing is left. A file goes before the one that
 * names it, so whatever is left at any moment can be found again from the markers.
 */
export async function deleteUnreachable(cleanup: Cleanup, markers: ExpiryMarker[]): Promise<boolean> {
  const { store, table, guard, deleter } = cleanup
  const snapshots = markers
    .flatMap((marker) => marker.snapshots)
    .filter(({ id }) => !table.metadata.snapshots.has(BigInt(id)))
  if (snapshots.length === 0) return true
  const statistics = markers.flatMap((marker) => marker.statistics)
  const { manifests, roots } = await findUnreachable(store, table, { snapshots, statistics }, deleter)
  const remove = async (files: SizedFile[]) => deleter.delete(await guard.sift(files, deleter.spare))

  let isComplete = true
  for (let from = 0, to = 0; from < manifests.length; from = to) {
    if (deleter.mustStop()) return false
    for (let files = 0; to < manifests.length && files < BATCH_FILES; to++) files += manifests[to].content.length + 1
    const batch = manifests.slice(from, to)
    const isEmptied = await remove(batch.flatMap(({ content }) => content))
    if (!isEmptied || !(await remove(batch.flatMap(({ manifest }) => manifest)))) isComplete = false
  }
  return isComplete && remove(roots)
}

/** Deletes the table's metadata files that are older than all that it logs, whoever dropped them from the log. */
export async function deleteOldVersions({ store, table, guard, deleter }: Cleanup): Promise<void> {
  const needed = await oldestNeededVersion(store, table)
  const isPathBased = isPathBasedVersion(table.metadataLocation)
  const folder = isPathBased ? metadataFolder(table.metadata) : parentOf(table.metadataLocation)
  const old: SizedFile[] = []
  for await (const file of store.list(folder, { startAfter: isPathBased ? joinLocation(folder, 'v') : undefined })) {
    const isChild = file.location === joinLocation(folder, nameOf(file.location))
    if (isChild && (versionNumber(file.location) ?? needed) < needed) old.push(file)
  }
  old.sort((a, b) => (versionNumber(a.location) ?? 0) - (versionNumber(b.location) ?? 0))

  const failedBefore = deleter.report.filesFailed
  for (let at = 0; at < old.length && deleter.report.filesFailed === failedBefore; at += BATCH_FILES) {
    if (deleter.mustStop()) return
    const ours = async (file: SizedFile): Promise<SizedFile[]> => {
      if (!(await isForeignVersion(store, table, file.location))) return [file]
      deleter.spare(file.location, "it is another table's metadata")
      return []
    }
    const batch = await guard.sift(old.slice(at, at + BATCH_FILES), deleter.spare)
    await deleter.deleteWithVersions((await pMap(batch, ours, { concurrency: PARALLEL_READS })).flat())
  }
}
