// Keeps a table failing for as long as it has a damaged live file, without a run to say so at every look.
import type { Table } from '../../iceberg/table.ts'
import { reviewDamage, rewrittenAt, unresolved } from '../../maintenance/markers/damage.ts'
import { readMarkers } from '../../maintenance/markers/markers.ts'
import type { StepPorts } from '../ports.ts'
import { type Run, withFailures } from '../run.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'

/** Comes before every run's chores. Damage that stands fails it, whoever found it. */
export async function withDamage(ports: StepPorts, run: Run, table: Table, state: TableState): Promise<Run> {
  const damage = await reviewDamage(ports.store, table)
  const damagedFiles = damage.length || undefined
  if (damagedFiles !== state.damagedFiles)
    await updateTableState(ports, run.table, (latest) => ({ ...latest, damagedFiles }))
  return withFailures(run, damage)
}

/** Whether some of what the last run reported may have been resolved since, so that a run is due to find out. */
export async function damageHasChanged(
  { store }: StepPorts,
  table: Table,
  { damagedFiles }: TableState,
): Promise<boolean> {
  if (!damagedFiles) return false
  const standing = await unresolved(store, table, await readMarkers(store, table))
  const times = await Promise.all(standing.map((marker) => rewrittenAt(store, marker)))
  return standing.length < damagedFiles || times.some((time) => time !== undefined)
}
