import {
  ancestorsOf,
  headOf,
  MAIN_BRANCH,
  type Retained,
  type Snapshot,
  type SnapshotRef,
  type TableMetadata,
} from '../../iceberg/metadata/table-metadata.ts'
import { loggedVersions } from '../../iceberg/references.ts'
import { cutoffOf } from '../../policy/age-limit.ts'
import type { ExpiryPolicy } from '../../policy/expiry.ts'
import { type Facts, retainedBeyondRules } from './retained.ts'

export interface ExpiryPlan {
  refs: string[]
  snapshots: Snapshot[]
  /** Why the others stay. A snapshot counts under the first reason that keeps it. */
  kept: { reason: string; snapshots: number }[]
  /** The metadata logs more earlier files than are to be kept. */
  shortensLog: boolean
}

export function changesTable({ refs, snapshots, shortensLog }: ExpiryPlan): boolean {
  return refs.length > 0 || snapshots.length > 0 || shortensLog
}

/** Takes some snapshots out of a plan. */
export function keeping(plan: ExpiryPlan, ids: ReadonlySet<bigint>, reason: string): ExpiryPlan {
  const snapshots = plan.snapshots.filter(({ id }) => !ids.has(id))
  const spared = plan.snapshots.length - snapshots.length
  return spared === 0 ? plan : { ...plan, snapshots, kept: [...plan.kept, { reason, snapshots: spared }] }
}

/** Returns when each snapshot last stopped being a head: at a child's commit, a rollback, or now, as its ref goes. */
function retirementTimes(metadata: TableMetadata, nowMs: number): Map<bigint, number> {
  const times = new Map<bigint, number>()
  const retire = (id: bigint | undefined, atMs: number) => {
    if (id !== undefined) times.set(id, Math.max(times.get(id) ?? atMs, atMs))
  }
  for (const { id, parentId, timestampMs } of metadata.snapshots.values()) {
    retire(id, timestampMs)
    retire(parentId, timestampMs)
  }
  const log = metadata.snapshotLog
  for (let i = 1; i < log.length; i++) retire(log[i - 1].id, log[i].timestampMs)
  for (const { snapshotId } of metadata.refs.values()) retire(snapshotId, nowMs)
  return times
}

/** Applies Iceberg's retention rules, with `timeOf` as a snapshot's time. */
function retention(
  metadata: TableMetadata,
  refs: { name: string; ref: SnapshotRef; head: Snapshot }[],
  { policy, nowMs, timeOf }: { policy: ExpiryPolicy; nowMs: number; timeOf(snapshot: Snapshot): number },
): Retained[] {
  const cutoffMs = cutoffOf(policy.olderThan, nowMs)
  const unreferenced = new Set(metadata.snapshots.values())
  const retained = refs.map(({ name, ref, head }): Retained => {
    const history = ref.type === 'tag' ? [head] : ancestorsOf(metadata, head)
    for (const snapshot of history) unreferenced.delete(snapshot)
    const least = Math.max(1, ref.minSnapshotsToKeep ?? policy.retainLast)
    const sinceMs = ref.maxSnapshotAgeMs === undefined ? cutoffMs : nowMs - ref.maxSnapshotAgeMs
    const end = history.findIndex((snapshot, at) => at >= least && timeOf(snapshot) < sinceMs)
    const reason = ref.type === 'tag' ? `the tag ${name}` : `the retention of the branch ${name}`
    return { reason, snapshots: end < 0 ? history : history.slice(0, end) }
  })
  const young = [...unreferenced].filter((snapshot) => timeOf(snapshot) >= cutoffMs)
  return [...retained, { reason: 'on no branch, but too young', snapshots: young }]
}

export function planExpiry(metadata: TableMetadata, facts: Facts): ExpiryPlan {
  const { policy, nowMs } = facts
  const shortensLog = loggedVersions(metadata).length > (policy.metadataFiles ?? Number.POSITIVE_INFINITY)
  if (!policy.expiresSnapshots) return { refs: [], snapshots: [], kept: [], shortensLog }

  const refs = [...metadata.refs].flatMap(([name, ref]) => {
    const head = headOf(metadata, name)
    if (!head) return []
    const isOverAge = nowMs - head.timestampMs > (ref.maxRefAgeMs ?? policy.maxRefAgeMs)
    return [{ name, ref, head, stays: !isOverAge || name === MAIN_BRANCH || policy.keepFrom.includes(name) }]
  })
  const staying = refs.filter(({ stays }) => stays)
  const retained = retention(metadata, staying, { ...facts, timeOf: ({ timestampMs }) => timestampMs })
  if (policy.automatic) {
    const times = retirementTimes(metadata, nowMs)
    const recent = retention(metadata, staying, { ...facts, timeOf: ({ id }) => times.get(id) ?? nowMs })
    const reason = 'a head until recently, so a query may still be reading it'
    retained.push({ reason, snapshots: recent.flatMap(({ snapshots }) => snapshots) })
  }
  const branchHeads = staying.filter(({ ref }) => ref.type === 'branch').map(({ head }) => head)

  const expired = new Set(metadata.snapshots.values())
  const kept = [...retained, ...retainedBeyondRules(metadata, branchHeads, facts)].map(({ reason, snapshots }) => ({
    reason,
    snapshots: snapshots.filter((snapshot) => expired.delete(snapshot)).length,
  }))
  return {
    refs: refs.filter(({ stays }) => !stays).map(({ name }) => name),
    snapshots: [...expired],
    kept: kept.filter(({ snapshots }) => snapshots > 0),
    shortensLog,
  }
}
