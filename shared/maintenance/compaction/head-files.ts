import type { ObjectStore } from '../../base/object-store.ts'
import type { CarriedLot, SnapshotChanges } from '../../iceberg/commit/snapshot-writer.ts'
import { DeleteIndex, type DeleteTarget, referencedFile } from '../../iceberg/deletes/delete-index.ts'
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

/** An entry takes about 2 kB. Past this many, only the inputs' entries are held of a data manifest. */
const HELD_ENTRIES = 50_000

/** Which of a manifest's live files are known, as entries or as targets. Each includes those before it. */
const Extent = { inputs: 0, partitions: 1, all: 2 } as const

interface Held {
  /** All of them, or only the inputs'. */
  entries: ManifestEntry[]
  /** The other files within the extent. They decide only which deletes must stay. */
  targets: DeleteTarget[]
  /** One of `Extent`. */
  extent: number
  liveCount: number
}

type Remainder = Pick<SnapshotChanges, 'keptManifests' | 'replacedManifests' | 'carried' | 'carriedLots'>

/** What a branch's head has in some partitions. */
export interface HeadFiles {
  /** The partitions' delete files, and those for the whole table. */
  deletes: ManifestEntry[]
  /** By path: the data files that were asked for. */
  data: Map<string, ManifestEntry[]>
  /** Those, and every other data file that one of `deletes` may apply to. */
  targets(): Iterable<DeleteTarget>
  deleteIndex: DeleteIndex
  /** False where a position delete file was read, and does not name the data file. */
  mayName(deletes: ManifestEntry, dataFile: string): boolean
  /** The head's manifests once these entries are gone. */
  without(removed: ReadonlySet<ManifestEntry>): Remainder
}

/** Reads a head for each attempt at a commit. A later attempt reads only what is new, so that it can win the race. */
export class HeadReader {
  readonly #store: ObjectStore
  readonly #partitions: { specId: number; tuple: PartitionTuple }[]
  readonly #keys: Set<string>
  readonly #inputs: ReadonlySet<string>
  readonly #manifests = new Map<string, Held>()
  /** Manifests that were read and have no file in the partitions. */
  readonly #elsewhere = new Set<string>()
  readonly #named = new Map<string, Set<string>>()
  #room = HELD_ENTRIES

  /** `inputs` are the paths of the data files that the commit relies on. */
  constructor(
    store: ObjectStore,
    partitions: { specId: number; tuple: PartitionTuple }[],
    inputs: ReadonlySet<string>,
  ) {
    this.#inputs = inputs
    this.#store = store
    this.#partitions = partitions
    this.#keys = new Set(partitions.map(({ specId, tuple }) => partitionKey(specId, tuple)))
  }

  readonly #isInPartitions = ({ file }: ManifestEntry): boolean =>
    this.#keys.has(partitionKey(file.specId, file.partition))

  readonly #isInput = ({ file }: ManifestEntry): boolean => this.#inputs.has(file.path)

  #hold(entries: ManifestEntry[], extent: number, index: DeleteIndex | undefined): Held {
    const liveCount = entries.length
    this.#room -= liveCount
    if (!index || this.#room >= 0) return { entries, targets: [], extent: Extent.all, liveCount }
    const isWithin = (entry: ManifestEntry): boolean =>
      extent === Extent.all || (extent === Extent.partitions && this.#isInPartitions(entry))
    const targets = entries.filter((each) => isWithin(each) && !this.#isInput(each)).map((each) => index.targetOf(each))
    return { entries: entries.filter(this.#isInput), targets, extent, liveCount }
  }

  /**
   * The manifests that have a file in the partitions, and those that `isWanted` picks, to at least this extent.
   * Without an `index` to make targets, they are held whole.
   */
  async #readManifests(
    metadata: TableMetadata,
    manifests: ManifestFile[],
    isWanted: (manifest: ManifestFile) => boolean,
    extent: number,
    index?: DeleteIndex,
  ): Promise<[ManifestFile, Held][]> {
    const isHeld = (manifest: ManifestFile): boolean =>
      (this.#manifests.get(cacheKey(manifest))?.extent ?? -1) >= extent
    const mayMatter = (manifest: ManifestFile): boolean => {
      if (isWanted(manifest)) return true
      const tuples = this.#partitions.filter(({ specId }) => specId === manifest.specId).map(({ tuple }) => tuple)
      if (tuples.length === 0 || this.#elsewhere.has(manifest.path)) return false
      return mayHoldPartitions(manifest, specOf(metadata, manifest.specId), tuples)
    }
    const unread = manifests.filter((each) => mayHaveLiveFiles(each) && !isHeld(each) && mayMatter(each))
    for await (const { manifest, entries } of new ManifestReader(this.#store, metadata).liveEntries(unread)) {
      if (isWanted(manifest) || entries.some(this.#isInPartitions))
        this.#manifests.set(cacheKey(manifest), this.#hold(entries, extent, index))
      else this.#elsewhere.add(manifest.path)
    }
    return manifests.flatMap((manifest) => {
      const held = this.#manifests.get(cacheKey(manifest))
      return held ? [[manifest, held]] : []
    })
  }

  async read(metadata: TableMetadata, head: Snapshot): Promise<HeadFiles> {
    const reader = new ManifestReader(this.#store, metadata)
    const manifests = await reader.manifests(head)
    const ofContent = (content: number): ManifestFile[] => manifests.filter((manifest) => manifest.content === content)
    const spansTable = (specId: number): boolean => isUnpartitioned(specOf(metadata, specId))
    const isGlobal = ({ file }: ManifestEntry): boolean =>
      file.content === Content.equalityDeletes && spansTable(file.specId)

    const deleteManifests = await this.#readManifests(
      metadata,
      ofContent(ManifestContent.deletes),
      ({ specId }) => spansTable(specId),
      Extent.all,
    )
    const deletes = deleteManifests
      .flatMap(([, { entries }]) => entries)
      .filter((entry) => isGlobal(entry) || this.#isInPartitions(entry))
    // Any data file may need a delete for the whole table. A manifest's own minimum is not relied on to rule that out.
    const hasGlobal = deletes.some(isGlobal)
    const extent = hasGlobal ? Extent.all : deletes.length > 0 ? Extent.partitions : Extent.inputs
    const deleteIndex = new DeleteIndex(metadata, deletes)
    const dataManifests = await this.#readManifests(
      metadata,
      ofContent(ManifestContent.data),
      () => hasGlobal,
      extent,
      deleteIndex,
    )

    const data = new Map<string, ManifestEntry[]>()
    for (const entry of dataManifests.flatMap(([, { entries }]) => entries.filter(this.#isInput))) {
      if (!data.get(entry.file.path)?.push(entry)) data.set(entry.file.path, [entry])
    }
    await this.#readNames(deletes)
    return {
      deletes,
      data,
      *targets() {
        for (const [, { entries, targets }] of dataManifests) {
          for (const entry of entries) yield deleteIndex.targetOf(entry)
          yield* targets
        }
      },
      deleteIndex,
      mayName: ({ file }, dataFile) => this.#named.get(file.path)?.has(dataFile) ?? true,
      without(removed) {
        const touched = [...dataManifests, ...deleteManifests].filter(([, { entries }]) =>
          entries.some((entry) => removed.has(entry)),
        )
        const replaced = new Set(touched.map(([manifest]) => manifest))
        const whole = touched.filter(([, held]) => isWhole(held))
        const partial = touched.filter(([, held]) => !isWhole(held))
        return {
          keptManifests: manifests.filter((manifest) => !replaced.has(manifest)),
          replacedManifests: [...replaced],
          carried: whole.flatMap(([, { entries }]) => entries).filter((entry) => !removed.has(entry)),
          carriedLots: inLots(partial).map((lot) => carriedLot(reader, lot, removed)),
        }
      },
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

function isWhole({ entries, liveCount }: Held): boolean {
  return entries.length === liveCount
}

function inLots(manifests: [ManifestFile, Held][]): [ManifestFile, Held][][] {
  const lots: [ManifestFile, Held][][] = []
  let room = 0
  for (const [manifest, held] of manifests) {
    if (held.liveCount > room) {
      lots.push([])
      room = HELD_ENTRIES
    }
    lots[lots.length - 1].push([manifest, held])
    room -= held.liveCount
  }
  return lots
}

/** Data manifests that were not held whole are read a second time. */
function carriedLot(
  reader: ManifestReader,
  lot: [ManifestFile, Held][],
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

/** Entries inherit their row ids, which a manifest from before the upgrade to v3 gets only later. */
function cacheKey({ path, firstRowId }: ManifestFile): string {
  return `${firstRowId} ${path}`
}
