import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { DeletionReport } from '../../shared/maintenance/cleanup/deleter.ts'
import type { ExpiryReport } from '../../shared/maintenance/expiry/expire.ts'
import type { OrphanReport } from '../../shared/maintenance/orphans/remove.ts'
import { columns, reasons } from './layout.ts'
import { describeFailedCommit } from './outcome.ts'

const MAX_FILES_SHOWN = 15

function deleted({ outcome, filesDeleted, bytesDeleted }: DeletionReport & { outcome: string }, noun: string): string {
  return `${outcome === 'planned' ? 'Would delete' : 'Deleted'} ${plural(filesDeleted, noun)} (${formatBytes(bytesDeleted)})`
}

function remainder({ filesFailed, failures, leftAlone }: DeletionReport): string[] {
  return [
    ...(filesFailed > 0 ? [`${plural(filesFailed, 'file')} could not be deleted. The next run tries again.`] : []),
    ...reasons('Failed', failures),
    ...reasons('Left alone', leftAlone),
  ]
}

export function describeExpiry(report: ExpiryReport): string[] {
  const { table, outcome, snapshotIds, refsRemoved, kept } = report
  if (outcome === 'conflict' || outcome === 'unknown') return describeFailedCommit({ ...report, outcome }) ?? []
  const [expire, remove] = outcome === 'planned' ? ['Would expire', 'Would remove'] : ['Expired', 'Removed']
  const rows = kept.toSorted((a, b) => b.snapshots - a.snapshots).map(({ reason, snapshots }) => [reason, snapshots])
  return [
    outcome === 'nothing'
      ? `Nothing to expire in ${table} from before ${report.olderThan}.`
      : `${expire} ${plural(snapshotIds.length, 'snapshot')} of ${table}, from before ${report.olderThan}. ${deleted(report, 'file')}.`,
    ...(refsRemoved.length > 0 ? [`${remove} for their age: ${refsRemoved.join(', ')}.`] : []),
    ...(rows.length > 0 ? columns(['kept by', 'snapshots'], rows) : []),
    ...remainder(report),
  ]
}

export function describeOrphans(report: OrphanReport): string[] {
  const { table, outcome, files, filesDeleted, filesListed, filesTooYoung } = report
  const among = `among the ${plural(filesListed, 'file')} of ${table}`
  return [
    outcome === 'nothing' ? `No orphans to delete ${among}.` : `${deleted(report, 'orphan')} ${among}:`,
    ...files.slice(0, MAX_FILES_SHOWN).map((file) => `  ${file}`),
    ...(filesDeleted > MAX_FILES_SHOWN ? [`  and ${filesDeleted - MAX_FILES_SHOWN} more (--json lists them)`] : []),
    ...(filesTooYoung > 0 ? [`Unreferenced, but too young to delete: ${plural(filesTooYoung, 'file')}.`] : []),
    ...remainder(report),
  ]
}
