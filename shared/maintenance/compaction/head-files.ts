import type { ObjectStore } from '../../base/object-store.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { mayHoldPartitions } from '../../iceberg/manifest/tally.ts'
import {
  ManifestContent,
  type ManifestEntry,
  type ManifestFile,
  mayHaveLiveFiles,
} from '../../iceberg/manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { isUnpartitioned, type PartitionTuple, partitionKey } from '../../iceberg/partition.ts'

export interface HeadFiles {
  manifests: ManifestFile[]
  /** The live entries of each manifest that has a file in the partitions, or a delete file for the whole table. */
  entries: Map<ManifestFile, ManifestEntry[]>
}

/** Reads what a branch's head has in some partitions. A later attempt at a commit reads only the new manifests. */
export class HeadReader {
  readonly #store: ObjectStore
  readonly #partitions: { specId: number; tuple: PartitionTuple }[]
  readonly #keys: Set<string>
  /** By path. Empty for a manifest that turned out not to matter. */
  #known = new Map<string, ManifestEntry[]>()

  constructor(store: ObjectStore, partitions: { specId: number; tuple: PartitionTuple }[]) {
    this.#store = store
    this.#partitions = partitions
    this.#keys = new Set(partitions.map(({ specId, tuple }) => partitionKey(specId, tuple)))
  }

  async read(metadata: TableMetadata, head: Snapshot): Promise<HeadFiles> {
    const reader = new ManifestReader(this.#store, metadata)
    const manifests = await reader.manifests(head)
    const isGlobal = ({ content, specId }: ManifestFile): boolean =>
      content === ManifestContent.deletes && isUnpartitioned(specOf(metadata, specId))
    const mayMatter = (manifest: ManifestFile): boolean => {
      const tuples = this.#partitions.filter(({ specId }) => specId === manifest.specId).map(({ tuple }) => tuple)
      return (
        isGlobal(manifest) ||
        (tuples.length > 0 && mayHoldPartitions(manifest, specOf(metadata, manifest.specId), tuples))
      )
    }

    const before = this.#known
    this.#known = new Map(manifests.map(({ path }) => [path, before.get(path) ?? []]))
    const unread = manifests.filter((each) => !before.has(each.path) && mayHaveLiveFiles(each) && mayMatter(each))
    for await (const { manifest, entries } of reader.liveEntries(unread)) {
      const matters =
        isGlobal(manifest) || entries.some(({ file }) => this.#keys.has(partitionKey(file.specId, file.partition)))
      if (matters) this.#known.set(manifest.path, entries)
    }
    const pairs = manifests.map((manifest) => [manifest, this.#known.get(manifest.path) ?? []] as const)
    return { manifests, entries: new Map(pairs.filter(([, entries]) => entries.length > 0)) }
  }
}
