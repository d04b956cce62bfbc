import { FirnError, UsageError } from '../base/errors.ts'
import { formatInstant, parsePastTime } from '../base/instant.ts'
import { headOf, type Snapshot } from './metadata/table-metadata.ts'
import { Timeline } from './metadata/timeline.ts'
import type { Table } from './table.ts'

/** Finds a snapshot by the name of a tag or branch, or by id. */
export function snapshotNamed({ name, metadata }: Table, text: string): Snapshot {
  const named = headOf(metadata, text)
  const byId = /^-?\d+$/.test(text) ? metadata.snapshots.get(BigInt(text)) : undefined
  if (named && byId && named !== byId) {
    throw new UsageError(`"${text}" is both a snapshot of ${name} and the name of a ref on snapshot ${named.id}`)
  }
  const snapshot = named ?? byId
  if (snapshot) return snapshot
  if (metadata.snapshots.size === 0) throw new FirnError(`${name} has no snapshot yet`)
  throw new FirnError(`${name} has no tag, branch or snapshot "${text}"; \`firn tag list\` shows its tags`)
}

/** Finds the snapshot that main pointed at, given an ISO time or how long ago. */
export function snapshotAsOf({ name, metadata }: Table, text: string, nowMs: number): Snapshot {
  const instantMs = parsePastTime(text, nowMs)
  if (instantMs === undefined) {
    throw new UsageError(`--as-of is "${text}", but it takes an ISO time, or how long ago, such as 5m or 3d`)
  }
  if (instantMs > nowMs) throw new UsageError(`--as-of is ${formatInstant(instantMs)}, which is yet to come`)
  const timeline = new Timeline(metadata)
  const snapshot = timeline.at(instantMs)
  if (snapshot) return snapshot
  const start = timeline.startMs === undefined ? '' : `; its history begins at ${formatInstant(timeline.startMs)}`
  throw new FirnError(`${name} has no snapshot from ${formatInstant(instantMs)}, or it has expired${start}`)
}

/** Throws if a snapshot that was chosen from an earlier version of the table has expired since. */
export function assertStillThere({ name, metadata }: Table, { id }: Snapshot): void {
  if (!metadata.snapshots.has(id))
    throw new FirnError(`${name}: snapshot ${id} has just expired; nothing was committed`)
}
