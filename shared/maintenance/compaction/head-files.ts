import { bufferSize } from '../../base/buffers.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { Evidence } from '../../data/deletes/evidence.ts'
import type { CarriedLot, SnapshotChanges } from '../../iceberg/commit/snapshot-writer.ts'
import { DeleteIndex, type DeleteTarget, referencedFile } from '../../iceberg/deletes/delete-index.ts'
import { DisputeIndex } from '../../iceberg/deletes/dispute-index.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import { mayHoldPartitions, misstatement } from '../../iceberg/manifest/tally.ts'
import {
  Content,
  fileKey,
  isDeletionVector,
  ManifestContent,
  type ManifestEntry,
  type ManifestFile,
} from '../../iceberg/manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { isUnpartitioned, type PartitionTuple, partitionKey } from '../../iceberg/partition.ts'
import { followingCopies } from './trim-deletes.ts'

/** Limits the entries in memory, about 2 kB each. Past it, only the inputs' entries of a manifest are retained. */
const RETAINED_ENTRIES = 50_000

/** Limits the suspect delete files that a commit reads. A table with a backlog can have any number. */
const MAX_SUSPECTS = 1000

interface Retained {
  /** Every live entry, or only the inputs'. */
  entries: ManifestEntry[]
  /** The other files, which decide only which deletes must stay. Absent if there were no deletes. */
  targets: DeleteTarget[] | undefined
  liveCount: number
  /** How the manifest list hides entries from some readers, and the keys of the manifest's partitions. */
  misstated?: { reason: string; partitions: Set<string> }
}

type Remainder = Pick<SnapshotChanges, 'keptManifests' | 'replacedManifests' | 'carried' | 'carriedLots'>

/** What a branch's head has in some partitions. */
export interface HeadFiles {
  /** The partitions' delete files, those for the whole table, and those for an input wherever they are filed. */
  deletes: ManifestEntry[]
  /** Position delete files, of any partition, that are new enough to name an input although their entries deny it. */
  suspects: ManifestEntry[]
  /** The partitions, by key, and the delete files of manifests that only some readers open. Each with the reason. */
  misstated: { partitions: Map<string, string>; deletes: Map<ManifestEntry, string> }
  /** By path: the data files that were asked for. */
  data: Map<string, ManifestEntry[]>
  /** Returns those files and, if there are any `deletes`, every other data file of the table. */
  targets(): DeleteTarget[]
  deleteIndex: DeleteIndex
  disputeIndex: DisputeIndex
  /** Indexes some of the `deletes`. There, a position delete file that was read applies only to the files it names. */
  narrowedTo(deletes: Iterable<ManifestEntry>): DeleteIndex
  /** Tells whether one of the `deletes` has this `fileKey`. */
  hasDelete(key: string): boolean
  /** Returns the key of the trimmed copy that has taken a delete file's place, or else the same key. */
  keyNow(key: string): string
  /** Returns the data files that a position delete file names, if it is one of the `deletes` and shared by several. */
  sharersOf(entry: ManifestEntry): ReadonlySet<string> | undefined
  /** Returns the head's manifests without these entries. */
  without(removed: ReadonlySet<ManifestEntry>): Remainder
}

/** Reads a head for each attempt at a commit. A later attempt reads only what is new, so that it can win the race. */
export class HeadReader {
  readonly #store: ObjectStore
  readonly #partitions: { specId: number; tuple: PartitionTuple }[]
  readonly #keys: Set<string>
  readonly #inputs: ReadonlySet<string>
  readonly #manifests = new Map<string, Retained>()
  readonly #evidence: Evidence
  #room = bufferSize(RETAINED_ENTRIES)

  /** `inputs` are the paths of the data files that the commit relies on. */
  constructor(
    store: ObjectStore,
    partitions: { specId: number; tuple: PartitionTuple }[],
    inputs: ReadonlySet<string>,
    evidence: Evidence,
  ) {
    this.#evidence = evidence
    this.#inputs = inputs
    this.#store = store
    this.#partitions = partitions
    this.#keys = new Set(partitions.map(({ specId, tuple }) => partitionKey(specId, tuple)))
  }

  readonly #isInPartitions = (entry: ManifestEntry): boolean => this.#keys.has(keyOf(entry))

  readonly #isInput = ({ file }: ManifestEntry): boolean => this.#inputs.has(file.path)

  /** Picks what to keep of a manifest. If not all of it, then the inputs and, given an `index`, the others' targets. */
  #retain(manifest: ManifestFile, entries: ManifestEntry[], index: DeleteIndex | undefined): Retained {
    const liveCount = entries.length
    if (manifest.content === ManifestContent.deletes) return { entries, targets: [], liveCount }
    const inputs = entries.filter(this.#isInput)
    if (inputs.length > 0) this.#room -= liveCount
    if (inputs.length > 0 && this.#room >= 0) return { entries, targets: [], liveCount }
    const targets = index && entries.filter((each) => !this.#isInput(each)).map((each) => index.targetOf(each))
    return { entries: inputs, targets, liveCount }
  }

  async #readManifests(
    metadata: TableMetadata,
    manifests: ManifestFile[],
    index?: DeleteIndex,
  ): Promise<[ManifestFile, Retained][]> {
    const unread = manifests.filter((manifest) => {
      const retained = this.#manifests.get(cacheKey(manifest))
      return !retained || (index && !retained.targets)
    })
    for await (const { manifest, entries } of new ManifestReader(this.#store, metadata).liveEntries(unread)) {
      const reason = misstatement(manifest, specOf(metadata, manifest.specId), entries)
      const misstated = reason === undefined ? undefined : { reason, partitions: new Set(entries.map(keyOf)) }
      this.#manifests.set(cacheKey(manifest), { ...this.#retain(manifest, entries, index), misstated })
    }
    return manifests.flatMap((manifest) => {
      const retained = this.#manifests.get(cacheKey(manifest))
      return retained ? [[manifest, retained]] : []
    })
  }

  /** Tests a manifest's partition summaries. If they are wrong, an input is missed and its group is not committed. */
  #mayHoldInputs(metadata: TableMetadata, manifest: ManifestFile): boolean {
    const tuples = this.#partitions.filter(({ specId }) => specId === manifest.specId).map(({ tuple }) => tuple)
    return tuples.length > 0 && mayHoldPartitions(manifest, specOf(metadata, manifest.specId), tuples)
  }

  /** Lists the suspects. The partitions' own come first, then those of other specs, where writers misfile them. */
  #mayHideInputs(all: ManifestEntry[], inputs: ManifestEntry[]): ManifestEntry[] {
    const oldest = inputs.reduce((least, each) => Math.min(least, each.dataSequenceNumber), Number.POSITIVE_INFINITY)
    const specIds = new Set(this.#partitions.map(({ specId }) => specId))
    const isStatedForInputs = (entry: ManifestEntry): boolean =>
      isShared(entry) ? this.#isInPartitions(entry) : this.#inputs.has(referencedFile(entry.file) ?? '')
    return all
      .filter(({ file }) => file.content === Content.positionDeletes && !isDeletionVector(file))
      .filter((entry) => entry.dataSequenceNumber >= oldest && !isStatedForInputs(entry))
      .map((entry) => ({ entry, rank: this.#isInPartitions(entry) ? 0 : 1 + Number(specIds.has(entry.file.specId)) }))
      .sort((a, b) => a.rank - b.rank)
      .slice(0, MAX_SUSPECTS)
      .map(({ entry }) => entry)
  }

  async read(metadata: TableMetadata, head: Snapshot): Promise<HeadFiles> {
    const reader = new ManifestReader(this.#store, metadata)
    const manifests = await reader.manifests(head)
    const ofContent = (content: number): ManifestFile[] => manifests.filter((manifest) => manifest.content === content)
    const isInScope = (entry: ManifestEntry): boolean =>
      this.#isInPartitions(entry) ||
      this.#inputs.has(referencedFile(entry.file) ?? '') ||
      (entry.file.content === Content.equalityDeletes && isUnpartitioned(specOf(metadata, entry.file.specId)))

    // No count, summary or sequence number in the manifest list is relied on to rule out a delete or a file it needs.
    const deleteManifests = await this.#readManifests(metadata, ofContent(ManifestContent.deletes))
    const allDeletes = deleteManifests.flatMap(([, { entries }]) => entries)
    const deletes = allDeletes.filter(isInScope)
    const doubts = new Map(
      deleteManifests.flatMap(([, { entries, misstated }]) =>
        misstated ? entries.map((entry) => [entry, misstated.reason] as const) : [],
      ),
    )
    const deleteIndex = new DeleteIndex(metadata, deletes)
    const dataManifests = await this.#readManifests(
      metadata,
      ofContent(ManifestContent.data).filter((each) => !deleteIndex.isEmpty || this.#mayHoldInputs(metadata, each)),
      deleteIndex.isEmpty ? undefined : deleteIndex,
    )
    const hidden = [...deleteManifests, ...dataManifests].flatMap(([, { misstated }]) =>
      misstated ? [...misstated.partitions].map((key) => [key, misstated.reason] as const) : [],
    )

    const inputs = dataManifests.flatMap(([, { entries }]) => entries.filter(this.#isInput))
    const data = new Map<string, ManifestEntry[]>()
    for (const entry of inputs) if (!data.get(entry.file.path)?.push(entry)) data.set(entry.file.path, [entry])
    await this.#evidence.readNames(deletes.filter(isShared))
    const keys = new Set(deletes.map(({ file }) => fileKey(file)))
    let all: DeleteTarget[] | undefined
    return {
      deletes,
      suspects: this.#mayHideInputs(allDeletes, inputs),
      misstated: { partitions: new Map(hidden), deletes: doubts },
      data,
      targets() {
        all ??= dataManifests.flatMap(([, { entries, targets = [] }]) =>
          entries.map((entry) => deleteIndex.targetOf(entry)).concat(targets),
        )
        return all
      },
      deleteIndex,
      disputeIndex: new DisputeIndex(metadata, deleteIndex, doubts),
      narrowedTo: (some) => deleteIndex.subset(some, (entry) => this.#evidence.namesIn(entry)),
      hasDelete: (key) => keys.has(key),
      keyNow: followingCopies(deletes),
      sharersOf: (entry) => (isShared(entry) ? this.#evidence.namesIn(entry) : undefined),
      without(removed) {
        const touched = [...dataManifests, ...deleteManifests].filter(([, { entries }]) =>
          entries.some((entry) => removed.has(entry)),
        )
        const replaced = new Set(touched.map(([manifest]) => manifest))
        const whole = touched.filter(([, retained]) => isWhole(retained))
        const partial = touched.filter(([, retained]) => !isWhole(retained))
        return {
          keptManifests: manifests.filter((manifest) => !replaced.has(manifest)),
          replacedManifests: [...replaced],
          carried: whole.flatMap(([, { entries }]) => entries).filter((entry) => !removed.has(entry)),
          carriedLots: inLots(partial).map((lot) => carriedLot(reader, lot, removed)),
        }
      },
    }
  }
}

function keyOf({ file }: ManifestEntry): string {
  return partitionKey(file.specId, file.partition)
}

/** Returns whether this is a position delete file whose entry does not name its data file. */
function isShared({ file }: ManifestEntry): boolean {
  return file.content === Content.positionDeletes && referencedFile(file) === undefined
}

function isWhole({ entries, liveCount }: Retained): boolean {
  return entries.length === liveCount
}

function inLots(manifests: [ManifestFile, Retained][]): [ManifestFile, Retained][][] {
  const lots: [ManifestFile, Retained][][] = []
  let room = 0
  for (const [manifest, retained] of manifests) {
    if (retained.liveCount > room) {
      lots.push([])
      room = bufferSize(RETAINED_ENTRIES)
    }
    lots[lots.length - 1].push([manifest, retained])
    room -= retained.liveCount
  }
  return lots
}

/** Reads the surviving entries of manifests that were not retained whole a second time. */
function carriedLot(
  reader: ManifestReader,
  lot: [ManifestFile, Retained][],
  removed: ReadonlySet<ManifestEntry>,
): CarriedLot {
  const manifests = lot.map(([manifest]) => manifest)
  const gone = new Set(
    lot.flatMap(([, { entries }]) => entries.filter((each) => removed.has(each)).map(({ file }) => file.path)),
  )
  return {
    key: JSON.stringify([manifests.map(cacheKey), [...gone]]),
    async read() {
      const staying: ManifestEntry[][] = []
      for await (const { entries } of reader.liveEntries(manifests))
        staying.push(entries.filter(({ file }) => !gone.has(file.path)))
      return staying.flat()
    },
  }
}

/** Identifies a manifest with its row ids, which one from before an upgrade to v3 gets only later. */
function cacheKey({ path, firstRowId }: ManifestFile): string {
  return `${firstRowId} ${path}`
}
