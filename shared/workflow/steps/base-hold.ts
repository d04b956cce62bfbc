// Tells an expiry outside the stack which snapshot a round's rewrites are reading.
import { loadTable } from '../../iceberg/table.ts'
import type { PlanContext } from '../../maintenance/compaction/types.ts'
import { markerLocation, writeMarker } from '../../maintenance/markers/markers.ts'
import type { StepPorts } from '../ports.ts'
import type { Run } from '../run.ts'

/** Longer than a round of the slowest groups. Only a run that dies, with none after it, holds for this long. */
const HOLD_MS = 6 * 60 * 60_000
/** A table has one run at a time, so each replaces the note of the one before. */
const NOTE_ID = 'stack'

export async function holdBase({ store, catalog, clock }: StepPorts, { table, base }: PlanContext): Promise<void> {
  if (!base) return
  const { metadata, metadataLocation } = await loadTable(catalog, table)
  const startedMs = clock.now()
  await writeMarker(store, markerLocation(metadataLocation, 'rewrite', NOTE_ID), {
    version: 1,
    kind: 'rewrite',
    tableUuid: metadata.uuid,
    snapshotId: base.snapshotId,
    startedMs,
    untilMs: startedMs + HOLD_MS,
  })
}

/** A note that cannot be deleted runs out. */
export async function releaseBase({ store, catalog }: StepPorts, { table }: Run): Promise<void> {
  const location = markerLocation((await catalog.load(table)).metadataLocation, 'rewrite', NOTE_ID)
  if (await store.stat(location)) await store.delete([location])
}
