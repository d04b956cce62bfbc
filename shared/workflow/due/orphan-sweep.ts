// Unattended orphan removal. One listing marks, and the next deletes what is marked and still an orphan.
import { joinLocation } from '../../base/location.ts'
import { type ObjectInfo, unlessMissing } from '../../base/object-store.ts'
import type { Table } from '../../iceberg/table.ts'
import { type JobRequest, runJob } from '../../maintenance/job.ts'
import { orphansJob } from '../../maintenance/orphans/remove.ts'
import { checkDeletable } from '../../maintenance/preconditions/checks.ts'
import { memoryLimits } from '../../policy/memory.ts'
import { orphanPolicy } from '../../policy/orphans.ts'
import type { StepPorts } from '../ports.ts'
import type { JobResult } from '../run.ts'
import { type Sweep, type TableState, updateTableState } from '../state/table-state.ts'
import { workFile } from '../state/work-files.ts'

/** The time for checking and deleting after the listing. */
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

/** Names a file by its time too, so that one that was written again since its mark is not deleted. */
function markOf({ location, modifiedMs }: ObjectInfo): string {
  return `${modifiedMs} ${location}`
}

/** Continues the listing from where the last call stopped. A run ends one listing at most. */
export async function sweepOrphans(
  ports: StepPorts,
  table: Table,
  request: JobRequest & { deadlineMs: number },
  { runId, state }: { runId: string; state: TableState },
): Promise<JobResult> {
  const { store, clock, random, deployment } = ports
  const { tableUuid, last, current } = sweepOf(table, state)
  if (last?.runId === runId) return {}
  // Marks that the work bucket has expired only delay the deletion.
  const readMarks = async (location: string | undefined) =>
    (location === undefined ? undefined : await unlessMissing(workFile<string[]>(store, location).read())) ?? []
  const earlier = new Set(await readMarks(last?.marks))

  const most = memoryLimits(deployment.memoryMb).orphans
  let fresh: string[] = []
  const plan: typeof orphansJob.plan = async (...args) => {
    const found = await orphansJob.plan(...args)
    fresh = found.orphans.map(markOf).filter((mark) => !earlier.has(mark))
    return { ...found, orphans: found.orphans.filter((orphan) => earlier.has(markOf(orphan))) }
  }
  const report = await runJob({ ...orphansJob, plan }, ports, {
    ...request,
    startAfter: current?.after,
    limit: { deadlineMs: request.deadlineMs, candidates: most.candidates },
    deadlineMs: request.deadlineMs + AFTER_LISTING_MS,
  })

  const all = (await readMarks(current?.marks)).concat(fresh).slice(0, most.marks)
  const marks = all.length > 0 ? joinLocation(deployment.workFolder, runId, `marks-${random.uuid()}.json`) : undefined
  if (marks) await workFile<string[]>(store, marks).write(all)
  const after = report.resumeAfter
  const sweep: Sweep =
    after === undefined
      ? { tableUuid, last: { runId, endedMs: clock.now(), marks } }
      : { tableUuid, last, current: { after, marks } }
  await updateTableState(ports, table.name, (latest) => ({ ...latest, sweep }))
  return { ...report, unfinished: after !== undefined, counts: { orphansMarked: fresh.length } }
}
