// Keeps a small function from reading a table that would crash it, and with it the other tables of its batch.
import { UnsupportedError } from '../base/errors.ts'
import { formatBytes } from '../base/quantities.ts'
import { headOf, MAIN_BRANCH } from '../iceberg/metadata/table-metadata.ts'
import { loadTable, type Table, tableAt } from '../iceberg/table.ts'
import { memoryLimits } from '../policy/memory.ts'
import type { StepPorts } from './ports.ts'

/** Loads a table. Throws `UnsupportedError` if it has more metadata or files than the functions can hold. */
export async function loadFittingTable({ catalog, store, deployment }: StepPorts, name: string): Promise<Table> {
  const most = memoryLimits(deployment.memoryMb).table
  if (most.metadataBytes === Infinity) return loadTable(catalog, name)
  const tooLarge = (has: string, limit: string, command: string) =>
    new UnsupportedError(
      `it has ${has}, and the stack's memorySize of ${deployment.memoryMb} allows ${limit}; ` +
        `raise memorySize, or run firn ${command} on a larger machine`,
    )
  const checkMetadata = (bytes = 0): void => {
    if (bytes > most.metadataBytes)
      throw tooLarge(`${formatBytes(bytes)} of metadata`, formatBytes(most.metadataBytes), 'expire')
  }

  // The stored size spares a download that could itself be too large. Not every catalog gives access to the file.
  const stored = await store.stat(await catalog.currentLocation(name)).catch(() => undefined)
  checkMetadata(stored?.size)
  const version = await catalog.load(name)
  checkMetadata(version.metadataJson.length)

  const table = tableAt(catalog, name, version)
  const total = (key: string): number => Number(headOf(table.metadata, MAIN_BRANCH)?.summary.get(key)) || 0
  const files = total('total-data-files') + total('total-delete-files')
  if (files > most.files) throw tooLarge(`${files} files`, String(most.files), 'compact')
  return table
}
