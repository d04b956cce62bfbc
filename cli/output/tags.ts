import { plural } from '../../shared/base/quantities.ts'
import type { AutomaticTagsReport } from '../../shared/maintenance/tags/automatic.ts'
import type { TagInfo, TagList, TagReport } from '../../shared/maintenance/tags/tags.ts'
import { columns, reasons } from './layout.ts'
import { describeFailedCommit } from './outcome.ts'

export function describeAutomaticTags(report: AutomaticTagsReport): string[] {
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

function subjectOf(table: string, { name, snapshotId, committedAt }: TagInfo): string {
  return `the tag "${name}" of ${table}, on snapshot ${snapshotId} of ${committedAt}`
}

export function describeCreatedTag(report: TagReport): string[] {
  const { table, outcome, tag } = report
  const verb = outcome === 'nothing' ? 'There is already' : outcome === 'planned' ? 'Would make' : 'Made'
  const kept = tag?.retainedUntil ? `until ${tag.retainedUntil}` : 'until it is deleted'
  return describeFailedCommit(report) ?? (tag ? [`${verb} ${subjectOf(table, tag)}. It is kept ${kept}.`] : [])
}

export function describeDeletedTag(report: TagReport): string[] {
  const { table, outcome, tag } = report
  if (!tag) return [`${table} has no such tag.`]
  const verb = outcome === 'planned' ? 'Would delete' : 'Deleted'
  return (
    describeFailedCommit(report) ?? [`${verb} ${subjectOf(table, tag)}. Its files stay until that snapshot expires.`]
  )
}

/** In full, however long: the list is what was asked for. */
export function describeTagList({ table, tags }: TagList): string[] {
  if (tags.length === 0) return [`${table} has no tags.`]
  const rows = [
    ['tag', 'snapshot', 'committed', 'rows', 'kept until', 'made'],
    ...tags.map(({ name, snapshotId, committedAt, rows: count, hasDeletes, retainedUntil, automatic }) => [
      name,
      snapshotId,
      committedAt,
      count === undefined ? 'unknown' : `${hasDeletes ? 'at most ' : ''}${count}`,
      retainedUntil ?? 'for ever',
      automatic ? 'automatically' : 'by hand',
    ]),
  ]
  const widths = rows[0].map((_, i) => rows.reduce((widest, row) => Math.max(widest, row[i].length), 0))
  return rows.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i]))
      .join('  ')
      .trimEnd(),
  )
}
