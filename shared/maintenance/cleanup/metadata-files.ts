// A REST server's reply need not be the metadata file. Glue's has an empty log, and statistics under another key.
import type { Catalog, LoadOptions, TableVersion } from '../../base/catalog.ts'
import { MissingFileError, UnsupportedError } from '../../base/errors.ts'
import { readMetadata, readStart } from '../../base/metadata-text.ts'
import { overriding } from '../../base/overriding.ts'
import type { Ports } from '../../base/ports.ts'
import { isPathBasedVersion, versionNumber } from '../../iceberg/metadata/version-files.ts'
import { rememberedFile, rememberingTables, tableAt } from '../../iceberg/table.ts'

/** Throws if the catalog has a snapshot that its metadata file lacks. The file then cannot show what is in use. */
function checkHasAll(catalog: Catalog, table: string, file: TableVersion, summary: TableVersion): void {
  const [stored, told] = [file, summary].map((each) => tableAt(catalog, table, each).metadata)
  const missing = [...told.snapshots.keys()].find((id) => !stored.snapshots.has(id))
  if (missing === undefined) return
  throw new UnsupportedError(
    `${table}: the catalog has snapshot ${missing}, and ${file.metadataLocation} does not, so firn cannot tell which files are in use`,
  )
}

async function readFile({ catalog, store }: Ports, metadataLocation: string): Promise<TableVersion> {
  const known = rememberedFile(catalog)
  const isUniqueName = versionNumber(metadataLocation) !== undefined && !isPathBasedVersion(metadataLocation)
  if (isUniqueName && known?.metadataLocation === metadataLocation) return known
  return readMetadata(store, metadataLocation)
}

async function loadFile(ports: Ports, table: string, options?: LoadOptions, missing?: string): Promise<TableVersion> {
  const version = await ports.catalog.load(table, options)
  if (!version.isSummary || version.whyFilesStay) return version
  const { metadataLocation } = version
  try {
    if (options?.headOnly) return await readStart(ports.store, metadataLocation)
    const file = await readFile(ports, metadataLocation)
    checkHasAll(ports.catalog, table, file, version)
    return file
  } catch (error) {
    // A busy table's server can delete a version just after it has named it.
    if (!(error instanceof MissingFileError) || metadataLocation === missing) throw error
    return loadFile(ports, table, options, metadataLocation)
  }
}

/** Returns ports whose catalog always loads the metadata file itself, for the jobs that delete. */
export function readingMetadataFiles(given: Ports): Ports {
  const ports = { ...given, catalog: rememberingTables(given.catalog) }
  return { ...ports, catalog: overriding(ports.catalog, { load: (table, options) => loadFile(ports, table, options) }) }
}
