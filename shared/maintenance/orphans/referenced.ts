import { FirnError } from '../../base/errors.ts'
import { canonicalLocation, joinLocation } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { liveFilesOf, manifestsOf, metadataReferences, spellingKey } from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'

function withoutAuthority(canonical: string): string {
  return canonical.replace(/^[a-z][a-z0-9+.-]+:(\/\/[^/]*)?/i, '')
}

/** Every file that some versions of a table name. A later version costs only what is new in it. */
export class Referenced {
  readonly #store: ObjectStore
  readonly #folder: string
  readonly #path: string
  readonly #locations = new Set<string>()
  readonly #keys = new Set<string>()
  readonly #snapshots = new Set<bigint>()
  readonly #manifests = new Set<string>()

  /** `folder` is the one that will be listed. */
  constructor(store: ObjectStore, folder: string) {
    this.#store = store
    this.#folder = joinLocation(canonicalLocation(folder), '')
    this.#path = withoutAuthority(this.#folder)
  }

  /** Adds every file that this version names. Throws if any of its manifests cannot be read. */
  async addTable(table: Table): Promise<void> {
    for (const location of metadataReferences(table)) this.#add(location)
    const snapshots = [...table.metadata.snapshots.values()].filter(({ id }) => !this.#snapshots.has(id))
    const listed = await manifestsOf(this.#store, table.metadata, snapshots)
    const manifests = listed.filter(({ path }) => !this.#manifests.has(path))
    for await (const files of liveFilesOf(this.#store, table.metadata, manifests)) {
      for (const { location } of files) this.#add(location)
    }
    for (const { path } of manifests) {
      this.#add(path)
      this.#manifests.add(path)
    }
    for (const { id } of snapshots) this.#snapshots.add(id)
  }

  #add(location: string): void {
    const canonical = canonicalLocation(location)
    if (
      !canonical.startsWith(this.#folder) &&
      this.#path !== '/' &&
      withoutAuthority(canonical).startsWith(this.#path)
    ) {
      throw new FirnError(
        `the table names ${location}, which has the path of ${this.#folder} under another scheme or authority. ` +
          'firn cannot tell whether those are one place, so nothing was deleted',
      )
    }
    this.#locations.add(canonical)
    this.#keys.add(spellingKey(canonical))
  }

  has(location: string): boolean {
    return this.#locations.has(canonicalLocation(location))
  }

  hasNamesake(location: string): boolean {
    return this.#keys.has(spellingKey(location))
  }
}
