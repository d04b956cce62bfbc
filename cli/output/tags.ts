import type { TagInfo, TagList, TagReport } from '../../shared/maintenance/tags/tags.ts'
import { describeFailedCommit } from './outcome.ts'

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

/** Lists every tag, however many, because the list is what was asked for. */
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
