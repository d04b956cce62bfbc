import { Content, type ContentFile, isDeletionVector, type ManifestEntry } from '../manifest/types.ts'
import { specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { isUnpartitioned, type PartitionTuple, partitionKey } from '../partition.ts'
import { typeName } from '../schema.ts'
import { ANY_KEY, IMPOSSIBLE_KEY, type KeyRange, keyRange, rangesMayMeet } from './key-range.ts'

/** The columns of a position delete file. */
export const DELETE_PATH_ID = 2147483546
export const DELETE_POSITION_ID = 2147483545

/** Returns the one data file that a position delete file or deletion vector applies to, if its entry shows that. */
export function referencedFile(file: ContentFile): string | undefined {
  if (file.content !== Content.positionDeletes) return undefined
  if (file.referencedDataFile !== undefined) return file.referencedDataFile
  const lower = file.lowerBounds?.get(DELETE_PATH_ID)
  const upper = file.upperBounds?.get(DELETE_PATH_ID)
  return lower && upper && Buffer.compare(lower, upper) === 0 ? Buffer.from(lower).toString() : undefined
}

/** Tells whether a reader that prunes position deletes by path bounds, as PyIceberg does, would apply this one. */
function boundsAdmit({ lowerBounds, upperBounds }: ContentFile, dataFile: string): boolean {
  const [lower, upper] = [lowerBounds?.get(DELETE_PATH_ID), upperBounds?.get(DELETE_PATH_ID)]
  const path = Buffer.from(dataFile)
  return !(lower && path.compare(lower) < 0) && !(upper && path.compare(upper) > 0)
}

interface KeyColumn {
  id: number
  /** The type that its bounds were decoded as. Bounds of different types cannot be compared. */
  type: string | undefined
}

const NO_COLUMNS: readonly KeyColumn[] = []

/** One partition of one spec. */
export interface Place {
  key: string
  specId: number
  tuple: PartitionTuple
}

/** All that decides which deletes apply to a data file, in a fraction of the memory that its entry takes. */
export interface DeleteTarget extends Pick<ContentFile, 'path' | 'format' | 'size' | 'recordCount'> {
  place: Place
  dataSequenceNumber: number
  columns: readonly KeyColumn[]
  /** One for each of `columns`. */
  ranges: KeyRange[]
}

interface EqualityDelete {
  entry: ManifestEntry
  keys: { column: number; range: KeyRange }[]
}

/** A delete file that some engines would apply to a data file, and others would not. */
export interface Dispute {
  entry: ManifestEntry
  reason: string
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item])
}

/**
 * Finds the delete files that apply to a data file, by the rules of Iceberg Java's `DeleteFileIndex`. It also says
 * where that answer rests on metrics alone, and where another engine would give another.
 */
export class DeleteIndex {
  readonly isEmpty: boolean
  readonly #metadata: TableMetadata
  readonly #doubts: Map<ManifestEntry, string>
  readonly #columns: KeyColumn[] = []
  /** Interned, so that a partition's targets share one. */
  readonly #places = new Map<string, Place>()
  readonly #global: EqualityDelete[] = []
  readonly #equalityByPartition = new Map<string, EqualityDelete[]>()
  readonly #positionsByPartition = new Map<string, ManifestEntry[]>()
  readonly #positionsByPath = new Map<string, ManifestEntry[]>()

  /** `doubts` gives the reason for each delete file that some readers do not find. */
  constructor(metadata: TableMetadata, deletes: ManifestEntry[], doubts?: ReadonlyMap<ManifestEntry, string>) {
    this.#metadata = metadata
    this.#doubts = new Map(doubts)
    this.isEmpty = deletes.length === 0
    for (const entry of deletes) {
      const { file } = entry
      const partition = partitionKey(file.specId, file.partition)
      const target = referencedFile(file)
      if (target !== undefined) append(this.#positionsByPath, target, entry)
      else if (file.content === Content.positionDeletes) append(this.#positionsByPartition, partition, entry)
      else {
        const keys = (file.equalityIds ?? []).map((id) => ({
          column: this.#columnOf(id),
          range: keyRange(metadata, file, id),
        }))
        if (keys.some(({ range }) => range === IMPOSSIBLE_KEY)) this.#doubts.set(entry, impossibleMetrics(file))
        if (isUnpartitioned(specOf(metadata, file.specId))) this.#global.push({ entry, keys })
        else append(this.#equalityByPartition, partition, { entry, keys })
      }
    }
  }

  forDataFile(data: ManifestEntry): ManifestEntry[] {
    return this.isEmpty ? [] : this.forTarget(this.targetOf(data))
  }

  targetOf({ file, dataSequenceNumber }: ManifestEntry): DeleteTarget {
    const { path, format, size, recordCount, specId, partition: tuple } = file
    const key = partitionKey(specId, tuple)
    const place = this.#places.get(key) ?? { key, specId, tuple }
    this.#places.set(key, place)
    const columns = this.#global.length > 0 || this.#equalityByPartition.has(key) ? this.#columns : NO_COLUMNS
    const ranges = columns.map(({ id }) => keyRange(this.#metadata, file, id))
    return { path, format, size, recordCount, place, dataSequenceNumber, columns, ranges }
  }

  forTarget(target: DeleteTarget): ManifestEntry[] {
    return this.#addEqualityDeletes(this.#positionDeletes(target), target, true)
  }

  /** Returns the equality deletes that only the bounds and null counts in the manifests rule out. */
  ruledOutFor(target: DeleteTarget): ManifestEntry[] {
    return this.#addEqualityDeletes([], target, false)
  }

  /** Returns the disputes that the manifests alone reveal. */
  disputesOver(target: DeleteTarget): Dispute[] {
    const isImpossible = target.ranges.includes(IMPOSSIBLE_KEY)
    const own = (this.#positionsByPath.get(target.path) ?? []).flatMap((entry) => this.disputeIfNamed(target, entry))
    if (!isImpossible && this.#doubts.size === 0) return own
    const doubted = this.forTarget(target).flatMap((entry) => {
      const restsOnTarget = isImpossible && entry.file.content === Content.equalityDeletes
      const reason = restsOnTarget ? impossibleMetrics(target) : this.#doubts.get(entry)
      return reason === undefined ? [] : [{ entry, reason }]
    })
    return [...own, ...doubted]
  }

  /** Returns the dispute, if any, over position deletes of any partition that are known to name the data file. */
  disputeIfNamed({ path, place, dataSequenceNumber }: DeleteTarget, entry: ManifestEntry): Dispute[] {
    const { file } = entry
    const dispute = (problem: string): Dispute[] => [
      { entry, reason: `${file.path} deletes rows of ${path}, but ${problem}, so engines disagree on those rows` },
    ]
    if (entry.dataSequenceNumber < dataSequenceNumber)
      return isDeletionVector(file) ? dispute('it is older than that file') : []
    if (partitionKey(file.specId, file.partition) !== place.key) return dispute('it is filed under another partition')
    const isAsStated = (referencedFile(file) ?? path) === path && boundsAdmit(file, path)
    return isAsStated ? [] : dispute('its manifest entry gives other paths')
  }

  /** Adds equality deletes to `found`. A key column that the target lacks, or has as another type, matches any key. */
  #addEqualityDeletes(found: ManifestEntry[], target: DeleteTarget, meeting: boolean): ManifestEntry[] {
    const { place, dataSequenceNumber, columns } = target
    const ranges =
      columns === this.#columns
        ? target.ranges
        : this.#columns.map(
            ({ id, type }) => target.ranges[columns.findIndex((own) => own.id === id && own.type === type)] ?? ANY_KEY,
          )
    const meets = ({ column, range }: EqualityDelete['keys'][number]): boolean => rangesMayMeet(ranges[column], range)
    for (const deletes of [this.#global, this.#equalityByPartition.get(place.key) ?? []]) {
      for (const { entry, keys } of deletes) {
        if (entry.dataSequenceNumber > dataSequenceNumber && keys.every(meets) === meeting) found.push(entry)
      }
    }
    return found
  }

  /** Returns the column's index in `#columns`, adding it if it is new. */
  #columnOf(id: number): number {
    const known = this.#columns.findIndex((column) => column.id === id)
    if (known >= 0) return known
    const type = this.#metadata.columns.get(id)?.type
    return this.#columns.push({ id, type: type && typeName(type) }) - 1
  }

  /** Returns the position deletes that apply. Path bounds that span several files rule nothing out. */
  #positionDeletes({ path, place, dataSequenceNumber }: DeleteTarget): ManifestEntry[] {
    const applies = (entry: ManifestEntry): boolean => entry.dataSequenceNumber >= dataSequenceNumber
    const own = this.#positionsByPath.get(path)?.filter(applies) ?? []
    // A deletion vector holds all earlier position deletes of its file.
    const vectors = own.filter((entry) => isDeletionVector(entry.file))
    if (vectors.length > 0) return vectors
    for (const entry of this.#positionsByPartition.get(place.key) ?? []) if (applies(entry)) own.push(entry)
    return own
  }
}

function impossibleMetrics({ path }: { path: string }): string {
  return `the manifest gives ${path} bounds or null counts that no file can have, and engines choose deletes by them`
}
