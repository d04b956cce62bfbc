// Counts each table's consecutive failures and backlog growth, since an alarm sees only one series for all tables.
import type { StepPorts } from '../../shared/workflow/ports.ts'
import { updateRecord } from '../../shared/workflow/state/records.ts'
import { readTableState } from '../../shared/workflow/state/table-state.ts'

export interface RunEnd {
  id: string
  failed: boolean
  /** Files that were due, and left for a later run. */
  filesWaiting: number
}

interface Streaks {
  version: 1
  last: RunEnd
  failures: number
  /** Runs that left no fewer files waiting than the one before. */
  growth: number
}

/** Adds a run to a table's streaks, of which a healthy table has none. A replayed run counts once. */
export function withRun(streaks: Streaks | undefined, run: RunEnd): Streaks | undefined {
  if (streaks?.last.id === run.id) return streaks
  if (!run.failed && run.filesWaiting === 0) return undefined
  const grew = streaks && streaks.last.filesWaiting > 0 && run.filesWaiting >= streaks.last.filesWaiting
  return {
    version: 1,
    last: run,
    failures: run.failed ? (streaks?.failures ?? 0) + 1 : 0,
    growth: grew ? streaks.growth + 1 : 0,
  }
}

export async function countStreaks(ports: StepPorts, table: string, run: RunEnd) {
  const streaks = await updateRecord<Streaks>(ports, { subject: table, kind: 'streaks' }, (old) => withRun(old, run))
  // One partition or file can keep failing while the runs for the rest succeed in between.
  const { pauses = [], setAside: quarantined = [] } = run.failed ? await readTableState(ports, table) : {}
  const failureCounts = [...pauses, ...quarantined]
    .filter(({ untilMs }) => untilMs > ports.clock.now())
    .map(({ count }) => count)
  return {
    failuresInARow: Math.max(streaks?.failures ?? 0, ...failureCounts),
    backlogGrowthInARow: streaks?.growth ?? 0,
  }
}
