import { formatBytes, plural } from '../../shared/base/quantities.ts'
import type { ImportProgress, ImportReport } from '../../shared/maintenance/import/types.ts'
import { reasons } from './layout.ts'
import { describeUnknownCommit } from './outcome.ts'

const FORMAT_NAMES = { csv: 'CSV', json: 'JSON', parquet: 'Parquet', orc: 'ORC', avro: 'Avro' }

export function describeProgress({ step, files, bytes, bytesDone }: ImportProgress): string {
  if (step === 'listing') return `listed ${plural(files, 'file')}, ${formatBytes(bytes)}`
  const activity = step === 'inferring' ? 'finding the schema of' : 'importing'
  return `${activity} ${plural(files, 'file')}, ${formatBytes(bytesDone)} of ${formatBytes(bytes)}`
}

function sourceFiles({ filesImported, bytesImported, format }: ImportReport): string {
  return `${plural(filesImported, `${format ? FORMAT_NAMES[format] : 'source'} file`)} (${formatBytes(bytesImported)})`
}

function creation({ table, outcome, createsTable, schema, isSchemaInferred, folderColumns }: ImportReport): string[] {
  if (!createsTable) return []
  const partitions = folderColumns.length > 0 ? `, partitioned by ${folderColumns.join(', ')},` : ''
  const origin = isSchemaInferred ? 'this inferred schema' : 'this schema'
  return [`${outcome === 'planned' ? 'Would create' : 'Created'} ${table}${partitions} with ${origin}:`, `  ${schema}`]
}

function committed(report: ImportReport): string[] {
  const { table, inPlace, rowsAdded, filesAdded, bytesAdded, snapshotIds } = report
  if (report.filesImported === 0 || report.outcome === 'planned') return []
  const rows = plural(rowsAdded, 'row')
  return [
    inPlace
      ? `Adopted ${sourceFiles(report)} into ${table}: ${rows}, which stay where they are.`
      : `Imported ${sourceFiles(report)} into ${table}: ${rows} in ${plural(filesAdded, 'file')} (${formatBytes(bytesAdded)}).`,
    `Snapshot ${snapshotIds.join(', ')}.`,
  ]
}

function outcome(report: ImportReport): string[] {
  const { table, source, reason, filesImported } = report
  switch (report.outcome) {
    case 'planned':
      return [`Would ${report.inPlace ? 'adopt' : 'import'} ${sourceFiles(report)} into ${table}.`]
    case 'conflict':
      return [`${filesImported > 0 ? 'The rest was not' : 'Nothing was'} committed: ${reason}. Run the command again.`]
    case 'unknown':
      return [describeUnknownCommit(table, reason)[0], 'Run the command again: it adds no file twice.']
    default:
      return filesImported > 0 ? [] : [`Nothing new to import from ${source}.`]
  }
}

function others({ filesImportedBefore: before, filesPassedOver: hidden }: ImportReport): string[] {
  const parts = [
    ...(before > 0 ? [`${plural(before, 'file')} imported before`] : []),
    ...(hidden > 0 ? [plural(hidden, 'hidden, temporary or empty file')] : []),
  ]
  return parts.length > 0 ? [`Passed over ${parts.join(' and ')}.`] : []
}

export function describeImport(report: ImportReport): string[] {
  return [
    ...creation(report),
    ...committed(report),
    ...outcome(report),
    ...others(report),
    ...reasons('Left alone', report.leftAlone),
  ]
}
