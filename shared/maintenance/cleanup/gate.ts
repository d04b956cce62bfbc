import { FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { trueOrFalse } from '../../base/quantities.ts'
import { property } from '../../iceberg/properties.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'

/** Throws `UnsupportedError` for a table of which nothing may be deleted. */
export function checkDeletable({ name, metadata }: Table): void {
  if (property(metadata.properties, 'gc.enabled', trueOrFalse) === false) {
    throw new UnsupportedError(
      `${name}: gc.enabled is false, so its files may be another table's too and none is deleted`,
    )
  }
  if (metadata.properties.has('encryption.key-id')) {
    throw new UnsupportedError(`${name}: the table is encrypted, so firn cannot tell which files it needs`)
  }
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

/** The table as it is now, which is what every deletion goes by. */
export async function reload({ catalog }: Ports, earlier: Table): Promise<Table> {
  const table = await loadTable(catalog, earlier.name)
  if (earlier.metadata.uuid !== undefined && table.metadata.uuid !== earlier.metadata.uuid) {
    throw new FirnError(`${table.name} was dropped and created again while firn worked on it; nothing was deleted`)
  }
  checkDeletable(table)
  return table
}
