import type { Ports } from '../../base/ports.ts'
import type { Table } from '../../iceberg/table.ts'
import { orphanCutoff, orphanOptions, orphanPolicy } from '../../policy/orphans.ts'
import { Deleter, type DeletionOptions, type DeletionReport } from '../cleanup/deleter.ts'
import { defineJob, type JobRequest, runJob } from '../job.ts'
import { readMarkers, runningRewrites } from '../markers/markers.ts'
import { checkDeletable, checkWritable } from '../preconditions/checks.ts'
import { checkOwnFiles } from '../preconditions/other-formats.ts'
import { notAskedFor, type WhyNothing } from '../why-nothing.ts'
import { whyNoOrphans } from './explain.ts'
import { type Findings, findOrphans, type Search } from './find.ts'

export type OrphanRequest = JobRequest & DeletionOptions & Pick<Search, 'startAfter' | 'limit'>

/** What `firn remove-orphans --json` prints. */
export interface OrphanReport extends DeletionReport, Omit<Findings, 'orphans'> {
  table: string
  /** `planned` is a dry run that found orphans. `failed` means that some could not be deleted. */
  outcome: 'removed' | 'nothing' | 'planned' | 'failed'
  /** Present where the outcome is `nothing`, but not in an unattended run. */
  whyNothing?: WhyNothing
}

/** The deleter already holds the files that the search left alone. */
type OrphanPlan = Findings & { deleter: Deleter; explain(): Promise<WhyNothing> }

/** Lists the table's folder. That is too costly to ask on every schedule, so unattended runs go by an interval. */
async function plan(ports: Ports, table: Table, request: OrphanRequest): Promise<OrphanPlan> {
  const { dryRun, deleteScope = {}, startAfter, limit } = request
  const nowMs = ports.clock.now()
  const ageCutoffMs = orphanCutoff(table.metadata.properties, request, nowMs)
  checkDeletable(table)
  await checkOwnFiles(ports.store, table)
  const deleter = new Deleter(ports, request)
  deleter.report.warnings.push(...(await checkWritable(ports, request.table, dryRun)))

  // The outputs of a rewrite are unreferenced until its commit, however long that takes. S3 rounds times to seconds.
  const rewrites = runningRewrites(await readMarkers(ports.store, table), nowMs)
  const rewritingFromMs = Math.min(...rewrites.map(({ startedMs }) => startedMs - 1000))
  const cutoffMs = Math.min(ageCutoffMs, rewritingFromMs)
  const { young, ...found } = await findOrphans(ports, table, { cutoffMs, deleteScope, startAfter, limit }, deleter)
  const { olderThan } = orphanPolicy(table.metadata.properties, request)
  const facts = { ...found, young, olderThan, rewritingFromMs, automatic: request.automatic, nowMs }
  return { ...found, deleter, explain: () => whyNoOrphans(facts, deleter.report) }
}

export const orphansJob = defineJob({
  name: 'orphans',
  isEnabled: ({ metadata }, layers) => orphanPolicy(metadata.properties, layers).isAskedFor,
  whyOff: (table, layers) =>
    orphanPolicy(table.metadata.properties, layers).isAskedFor ? undefined : notAskedFor(orphanOptions, table, layers),
  intervalMs({ metadata }, layers) {
    const { isAskedFor, intervalMs } = orphanPolicy(metadata.properties, layers)
    return isAskedFor ? intervalMs : undefined
  },
  plan,
  isDue: ({ orphans }) => orphans.length > 0,
  async apply(
    _ports,
    _table,
    { orphans, deleter, explain, ...found },
    { table, dryRun, limit },
  ): Promise<OrphanReport> {
    await deleter.deleteWithVersions(orphans)
    const { filesDeleted, filesFailed } = deleter.report
    const done = dryRun ? 'planned' : 'removed'
    const outcome = filesFailed > 0 ? 'failed' : filesDeleted > 0 ? done : 'nothing'
    const why = outcome === 'nothing' && !limit && { whyNothing: await explain() }
    return { table, outcome, ...why, ...found, ...deleter.report }
  },
  deletesFiles: true,
})

export const removeOrphans = (ports: Ports, request: OrphanRequest) => runJob(orphansJob, ports, request)
