import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { PaimonInspection } from '../../shared/maintenance/paimon/inspect.ts'
import type { PaimonRollbackReport } from '../../shared/maintenance/paimon/rollback.ts'
import type { PaimonTagList, PaimonTagReport } from '../../shared/maintenance/paimon/tags.ts'
import { columns, reasons } from '../output/layout.ts'

function describeFreed({ outcome, filesDeleted, bytesDeleted, leftAlone, failures }: PaimonTagReport): string[] {
  const subjects = (files: typeof failures) => files.map(({ file, reason }) => ({ subject: file, reason }))
  const verb = outcome === 'planned' ? 'Would free' : 'Freed'
  return [
    ...(filesDeleted > 0 ? [`${verb} ${plural(filesDeleted, 'file')}, ${formatBytes(bytesDeleted)}.`] : []),
    ...reasons('Left alone', subjects(leftAlone)),
    ...reasons('Not deleted', subjects(failures)),
  ]
}

function subjectOf({ table, tag }: PaimonTagReport): string {
  return `the tag "${tag?.name}" of ${table}, on snapshot ${tag?.snapshotId} of ${tag?.committedAt}`
}

export function describeCreatedTag(report: PaimonTagReport): string[] {
  const { outcome, tag } = report
  const verb = outcome === 'nothing' ? 'There is already' : outcome === 'planned' ? 'Would make' : 'Made'
  const kept = tag?.retainedUntil ?? 'it is deleted'
  return [`${verb} ${subjectOf(report)}. It is kept until ${kept}.`, ...describeFreed(report)]
}

export function describeDeletedTag(report: PaimonTagReport): string[] {
  if (!report.tag) return [`${report.table} has no such tag.`]
  return [
    `${report.outcome === 'planned' ? 'Would delete' : 'Deleted'} ${subjectOf(report)}.`,
    ...describeFreed(report),
  ]
}

/** Formats a duration as Java does, and so as Paimon's `$tags` table does. */
function isoDuration(ms: number): string {
  const parts = { H: Math.floor(ms / 3_600_000), M: Math.floor(ms / 60_000) % 60, S: (ms % 60_000) / 1000 }
  const text = Object.entries(parts).map(([unit, count]) => (count > 0 ? count + unit : ''))
  return `PT${text.join('') || '0S'}`
}

export function describeTagList({ table, tags }: PaimonTagList): string[] {
  if (tags.length === 0) return [`${table} has no tags.`]
  const header = ['tag_name', 'snapshot_id', 'schema_id', 'commit_time', 'record_count', 'create_time', 'time_retained']
  const rows = tags.map(({ name, snapshotId, schemaId, committedAt, rows: count, createTime, timeRetainedMs }) => [
    name,
    snapshotId,
    schemaId,
    committedAt,
    count ?? '-',
    createTime ?? '-',
    timeRetainedMs === undefined ? '-' : isoDuration(timeRetainedMs),
  ])
  return columns(header, rows, Number.POSITIVE_INFINITY)
}

export function describeRollback(report: PaimonRollbackReport): string[] {
  const { table, outcome, snapshotsDeleted, changelogsDeleted, tagsDeleted } = report
  const target = `snapshot ${report.toSnapshotId} of ${report.committedAt}`
  if (outcome === 'nothing') return [`${table} is already at ${target}.`]
  const range = (noun: string, ids: string[]): string[] =>
    ids.length === 0 ? [] : [`  ${plural(ids.length, noun)}: ${ids.length > 1 ? `${ids[0]} to ` : ''}${ids.at(-1)}`]
  return [
    `${outcome === 'planned' ? 'Would roll' : 'Rolled'} ${table} back to ${target}, deleting for good:`,
    ...range('snapshot', snapshotsDeleted),
    ...range('changelog', changelogsDeleted),
    ...tagsDeleted.map((name) => `  the tag "${name}"`),
    outcome === 'planned'
      ? 'Every writer must be stopped first, and must not resume from a later checkpoint.'
      : "Their files stay until Paimon's remove_orphan_files runs.",
  ]
}

export function describeInspection(inspection: PaimonInspection): string[] {
  const { table, latest, primaryKeys, partitionKeys, tags, branches, dueTags } = inspection
  const facts = {
    'primary key': primaryKeys.join(', ') || 'none',
    partitions: partitionKeys.join(', ') || 'none',
    snapshots: latest
      ? `${inspection.earliestSnapshotId} to ${latest.snapshotId}, the latest of ${latest.committedAt}`
      : 'none',
    records: latest?.rows?.toString(),
    'data files': latest?.dataBytes === undefined ? undefined : `${latest.dataFiles}, ${formatBytes(latest.dataBytes)}`,
    tags: tags.length > 0 ? `${tags.length}, the latest "${tags.at(-1)?.name}"` : 'none',
    'tags due': dueTags.join(', '),
    'tag options': Object.entries(inspection.tagOptions)
      .map((option) => option.join('='))
      .join(', '),
    branches: branches.join(', '),
  }
  return [
    `${table}: a Paimon table, of which firn maintains only the tags`,
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `  ${name.padEnd(12)} ${value}` : [])),
  ]
}
