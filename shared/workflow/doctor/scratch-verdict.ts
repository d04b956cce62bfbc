// Tells from the scratch table's state what the stack has made of it.
import { formatDuration } from '../../base/quantities.ts'
import type { TableState } from '../state/table-state.ts'
import { failed, ok, skipped, type Verdict } from './check.ts'

const MEND = 'Mend that cause. docs/tasks/alarms.md has the usual ones.'

export function wasEvaluated({ lastLook, lease, deferred }: TableState): boolean {
  return Boolean(lastLook ?? lease ?? deferred)
}

export const pausedVerdict = (reason: string): Verdict => skipped(`${reason}; check again after \`firn resume\``)

/** Returns how the trial ended, or undefined while it goes on. `written` is the metadata file of the last append. */
export function outcomeOf(state: TableState, written: string): Verdict | 'compacted' | undefined {
  const { lastLook, lastRun, lease, deferred } = state
  if (lastRun?.failure !== undefined) return failed(`the run failed: ${lastRun.failure}`, MEND)
  if (lastRun && lastRun.totals.commits > 0) return 'compacted'
  if (lease) return undefined
  if (deferred?.cause === 'pause') return pausedVerdict(deferred.reason)
  const reasons = lastLook?.reasons?.join('; ') || 'it gave no reason'
  if (lastLook?.found === 'failed') return failed(`the evaluation failed: ${reasons}`, MEND)
  if (lastLook?.found === 'left-alone') return failed(`the stack left the table alone: ${reasons}`, MEND)
  if (lastLook?.metadataLocation !== written) return undefined
  if (lastLook.observed) return skipped(`the stack only observes; it found ${lastLook.observed.files} files to merge`)
  if (lastLook.restraint === 'budget') return skipped("the stack's byte budget for today is used up")
  return lastLook.found === 'nothing' ? failed(`the stack found nothing to compact: ${reasons}`, MEND) : undefined
}

/** Says where a trial stood when its time ran out. */
export function judgeTimeout(state: TableState, waitedMs: number): Verdict {
  const { lease, deferred } = state
  const within = `within ${formatDuration(waitedMs)}`
  if (deferred && !lease) return skipped(`no run could start ${within}: ${deferred.reason}`)
  if (!wasEvaluated(state)) {
    const remedy = "Look in the evaluate function's log. In a VPC, see that it can reach DynamoDB, S3 and the catalog."
    return failed(`a request put straight on the queue was not evaluated ${within}`, remedy)
  }
  if (!lease)
    return failed(`no run committed ${within}`, "Look in the evaluate function's log, or give a longer --timeout.")
  const remedy =
    "Look for that run in Step Functions and in the compact function's log. If Lambda throttles it, lower maxRuns."
  return failed(`the run ${lease.runId} did not end ${within}`, remedy)
}

/** Judges the wait for an evaluation that only the table's own writes asked for. */
export function judgeArrival(state: TableState, waitedMs: number, eventDelayMs: number): Verdict {
  if (state.lastRun?.trigger === 'schedule') return skipped('the schedule found the table, so events were not needed')
  if (wasEvaluated(state)) return ok('a write led to an evaluation')
  const [waited, delay] = [waitedMs, eventDelayMs].map(formatDuration)
  if (waitedMs <= eventDelayMs) return skipped(`an event can take ${delay}, and the timeout is ${waited}`)
  return failed(
    `no event led to an evaluation within ${waited}`,
    "Mend the bucket's events or the write rule, if a check above failed. Otherwise look at that rule's pattern and its FailedInvocations.",
  )
}
