// What a table's state shows to be amiss, and since when.
import { tableOptions } from '../../policy/table.ts'
import type { RunReport } from '../run.ts'
import type { TableState } from './table-state.ts'

/** Begins the id under which a command holds a table's lease. */
export const COMMAND_LEASE = 'rollback-'

export type Trouble = 'failing' | 'left-alone' | 'held' | 'skipped' | 'observed'

export function troublesOf({ lastLook, lastRun, damagedFiles, isSettled }: TableState): Trouble[] {
  const { found, reasons = [], restraint, observed } = lastLook ?? {}
  const isHeld = restraint === 'writer' || restraint === 'budget'
  const isLeftAlone = found === 'left-alone' || restraint === 'disabled'
  const hasReasons = (found !== 'failed' && reasons.length > 0) || lastRun?.housekeeping?.notes !== undefined
  const troubles: Record<Trouble, boolean> = {
    failing: Boolean(damagedFiles) || found === 'failed' || (lastRun?.failure !== undefined && !isSettled),
    'left-alone': isLeftAlone,
    held: isHeld,
    skipped: hasReasons && !isHeld && !isLeftAlone,
    observed: observed !== undefined,
  }
  return (Object.keys(troubles) as Trouble[]).filter((trouble) => troubles[trouble])
}

/** Dates the troubles. A run under way has yet to report its own, so their dates stay as they are until it ends. */
export function dated(state: TableState, nowMs: number): TableState {
  if (state.lease && state.lease.untilMs > nowMs) return state
  const dates = troublesOf(state).map((trouble) => [trouble, state.sinceMs?.[trouble] ?? nowMs])
  return { ...state, sinceMs: dates.length > 0 ? Object.fromEntries(dates) : undefined }
}

/** Returns since when the table's runs have been aborted, or denied even their last step, if they have. */
export function lostSinceMs({ lostRunMs, lease, lastLook }: TableState, nowMs: number): number | undefined {
  const hasLapsed = lease && lease.untilMs <= nowMs && !lease.runId.startsWith(COMMAND_LEASE)
  return lostRunMs ?? (hasLapsed ? Math.min(lease.untilMs, lastLook?.atMs ?? nowMs) : undefined)
}

/** Returns those of the last few runs that met the end of the table's window before they had committed anything. */
export function runsCutShort({ lastRun, earlierRuns = [] }: TableState): RunReport[] {
  const isCutShort = ({ stopped, totals }: RunReport) =>
    stopped?.startsWith(tableOptions.window.property) && totals.commits === 0
  return (lastRun ? [lastRun, ...earlierRuns] : []).filter(isCutShort)
}

/** Closes the last run's case, for an evaluation that has asked every job and found nothing due or held back. */
export function settledState({ lastRun, sweep }: TableState): Partial<TableState> {
  // Orphans that could not be deleted are not due again until the next listing.
  const isSettled = (lastRun?.failure !== undefined && sweep?.last?.runId !== lastRun.id) || undefined
  return { lease: undefined, lostRunMs: undefined, isSettled }
}
