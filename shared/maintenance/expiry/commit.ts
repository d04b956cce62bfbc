import type { Ports } from '../../base/ports.ts'
import { type CommitResult, commitChange } from '../../iceberg/commit/commit-loop.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { TableUpdate } from '../../iceberg/metadata/updates.ts'
import { loggedVersions, statisticsFiles } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'
import { type ExpiryMarker, markerLocation, writeMarker } from '../markers/markers.ts'
import { changesTable, type ExpiryPlan } from './plan.ts'

/** No commit lands this long after it was sent. */
const COMMIT_WINDOW_MS = 60 * 60_000

export function markerOf(metadata: TableMetadata, plan: ExpiryPlan, nowMs: number): ExpiryMarker {
  const ids = new Set(plan.snapshots.map(({ id }) => id))
  return {
    version: 1,
    kind: 'expiry',
    tableUuid: metadata.uuid,
    untilMs: nowMs + COMMIT_WINDOW_MS,
    snapshots: plan.snapshots.map(({ id, manifestList, manifests }) => ({ id: String(id), manifestList, manifests })),
    statistics: statisticsFiles(metadata).flatMap(({ snapshotId, location }) =>
      ids.has(snapshotId) ? [location] : [],
    ),
  }
}

export function updatesOf(plan: ExpiryPlan): TableUpdate[] {
  return [
    ...plan.refs.map((name): TableUpdate => ({ action: 'remove-snapshot-ref', name })),
    { action: 'remove-snapshots', snapshotIds: plan.snapshots.map(({ id }) => id) },
  ]
}

/**
 * Commits an expiry, planning again for each table version that it meets. Each attempt first writes a marker of the
 * snapshots that it removes, so that a crash loses track of no file. `plan` is the last one that was attempted.
 */
export async function commitExpiry(
  ports: Ports,
  table: Table,
  { planFor, metadataFiles }: { planFor(table: Table): Promise<ExpiryPlan>; metadataFiles: number | undefined },
): Promise<{ result: CommitResult; plan: ExpiryPlan | undefined; unwritten: ExpiryMarker[] }> {
  const { store, clock, random } = ports
  let attempted: ExpiryPlan | undefined
  let lastMarker: string | undefined
  const lostMarkers: string[] = []
  const unwritten: ExpiryMarker[] = []

  const isIn = ({ metadata }: Table): boolean =>
    attempted !== undefined &&
    !attempted.snapshots.some(({ id }) => metadata.snapshots.has(id)) &&
    !attempted.refs.some((name) => metadata.refs.has(name)) &&
    (!attempted.shortensLog || loggedVersions(metadata).length <= (metadataFiles ?? 0))

  const stage = async (base: Table): Promise<TableUpdate[]> => {
    const plan = await planFor(base)
    if (!changesTable(plan)) return []
    attempted = plan
    lastMarker = plan.snapshots.length > 0 ? markerLocation(base.metadataLocation, 'expiry', random.uuid()) : undefined
    const marker = markerOf(base.metadata, plan, clock.now())
    if (lastMarker && !(await writeMarker(store, lastMarker, marker))) unwritten.push(marker)
    return updatesOf(plan)
  }

  const onLost = () => void (lastMarker && lostMarkers.push(lastMarker))
  const target = { name: table.name, uuid: table.metadata.uuid }
  const change = { isIn, stage, onLost, maxLoggedVersions: metadataFiles }
  // The commit ignores an interruption, which would leave its marker behind.
  const result = await commitChange({ ...ports, signal: undefined }, target, change)
  if (lostMarkers.length > 0) await store.delete(lostMarkers)
  return { result, plan: attempted, unwritten }
}
