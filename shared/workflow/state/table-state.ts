import { canonicalLocation } from '../../base/location.ts'
import type { RecordKey } from '../../base/record-store.ts'
import type { PendingCounts } from '../due/pending-counts.ts'
import type { Trigger } from '../messages.ts'
import type { StepPorts } from '../ports.ts'
import type { RunReport } from '../run.ts'
import type { Mitigations } from './mitigations.ts'
import type { Pause } from './pauses.ts'
import { readRecord, updateRecord } from './records.ts'

/** Where the search for orphans stands. Marks are files in the work bucket. */
export interface Sweep {
  tableUuid: string | undefined
  /** The last listing that reached its end. */
  last?: { runId: string; endedMs: number; marks?: string }
  /** The listing that is under way. */
  current?: { after: string; marks?: string }
}

export interface LastEvaluation {
  atMs: number
  /** Absent where the look did not get as far as a plan. */
  metadataLocation?: string
  found: 'nothing' | 'work' | 'left-alone' | 'failed'
  /** The first few reasons for what was skipped, or for the failure. */
  reasons?: string[]
  /** What a run would have taken up, in a stack that only observes. */
  observed?: { groups: number; files: number; bytes: number; chores: string[] }
  /** Where `firn status` can ask for another look. */
  queue?: string
}

/** What the stack remembers about one table. */
export interface TableState extends Mitigations {
  version: 1
  lease?: { runId: string; untilMs: number }
  /** A look that came during a run. It stays until a look has been taken, so that a replayed finish still sees it. */
  owedLook?: Trigger
  pauses?: Pause[]
  lastLook?: LastEvaluation
  outlook?: PendingCounts
  lastRun?: RunReport
  /** The few before the last, newest first. */
  earlierRuns?: RunReport[]
  sweep?: Sweep
  /** How many live files were damaged at the end of the last run. */
  damagedFiles?: number
}

const EMPTY: TableState = { version: 1 }

export async function readTableState(ports: StepPorts, table: string): Promise<TableState> {
  return (await readRecord<TableState>(ports, keyOf(ports, table))) ?? EMPTY
}

/** `change` follows the rules of `updateRecord`. */
export async function updateTableState(
  ports: StepPorts,
  table: string,
  change: (state: TableState) => TableState | undefined,
): Promise<TableState> {
  const updated = await updateRecord<TableState>(ports, keyOf(ports, table), (stored) => {
    const next = change(stored ?? EMPTY)
    return next === EMPTY ? undefined : next
  })
  return updated ?? EMPTY
}

function keyOf({ deployment }: StepPorts, table: string): RecordKey {
  return { subject: deployment.scope.pathBased ? canonicalLocation(table) : table, kind: 'table' }
}
