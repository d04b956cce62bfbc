import { type ObjectStore, unlessMissing } from '../../base/object-store.ts'
import { isPathBasedVersion, versionNumber } from '../../iceberg/metadata/version-files.ts'
import { hintLocation, loggedVersions } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'

/** Returns the lowest version that the table needs: the oldest that it logs, or the one that a stale hint names. */
export async function oldestNeededVersion(store: ObjectStore, table: Table): Promise<number> {
  const numbers = [table.metadataLocation, ...loggedVersions(table.metadata)].map((each) => versionNumber(each) ?? 0)
  const hint = isPathBasedVersion(table.metadataLocation) && (await unlessMissing(store.read(hintLocation(table))))
  const hinted = hint ? Number.parseInt(Buffer.from(hint).toString(), 10) : Number.NaN
  return numbers.reduce((a, b) => Math.min(a, b), Number.isNaN(hinted) ? Number.POSITIVE_INFINITY : hinted)
}
