// Settles how the new files are read, and binds them to the table.
import { UnsupportedError, UsageError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { outputFormat } from '../../data/formats.ts'
import type { ReadOptions, SourceFormat, SourceReader, Target } from '../../data/import/source-reader.ts'
import { newTableMetadata, type TableDefinition } from '../../iceberg/create-table.ts'
import { checkDataFolder } from '../../iceberg/locations.ts'
import { formatJson } from '../../iceberg/metadata/json.ts'
import { parseMetadata, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { NAME_MAPPING, nameMappingText } from '../../iceberg/name-mapping.ts'
import { whyUnwritable } from '../../iceberg/partition.ts'
import { columnsOf } from '../../iceberg/schema.ts'
import { type CompactionPolicy, compactionPolicy } from '../../policy/compaction.ts'
import { extensionOf } from './choose-format.ts'
import { type Declared, fieldNamed, folderColumnsOf, listsFileColumns, newTableFields, targetIn } from './columns.ts'
import { checkAdoptable, type ImportGroup, wavesOf, withFolderValues } from './groups.ts'
import { isText, type Survey } from './survey.ts'
import type { ImportRequest } from './types.ts'

export interface ImportPlan {
  /** The table as the files are written for it. */
  metadata: TableMetadata
  target: Target
  policy: CompactionPolicy
  folderColumns: string[]
  waves: ImportGroup[][]
}

/** Throws for an option that the format has no use for. */
export function checkOptionsSuit({ inPlace, csv = {} }: ImportRequest, format: SourceFormat): void {
  if (inPlace && isText(format))
    throw new UsageError(`--in-place takes Parquet, ORC and Avro files; ${format.toUpperCase()} has to be copied`)
  const stray = Object.entries(csv).find(([, value]) => value !== undefined)?.[0]
  if (stray === undefined || format === 'csv') return
  const flag = stray.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)
  throw new UsageError(`--${flag} is for CSV, but the format is ${format}`)
}

export async function openReader(
  format: SourceFormat,
  { files }: Survey,
  request: ImportRequest,
  hooks: Omit<ReadOptions, 'csv' | 'timeZone' | 'inPlace'>,
): Promise<SourceReader> {
  checkOptionsSuit(request, format)
  const { csv = {}, timeZone, inPlace } = request
  const isTabbed = files.every(({ location }) => extensionOf(location) === 'tsv')
  const separator = csv.separator ?? (isTabbed ? '\t' : undefined)
  const options = { ...hooks, csv: { ...csv, separator }, timeZone, inPlace }
  return isText(format)
    ? (await import('../../data/import/text/reader.ts')).textReader(format, options)
    : (await import('../../data/import/typed/reader.ts')).typedReader(format, options)
}

/** Defines the table to create. Unless `--schema` lists the columns, the files are asked for them. */
export async function defineTable(
  { files }: Survey,
  reader: SourceReader,
  declared: Declared | undefined,
): Promise<TableDefinition> {
  const folderColumns = folderColumnsOf(files)
  const own = listsFileColumns(declared, folderColumns)
    ? declared.fields
    : await reader.inferFields(files.map((file) => ({ ...file, folderValues: new Map() })))
  const fields = newTableFields(own, declared, folderColumns)
  return { fields, partitionBy: folderColumns.map((name) => fieldNamed(fields, name)?.name ?? name) }
}

/** Returns the metadata that the table will have, to write its first files by. */
export function draftOf({ clock }: Ports, definition: TableDefinition, location: string) {
  const json = newTableMetadata(definition, { location, uuid: '', nowMs: clock.now() })
  return { definition, metadata: parseMetadata(formatJson(json), location) }
}

export function nameMappingFor({ properties }: TableMetadata, { fields }: Target): Record<string, string> {
  return { [NAME_MAPPING]: nameMappingText(fields, properties.get(NAME_MAPPING)) }
}

/** Throws, before any file is read, if the table cannot take these files. */
export function planImport(
  table: TableMetadata,
  { files, listing }: Survey,
  declared: Declared | undefined,
  request: ImportRequest,
): ImportPlan {
  const { fields } = table.schema
  const spec = specOf(table, table.defaultSpecId)
  const problem = whyUnwritable(spec)
  if (problem) throw new UnsupportedError(`${request.table}: ${problem}`)
  // A folder that the source itself lies in need not be a column.
  const folderColumns = folderColumnsOf(files).filter(
    (name, i) => i >= listing.outerFolders || fieldNamed(fields, name),
  )
  const target = targetIn(fields, declared, folderColumns)
  for (const { sourceId, transform } of spec.fields) {
    const column = table.columns.get(sourceId)
    if (transform.kind !== 'void' && column && !columnsOf(target.fields).some(({ id }) => id === sourceId))
      throw new UsageError(`--schema lacks ${column.path.join('.')}, by which the table is partitioned`)
  }
  const valued = withFolderValues(files, target, request.timeZone)
  if (request.inPlace) checkAdoptable(spec, target, valued[0])
  else {
    checkDataFolder(table)
    outputFormat(table.properties)
  }
  const mapping = request.inPlace ? Object.entries(nameMappingFor(table, target)) : []
  const metadata = { ...table, properties: new Map([...table.properties, ...mapping]) }
  const policy = compactionPolicy(table.properties, request)
  return { metadata, target, policy, folderColumns, waves: wavesOf(valued, spec, target, policy.targetFileSize) }
}
