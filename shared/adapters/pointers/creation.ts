// Creates a table in a catalog of pointers: write its first metadata file, then add the pointer if the name is free.
import { createHash } from 'node:crypto'
import type { Catalog, NewTable } from '../../base/catalog.ts'
import { FirnError, messageOf, UsageError } from '../../base/errors.ts'
import { joinLocation, nameOf } from '../../base/location.ts'
import type { Ports } from '../../base/ports.ts'
import { encodeMetadata, metadataHeadOf } from '../metadata-file.ts'
import { catalogLocation, checkFolderIsFree } from '../new-table.ts'
import type { Pointer, Pointers } from './pointers.ts'

interface Creation extends Pick<Ports, 'store' | 'random'> {
  catalog: Catalog
  pointers: Pointers<Pointer>
  table: string
}

/** Begins the name of the first metadata file. It tells an unfinished creation of this very table from another table. */
function markOf({ pointers, table }: Creation): string {
  const hash = createHash('sha256').update(`${pointers.description}\n${table.toLowerCase()}`).digest('hex')
  return `metadata/00000-${hash.slice(0, 8)}`
}

/** Throws unless the folder is free. Returns the files of earlier tries, which a kill left or a rival is about to lose. */
async function checkFolder(creation: Creation, folder: string): Promise<string[]> {
  const { store, catalog, table } = creation
  const mark = markOf(creation)
  const leftovers = await checkFolderIsFree(store, table, folder, (path) => path.startsWith(mark))
  if (leftovers.length === 0) return leftovers
  // A table that was renamed while it was empty still has such a file.
  const owners = (await catalog.listNeighbours?.()) ?? []
  for (const listing of [catalog.listTables({ skipClosed: true }), owners]) {
    for await (const { name, metadataLocation = '' } of listing) {
      if (!leftovers.some((file) => nameOf(file) === nameOf(metadataLocation))) continue
      throw new FirnError(
        `${table}: it cannot be created in ${folder}, which is the folder of ${name}; choose another with --location`,
      )
    }
  }
  return leftovers
}

function noLocation({ pointers, table }: Creation): UsageError {
  return new UsageError(
    `${table}: ${pointers.description} has no location for its namespace, so give the new table's folder with --location`,
  )
}

/** Finds the new table's folder and checks it. There is none yet where the catalog will choose the namespace's. */
export async function placeTable(creation: Creation, location: string | undefined) {
  const { catalog, pointers, table } = creation
  await catalog.assertRegistrable?.(table)
  const found = location ?? (await pointers.defaultLocation(table))
  if (found === undefined && !pointers.addNamespace) throw noLocation(creation)
  if (found === undefined) return undefined
  const folder = catalogLocation(found)
  return { folder, leftovers: await checkFolder(creation, folder) }
}

export async function createPointer(creation: Creation, { location, metadataAt }: NewTable) {
  const { store, random, catalog, pointers, table } = creation
  let place = await placeTable(creation, location)
  if (!place) {
    await pointers.addNamespace?.(table)
    place = await placeTable(creation, location)
  }
  if (!place) throw noLocation(creation)
  const metadataLocation = joinLocation(place.folder, `${markOf(creation)}${random.uuid().slice(8)}.metadata.json`)
  const version = { metadataLocation, metadataJson: metadataAt(place.folder) }
  await store.write(metadataLocation, encodeMetadata({ ...version, gzip: false }))

  // The answer can be lost, or be that of a retry which met our own table. The table's UUID decides.
  const isOurs = async () =>
    metadataHeadOf(await catalog.load(table, { headOnly: true })).tableUuid === metadataHeadOf(version).tableUuid
  const isCreated = await pointers.add(table, version).then(
    (isAdded) => isAdded || isOurs(),
    // The file stays while the request may yet arrive. The next try clears it away.
    (cause) =>
      isOurs().catch(() => {
        throw cause instanceof FirnError ? cause : new FirnError(`${table}: ${messageOf(cause)}`, { cause })
      }),
  )
  // With the name taken, no other first file can become the table's. Orphan removal would stop at one.
  await store.delete(isCreated ? place.leftovers : [metadataLocation]).catch(() => {})
  return isCreated ? 'created' : 'exists'
}
