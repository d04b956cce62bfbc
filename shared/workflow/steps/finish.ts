import { evaluateMessage, mergeTriggers } from '../messages.ts'
import type { QueuePorts } from '../ports.ts'
import { type Run, type RunReport, shorten } from '../run.ts'
import { leaseHolder, withoutLease } from '../state/lease.ts'
import { activePause, pausedAfter, withSuccesses } from '../state/pauses.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'

export interface Ending {
  run: Run
  /** Why a step failed for good, where one did. */
  stepFailure?: string
}

/** Every look writes the whole record, so its history is short. */
const EARLIER_RUNS = 4

/** Ends every run, failed or not: records it, releases the lease and asks for the look that is owed. */
export async function finishStep(ports: QueuePorts, { run, stepFailure }: Ending): Promise<RunReport> {
  const { id, table, trigger, startedMs, rounds, totals, housekeeping } = run
  const endedMs = ports.clock.now()
  const reason = stepFailure === undefined ? undefined : shorten(stepFailure)
  const failure = [...(reason === undefined ? [] : [reason]), ...run.failures].join('\n') || undefined
  const report: RunReport = { id, table, trigger, startedMs, endedMs, rounds, totals, housekeeping, failure }

  const state = await updateTableState(ports, table, (held): TableState | undefined => {
    // A run that was taken over has no say in the table's state.
    if ((leaseHolder(held, endedMs) ?? id) !== id) return held
    // A look that is owed may be for a new table of the same name.
    if (run.tableGone) return held.owedLook && { version: 1, owedLook: held.owedLook }
    return { ...withoutLease(held, id), pauses: pausesAfter(held, reason, endedMs), ...withRun(held, report) }
  })

  // What got nowhere is paused by now, so the next run takes up other work, or none.
  if (state.owedLook || (run.workRemains && !run.tableGone)) {
    await ports.queue.send([evaluateMessage(table, mergeTriggers('write', state.owedLook))])
  }
  return report
}

/** A replayed finish replaces its own entry. */
function withRun({ lastRun, earlierRuns = [] }: TableState, report: RunReport): Partial<TableState> {
  if (!lastRun) return { lastRun: report }
  const { failure, housekeeping } = lastRun
  const brief = {
    ...lastRun,
    failure: failure && shorten(failure),
    housekeeping: { ...housekeeping, notes: undefined },
  }
  const others = [brief, ...earlierRuns].filter(({ id }) => id !== report.id)
  return { lastRun: report, earlierRuns: others.slice(0, EARLIER_RUNS) }
}

function pausesAfter({ pauses }: TableState, reason: string | undefined, nowMs: number): TableState['pauses'] {
  if (reason !== undefined) return pausedAfter(pauses, [{ reason }], nowMs)
  // A pause in force was set by this very run, for having too many partitions in trouble.
  return activePause(pauses, nowMs) ? pauses : withSuccesses(pauses, [undefined])
}
