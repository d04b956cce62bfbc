// Tells the source files that are new from those that the table has. Pure.
import type { LeftAlone } from '../../base/left-alone.ts'
import { isWithin, nameOf, parentOf } from '../../base/location.ts'
import { plural } from '../../base/quantities.ts'
import { isPartitionFolder } from './hive-paths.ts'
import { isUnchanged, type ListedFile, type SourceListing, type Stamp } from './list-source.ts'

export interface NewFiles {
  files: ListedFile[]
  importedBefore: number
  /** The ledger has no file of this source. */
  isFirstImport: boolean
  leftAlone: LeftAlone[]
  warnings: string[]
}

const CHANGED = 'it has changed since it was imported, and the table keeps the rows that it had then'
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i

/** Returns the end of a key that stays when a table's folder moves: the partition folders and the name. */
function tailOf(key: string): string {
  const names = key.split('/')
  return names.filter((name, i) => i === names.length - 1 || isPartitionFolder(name)).join('/')
}

/**
 * Finds the imported file that a new one is a copy of. A name that holds a UUID is used once. Any other proves
 * something only with the same time, to the millisecond, on a store that keeps those.
 */
function originalsIn(absent: [string, Stamp][]): (file: ListedFile) => string | undefined {
  const mark = (key: string, { size, modifiedMs = 0 }: Stamp): string | undefined => {
    if (UUID.test(nameOf(key))) return `${size} ${tailOf(key)}`
    return modifiedMs % 1000 === 0 ? undefined : `${size} ${modifiedMs} ${tailOf(key)}`
  }
  const byMark = new Map(absent.map(([key, stamp]) => [mark(key, stamp), key]))
  byMark.delete(undefined)
  return (file) => (byMark.size === 0 ? undefined : byMark.get(mark(file.key, file)))
}

/** An overwritten partition has lost its old files and gained new ones, which may hold the same rows. */
function overwriteWarnings(source: string, absent: [string, Stamp][], files: ListedFile[]): string[] {
  const emptied = new Set(absent.filter(([key]) => isWithin(source, key)).map(([key]) => parentOf(key)))
  const refilled = new Map(
    files.filter(({ key }) => emptied.has(parentOf(key))).map((file) => [parentOf(file.key), file]),
  )
  const [first] = refilled.values()
  if (!first) return []
  return [
    `imported files are gone from ${plural(refilled.size, 'folder')} with new ones, such as ${parentOf(first.location)}. The table keeps their rows, so if they were overwritten or merged it has those rows twice`,
  ]
}

export function newFilesOf(listing: SourceListing, imported: ReadonlyMap<string, Stamp>): NewFiles {
  const listed = new Set(listing.files.map(({ key }) => key))
  const absent = [...imported].filter(([key]) => !listed.has(key))
  const originalOf = originalsIn(absent)
  const files: ListedFile[] = []
  const leftAlone: LeftAlone[] = []
  let importedBefore = 0
  for (const file of listing.files) {
    const stamp = imported.get(file.key)
    const original = stamp ? undefined : originalOf(file)
    if (stamp && isUnchanged(stamp, file)) importedBefore++
    else if (stamp) leftAlone.push({ subject: file.location, reason: CHANGED })
    else if (original === undefined) files.push(file)
    else {
      const folder = original.slice(0, original.length - tailOf(original).length)
      leftAlone.push({ subject: file.location, reason: `it is a copy of a file that was imported from ${folder}` })
    }
  }
  const isFirstImport = absent.length === imported.size && !absent.some(([key]) => isWithin(listing.key, key))
  return { files, importedBefore, isFirstImport, leftAlone, warnings: overwriteWarnings(listing.key, absent, files) }
}
