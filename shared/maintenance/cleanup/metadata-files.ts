// A REST server's reply need not be the metadata file. Glue's has an empty log, and statistics under another key.
import type { TableVersion } from '../../base/catalog.ts'
import { MissingFileError, UnsupportedError } from '../../base/errors.ts'
import { metadataText } from '../../base/metadata-text.ts'
import { overriding } from '../../base/overriding.ts'
import type { Ports } from '../../base/ports.ts'
import { parseMetadata } from '../../iceberg/metadata/table-metadata.ts'

/** Throws if the catalog has a snapshot that its metadata file lacks. The file then cannot show what is in use. */
function checkHasAll(table: string, file: TableVersion, summary: TableVersion): void {
  const [stored, told] = [file, summary].map((each) => parseMetadata(each.metadataJson, each.metadataLocation))
  const missing = [...told.snapshots.keys()].find((id) => !stored.snapshots.has(id))
  if (missing === undefined) return
  throw new UnsupportedError(
    `${table}: the catalog has snapshot ${missing}, and ${file.metadataLocation} does not, so firn cannot tell which files are in use`,
  )
}

async function loadFile(ports: Ports, table: string, missing?: string): Promise<TableVersion> {
  const version = await ports.catalog.load(table)
  if (!version.isSummary) return version
  const { metadataLocation } = version
  try {
    const file = {
      metadataLocation,
      metadataJson: metadataText(metadataLocation, await ports.store.read(metadataLocation)),
    }
    checkHasAll(table, file, version)
    return file
  } catch (error) {
    // A busy table's server can delete a version just after it has named it.
    if (!(error instanceof MissingFileError) || metadataLocation === missing) throw error
    return loadFile(ports, table, metadataLocation)
  }
}

/** Returns ports whose catalog always loads the metadata file itself, for the jobs that delete. */
export function readingMetadataFiles(ports: Ports): Ports {
  return { ...ports, catalog: overriding(ports.catalog, { load: (table) => loadFile(ports, table) }) }
}
