import { FirnError, isDamage, messageOf, UnsupportedError } from '../base/errors.ts'
import type { Ports } from '../base/ports.ts'
import { loadTable } from '../iceberg/table.ts'
import { compactionOptions } from '../policy/compaction.ts'
import { expiryPolicy } from '../policy/expiry.ts'
import { type Layers, resolveOptions } from '../policy/option.ts'
import { orphanPolicy } from '../policy/orphans.ts'
import { tableOptions } from '../policy/table.ts'
import type { DeleteScope } from './cleanup/delete-scope.ts'
import { type CompactionReport, compactTable } from './compaction/run.ts'
import { type ExpiryReport, expireSnapshots } from './expiry/expire.ts'
import { type ManifestRewriteReport, rewriteManifests } from './manifests/rewrite.ts'
import { reviewDamage } from './markers/damage.ts'
import { type OrphanReport, removeOrphans } from './orphans/remove.ts'
import { checkWritable } from './preconditions/checks.ts'
import { checkOwnFiles } from './preconditions/other-formats.ts'
import { type AutomaticTagsReport, applyAutomaticTags, automaticTagsAreDue } from './tags/automatic.ts'

export interface MaintenanceRequest extends Layers {
  table: string
  dryRun?: boolean
  deleteScope?: DeleteScope
  onJob?(job: Job): void
}

interface JobReports {
  compaction?: CompactionReport
  tags?: AutomaticTagsReport
  manifests?: ManifestRewriteReport
  expiry?: ExpiryReport
  orphans?: OrphanReport
}
type Job = keyof JobReports

/** One table of what `firn maintain --json` prints. A job that the policy does not enable has no report. */
export interface MaintenanceReport extends JobReports {
  table: string
  outcome: 'done' | 'failed'
  /** Without `job`, it is about the whole table. */
  errors: { job?: Job; message: string }[]
  skipped: { job?: Job; reason: string }[]
}

/** Whether a job's outcome leaves its work undone. */
export function isFailure(outcome: string | undefined): boolean {
  return outcome === 'conflict' || outcome === 'unknown' || outcome === 'failed'
}

async function runJobs(ports: Ports, request: MaintenanceRequest, report: MaintenanceReport): Promise<void> {
  const table = await loadTable(ports.catalog, request.table)
  const { properties } = table.metadata
  if (!resolveOptions(tableOptions, properties, request).enabled) throw new UnsupportedError('firn.enabled is false')
  await checkOwnFiles(ports.store, table)
  // A table that cannot be changed is a failure of the call, not one job's reason to stand aside.
  await checkWritable(ports, request.table, request.dryRun).catch((cause) => {
    throw new FirnError(messageOf(cause), { cause })
  })
  const automatic = { ...request, automatic: true }
  let metDamage = false

  /** `work` gives undefined for a job that is not enabled. True unless the job failed. */
  const attempt = async <J extends Job>(job: J, work: () => Promise<JobReports[J]>): Promise<boolean> => {
    ports.signal?.throwIfAborted()
    request.onJob?.(job)
    try {
      const result = await work()
      if (result) Object.assign(report, { [job]: result })
      if (!isFailure(result?.outcome)) return true
      report.outcome = 'failed'
    } catch (error) {
      ports.signal?.throwIfAborted()
      metDamage ||= isDamage(error)
      noteError(report, error, job)
    }
    return false
  }

  await attempt('compaction', async () =>
    resolveOptions(compactionOptions, properties, request).enabled
      ? compactTable(ports, { ...request, waitsForWriters: true })
      : undefined,
  )
  const compacted = await loadTable(ports.catalog, request.table)
  const damage = await reviewDamage(ports.store, compacted, request.dryRun).catch((error) => [messageOf(error)])
  for (const message of damage) noteError(report, new FirnError(message))
  const isTagged = await attempt('tags', async () => {
    const isDue = await automaticTagsAreDue(ports, compacted, request)
    return isDue ? applyAutomaticTags(ports, request) : undefined
  })
  await attempt('manifests', () => rewriteManifests(ports, automatic))
  await attempt('expiry', async () => {
    if (!expiryPolicy(properties, automatic).isAskedFor) return undefined
    if (!isTagged) throw new UnsupportedError('it could take a snapshot that is still owed its tag')
    if (metDamage) throw new UnsupportedError('older snapshots may hold the only sound rows of the damaged file')
    return expireSnapshots(ports, automatic)
  })
  await attempt('orphans', async () =>
    orphanPolicy(properties, request).isAskedFor ? removeOrphans(ports, request) : undefined,
  )
}

function noteError(report: MaintenanceReport, error: unknown, job?: Job): void {
  if (error instanceof UnsupportedError) {
    report.skipped.push({ job, reason: error.message })
  } else {
    report.errors.push({ job, message: messageOf(error) })
    report.outcome = 'failed'
  }
}

/** Does all that the table's policy enables. It never throws: a failure is in the report, and stops no other job. */
export async function maintainTable(ports: Ports, request: MaintenanceRequest): Promise<MaintenanceReport> {
  const report: MaintenanceReport = { table: request.table, outcome: 'done', errors: [], skipped: [] }
  await runJobs(ports, request, report).catch((error) => noteError(report, error))
  return report
}
