import { plural } from '../../shared/base/quantities.ts'
import type { RollbackReport } from '../../shared/maintenance/rollback/rollback.ts'
import { describeFailedCommit } from './outcome.ts'

export function describeRollback(report: RollbackReport): string[] {
  const { table, outcome, fromSnapshotId, leased } = report
  const target = `snapshot ${report.toSnapshotId} of ${report.committedAt}`
  if (outcome === 'nothing') return [`${table} is already at ${target}.`]
  const change = `${table} back to ${target}, undoing ${plural(report.snapshotsUndone, 'retained snapshot')}.`
  if (outcome === 'planned') return [`Would roll ${change}`]
  return (
    describeFailedCommit(report) ?? [
      `Rolled ${change}`,
      ...(fromSnapshotId
        ? [`Nothing was deleted. Until it expires, --to ${fromSnapshotId} brings the last state back.`]
        : []),
      ...(leased
        ? []
        : ['No lease was taken (--state-table): a compaction that is running now may have to start again.']),
    ]
  )
}
