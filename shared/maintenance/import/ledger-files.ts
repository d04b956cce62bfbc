// Stores the ledger, as gzipped JSON files in one folder.
import { gunzipSync, gzipSync } from 'node:zlib'
import pMap from 'p-map'
import { asDamage, FirnError, isDamage, NameRefusedError } from '../../base/errors.ts'
import { joinLocation, nameOf, parentOf } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { Ports } from '../../base/ports.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { manifestFolder } from '../../iceberg/own-spelling.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { LEDGER, statedLedgerFolder } from '../../policy/import.ts'
import { EMPTY_LEDGER, type Ledger, type LedgerCommit } from './ledger.ts'

interface StoredSegment {
  version: 1
  tableUuid: string | undefined
  /** The names of the segments before it, oldest first. */
  earlier: string[]
  undone: string[]
  commits: LedgerCommit[]
}

/** The underscore hides it from Spark's `remove_orphan_files`. */
export function ledgerFolder(metadata: TableMetadata): string {
  return statedLedgerFolder(metadata.properties) ?? joinLocation(manifestFolder(metadata), '_imported')
}

function ledgerLocation({ properties }: TableMetadata): string | undefined {
  return properties.get(LEDGER)
}

async function readSegment(store: ObjectStore, location: string): Promise<StoredSegment> {
  const bytes = await store.read(location)
  try {
    return expectVersion1<StoredSegment>(JSON.parse(gunzipSync(bytes).toString()), location)
  } catch (error) {
    throw asDamage(location, error)
  }
}

async function readLedger(store: ObjectStore, location: string, uuid: string | undefined): Promise<Ledger> {
  const { tableUuid, earlier, undone, commits } = await readSegment(store, location)
  // A table that was made in the likeness of another has that one's properties, but not its rows.
  if (tableUuid !== undefined && tableUuid !== uuid) return EMPTY_LEDGER
  const segments = await pMap(earlier, async (name) => {
    const beside = joinLocation(parentOf(location), name)
    return { location: beside, commits: (await readSegment(store, beside)).commits }
  })
  return { segments: [...segments, { location, commits }], undone }
}

/**
 * Reads the ledger of this version of the table, unless it is `known`. If another import has replaced its files
 * meanwhile, it returns the later version's, and a commit to the given version is lost anyway.
 */
export async function currentLedger(
  ports: Ports,
  table: Table,
  known = EMPTY_LEDGER,
): Promise<{ table: Table; ledger: Ledger }> {
  const location = ledgerLocation(table.metadata)
  if (location === undefined) return { table, ledger: EMPTY_LEDGER }
  if (location === known.segments.at(-1)?.location) return { table, ledger: known }
  try {
    return { table, ledger: await readLedger(ports.store, location, table.metadata.uuid) }
  } catch (cause) {
    if (!isDamage(cause)) throw cause
    const later = await loadTable(ports.catalog, table.name)
    if (ledgerLocation(later.metadata) !== location) return currentLedger(ports, later)
    throw new FirnError(
      `${table.name}: firn cannot tell which files it has imported, so it imports none. ${cause.message}. Restore that file, or else move the imported files out of the source and unset ${LEDGER}`,
      { cause },
    )
  }
}

/** Writes the ledger's last segment. */
export async function writeLedger(
  store: ObjectStore,
  { uuid }: TableMetadata,
  { segments, undone }: Ledger,
): Promise<void> {
  const { location, commits } = segments[segments.length - 1]
  const earlier = segments.slice(0, -1).map((segment) => nameOf(segment.location))
  const stored: StoredSegment = { version: 1, tableUuid: uuid, earlier, undone, commits }
  await store.write(location, gzipSync(JSON.stringify(stored))).catch((cause) => {
    if (!(cause instanceof NameRefusedError)) throw cause
    const problem = "the store takes only Iceberg's own files, and so no record of the imported ones"
    throw new FirnError(`${parentOf(location)}: ${problem}; name a folder elsewhere with --ledger-folder`, { cause })
  })
}
