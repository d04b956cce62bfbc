// Where a new table goes.
import { FirnError, UsageError } from '../base/errors.ts'
import { hasScheme, joinLocation, localPathOf } from '../base/location.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { absoluteLocation } from './files/paths.ts'

/** Markers of jobs, checksums, and the remains of a write that was cut short. */
const HARMLESS = /(^|\/)(\.[^/]*|_SUCCESS)$/
/** An import writes its first files before it creates the table. */
const IMPORTED = /^data\/(.*\/)?import-[0-9a-f-]{36}-\d+\.\w+$/s

/** Spells a folder for a catalog. An engine would look for a path with no scheme on its own default file system. */
export function catalogLocation(location: string): string {
  if (location.trim() === '') throw new UsageError("--location is empty, but it takes the new table's folder")
  const path = localPathOf(location)
  return path !== undefined && !hasScheme(location) ? `file://${absoluteLocation(path)}` : absoluteLocation(location)
}

/** Returns a folder below another. A quoted name may hold anything, and must not lead elsewhere. */
export function folderBelow(parent: string, ...names: string[]): string {
  const odd = names.find((name) => /^\.{0,2}$|[/\\\p{Cc}]/u.test(name))
  if (odd !== undefined) throw new UsageError(`"${odd}" cannot name a folder; give the table's folder with --location`)
  return joinLocation(parent, ...names)
}

/**
 * Throws unless a folder is free for a new table: orphan removal would take what is there for the table's own, and the
 * engine that reads it would meet the table's files. Returns the files that `isLeftover` excuses.
 */
export async function checkFolderIsFree(
  store: ObjectStore,
  table: string,
  folder: string,
  isLeftover: (path: string) => boolean = () => false,
): Promise<string[]> {
  const leftovers: string[] = []
  for await (const { location, size } of store.list(folder)) {
    const path = location.slice(joinLocation(folder, '').length)
    if (isLeftover(path)) leftovers.push(location)
    else if (size > 0 && !HARMLESS.test(path) && !IMPORTED.test(path)) throw await occupied(store, table, folder, path)
  }
  return leftovers
}

async function occupied(store: ObjectStore, table: string, folder: string, path: string): Promise<FirnError> {
  const another = `choose another folder${table.includes('/') ? '' : ' with --location'}`
  for await (const { location } of store.list(joinLocation(folder, 'metadata'))) {
    if (!/\.metadata\.json(\.gz)?$/.test(location)) continue
    return new FirnError(
      `${table}: it cannot be created in ${folder}, which holds another table's metadata (${location}); ${another}, add that table with firn register, or delete its files if it was dropped`,
    )
  }
  return new FirnError(
    `${table}: it cannot be created in ${folder}, which already holds files, such as ${path}; a new table needs an empty folder, so ${another}`,
  )
}
