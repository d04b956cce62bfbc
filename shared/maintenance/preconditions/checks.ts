import { FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { ENCRYPTED, isEncrypted } from '../../iceberg/encryption.ts'
import { checkNotCopy } from '../../iceberg/own-spelling.ts'
import { switchProperty } from '../../iceberg/properties.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { importPolicy } from '../../policy/import.ts'
import { checkOwnFiles } from './other-formats.ts'

/** Throws `UnsupportedError` for a table of which nothing may be deleted. */
export function checkDeletable({ name, metadata, whyFilesStay }: Table): void {
  if (whyFilesStay) throw new UnsupportedError(`${name}: ${whyFilesStay}`)
  if (!switchProperty(metadata.properties, 'gc.enabled', true)) {
    throw new UnsupportedError(
      `${name}: gc.enabled is false, so its files may be another table's too and none is deleted`,
    )
  }
  if (isEncrypted(metadata))
    throw new UnsupportedError(`${name}: ${ENCRYPTED}, so firn cannot tell which files it needs`)
  // It throws if it cannot tell which folders were imported.
  importPolicy(metadata.properties)
}

/** Throws unless firn may commit to the table. */
export async function checkChangeable(ports: Ports, table: Table): Promise<void> {
  if (isEncrypted(table.metadata))
    throw new UnsupportedError(`${table.name}: ${ENCRYPTED}, so firn does not commit to it`)
  await checkOwnFiles(ports.store, table)
  await ports.catalog.assertWritable(table.name)
  await checkNotCopy(ports, table)
}

/** Throws unless the catalog is the table's own. A dry run gets the refusal as a warning. */
export async function checkWritable({ catalog }: Ports, table: string, dryRun?: boolean): Promise<string[]> {
  try {
    await catalog.assertWritable(table)
    return []
  } catch (error) {
    if (!dryRun || !(error instanceof FirnError)) throw error
    return [`a real run would be refused: ${messageOf(error)}`]
  }
}

/** Loads the table again, as every deletion must. Throws if it was replaced or may no longer be deleted from. */
export async function reload({ catalog }: Ports, earlier: Table): Promise<Table> {
  const table = await loadTable(catalog, earlier.name)
  if (earlier.metadata.uuid !== undefined && table.metadata.uuid !== earlier.metadata.uuid) {
    throw new FirnError(`${table.name} was dropped and created again while firn worked on it; nothing was deleted`)
  }
  checkDeletable(table)
  return table
}
