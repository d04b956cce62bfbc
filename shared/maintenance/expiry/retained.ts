// Retains history beyond Iceberg's own rules. Writers, readers and rewrites all walk parents from a head and stop
// at the first gap, so each needs the whole chain back to its snapshot.

import { FirnError } from '../../base/errors.ts'
import type { Retained } from '../../iceberg/metadata/table-metadata.ts'
import { ancestorsOf, type Snapshot, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { writersOf } from '../../iceberg/streaming-writers.ts'
import type { ExpiryPolicy } from '../../policy/expiry.ts'
import type { RewriteMarker } from '../markers/markers.ts'

export interface Facts {
  policy: ExpiryPolicy
  rewrites: RewriteMarker[]
  pendingTags: { name: string; snapshot: Snapshot }[]
  /** What only unattended expiry keeps, for writers and for damaged files. */
  precautions: Retained[]
  nowMs: number
}

/** A branch's history, newest first. It hands out each snapshot once, however many reasons keep it. */
class History {
  readonly snapshots: Snapshot[]
  #positions: Map<Snapshot, number> | undefined
  #taken = 0

  constructor(snapshots: Snapshot[]) {
    this.snapshots = snapshots
  }

  /** Returns what no earlier call has of the history since `base`, which may be on another branch. */
  takeSince(base: Snapshot): Snapshot[] {
    this.#positions ??= new Map(this.snapshots.map((snapshot, at) => [snapshot, at]))
    const from = this.#taken
    this.#taken = Math.max(from, (this.#positions.get(base) ?? -1) + 1)
    return this.snapshots.slice(from, this.#taken)
  }
}

function retainedForCheckpoints(history: History, sinceMs: number): Retained[] {
  const seen = new Set<string>()
  return history.snapshots.flatMap((snapshot) =>
    writersOf(snapshot).flatMap((writer) => {
      if (seen.has(writer)) return []
      seen.add(writer)
      if (snapshot.timestampMs < sinceMs) return []
      return [{ reason: `the last checkpoint of ${writer}`, snapshots: history.takeSince(snapshot) }]
    }),
  )
}

/** Finds the snapshot that `keep-from` names. */
export function pinned({ refs, snapshots, location }: TableMetadata, pin: string): Snapshot {
  const id = refs.get(pin)?.snapshotId ?? (/^-?\d+$/.test(pin) ? BigInt(pin) : undefined)
  const snapshot = id === undefined ? undefined : snapshots.get(id)
  if (snapshot) return snapshot
  throw new FirnError(
    `${location}: keep-from names ${pin}, which is no snapshot or tag of the table; correct or unset it`,
  )
}

/** Returns the snapshots that firn retains for its own reasons. `heads` are those of the remaining branches. */
export function retainedBeyondRules(
  metadata: TableMetadata,
  heads: Snapshot[],
  { policy, rewrites, pendingTags, precautions, nowMs }: Facts,
): Retained[] {
  const histories = heads.map((head) => new History(ancestorsOf(metadata, head)))
  const from = (base: Snapshot, reason: string): Retained => ({
    reason,
    snapshots: [base, ...histories.flatMap((history) => history.takeSince(base))],
  })
  return [
    ...policy.keepFrom.map((pin) => from(pinned(metadata, pin), `keep-from ${pin}`)),
    ...pendingTags.map(({ name, snapshot }) =>
      from(snapshot, `the automatic tag ${name}, which firn maintain has yet to make`),
    ),
    ...rewrites.flatMap(({ snapshotId }) => {
      const base = metadata.snapshots.get(BigInt(snapshotId))
      return base ? [from(base, 'a rewrite that is running')] : []
    }),
    ...histories.flatMap((history) => retainedForCheckpoints(history, nowMs - policy.checkpointRetentionMs)),
    ...precautions,
  ]
}
