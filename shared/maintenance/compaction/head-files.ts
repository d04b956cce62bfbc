import type { ObjectStore } from '../../base/object-store.ts'
import { DeleteIndex, referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { mayHoldPartitions } from '../../iceberg/manifest/tally.ts'
import {
  Content,
  ManifestContent,
  type ManifestEntry,
  type ManifestFile,
  mayHaveLiveFiles,
} from '../../iceberg/manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { isUnpartitioned, type PartitionTuple, partitionKey } from '../../iceberg/partition.ts'
import { describeDelete } from '../deletes/delete-file.ts'
import { namedDataFiles } from '../deletes/position-files.ts'
import { isReadable } from './support.ts'

/** What a branch's head has in some partitions. */
export interface HeadFiles {
  manifests: ManifestFile[]
  /** The live entries of the manifests that were read. */
  entries: Map<ManifestFile, ManifestEntry[]>
  /** The partitions' delete files, and those for the whole table. */
  deletes: ManifestEntry[]
  /** By path: the partitions' data files, and every other that one of `deletes` may apply to. */
  data: Map<string, ManifestEntry[]>
  deleteIndex: DeleteIndex
  /** False where a position delete file was read, and does not name the data file. */
  mayName(deletes: ManifestEntry, dataFile: string): boolean
}

/** Reads a head for each attempt at a commit. A later attempt reads only what is new, so that it can win the race. */
export class HeadReader {
  readonly #store: ObjectStore
  readonly #partitions: { specId: number; tuple: PartitionTuple }[]
  readonly #keys: Set<string>
  readonly #manifests = new Map<string, ManifestEntry[]>()
  /** Manifests that were read and have no file in the partitions. */
  readonly #elsewhere = new Set<string>()
  readonly #named = new Map<string, Set<string>>()

  constructor(store: ObjectStore, partitions: { specId: number; tuple: PartitionTuple }[]) {
    this.#store = store
    this.#partitions = partitions
    this.#keys = new Set(partitions.map(({ specId, tuple }) => partitionKey(specId, tuple)))
  }

  readonly #isInPartitions = ({ file }: ManifestEntry): boolean =>
    this.#keys.has(partitionKey(file.specId, file.partition))

  /** The manifests that have a file in the partitions, and those that `isWanted` picks. */
  async #readManifests(
    metadata: TableMetadata,
    manifests: ManifestFile[],
    isWanted: (manifest: ManifestFile) => boolean,
  ): Promise<[ManifestFile, ManifestEntry[]][]> {
    const mayMatter = (manifest: ManifestFile): boolean => {
      if (isWanted(manifest)) return true
      const tuples = this.#partitions.filter(({ specId }) => specId === manifest.specId).map(({ tuple }) => tuple)
      if (tuples.length === 0 || this.#elsewhere.has(manifest.path)) return false
      return mayHoldPartitions(manifest, specOf(metadata, manifest.specId), tuples)
    }
    const unread = manifests.filter(
      (each) => mayHaveLiveFiles(each) && !this.#manifests.has(cacheKey(each)) && mayMatter(each),
    )
    for await (const { manifest, entries } of new ManifestReader(this.#store, metadata).liveEntries(unread)) {
      if (isWanted(manifest) || entries.some(this.#isInPartitions)) this.#manifests.set(cacheKey(manifest), entries)
      else this.#elsewhere.add(manifest.path)
    }
    return manifests.flatMap((manifest) => {
      const entries = this.#manifests.get(cacheKey(manifest))
      return entries ? [[manifest, entries]] : []
    })
  }

  async read(metadata: TableMetadata, head: Snapshot): Promise<HeadFiles> {
    const manifests = await new ManifestReader(this.#store, metadata).manifests(head)
    const ofContent = (content: number): ManifestFile[] => manifests.filter((manifest) => manifest.content === content)
    const spansTable = (specId: number): boolean => isUnpartitioned(specOf(metadata, specId))
    const isGlobal = ({ file }: ManifestEntry): boolean =>
      file.content === Content.equalityDeletes && spansTable(file.specId)

    const deleteManifests = await this.#readManifests(metadata, ofContent(ManifestContent.deletes), ({ specId }) =>
      spansTable(specId),
    )
    const deletes = deleteManifests
      .flatMap(([, entries]) => entries)
      .filter((entry) => isGlobal(entry) || this.#isInPartitions(entry))
    // Any data file may need a delete for the whole table. A manifest's own minimum is not relied on to rule that out.
    const hasGlobal = deletes.some(isGlobal)
    const dataManifests = await this.#readManifests(metadata, ofContent(ManifestContent.data), () => hasGlobal)

    const data = new Map<string, ManifestEntry[]>()
    for (const entry of dataManifests.flatMap(([, entries]) => entries)) {
      if (!data.get(entry.file.path)?.push(entry)) data.set(entry.file.path, [entry])
    }
    await this.#readNames(deletes)
    return {
      manifests,
      entries: new Map([...dataManifests, ...deleteManifests]),
      deletes,
      data,
      deleteIndex: new DeleteIndex(metadata, deletes),
      mayName: ({ file }, dataFile) => this.#named.get(file.path)?.has(dataFile) ?? true,
    }
  }

  /** A position delete file for several data files has no bounds that say which. */
  async #readNames(deletes: ManifestEntry[]): Promise<void> {
    const unread = deletes.filter(
      ({ file }) =>
        file.content === Content.positionDeletes &&
        referencedFile(file) === undefined &&
        isReadable(file) &&
        !this.#named.has(file.path),
    )
    for (const [path, names] of await namedDataFiles(this.#store, unread.map(describeDelete)))
      this.#named.set(path, names)
  }
}

/** Entries inherit their row ids, which a manifest from before the upgrade to v3 gets only later. */
function cacheKey({ path, firstRowId }: ManifestFile): string {
  return `${firstRowId} ${path}`
}
