import {
  actionsOf,
  bucketLabel,
  costOf,
  factsOf,
  historyHeadline,
  PARTITION_HEADER,
  partitionRows,
  SUMMARY_HEADER,
  summaryHeadline,
  summaryRow,
  verdictOf,
} from '../../library/report/findings.ts'
import { formatBytes } from '../../shared/base/quantities.ts'
import type { Inspection } from '../../shared/maintenance/inspect/inspect.ts'
import type { InspectionSummary } from '../../shared/maintenance/inspect/summary.ts'
import { columns, reasons } from './layout.ts'

const BAR_WIDTH = 30

function histogramLines({ histogram }: Inspection): string[] {
  const first = histogram.findIndex(({ files }) => files > 0)
  if (first < 0) return []
  const shown = histogram.slice(first, histogram.findLastIndex(({ files }) => files > 0) + 1)
  const most = Math.max(...shown.map(({ files }) => files))
  const rows = shown.map((bucket) => [bucketLabel(bucket), bucket.fit, bucket.files, formatBytes(bucket.bytes)])
  const [header, ...lines] = columns(['file size', '', 'files', 'size'], rows)
  const bar = (i: number) => '█'.repeat(Math.ceil((shown[i].files / most) * BAR_WIDTH))
  return ['', header, ...lines.map((line, i) => `${line}  ${bar(i)}`.trimEnd())]
}

export function describeInspection(table: Inspection): string[] {
  const partitions = partitionRows(table)
  return [
    `${table.table} (format v${table.formatVersion}): ${verdictOf(table)}`,
    ...factsOf(table).map(([name, text]) => `  ${name.padEnd(13)}${text}`),
    ...histogramLines(table),
    ...(partitions.length > 0 ? ['', ...columns(PARTITION_HEADER, partitions)] : []),
    '',
    ...actionsOf(table).map(([command, work]) => `${command} ${work}.`),
    table.compaction.groups > 0 ? costOf(table) : 'Nothing to compact.',
    ...(table.historyCost.advice ? [table.historyCost.advice] : []),
    ...reasons('Left alone', table.leftAlone),
  ]
}

export function describeSummary(summary: InspectionSummary): string[] {
  return [
    ...columns(SUMMARY_HEADER, summary.tables.map(summaryRow), Number.POSITIVE_INFINITY),
    '',
    summaryHeadline(summary),
    historyHeadline(summary),
  ]
}
