// Checks the snapshots that an expiry would part from their parent, which may be the only evidence of a cut and the only
// record of what it lost.
import pMap from 'p-map'
import { isDamage } from '../../base/errors.ts'
import { type ObjectStore, unlessMissing } from '../../base/object-store.ts'
import { isBelowTotals } from '../../iceberg/manifest/cut-short.ts'
import { PARALLEL_READS } from '../../iceberg/manifest/files.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ManifestFile } from '../../iceberg/manifest/types.ts'
import type { Snapshot, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { isWorthIndexing } from './cleanup.ts'
import type { ExpiryPlan } from './plan.ts'

async function looksCutAlone(reader: ManifestReader, snapshot: Snapshot): Promise<boolean> {
  try {
    await reader.manifests({ ...snapshot, parentId: undefined })
    return false
  } catch (error) {
    if (isDamage(error)) return true
    throw error
  }
}

/**
 * Throws if one of those snapshots was cut. Returns the ids of the parents that must stay, since a whole list would look
 * cut without them. With an index, older manifests are left to the clean-up, which sees from its listing if one has changed.
 */
export async function checkNewOldest(
  store: ObjectStore,
  metadata: TableMetadata,
  plan: ExpiryPlan,
): Promise<Set<bigint>> {
  const expiring = new Map<bigint | undefined, Snapshot>(plan.snapshots.map((each) => [each.id, each]))
  const reader = new ManifestReader(store, metadata)
  const isIndexed = isWorthIndexing(metadata, expiring.size)
  const unchecked = new Map<string, ManifestFile>()
  const witnesses = new Set<bigint>()
  const check = async (snapshot: Snapshot): Promise<void> => {
    const parent = expiring.get(snapshot.parentId)
    const rows = parent && (await unlessMissing(reader.manifests(snapshot)))
    if (!rows) return
    for (const row of rows) {
      if (!isIndexed || row.addedSnapshotId === snapshot.id || expiring.has(row.addedSnapshotId))
        unchecked.set(row.path, { ...row, partitions: undefined })
    }
    if (witnesses.has(parent.id) || !isBelowTotals(snapshot, rows) || !(await looksCutAlone(reader, snapshot))) return
    witnesses.add(parent.id)
    await check(parent)
  }
  const parted = [...metadata.snapshots.values()].filter(
    ({ id, parentId }) => expiring.has(parentId) && !expiring.has(id),
  )
  const options = { concurrency: PARALLEL_READS }
  await pMap(parted, check, options)
  await pMap(unchecked.values(), async (row) => void (await unlessMissing(reader.liveFiles(row))), options)
  return witnesses
}
