import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { Inspection } from '../../shared/maintenance/inspect/inspect.ts'
import { columns, reasons } from './layout.ts'

function partitionTable({ partitions }: Inspection): string[] {
  if (partitions.every(({ partition }) => partition === '')) return []
  const rows = partitions.map((each) => [
    each.partition || '(unpartitioned)',
    each.dataFiles,
    each.smallFiles,
    each.deleteFiles,
    each.rows,
    formatBytes(each.bytes),
  ])
  return ['', ...columns(['partition', 'files', 'small', 'deletes', 'rows', 'size'], rows)]
}

export function describeInspection(table: Inspection): string[] {
  const { groups, files, bytes } = table.compaction
  return [
    `${table.table} (format v${table.formatVersion})`,
    `  Metadata  ${table.metadataLocation}`,
    `  History   ${plural(table.snapshots, 'snapshot')}; the current one has ${plural(table.manifests, 'manifest')}`,
    `  Data      ${plural(table.dataFiles, 'file')}, ${plural(table.rows, 'row')}, ${formatBytes(table.bytes)}`,
    `  Small     ${plural(table.smallFiles, 'file')}, against a target of ${formatBytes(table.targetFileSizeBytes)}`,
    `  Deletes   ${plural(table.deleteFiles, 'file')}`,
    ...partitionTable(table),
    '',
    groups === 0
      ? 'Nothing to compact.'
      : `firn compact would rewrite ${plural(files, 'file')} (${formatBytes(bytes)}) in ${plural(groups, 'group')}.`,
    ...reasons('Left alone', table.leftAlone),
  ]
}
