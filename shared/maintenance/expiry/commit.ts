import type { Catalog } from '../../base/catalog.ts'
import type { Ports } from '../../base/ports.ts'
import { type CommitResult, commitChange } from '../../iceberg/commit/commit-loop.ts'
import { formatJson, JsonFields, parseJson } from '../../iceberg/metadata/json.ts'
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

/** Commits with a shorter log than the table's properties ask for, and leaves those as they are. */
function loggingAtMost(catalog: Catalog, versions: number): Catalog {
  const commit: Catalog['commit'] = (table, base, proposal) => {
    const next = new JsonFields(parseJson(proposal.metadataJson), 'the table metadata')
    const metadataJson = formatJson({ ...next.json, 'metadata-log': next.list('metadata-log').slice(-versions) })
    return catalog.commit(table, base, { ...proposal, metadataJson })
  }
  return new Proxy(catalog, {
    get: (target, name: keyof Catalog) => (name === 'commit' ? commit : target[name]?.bind(target)),
  })
}

/**
 * Plans afresh for each version that it meets. Each attempt first leaves a note of the snapshots that it removes,
 * so that their files are found again wherever this process ends. `plan` is the last one that was attempted.
 */
export async function commitExpiry(
  ports: Ports,
  table: Table,
  { planFor, metadataFiles }: { planFor(table: Table): Promise<ExpiryPlan>; metadataFiles: number | undefined },
): Promise<{ result: CommitResult; plan: ExpiryPlan | undefined }> {
  const { store, clock, random } = ports
  let attempted: ExpiryPlan | undefined
  let lastMarker: string | undefined
  const lostMarkers: string[] = []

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
    if (lastMarker) await writeMarker(store, lastMarker, markerOf(base.metadata, plan, clock.now()))
    return updatesOf(plan)
  }

  const catalog = metadataFiles === undefined ? ports.catalog : loggingAtMost(ports.catalog, metadataFiles)
  const onLost = () => void (lastMarker && lostMarkers.push(lastMarker))
  const target = { name: table.name, uuid: table.metadata.uuid }
  // Its note is written by now, so an interruption lets it finish.
  const result = await commitChange({ ...ports, catalog, signal: undefined }, target, { isIn, stage, onLost })
  if (lostMarkers.length > 0) await store.delete(lostMarkers)
  return { result, plan: attempted }
}
