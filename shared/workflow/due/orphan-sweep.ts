// Unattended orphan removal. One listing marks, and the next deletes what is marked and still an orphan.
import { joinLocation } from '../../base/location.ts'
import { type ObjectInfo, unlessMissing } from '../../base/object-store.ts'
import type { Table } from '../../iceberg/table.ts'
import { type OrphanReport, removeOrphans } from '../../maintenance/orphans/remove.ts'
import { checkDeletable } from '../../maintenance/preconditions/checks.ts'
import { orphanPolicy } from '../../policy/orphans.ts'
import { layersOf, type StepPorts } from '../ports.ts'
import { type Sweep, type TableState, updateTableState } from '../state/table-state.ts'
import { workFile } from '../state/work-files.ts'
import { deleteScopeOf } from './delete-scope.ts'

const CANDIDATES_PER_CALL = 100_000
/** Further orphans wait for a later listing. */
const MAX_MARKS = 500_000
/** What the listing leaves for checking and deleting. */
const AFTER_LISTING_MS = 3 * 60_000

function sweepOf({ metadata }: Table, { sweep }: TableState): Sweep {
  return sweep && sweep.tableUuid === metadata.uuid ? sweep : { tableUuid: metadata.uuid }
}

export function sweepIsDue({ clock, deployment }: StepPorts, table: Table, state: TableState): boolean {
  const { isAskedFor, intervalMs } = orphanPolicy(table.metadata.properties, deployment)
  if (!isAskedFor) return false
  checkDeletable(table)
  const { last, current } = sweepOf(table, state)
  return !last || current !== undefined || clock.now() >= last.endedMs + intervalMs
}

/** A file that was written again since it was marked is another file. */
function markOf({ location, modifiedMs }: ObjectInfo): string {
  return `${modifiedMs} ${location}`
}

/** Lists on from where the last call stopped. Undefined if this run has already ended a listing. */
export async function sweepOrphans(
  ports: StepPorts,
  table: Table,
  { runId, state, deadlineMs }: { runId: string; state: TableState; deadlineMs: number },
): Promise<(OrphanReport & { marked: number }) | undefined> {
  const { store, clock, random, deployment } = ports
  const { tableUuid, last, current } = sweepOf(table, state)
  if (last?.runId === runId) return undefined
  // Marks that have lapsed only put the deletion off.
  const readMarks = async (location: string | undefined) =>
    (location === undefined ? undefined : await unlessMissing(workFile<string[]>(store, location).read())) ?? []
  const earlier = new Set(await readMarks(last?.marks))

  let fresh: string[] = []
  const report = await removeOrphans(ports, {
    table: table.name,
    ...layersOf(ports),
    deleteScope: deleteScopeOf(ports),
    startAfter: current?.after,
    limit: { deadlineMs, candidates: CANDIDATES_PER_CALL },
    deadlineMs: deadlineMs + AFTER_LISTING_MS,
    choose(orphans) {
      fresh = orphans.map(markOf).filter((mark) => !earlier.has(mark))
      return orphans.filter((orphan) => earlier.has(markOf(orphan)))
    },
  })

  const all = (await readMarks(current?.marks)).concat(fresh).slice(0, MAX_MARKS)
  const marks = all.length > 0 ? joinLocation(deployment.workFolder, runId, `marks-${random.uuid()}.json`) : undefined
  if (marks) await workFile<string[]>(store, marks).write(all)
  const after = report.resumeAfter
  const sweep: Sweep =
    after === undefined
      ? { tableUuid, last: { runId, endedMs: clock.now(), marks } }
      : { tableUuid, last, current: { after, marks } }
  await updateTableState(ports, table.name, (latest) => ({ ...latest, sweep }))
  return { ...report, unfinished: after !== undefined, marked: fresh.length }
}
