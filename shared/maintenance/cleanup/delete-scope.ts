// Decides which files firn may delete. A table's metadata can name any file, so it is not trusted for this.

import pMap from 'p-map'
import {
  canonicalLocation,
  isSameLocation,
  isWithin,
  joinLocation,
  localPathOf,
  mayBeSameLocation,
  nameOf,
  parentOf,
  possiblePathBelow,
  spellingKey,
} from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { oncePerKey } from '../../base/once-per-key.ts'
import { homeOf } from '../../iceberg/locations.ts'
import { isMetadataFile } from '../../iceberg/metadata/version-files.ts'
import { PARALLEL_READS } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'
import { OTHER_FORMATS } from '../preconditions/other-formats.ts'
import { type Candidates, ImportedFiles } from './imported-files.ts'
import { statedFolders, type TableLocations } from './table-locations.ts'

/** The operator's limits on deletion, which a table's metadata cannot widen. */
export interface DeleteScope {
  /** Nothing outside these folders is deleted. Default: the named table's folder. */
  within?: string[]
  /** The table is named by its folder, and its catalog refuses it unless the metadata gives that same folder. */
  pathBased?: boolean
  /** The folders of all known tables. It is called only when there is something to delete. */
  tableLocations?(): Promise<TableLocations[]>
}

/** Matches partition and hash folders. There can be millions, and listing each would cost a request. */
const LAYOUT_FOLDER = /=|^[01]{4,8}$/

/** A folder in which another table keeps files. */
interface Claim {
  table: string
  folder: string
}

export class DeleteGuard {
  readonly #store: ObjectStore
  readonly #table: Table
  readonly #deleteScope: DeleteScope
  readonly #home: string
  readonly #own: string[]
  readonly #allowed: string[]
  readonly #imported: ImportedFiles
  #otherTables: Promise<Map<string, Claim[]>> | undefined

  constructor(store: ObjectStore, table: Table, deleteScope: DeleteScope, candidates: Candidates) {
    this.#imported = new ImportedFiles(store, table.metadata.properties, candidates)
    this.#store = store
    this.#table = table
    this.#deleteScope = deleteScope
    this.#own = statedFolders(table.metadata)
    this.#home = deleteScope.pathBased ? this.#own[0] : homeOf(table.metadataLocation)
    this.#allowed = deleteScope.within?.map(canonicalLocation) ?? [this.#home]
  }

  /** Returns the files that may be deleted, and reports each other one to `spare`. */
  async sift<File extends { location: string }>(
    files: readonly File[],
    spare: (location: string, reason: string) => void,
  ): Promise<File[]> {
    const folders = files.map(({ location }) => folderOf(location))
    const judge = async (folder: string) => [folder, await this.#objectionTo(folder)] as const
    const objections = new Map(await pMap(new Set(folders), judge, { concurrency: PARALLEL_READS }))
    return files.filter(({ location }, i) => {
      const objection = objections.get(folders[i])
      if (objection !== undefined) spare(location, objection)
      return objection === undefined
    })
  }

  async #objectionTo(folder: string): Promise<string | undefined> {
    const imported = this.#imported.objectionTo(folder)
    if (imported !== undefined) return imported
    const adopted = this.#imported.ownedRootOf(folder)
    const [root = adopted] = this.#own.filter((own) => isWithin(own, folder)).sort((a, b) => a.length - b.length)
    const allowed = this.#allowed.find((prefix) => isWithin(prefix, folder))
    if (adopted !== undefined && allowed === undefined)
      return `the table owns it, but ${adopted} is outside ${this.#allowed.join(' and ')}, where firn may delete. Give expiry both folders with --delete-within`
    if (root === undefined || allowed === undefined) return this.#whyOutside(folder, root)
    const top = allowed.length < root.length ? allowed : root
    if (/(^|\/)\.\.?(\/|$)/.test(folder.slice(top.length))) return 'its path has a "." or ".." in it'
    return (await this.#sharingTableFor(folder)) ?? (await this.#obstacleIn(root, folder))
  }

  /** Says why a folder is not the table's, or not in the scope. `root` is the table's folder that holds it. */
  #whyOutside(folder: string, root: string | undefined): string {
    const mayHold = (each: string) => !isWithin(each, folder) && possiblePathBelow(each, folder) !== undefined
    const own = root === undefined ? this.#own.find(mayHold) : this.#own.slice(0, 1).find(mayHold)
    if (own !== undefined) {
      const isSwept = own === this.#own[0] && /^(data|metadata)(\/|$)/.test(possiblePathBelow(own, folder) ?? '')
      const wayOut = isSwept ? 'firn remove-orphans deletes it' : 'delete it yourself'
      return `it has the path of ${own} in another spelling, which may mean another cluster. If the two are one, ${wayOut}`
    }
    if (root === undefined) return "it is outside the table's own folders, as an imported file is"
    const outside = `it is outside ${this.#allowed.join(' and ')}, where firn may delete`
    return this.#allowed.some(mayHold) ? `${outside}. If ${root} is on that cluster, spell the two alike` : outside
  }

  async #sharingTableFor(folder: string): Promise<string | undefined> {
    // A table that is nested in another's folder still owns its own folder.
    const last = isWithin(this.#home, folder) ? this.#home : undefined
    for (let at = folder; ; at = parentOf(at)) {
      const claim = await this.#claimOn(at)
      if (claim?.folder === at) return `the table ${claim.table} keeps files in ${at} too`
      if (claim)
        return `the table ${claim.table} keeps files in ${claim.folder}, which may be another spelling of ${at}`
      if (at === last || parentOf(at).length >= at.length) return undefined
    }
  }

  readonly #claimOn = oncePerKey(async (folder) => {
    this.#otherTables ??= this.#readOtherTables()
    const namesakes = (await this.#otherTables).get(spellingKey(folder))
    return namesakes?.findLast((claim) => mayBeSameLocation(claim.folder, folder))
  })

  /** Returns the other tables' folders by their spelling keys. */
  async #readOtherTables(): Promise<Map<string, Claim[]>> {
    const { name, metadataLocation } = this.#table
    const tableLocations = (await this.#deleteScope.tableLocations?.()) ?? []
    const home = homeOf(metadataLocation)
    // A warehouse can list a table in another spelling, and a command finds one whose name was typed in another case.
    const self = this.#deleteScope.pathBased
      ? tableLocations.filter(
          ({ table, folders }) => [name, home].some((own) => isSameLocation(table, own)) || folders[0] === home,
        )
      : [
          tableLocations.find(({ table }) => table === name) ??
            tableLocations.find(({ table }) => table.toLowerCase() === name.toLowerCase()),
        ]
    const claims = new Map<string, Claim[]>()
    for (const { table, folders } of tableLocations.filter((each) => !self.includes(each))) {
      for (const folder of folders) {
        const key = spellingKey(folder)
        if (!claims.get(key)?.push({ table, folder })) claims.set(key, [{ table, folder }])
      }
    }
    return claims
  }

  /** Looks between `root` and `folder` for a symbolic link, or for a table that no catalog lists. */
  async #obstacleIn(root: string, folder: string): Promise<string | undefined> {
    const isLocal = localPathOf(folder) !== undefined
    for (let at = folder; ; at = parentOf(at)) {
      const obstacle = isLocal || !LAYOUT_FOLDER.test(nameOf(at)) ? await this.#otherTableAt(at) : undefined
      if (obstacle !== undefined || at.length <= root.length) return obstacle
      // Stores do not list a link as a folder.
      if (isLocal && !(await this.#subfolders(parentOf(at))).has(nameOf(at))) return `${at} is a link, or is gone`
    }
  }

  readonly #subfolders = oncePerKey(async (folder) => {
    const names = new Set<string>()
    for await (const child of this.#store.listFolders(folder)) names.add(nameOf(child))
    return names
  })

  readonly #otherTableAt = oncePerKey(async (folder) => {
    const children = await this.#subfolders(folder)
    const format = [...OTHER_FORMATS.keys()].find((name) => children.has(name))
    if (format) return `${folder} also holds a table of another format (${format})`
    if (folder === this.#home || !children.has('metadata')) return undefined
    for await (const { location } of this.#store.list(joinLocation(folder, 'metadata'))) {
      if (isMetadataFile(location)) return `${folder} holds another table`
    }
    return undefined
  })
}

/** Returns a file's folder. Unlike `parentOf`, it does not let a doubled slash hide a level. */
function folderOf(location: string): string {
  return canonicalLocation(location.slice(0, location.lastIndexOf('/') + 1) || '.')
}
