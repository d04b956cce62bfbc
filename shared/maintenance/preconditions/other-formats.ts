// Detects Iceberg metadata that Paimon, Delta UniForm or XTable wrote over their own live files. Their next sync
// overwrites a commit to it, and a file that it drops is still theirs.
import { UnsupportedError } from '../../base/errors.ts'
import { canonicalLocation, nameOf } from '../../base/location.ts'
import { type ObjectStore, unlessUnlistable } from '../../base/object-store.ts'
import { homeOf } from '../../iceberg/locations.ts'
import { headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import type { Table } from '../../iceberg/table.ts'
import { isPaimonTable } from '../../paimon/table.ts'

/** Other table formats, by the folder in which each keeps its log. */
export const OTHER_FORMATS = new Map([
  ['_delta_log', 'Delta Lake'],
  ['.hoodie', 'Hudi'],
])

/** Where Paimon keeps the Iceberg metadata of `<warehouse>/<db>.db/<table>` when not in that folder. */
const PAIMON_MIRROR = /^(.+)\/iceberg\/([^/]+)\/([^/]+)$/

function foldersOf({ metadata, metadataLocation }: Table): Set<string> {
  const list = headOf(metadata, MAIN_BRANCH)?.manifestList
  const homes = [homeOf(metadataLocation), ...(list ? [homeOf(list)] : [])]
  const elsewhere = homes.filter((home) => home !== canonicalLocation(metadata.location))
  const mirrored = elsewhere.map((home) => home.replace(PAIMON_MIRROR, '$1/$2.db/$3'))
  return new Set([canonicalLocation(metadata.location), ...elsewhere, ...mirrored])
}

async function signIn(store: ObjectStore, folder: string): Promise<string | undefined> {
  for await (const child of store.listFolders(folder)) {
    const format = OTHER_FORMATS.get(nameOf(child))
    if (format) return `a ${format} table (there is ${child})`
    if (nameOf(child) === 'schema' && (await isPaimonTable(store, folder))) return `a Paimon table (there is ${child})`
  }
  return undefined
}

/** Looks for XTable's property, since XTable can keep the metadata far from the files. */
function signInMetadata({ metadata }: Table): string | undefined {
  const isSynced = [metadata.properties, headOf(metadata, MAIN_BRANCH)?.summary].some((each) =>
    each?.has('XTABLE_METADATA'),
  )
  return isSynced ? 'a Hudi or Delta Lake table (XTable has set XTABLE_METADATA)' : undefined
}

/** Throws `UnsupportedError` if the table's files are another format's, whichever catalog names it. */
export async function checkOwnFiles(store: ObjectStore, table: Table): Promise<void> {
  let sign = signInMetadata(table)
  for (const folder of foldersOf(table)) sign ??= await unlessUnlistable(signIn(store, folder))
  if (sign === undefined) return
  throw new UnsupportedError(
    `${table.name} is ${sign}, with Iceberg metadata over its live files, so firn neither commits to it nor deletes from it. If it has been migrated to Iceberg, remove that sign of its old format`,
  )
}
