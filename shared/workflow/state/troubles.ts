// What a table's state shows to be amiss, and since when.
import type { TableState } from './table-state.ts'

export type Trouble = 'failing' | 'left-alone' | 'held' | 'skipped' | 'observed'

export function troublesOf({ lastLook, lastRun, damagedFiles }: TableState): Trouble[] {
  const { found, reasons = [], restraint, observed } = lastLook ?? {}
  const isHeld = restraint === 'writer' || restraint === 'budget'
  const isLeftAlone = found === 'left-alone' || restraint === 'disabled'
  const hasReasons = (found !== 'failed' && reasons.length > 0) || lastRun?.housekeeping?.notes !== undefined
  const troubles: Record<Trouble, boolean> = {
    failing: Boolean(damagedFiles) || found === 'failed' || lastRun?.failure !== undefined,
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
