import type { CommitResult } from '../iceberg/commit/commit-loop.ts'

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

/** Returns whether a job's outcome leaves its work undone. */
export function isFailure(outcome: string | undefined): boolean {
  return outcome === 'conflict' || outcome === 'unknown' || outcome === 'failed'
}
