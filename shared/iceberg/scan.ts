import type { ObjectStore } from '../base/object-store.ts'
import { DeleteIndex } from './deletes/delete-index.ts'
import { DisputeIndex } from './deletes/dispute-index.ts'
import { ManifestReader } from './manifest/reader.ts'
import { misstatement } from './manifest/tally.ts'
import { ManifestContent, type ManifestEntry, type ManifestFile } from './manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from './metadata/table-metadata.ts'
import { type PartitionSpec, type PartitionTuple, partitionKey, partitionLabel, whyUnwritable } from './partition.ts'

export interface ScannedPartition<File> {
  spec: PartitionSpec
  tuple: PartitionTuple
  label: string
  /** Oldest first. */
  files: File[]
  deletes: ManifestEntry[]
  /** Why it must stay as it is: readers disagree on which files it has, or firn cannot write its spec. */
  dispute?: string
}

export interface Scan<File> {
  manifests: ManifestFile[]
  partitions: ScannedPartition<File>[]
  deleteIndex: DeleteIndex
}

const listedTwice = (path: string): string =>
  `${path} is in the table twice, so readers may count its rows twice and a rewrite would change what they see; remove one of its entries`

/**
 * Reads a snapshot's live files by partition. Only what `describe` returns is kept of each data file,
 * so that a table of a million files fits in memory.
 */
export async function scanSnapshot<File>(
  store: ObjectStore,
  metadata: TableMetadata,
  snapshot: Snapshot | undefined,
  describe: (entry: ManifestEntry, deleteIndex: DeleteIndex, disputes: DisputeIndex) => File,
  choose = async (manifests: ManifestFile[]) => manifests,
): Promise<Scan<File>> {
  const reader = new ManifestReader(store, metadata)
  const manifests = await choose(await reader.manifests(snapshot))
  // Writers put their newest manifest first.
  const oldestFirst = (content: number): ManifestFile[] =>
    manifests.filter((manifest) => manifest.content === content).reverse()

  const partitions = new Map<string, ScannedPartition<File>>()
  const partitionOf = ({ file }: ManifestEntry): ScannedPartition<File> => {
    const key = partitionKey(file.specId, file.partition)
    let partition = partitions.get(key)
    if (!partition) {
      const spec = specOf(metadata, file.specId)
      partition = { spec, tuple: file.partition, label: partitionLabel(spec, file.partition), files: [], deletes: [] }
      partition.dispute = whyUnwritable(spec)
      partitions.set(key, partition)
    }
    return partition
  }

  const checkListed = (manifest: ManifestFile, entries: ManifestEntry[]): string | undefined => {
    const problem = misstatement(manifest, specOf(metadata, manifest.specId), entries)
    if (problem) for (const entry of entries) partitionOf(entry).dispute ??= problem
    return problem
  }

  const doubts = new Map<ManifestEntry, string>()
  for await (const { manifest, entries } of reader.liveEntries(oldestFirst(ManifestContent.deletes))) {
    const problem = checkListed(manifest, entries)
    for (const entry of entries) {
      partitionOf(entry).deletes.push(entry)
      if (problem) doubts.set(entry, problem)
    }
  }
  const deleteIndex = new DeleteIndex(
    metadata,
    [...partitions.values()].flatMap(({ deletes }) => deletes),
  )
  const disputes = new DisputeIndex(metadata, deleteIndex, doubts)

  const partitionsByPath = new Map<string, ScannedPartition<File>>()
  for await (const { manifest, entries } of reader.liveEntries(oldestFirst(ManifestContent.data))) {
    checkListed(manifest, entries)
    for (const entry of entries) {
      const { path } = entry.file
      const [partition, earlier] = [partitionOf(entry), partitionsByPath.get(path)]
      if (earlier) for (const each of [earlier, partition]) each.dispute ??= listedTwice(path)
      partitionsByPath.set(path, partition)
      partition.files.push(describe(entry, deleteIndex, disputes))
    }
  }
  return { manifests, partitions: [...partitions.values()], deleteIndex }
}
