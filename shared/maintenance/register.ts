import type { TableVersion } from '../base/catalog.ts'
import { FirnError, messageOf } from '../base/errors.ts'
import { formatInstant } from '../base/instant.ts'
import { hdfsLocationOf, isSameLocation, mayBeSameLocation, nameOf, parentOf } from '../base/location.ts'
import type { Ports } from '../base/ports.ts'
import { tableExists } from '../iceberg/commit/create.ts'
import { ManifestReader } from '../iceberg/manifest/reader.ts'
import { headOf, MAIN_BRANCH, parseMetadata, type TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import { isPathBasedVersion } from '../iceberg/metadata/version-files.ts'
import { describeCopy, inOwnSpelling, isCopy, mayBeCopy } from '../iceberg/own-spelling.ts'
import type { Table } from '../iceberg/table.ts'

/** What `firn register --json` prints. */
export interface Registration {
  table: string
  outcome: 'registered' | 'planned'
  metadataLocation: string
  location: string
  snapshotId: string | null
  warnings: string[]
}

const VERSIONED_NAME = /^(?:v(\d+)|(\d{5,})-[\da-f]{8}-[\da-f-]{27})(?:\.gz)?\.metadata\.json(?:\.gz)?$/

/** Warns of a later version, and of another table with the same files. Both have uses in a recovery. */
async function warningsFor({ store, catalog }: Ports, table: string, metadataLocation: string): Promise<string[]> {
  const warnings: string[] = []
  const versionOf = (location: string): number =>
    Number(VERSIONED_NAME.exec(nameOf(location))?.slice(1).join('') ?? Number.NaN)
  const folder = parentOf(metadataLocation)
  let newest = metadataLocation
  for await (const { location } of store.list(folder)) if (versionOf(location) > versionOf(newest)) newest = location
  if (newest !== metadataLocation)
    warnings.push(`${nameOf(newest)} is a later version, whose commits ${table} will not have`)
  for await (const other of catalog.listTables()) {
    const theirs = parentOf(other.metadataLocation ?? '')
    if (other.name === table || !mayBeSameLocation(theirs, folder)) continue
    const has = isSameLocation(theirs, folder) ? 'has' : 'may have'
    warnings.push(
      `${other.name} ${has} the same files: expiry or orphan removal on either name can delete what the other needs`,
    )
  }
  return warnings
}

/** Warns of the table's old pointer, since nothing in a table says whether its writers have moved. */
function forkWarning(table: string, metadataLocation: string, { lastUpdatedMs }: TableMetadata): string {
  const [origin, advice] = isPathBasedVersion(metadataLocation)
    ? ['by its path', 'Move every writer to this catalog']
    : ['through the catalog that it came from', 'Move every writer here, and drop it there without purging its files']
  return (
    `${table} may still be written to ${origin}, where this version was committed at ${formatInstant(lastUpdatedMs)}. ` +
    `If writers commit in both places, the history forks, and maintenance of one side deletes files that the other needs. ${advice}`
  )
}

/** Returns the location for the catalog. On HDFS it is the table's own spelling, as Spark may not know the user's. */
async function pointerFor(
  ports: Ports,
  table: Pick<Table, 'name' | 'metadata' | 'metadataLocation'>,
  dryRun?: boolean,
) {
  const { metadata, metadataLocation } = table
  const asGiven = (...doubts: string[]) => ({ metadataLocation, doubts })
  if (![metadataLocation, metadata.location].some(hdfsLocationOf)) return asGiven()
  if (dryRun && mayBeCopy(table))
    return asGiven(`its metadata spells its folder as ${metadata.location}; a real run checks that this is not a copy`)
  if (await isCopy(ports, table)) return asGiven(describeCopy(table))
  return { metadataLocation: inOwnSpelling(table), doubts: [] }
}

/** Adds an existing table to the catalog, once its metadata and current manifest list have been read. */
export async function registerTable(
  ports: Ports,
  { table, version, dryRun }: { table: string; version: TableVersion; dryRun?: boolean },
): Promise<Registration> {
  const metadata = parseMetadata(version.metadataJson, version.metadataLocation)
  const head = headOf(metadata, MAIN_BRANCH)
  await new ManifestReader(ports.store, metadata).manifests(head)
  const { metadataLocation, doubts } = await pointerFor(ports, { ...version, name: table, metadata }, dryRun)
  if (!dryRun) await ports.catalog.register(table, metadataLocation)
  else if (await tableExists(ports.catalog, table))
    throw new FirnError(`${table}: the catalog already has a table of this name`)
  // A catalog that the registration would create cannot be listed in a dry run.
  const warnings = await warningsFor(ports, table, metadataLocation).catch((error) => [
    `not checked for newer versions and twins: ${messageOf(error)}`,
  ])
  warnings.push(forkWarning(table, metadataLocation, metadata))
  const snapshotId = head ? String(head.id) : null
  return {
    table,
    outcome: dryRun ? 'planned' : 'registered',
    metadataLocation,
    location: metadata.location,
    snapshotId,
    warnings: [...doubts, ...warnings],
  }
}
