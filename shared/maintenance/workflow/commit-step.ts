import pMap from 'p-map'
import { commitCompaction, hasOffer } from '../compaction/commit.ts'
import type { CompactionCommit } from '../compaction/types.ts'
import { unlessDropped } from './due-work.ts'
import { holdLease } from './lease.ts'
import { pauseNameOf, type Setback, withSetbacks, withSuccesses } from './pauses.ts'
import type { StepPorts } from './ports.ts'
import { roundFiles } from './round-files.ts'
import { type RewriteOutcome, type Round, type Run, type RunTotals, shorten, withFailures } from './run.ts'
import { updateTableState } from './table-state.ts'

export interface RewrittenRound extends Round {
  rewrites: RewriteOutcome[]
}

/** Commits the groups that were rewritten, and pauses the partitions that got nowhere. */
export async function commitStep(ports: StepPorts, { rewrites, ...round }: RewrittenRound): Promise<Round> {
  const { run } = round
  await holdLease(ports, run)
  const files = roundFiles(ports.store, round.folder)
  const { job, partitions } = await files.plan.read()
  const done = rewrites.filter((rewrite) => failureOf(rewrite) === undefined)
  const results = await pMap(done, ({ group }) => files.result(group).read(), { concurrency: 16 })

  // The pointer is asked for first, because a dropped table explains every failed group.
  const commit = await unlessDropped(
    ports.catalog.currentLocation(run.table).then(() => commitCompaction(ports, job, results)),
  )
  if (!commit) return { ...round, run: { ...run, tableGone: true } }
  await files.commit.write(commit)

  const failed = rewrites.flatMap((rewrite): Setback[] => {
    const reason = failureOf(rewrite)
    return reason === undefined ? [] : [{ partition: partitions[rewrite.group], reason }]
  })
  const succeeded: string[] = []
  const fruitless: Setback[] = []
  for (const result of results) {
    const partition = pauseNameOf(result)
    const didWork = result.replaced.length + result.outputs.length > 0
    const reason = (didWork ? commit.reason : result.leftAlone[0]?.reason) ?? 'the rewrite changed nothing'
    if (commit.outcome === 'committed' && (didWork || (hasOffer(result) && result.leftAlone.length === 0)))
      succeeded.push(partition)
    else fruitless.push({ partition, reason: shorten(reason) })
  }
  await notePauses(ports, run, succeeded, [...failed, ...fruitless])

  const failures = failed.map(({ reason }) => reason)
  if (commit.outcome === 'unknown') failures.push(`It is unknown whether the commit landed: ${commit.reason}`)
  return { ...round, run: withFailures(withCommit(run, commit), failures) }
}

function failureOf({ group, failure, crash }: RewriteOutcome): string | undefined {
  return crash === undefined ? failure : `The rewrite of group ${group} failed with ${crash}. Its log has the cause.`
}

/** A partition that had both is paused only briefly, since part of it can still be helped. */
async function notePauses(ports: StepPorts, run: Run, succeeded: string[], setbacks: Setback[]): Promise<void> {
  await updateTableState(ports, run.table, (state) => {
    if (setbacks.length === 0 && !state.pauses?.length) return state
    return { ...state, pauses: withSetbacks(withSuccesses(state.pauses, succeeded), setbacks, ports.clock.now()) }
  })
}

function withCommit(run: Run, commit: CompactionCommit): Run {
  if (commit.outcome !== 'committed') return run
  const totals: RunTotals = {
    commits: run.totals.commits + 1,
    filesRemoved: run.totals.filesRemoved + commit.filesRemoved,
    filesAdded: run.totals.filesAdded + commit.filesAdded,
    bytesRemoved: run.totals.bytesRemoved + commit.bytesRemoved,
    bytesAdded: run.totals.bytesAdded + commit.bytesAdded,
  }
  return { ...run, totals, progressed: true, workRemains: run.workRemains || commit.dropped.length > 0 }
}
