// Encodes a tag's retention. Iceberg counts a ref's age from its snapshot, so "seven days from now" is a longer age.
//
// That age is also the only field of a tag that every engine preserves, so it carries the mark of an automatic tag:
// its last three digits. SQL gives ages in whole minutes, and `firn tag create` in whole seconds.
import type { Snapshot, SnapshotRef } from '../../iceberg/metadata/table-metadata.ts'

const AUTOMATIC_MARK = 777
/** A thousand years. */
const FOR_EVER_MS = 1000 * 365 * 86_400_000

function ageAt(snapshot: Snapshot, untilMs: number): number {
  return Math.min(Math.max(1, Math.ceil((untilMs - snapshot.timestampMs) / 1000)) * 1000, FOR_EVER_MS)
}

export function manualTag(snapshot: Snapshot, untilMs: number | undefined): SnapshotRef {
  return {
    type: 'tag',
    snapshotId: snapshot.id,
    maxRefAgeMs: untilMs === undefined ? undefined : ageAt(snapshot, untilMs),
  }
}

export function automaticTag(snapshot: Snapshot, untilMs: number): SnapshotRef {
  return { type: 'tag', snapshotId: snapshot.id, maxRefAgeMs: ageAt(snapshot, untilMs) + AUTOMATIC_MARK }
}

export function isAutomatic({ type, maxRefAgeMs }: SnapshotRef): boolean {
  return type === 'tag' && maxRefAgeMs !== undefined && maxRefAgeMs % 1000 === AUTOMATIC_MARK
}

/** Returns when a tag expires, or infinity if it never does. */
export function keptUntil(snapshot: Snapshot, maxRefAgeMs: number | undefined): number {
  return maxRefAgeMs === undefined || maxRefAgeMs >= FOR_EVER_MS
    ? Number.POSITIVE_INFINITY
    : snapshot.timestampMs + maxRefAgeMs
}
