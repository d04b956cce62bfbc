import { Content, type ContentFile, isDeletionVector, type ManifestEntry } from '../manifest/types.ts'
import { specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { isUnpartitioned, partitionKey } from '../partition.ts'
import { typeName } from '../schema.ts'
import { ANY_KEY, type KeyRange, keyRange, rangesMayMeet } from './key-range.ts'

/** The columns of a position delete file. */
export const DELETE_PATH_ID = 2147483546
export const DELETE_POSITION_ID = 2147483545

/** The one data file that a position delete file or a deletion vector is about, where its entry shows that. */
export function referencedFile(file: ContentFile): string | undefined {
  if (file.content !== Content.positionDeletes) return undefined
  if (file.referencedDataFile !== undefined) return file.referencedDataFile
  const lower = file.lowerBounds?.get(DELETE_PATH_ID)
  const upper = file.upperBounds?.get(DELETE_PATH_ID)
  return lower && upper && Buffer.compare(lower, upper) === 0 ? Buffer.from(lower).toString() : undefined
}

interface KeyColumn {
  id: number
  /** Bounds that were read as two types cannot be compared. */
  type: string | undefined
}

const NO_COLUMNS: readonly KeyColumn[] = []

/** All that decides which deletes apply to a data file, in a fraction of the memory that its entry takes. */
export interface DeleteTarget {
  path: string
  partition: string
  dataSequenceNumber: number
  columns: readonly KeyColumn[]
  /** One for each of `columns`. */
  ranges: KeyRange[]
}

interface EqualityDelete {
  entry: ManifestEntry
  keys: { column: number; range: KeyRange }[]
}

interface SharedPositionDelete {
  entry: ManifestEntry
  lowestPath: Uint8Array | undefined
  highestPath: Uint8Array | undefined
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item])
}

/** Says which delete files a reader applies to a data file: the scope rules of the spec, narrowed by bounds. */
export class DeleteIndex {
  readonly isEmpty: boolean
  readonly #metadata: TableMetadata
  readonly #columns: KeyColumn[] = []
  /** So that a partition's targets share one string. */
  readonly #partitionKeys = new Map<string, string>()
  readonly #global: EqualityDelete[] = []
  readonly #equalityByPartition = new Map<string, EqualityDelete[]>()
  readonly #positionsByPartition = new Map<string, SharedPositionDelete[]>()
  readonly #positionsByPath = new Map<string, ManifestEntry[]>()

  constructor(metadata: TableMetadata, deletes: ManifestEntry[]) {
    this.#metadata = metadata
    this.isEmpty = deletes.length === 0
    for (const entry of deletes) {
      const { file } = entry
      const partition = partitionKey(file.specId, file.partition)
      const target = referencedFile(file)
      if (target !== undefined) append(this.#positionsByPath, target, entry)
      else if (file.content === Content.positionDeletes) {
        const [lowestPath, highestPath] = [file.lowerBounds?.get(DELETE_PATH_ID), file.upperBounds?.get(DELETE_PATH_ID)]
        append(this.#positionsByPartition, partition, { entry, lowestPath, highestPath })
      } else {
        const keys = (file.equalityIds ?? []).map((id) => ({
          column: this.#columnOf(id),
          range: keyRange(metadata, file, id),
        }))
        if (isUnpartitioned(specOf(metadata, file.specId))) this.#global.push({ entry, keys })
        else append(this.#equalityByPartition, partition, { entry, keys })
      }
    }
  }

  forDataFile(data: ManifestEntry): ManifestEntry[] {
    return this.isEmpty ? [] : this.forTarget(this.targetOf(data))
  }

  targetOf({ file, dataSequenceNumber }: ManifestEntry): DeleteTarget {
    const key = partitionKey(file.specId, file.partition)
    const partition = this.#partitionKeys.get(key) ?? key
    this.#partitionKeys.set(key, partition)
    const columns = this.#global.length > 0 || this.#equalityByPartition.has(partition) ? this.#columns : NO_COLUMNS
    const ranges = columns.map(({ id }) => keyRange(this.#metadata, file, id))
    return { path: file.path, partition, dataSequenceNumber, columns, ranges }
  }

  /** A target from another index may lack a key column, or have it as another type. It may then hold any key. */
  forTarget(target: DeleteTarget): ManifestEntry[] {
    const applying = this.#positionDeletes(target)
    const { partition, dataSequenceNumber, columns } = target
    const ranges =
      columns === this.#columns
        ? target.ranges
        : this.#columns.map(
            ({ id, type }) => target.ranges[columns.findIndex((own) => own.id === id && own.type === type)] ?? ANY_KEY,
          )
    const meets = ({ column, range }: EqualityDelete['keys'][number]): boolean => rangesMayMeet(ranges[column], range)
    for (const deletes of [this.#global, this.#equalityByPartition.get(partition) ?? []]) {
      for (const { entry, keys } of deletes) {
        if (entry.dataSequenceNumber > dataSequenceNumber && keys.every(meets)) applying.push(entry)
      }
    }
    return applying
  }

  /** Its place in `#columns`. */
  #columnOf(id: number): number {
    const known = this.#columns.findIndex((column) => column.id === id)
    if (known >= 0) return known
    const type = this.#metadata.columns.get(id)?.type
    return this.#columns.push({ id, type: type && typeName(type) }) - 1
  }

  #positionDeletes({ path, partition, dataSequenceNumber }: DeleteTarget): ManifestEntry[] {
    const applies = (entry: ManifestEntry): boolean => entry.dataSequenceNumber >= dataSequenceNumber
    const own = this.#positionsByPath.get(path)?.filter(applies) ?? []
    // A deletion vector holds all earlier position deletes of its file.
    const vectors = own.filter((entry) => isDeletionVector(entry.file))
    if (vectors.length > 0) return vectors
    const shared = this.#positionsByPartition.get(partition)
    if (!shared) return own
    const bytes = Buffer.from(path)
    for (const { entry, lowestPath, highestPath } of shared) {
      const isOutside = (lowestPath && bytes.compare(lowestPath) < 0) || (highestPath && bytes.compare(highestPath) > 0)
      if (applies(entry) && !isOutside) own.push(entry)
    }
    return own
  }
}
