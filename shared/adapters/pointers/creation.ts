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

/** Names the table that is at one of these first files. A table that was renamed while it was empty still is. */
async function ownerOf({ catalog }: Creation, files: string[]): Promise<string | undefined> {
  if (files.length === 0) return undefined
  const neighbours = (await catalog.listNeighbours?.()) ?? []
  for (const listing of [catalog.listTables({ skipClosed: true }), neighbours]) {
    for await (const { name, metadataLocation = '' } of listing) {
      if (files.some((file) => nameOf(file) === nameOf(metadataLocation))) return name
    }
  }
  return undefined
}

/** Throws unless the folder is free, but for the files of other tries, which a kill left or a rival is about to lose. */
async function checkFolder(creation: Creation, folder: string): Promise<void> {
  const { store, table } = creation
  const mark = markOf(creation)
  const owner = await ownerOf(creation, await checkFolderIsFree(store, table, folder, (path) => path.startsWith(mark)))
  if (owner === undefined) return
  throw new FirnError(
    `${table}: it cannot be created in ${folder}, which is the folder of ${owner}; choose another with --location`,
  )
}

/** Deletes the first files of other tries. It lists them after the win, since a rival may have failed until then. */
async function clearOtherTries(creation: Creation, folder: string, winner: string): Promise<void> {
  const mark = nameOf(markOf(creation))
  const others: string[] = []
  for await (const { location } of creation.store.list(joinLocation(folder, 'metadata'))) {
    if (nameOf(location).startsWith(mark) && nameOf(location) !== nameOf(winner)) others.push(location)
  }
  if ((await ownerOf(creation, others)) === undefined) await creation.store.delete(others)
}

function noLocation({ pointers, table }: Creation): UsageError {
  return new UsageError(
    `${table}: ${pointers.description} has no location for its namespace, so give the new table's folder with --location`,
  )
}

/** Finds the new table's folder and checks it. There is none yet where the catalog will choose the namespace's. */
export async function placeTable(creation: Creation, location: string | undefined): Promise<string | undefined> {
  const { catalog, pointers, table } = creation
  await catalog.assertRegistrable?.(table)
  const found = location ?? (await pointers.defaultLocation(table))
  if (found === undefined && !pointers.addNamespace) throw noLocation(creation)
  if (found === undefined) return undefined
  const folder = catalogLocation(found)
  await checkFolder(creation, folder)
  return folder
}

export async function createPointer(creation: Creation, { location, metadataAt }: NewTable) {
  const { store, random, catalog, pointers, table } = creation
  let folder = await placeTable(creation, location)
  if (!folder) {
    await pointers.addNamespace?.(table)
    folder = await placeTable(creation, location)
  }
  if (!folder) throw noLocation(creation)
  const metadataLocation = joinLocation(folder, `${markOf(creation)}${random.uuid().slice(8)}.metadata.json`)
  const version = { metadataLocation, metadataJson: metadataAt(folder) }
  await store.write(metadataLocation, encodeMetadata({ ...version, gzip: false }))

  // The answer can be lost, or be that of a retry which met our own table. The table's UUID decides.
  const isOurs = async () =>
    metadataHeadOf(await catalog.load(table, { headOnly: true })).tableUuid === metadataHeadOf(version).tableUuid
  const isCreated = await pointers.add(table, version).then(
    (isAdded) => isAdded || isOurs(),
    // The file stays while the request may yet arrive. The try that wins clears it away.
    (cause) =>
      isOurs().catch(() => {
        throw cause instanceof FirnError ? cause : new FirnError(`${table}: ${messageOf(cause)}`, { cause })
      }),
  )
  // With the name taken, no other first file can become the table's. Orphan removal would stop at one.
  const clearing = isCreated ? clearOtherTries(creation, folder, metadataLocation) : store.delete([metadataLocation])
  await clearing.catch(() => {})
  return isCreated ? 'created' : 'exists'
}
