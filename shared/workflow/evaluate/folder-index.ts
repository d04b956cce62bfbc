// Maps a metadata folder to the tables that keep their metadata in it. A path says nothing certain about a catalog's
// name for the table (renames, `write.metadata.path`), so the catalog's own pointers are the source.
import pMap from 'p-map'
import type { TableListing } from '../../base/catalog.ts'
import { TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import { canonicalLocation, parentOf } from '../../base/location.ts'
import type { RecordKey } from '../../base/record-store.ts'
import { scratchIdIn } from '../doctor/scratch-name.ts'
import type { StepPorts } from '../ports.ts'
import { isChosen, listingFor } from '../scope.ts'
import { readRecord, updateRecord } from '../state/records.ts'

interface FolderRecord {
  version: 1
  tables: string[]
  /** Listings in a row that found no table here. */
  misses?: { count: number; retryAtMs: number }
}

export interface TablePointer {
  table: string
  metadataLocation: string
}

export interface FolderOwners {
  pointers: TablePointer[]
  /** No table owns the folder yet, but it may belong to one whose creation has still to be committed. */
  mayBeNew: boolean
}

// Unknown folders are cached as such, with exponential backoff: another catalog's table may write there all day.
const FIRST_RETRY_MS = 10_000
const LONGEST_RETRY_MS = 60 * 60_000
const MISSES_WHILE_NEW = 2
const MAX_TABLES_PER_FOLDER = 1000

export function folderOf(metadataLocation: string): string {
  return parentOf(canonicalLocation(metadataLocation))
}

/** Finds the owners of folders, with one listing of the catalog at most. It is meant for one batch of events. */
export function ownerFinder(ports: StepPorts): (folder: string) => Promise<FolderOwners> {
  let listing: Promise<TablePointer[]> | undefined
  return async (folder) => {
    const record = await readRecord<FolderRecord>(ports, keyOf(folder))
    const inFolder = (pointer: TablePointer) => folderOf(pointer.metadataLocation) === folder
    const known = await Promise.all((record?.tables ?? []).map((table) => pointerOf(ports, table)))
    const confirmed = known.flat().filter(inFolder)
    if (confirmed.length > 0) return { pointers: confirmed, mayBeNew: false }

    let misses = record?.misses
    if (!misses || misses.retryAtMs <= ports.clock.now()) {
      listing ??= listPointers(ports)
      const pointers = (await listing).filter(inFolder)
      misses = pointers.length > 0 ? undefined : nextMiss(misses?.count ?? 0, ports.clock.now())
      const tables = pointers.slice(0, MAX_TABLES_PER_FOLDER).map(({ table }) => table)
      // A scratch table's last events come after the doctor has removed its records.
      const next: FolderRecord | undefined = misses && scratchIdIn(folder) ? undefined : { version: 1, tables, misses }
      await updateRecord(ports, keyOf(folder), () => next)
      if (!misses) return { pointers, mayBeNew: false }
    }
    return { pointers: [], mayBeNew: misses.count <= MISSES_WHILE_NEW }
  }
}

/** Records the table under its folder, so that its next event needs no listing. */
export async function indexTable(ports: StepPorts, { table, metadataLocation }: TablePointer): Promise<void> {
  await updateRecord<FolderRecord>(ports, keyOf(folderOf(metadataLocation)), (record) => {
    if (record?.tables.includes(table)) return record
    return { version: 1, tables: [...(record?.tables ?? []), table].slice(-MAX_TABLES_PER_FOLDER) }
  })
}

function nextMiss(earlier: number, nowMs: number): NonNullable<FolderRecord['misses']> {
  return { count: earlier + 1, retryAtMs: nowMs + Math.min(FIRST_RETRY_MS * 2 ** earlier, LONGEST_RETRY_MS) }
}

/** Reads a table's pointer. Gives none if the name is gone, or no longer an Iceberg table. */
async function pointerOf({ catalog }: StepPorts, table: string): Promise<TablePointer[]> {
  try {
    return [{ table, metadataLocation: await catalog.currentLocation(table) }]
  } catch (error) {
    if (error instanceof TableNotFoundError || error instanceof UnsupportedError) return []
    throw error
  }
}

/** Lists the tables' pointers. Where each costs a request of its own, only those of the chosen tables are read. */
async function listPointers(ports: StepPorts): Promise<TablePointer[]> {
  const { scope } = ports.deployment
  const listed = async ({ name: table, metadataLocation }: TableListing): Promise<TablePointer[]> => {
    if (metadataLocation !== undefined) return [{ table, metadataLocation }]
    // One table that cannot be read must not hide the others. Its scheduled evaluation reports why.
    return isChosen(scope, table) ? pointerOf(ports, table).catch(() => []) : []
  }
  return (await pMap(ports.catalog.listTables(listingFor(scope)), listed, { concurrency: 16 })).flat()
}

function keyOf(folder: string): RecordKey {
  return { subject: folder, kind: 'folder' }
}
