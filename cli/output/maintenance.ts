import { plural } from '../../shared/base/quantities.ts'
import type { MaintenanceReport } from '../../shared/maintenance/maintain.ts'
import { describeCompaction } from './compaction.ts'
import { describeManifestRewrite } from './manifests.ts'
import { describeExpiry, describeOrphans } from './storage.ts'
import { describeAutomaticTags } from './tags.ts'

export function describeMaintenance(report: MaintenanceReport): string[] {
  const { table, outcome, compaction, tags, manifests, expiry, orphans, skipped } = report
  const lines = [
    ...(compaction ? describeCompaction(compaction) : []),
    ...(tags ? describeAutomaticTags(tags) : []),
    ...(manifests && (manifests.outcome !== 'nothing' || manifests.leftAlone.length > 0)
      ? describeManifestRewrite(manifests)
      : []),
    ...(expiry ? describeExpiry(expiry) : []),
    ...(orphans ? describeOrphans(orphans) : []),
    ...skipped.map(({ job, reason }) => `Skipped${job ? ` ${job}` : ''}: ${reason}`),
  ]
  return [outcome === 'failed' ? `${table} (failed)` : table, ...lines.map((line) => `  ${line}`)]
}

/** For standard error. */
export function problemsOf({
  table,
  errors,
  compaction,
  tags,
  manifests,
  expiry,
  orphans,
}: MaintenanceReport): string[] {
  const warnings = new Set([compaction, tags, manifests, expiry, orphans].flatMap((job) => job?.warnings ?? []))
  return [
    ...[...warnings].map((warning) => `warning: ${table}: ${warning}`),
    ...errors.map(({ job, message }) => {
      const cause = message.startsWith(`${table}: `) ? message.slice(table.length + 2) : message
      return [table, ...(job ? [job] : []), cause].join(': ')
    }),
  ]
}

export function summarize({ tables, failed }: { tables: MaintenanceReport[]; failed: number }): string[] {
  const isExpiryOff = tables.every(({ expiry, skipped }) => !expiry && skipped.length === 0) && failed === 0
  return [
    `${plural(tables.length, 'table')}, ${failed} failed.`,
    ...(isExpiryOff ? ['Expiry is off, so replaced files stay. Turn it on with --older-than or --expire.'] : []),
  ]
}
