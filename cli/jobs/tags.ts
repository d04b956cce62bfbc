import { plural } from '../../shared/base/quantities.ts'
import type { AutomaticTagsReport, tagsJob } from '../../shared/maintenance/tags/automatic.ts'
import { columns, reasons } from '../output/layout.ts'
import { describeFailedCommit } from '../output/outcome.ts'
import type { Wording } from './wording.ts'

function describe(report: AutomaticTagsReport): string[] {
  const { table, outcome, created, removed, skipped } = report
  const [make, remove] = outcome === 'planned' ? ['Would make', 'Would remove'] : ['Made', 'Removed']
  const rows = created.map(({ name, snapshotId }) => [name, snapshotId])
  return (
    describeFailedCommit(report) ?? [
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

export const tags: Wording<typeof tagsJob> = {
  describe,
  counts: { tagsCreated: ['created', 'tag'], refsRemoved: ['removed', 'ref'] },
}
