import { plural } from '../../shared/base/quantities.ts'
import type { AutomaticTagsReport } from '../../shared/maintenance/tags/automatic.ts'
import { columns, reasons } from './layout.ts'
import { describeSetback } from './outcome.ts'

export function describeAutomaticTags(report: AutomaticTagsReport): string[] {
  const { table, outcome, created, removed, skipped } = report
  const [make, remove] = outcome === 'planned' ? ['Would make', 'Would remove'] : ['Made', 'Removed']
  const rows = created.map(({ name, snapshotId }) => [name, snapshotId])
  return (
    describeSetback(report) ?? [
      ...(created.length === 0
        ? [`No new tag is due in ${table}.`]
        : [`${make} ${plural(created.length, 'tag')} in ${table}:`, ...columns(['tag', 'snapshot'], rows)]),
      ...reasons(
        remove,
        removed.map(({ name, reason }) => ({ subject: name, reason })),
      ),
      ...reasons('No tag', skipped),
    ]
  )
}
