import type { Ports } from '../base/ports.ts'
import { type Change, type CommitResult, commitChange } from '../iceberg/commit/commit-loop.ts'
import type { Table } from '../iceberg/table.ts'
import { checkChangeable } from './preconditions/checks.ts'

/** How a job of one commit ended. `planned` is a dry run that found work. */
export interface Outcome {
  outcome: 'committed' | 'nothing' | 'planned' | 'conflict' | 'unknown'
  reason?: string
}

export function outcomeOf(result: CommitResult): Outcome {
  if (result.kind === 'unknown') return { outcome: 'unknown', reason: result.reason }
  if (result.kind === 'lost') return { outcome: 'conflict', reason: `others won every race: ${result.reason}` }
  return { outcome: result.kind === 'declined' ? 'nothing' : 'committed' }
}

/** Commits a change that writes no files of its own, once the table is known to take it. A dry run only plans. */
export async function commitOrPlan(ports: Ports, table: Table, { dryRun }: { dryRun?: boolean }, change: Change) {
  if (dryRun) return { outcome: 'planned' } satisfies Outcome
  await checkChangeable(ports, table)
  return outcomeOf(await commitChange(ports, { name: table.name, uuid: table.metadata.uuid }, change))
}

/** Returns whether a job's outcome leaves its work undone. */
export function isFailure(outcome: string | undefined): boolean {
  return outcome === 'conflict' || outcome === 'unknown' || outcome === 'failed'
}
