// `firn import`: commits the rows of a plain folder to a table, each source file exactly once.
import { interruptible } from '../../base/interruption.ts'
import type { Ports } from '../../base/ports.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { formatSchemaText, parseSchemaText } from '../../iceberg/schema-text.ts'
import { rememberingTables } from '../../iceberg/table.ts'
import { checkChangeable, checkWritable } from '../preconditions/checks.ts'
import { listsFileColumns } from './columns.ts'
import { bytesIn } from './groups.ts'
import { Importer } from './importer.ts'
import { checkOptionsSuit, defineTable, draftOf, openReader, planImport } from './plan.ts'
import { isText, surveyImport } from './survey.ts'
import type { ImportProgress, ImportReport, ImportRequest } from './types.ts'

export async function importFolder(given: Ports, request: ImportRequest): Promise<ImportReport> {
  const ports = interruptible({ ...given, catalog: rememberingTables(given.catalog) })
  const { table: name, source, dryRun, inPlace = false } = request
  if (request.format) checkOptionsSuit(request, request.format)
  const declared = request.schema === undefined ? undefined : parseSchemaText(request.schema)
  const survey = await surveyImport(ports, request)
  const { table, files, format } = survey
  const report: ImportReport = {
    table: name,
    source,
    outcome: 'nothing',
    format,
    inPlace,
    createsTable: false,
    isSchemaInferred: false,
    folderColumns: [],
    filesImported: 0,
    bytesImported: 0,
    filesImportedBefore: survey.importedBefore,
    filesPassedOver: survey.listing.passedOver,
    rowsAdded: 0,
    filesAdded: 0,
    bytesAdded: 0,
    snapshotIds: [],
    leftAlone: survey.leftAlone,
    warnings: survey.warnings,
  }
  if (!format || files.length + (dryRun ? 0 : survey.held.length) === 0) return report
  if (table && dryRun) report.warnings.push(...(await checkWritable(ports, name, true)))
  else if (table) await checkChangeable(ports, table)

  const bytes = bytesIn(files)
  let progress: ImportProgress
  const begin = (step: ImportProgress['step']): void => {
    progress = { step, files: files.length, bytes, bytesDone: 0 }
    request.onProgress?.(progress)
  }
  const onProgress = (read: number): void => {
    progress = { ...progress, bytesDone: Math.min(progress.bytesDone + read, bytes) }
    request.onProgress?.(progress)
  }
  const reader = await openReader(format, survey, request, {
    store: ports.store,
    signal: ports.signal,
    warn(warning) {
      if (!report.warnings.includes(warning)) report.warnings.push(warning)
    },
    onProgress,
  })
  const importer = new Importer(ports, request, survey, report)
  if (files.length === 0) return importer.recordHeld()

  begin('inferring')
  const { metadata, definition } = table
    ? { metadata: table.metadata, definition: undefined }
    : draftOf(ports, await defineTable(survey, reader, declared), survey.location ?? name)
  const planFor = (version: TableMetadata) => planImport(version, survey, declared, request)
  const plan = planFor(metadata)
  report.folderColumns = plan.folderColumns
  report.schema = formatSchemaText(plan.target.fields)
  report.isSchemaInferred = !table && isText(format) && !listsFileColumns(declared, plan.folderColumns)
  if (dryRun)
    return { ...report, outcome: 'planned', createsTable: !table, filesImported: files.length, bytesImported: bytes }
  begin('importing')
  return importer.run({ reader, plan, planFor, onProgress, definition })
}
