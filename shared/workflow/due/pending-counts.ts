// Most looks find nothing. An outlook is what the last full plan left pending, so that the next look needs only the
// manifests written since. It can only put work off: whatever it misses, the schedule's full plan finds.
import { createHash } from 'node:crypto'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { Content, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { ancestorsOf, headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import { partitionKey } from '../../iceberg/partition.ts'
import type { Scan } from '../../iceberg/scan.ts'
import type { Table } from '../../iceberg/table.ts'
import { totalSize } from '../../maintenance/compaction/bin-pack.ts'
import type { Candidate } from '../../maintenance/compaction/candidates.ts'
import { sizeTiers } from '../../maintenance/compaction/size-tiered.ts'
import { type CompactionPolicy, compactionPolicy } from '../../policy/compaction.ts'
import { layersOf, type StepPorts } from '../ports.ts'

/** A partition's digest, and the small files, their bytes and the delete files that count towards its thresholds. */
type Pending = [partition: string, files: number, bytes: number, deletes: number]

export interface PendingCounts {
  snapshotId: string
  /** Of the settings and properties that it was made under. */
  policyDigest: string
  /** Until then, time alone makes nothing due. */
  untilMs: number
  /** No commit has come since the full plan. */
  isExact: boolean
  pending: Pending[]
}

const MAX_PARTITIONS = 100
const LONGEST_MS = 24 * 3_600_000

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64').slice(0, 12)
}

function policyDigest({ deployment }: StepPorts, { metadata }: Table): string {
  return digest(JSON.stringify([deployment.settings, [...metadata.properties], metadata.uuid, metadata.defaultSpecId]))
}

/** The fullest, so that the record stays small. */
function fullest(pending: Pending[]): Pending[] {
  return pending
    .filter(([, files, , deletes]) => files + deletes > 0)
    .sort((a, b) => b[1] + b[3] - a[1] - a[3])
    .slice(0, MAX_PARTITIONS)
}

/** After a full plan that found nothing. */
export function pendingCountsOf(
  ports: StepPorts,
  table: Table,
  policy: CompactionPolicy,
  scan: Scan<Candidate>,
): PendingCounts | undefined {
  const head = headOf(table.metadata, MAIN_BRANCH)
  const nowMs = ports.clock.now()
  let untilMs = nowMs + LONGEST_MS
  const pending = scan.partitions.map(({ spec, tuple, files, deletes }): Pending => {
    const usable = files.filter(({ obstacle }) => obstacle === undefined)
    const small = usable.filter(({ size }) => size < policy.minFileSize)
    const quietMs = usable.reduce((latest, { committedMs }) => Math.max(latest, committedMs), 0) + policy.quietAfterMs
    if (small.length > 1 && quietMs > nowMs) untilMs = Math.min(untilMs, quietMs)
    const { waiting } = sizeTiers(usable, policy, nowMs)
    const ready = small.filter((file) => !waiting.has(file))
    // Past the threshold, they are delete files that must stay.
    const counted = deletes.length < policy.partitionDeleteFiles ? deletes.length : 0
    return [digest(partitionKey(spec.id, tuple)), ready.length, totalSize(ready), counted]
  })
  return (
    head && {
      snapshotId: String(head.id),
      policyDigest: policyDigest(ports, table),
      untilMs,
      isExact: true,
      pending: fullest(pending),
    }
  )
}

/** Undefined where something may be due. */
function withAdded(pending: Pending[], added: ManifestEntry[], policy: CompactionPolicy): Pending[] | undefined {
  const byPartition = new Map(pending.map((each): [string, Pending] => [each[0], [...each]]))
  for (const { file } of added) {
    const key = digest(partitionKey(file.specId, file.partition))
    const counts = byPartition.get(key) ?? [key, 0, 0, 0]
    byPartition.set(key, counts)
    if (file.content !== Content.data) counts[3]++
    else if (file.size > policy.maxFileSize) return undefined
    else if (file.size < policy.minFileSize) {
      counts[1]++
      counts[2] += file.size
    }
    const [, files, bytes, deletes] = counts
    if (files >= policy.minInputFiles || bytes > policy.targetFileSize) return undefined
    if (deletes >= Math.min(policy.partitionDeleteFiles, policy.deleteFiles)) return undefined
  }
  return fullest([...byPartition.values()])
}

/** The outlook as of this version, or undefined where only a full plan can tell. `mustBeExact` is for the schedule. */
export async function advancePendingCounts(
  ports: StepPorts,
  table: Table,
  outlook: PendingCounts,
  mustBeExact: boolean,
): Promise<PendingCounts | undefined> {
  const { metadata } = table
  const nowMs = ports.clock.now()
  if (nowMs >= outlook.untilMs || outlook.policyDigest !== policyDigest(ports, table)) return undefined
  const history = ancestorsOf(metadata, headOf(metadata, MAIN_BRANCH))
  const seen = history.findIndex(({ id }) => String(id) === outlook.snapshotId)
  if (seen < 0 || (mustBeExact && (seen > 0 || !outlook.isExact))) return undefined
  if (seen === 0) return outlook

  const since = new Set<bigint | undefined>(history.slice(0, seen).map(({ id }) => id))
  const reader = new ManifestReader(ports.store, metadata)
  const manifests = (await reader.manifests(history[0])).filter(({ addedSnapshotId }) => since.has(addedSnapshotId))
  const added: ManifestEntry[] = []
  for await (const { entries } of reader.liveEntries(manifests)) {
    for (const entry of entries) if (since.has(entry.snapshotId)) added.push(entry)
  }
  const policy = compactionPolicy(metadata.properties, { ...layersOf(ports), automatic: true })
  const pending = withAdded(outlook.pending, added, policy)
  return pending && { ...outlook, snapshotId: String(history[0].id), isExact: false, pending }
}
