// Keeps a table failing for as long as it has a damaged live file, without a run to say so at every look.
import type { Table } from '../../iceberg/table.ts'
import { reviewDamage, unresolved } from '../cleanup/damage.ts'
import { readNotes } from '../cleanup/notes.ts'
import type { StepPorts } from './ports.ts'
import { type Run, withFailures } from './run.ts'
import { type TableState, updateTableState } from './table-state.ts'

/** Ends every run. Damage that stands fails it, whoever found it. */
export async function withDamage(ports: StepPorts, run: Run, table: Table, state: TableState): Promise<Run> {
  const damage = await reviewDamage(ports.store, table)
  const damagedFiles = damage.length || undefined
  if (damagedFiles !== state.damagedFiles)
    await updateTableState(ports, run.table, (latest) => ({ ...latest, damagedFiles }))
  return withFailures(run, damage)
}

/** Whether some of what the last run reported has been resolved since, so that a run is due to say so. */
export async function damageIsResolved({ store }: StepPorts, table: Table, { damagedFiles }: TableState) {
  return !!damagedFiles && (await unresolved(store, table, await readNotes(store, table))).length < damagedFiles
}
