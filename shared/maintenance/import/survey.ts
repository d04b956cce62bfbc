// Finds what there is to import: the table or its place, the source's new files, and their format. It changes nothing.
import { FirnError, TableNotFoundError, UnsupportedError, UsageError } from '../../base/errors.ts'
import { isSameLocation, isWithin, localPathOf, possiblePathBelow } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import type { SourceFormat } from '../../data/import/source-reader.ts'
import { locationFor } from '../../iceberg/commit/create.ts'
import { dataFolder, metadataFolder } from '../../iceberg/locations.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { headOf, MAIN_BRANCH, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { statedLedgerFolder } from '../../policy/import.ts'
import { detectFormat, withoutOtherFormats } from './choose-format.ts'
import { EMPTY_LEDGER, importedFiles, type Ledger, undoneCommits } from './ledger.ts'
import { currentLedger } from './ledger-files.ts'
import { keyOf, type ListedFile, listSource, realLocation, type SourceListing } from './list-source.ts'
import { type NewFiles, newFilesOf } from './new-files.ts'
import type { ImportRequest } from './types.ts'

export interface Survey extends Omit<NewFiles, 'isFirstImport'> {
  /** Undefined if it has yet to be created. */
  table: Table | undefined
  /** The table's folder. Undefined where the catalog has yet to choose it. */
  location: string | undefined
  ledger: Ledger
  listing: Omit<SourceListing, 'files'>
  /** Undefined if no file is new. */
  format: SourceFormat | undefined
  /** Files that another tool has added to the table. They only have to be recorded. */
  held: ListedFile[]
}

export const isText = (format: SourceFormat): format is 'csv' | 'json' => format === 'csv' || format === 'json'

async function findTable({ catalog }: Ports, name: string): Promise<Table | undefined> {
  try {
    return await loadTable(catalog, name)
  } catch (error) {
    if (error instanceof TableNotFoundError) return undefined
    throw error
  }
}

/** Throws if the table could write into the source, or take the source's files for its own orphans. */
export function checkApart({ store }: Ports, { source, inPlace }: ImportRequest, folders: string[]): void {
  const from = realLocation(store, source)
  const isLocal = (location: string): boolean => localPathOf(location) !== undefined
  for (const folder of folders) {
    const to = realLocation(store, folder)
    const isComparable = isLocal(from) === isLocal(to)
    if (isComparable && (possiblePathBelow(from, to) ?? possiblePathBelow(to, from)) !== undefined) {
      throw new UsageError(
        `the table's folder ${folder} and the source ${source} overlap; give the table a folder of its own (in a catalog, with --location)`,
      )
    }
    if (inPlace && isLocal(from) && !isLocal(to))
      throw new UnsupportedError(
        `readers of ${folder} cannot reach ${source} on this machine; import without --in-place`,
      )
  }
}

export const foldersOf = (metadata: TableMetadata): string[] => [
  metadata.location,
  dataFolder(metadata),
  metadataFolder(metadata),
]

/** Finds those of the files that are live in the table, as after Spark's `add_files`. */
async function heldAmong({ store }: Ports, { metadata }: Table, files: ListedFile[]): Promise<Set<ListedFile>> {
  const byKey = new Map(files.flatMap((file) => [file.key, keyOf(file.location)].map((key) => [key, file] as const)))
  const held = new Set<ListedFile>()
  const reader = new ManifestReader(store, metadata)
  for await (const { entries } of reader.liveEntries(await reader.manifests(headOf(metadata, MAIN_BRANCH)))) {
    for (const { file } of entries) {
      const found = byKey.get(keyOf(file.path))
      if (found) held.add(found)
    }
  }
  return held
}

export async function surveyImport(ports: Ports, request: ImportRequest): Promise<Survey> {
  const { source, table: name } = request
  const found = await findTable(ports, name)
  const { table, ledger } = found ? await currentLedger(ports, found) : { table: undefined, ledger: EMPTY_LEDGER }
  const location = table ? table.metadata.location : await locationFor(ports, name, request.location)
  if (location !== undefined) checkApart(ports, request, table ? foldersOf(table.metadata) : [location])
  const ledgerFolder = request.ledgerFolder ?? (table && statedLedgerFolder(table.metadata.properties))
  if (
    ledgerFolder &&
    isWithin(keyOf(realLocation(ports.store, source)), keyOf(realLocation(ports.store, ledgerFolder)))
  )
    throw new UsageError(`the ledger's folder ${ledgerFolder} lies in the source, which an import never changes`)
  if (table && request.location !== undefined && !isSameLocation(request.location, table.metadata.location))
    throw new UsageError(`--location is ${request.location}, but ${name} exists, and is at ${location}`)

  const { files: all, ...listing } = await listSource(ports.store, request)
  const undone = table ? undoneCommits(ledger, table.metadata) : new Set<string>()
  const { isFirstImport, ...fresh } = newFilesOf({ ...listing, files: all }, importedFiles(ledger, undone))
  if (all.length === 0 && isFirstImport && (!table || listing.passedOver === 0)) {
    const problem = listing.passedOver > 0 ? 'has only hidden, temporary or empty files' : 'is empty or does not exist'
    const hint = listing.passedOver === 0 && /[*?{]/.test(source) ? '; give a folder or one file, and no pattern' : ''
    throw new FirnError(`the source ${source} ${problem}${hint}`)
  }
  const warnings = [...listing.warnings, ...fresh.warnings]
  const leftAlone = [...listing.leftAlone, ...fresh.leftAlone]
  const survey = { ...fresh, leftAlone, table, location, ledger, listing, warnings, format: undefined, held: [] }
  if (fresh.files.length === 0) return survey
  if ([...undone].some((id) => !ledger.undone.includes(id)))
    warnings.push(`${name} was rolled back to before an import, so the files of that import count as new`)

  const format = request.format ?? (await detectFormat(ports.store, fresh.files))
  const { files, others } = withoutOtherFormats(all, fresh.files, format)
  const mayBeHeld = table && !isText(format) && (isFirstImport || request.inPlace)
  const held = mayBeHeld ? await heldAmong(ports, table, files) : new Set<ListedFile>()
  return {
    ...survey,
    format,
    files: files.filter((file) => !held.has(file)),
    held: [...held],
    importedBefore: fresh.importedBefore + held.size,
    leftAlone: [...leftAlone, ...others],
  }
}
