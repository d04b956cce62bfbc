import type { TableVersion } from '../base/catalog.ts'
import { FirnError, TableNotFoundError } from '../base/errors.ts'
import type { Ports } from '../base/ports.ts'
import { ManifestReader } from '../iceberg/manifest/reader.ts'
import { headOf, MAIN_BRANCH, parseMetadata } from '../iceberg/metadata/table-metadata.ts'

/** What `firn register --json` prints. */
export interface Registration {
  table: string
  outcome: 'registered' | 'planned'
  metadataLocation: string
  location: string
  snapshotId: string | null
}

async function isTaken({ catalog }: Ports, table: string): Promise<boolean> {
  try {
    await catalog.currentLocation(table)
    return true
  } catch (error) {
    if (error instanceof TableNotFoundError) return false
    throw error
  }
}

/** Adds an existing table to the catalog, once its metadata and current manifest list have been read. */
export async function registerTable(
  ports: Ports,
  { table, version, dryRun }: { table: string; version: TableVersion; dryRun?: boolean },
): Promise<Registration> {
  const { metadataLocation } = version
  const metadata = parseMetadata(version.metadataJson, metadataLocation)
  const head = headOf(metadata, MAIN_BRANCH)
  await new ManifestReader(ports.store, metadata).manifests(head)
  if (!dryRun) await ports.catalog.register(table, metadataLocation)
  else if (await isTaken(ports, table)) throw new FirnError(`${table}: the catalog already has a table of this name`)
  const snapshotId = head ? String(head.id) : null
  return {
    table,
    outcome: dryRun ? 'planned' : 'registered',
    metadataLocation,
    location: metadata.location,
    snapshotId,
  }
}
