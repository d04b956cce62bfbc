import { Content, type ContentFile, isDeletionVector, type ManifestEntry } from '../manifest/types.ts'
import { specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { isUnpartitioned, partitionKey } from '../partition.ts'
import { type KeyRange, keyRange, rangesMayMeet } from './key-range.ts'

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

interface EqualityDelete {
  entry: ManifestEntry
  keys: { fieldId: number; range: KeyRange }[]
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
  readonly #metadata: TableMetadata
  readonly #isEmpty: boolean
  readonly #global: EqualityDelete[] = []
  readonly #equalityByPartition = new Map<string, EqualityDelete[]>()
  readonly #positionsByPartition = new Map<string, SharedPositionDelete[]>()
  readonly #positionsByPath = new Map<string, ManifestEntry[]>()

  constructor(metadata: TableMetadata, deletes: ManifestEntry[]) {
    this.#metadata = metadata
    this.#isEmpty = deletes.length === 0
    for (const entry of deletes) {
      const { file } = entry
      const partition = partitionKey(file.specId, file.partition)
      const target = referencedFile(file)
      if (target !== undefined) append(this.#positionsByPath, target, entry)
      else if (file.content === Content.positionDeletes) {
        const [lowestPath, highestPath] = [file.lowerBounds?.get(DELETE_PATH_ID), file.upperBounds?.get(DELETE_PATH_ID)]
        append(this.#positionsByPartition, partition, { entry, lowestPath, highestPath })
      } else {
        const keys = (file.equalityIds ?? []).map((fieldId) => ({ fieldId, range: keyRange(metadata, file, fieldId) }))
        if (isUnpartitioned(specOf(metadata, file.specId))) this.#global.push({ entry, keys })
        else append(this.#equalityByPartition, partition, { entry, keys })
      }
    }
  }

  forDataFile(data: ManifestEntry): ManifestEntry[] {
    if (this.#isEmpty) return []
    const partition = partitionKey(data.file.specId, data.file.partition)
    return [...this.#positionDeletes(data, partition), ...this.#equalityDeletes(data, partition)]
  }

  #positionDeletes({ file, dataSequenceNumber }: ManifestEntry, partition: string): ManifestEntry[] {
    const applies = (entry: ManifestEntry): boolean => entry.dataSequenceNumber >= dataSequenceNumber
    const own = (this.#positionsByPath.get(file.path) ?? []).filter(applies)
    // A deletion vector holds all earlier position deletes of its file.
    const vectors = own.filter((entry) => isDeletionVector(entry.file))
    if (vectors.length > 0) return vectors
    const path = Buffer.from(file.path)
    const shared = (this.#positionsByPartition.get(partition) ?? []).filter(
      ({ entry, lowestPath, highestPath }) =>
        applies(entry) &&
        !(lowestPath && path.compare(lowestPath) < 0) &&
        !(highestPath && path.compare(highestPath) > 0),
    )
    return [...own, ...shared.map(({ entry }) => entry)]
  }

  #equalityDeletes({ file, dataSequenceNumber }: ManifestEntry, partition: string): ManifestEntry[] {
    const ranges = new Map<number, KeyRange>()
    const meets = ({ fieldId, range }: EqualityDelete['keys'][number]): boolean => {
      let own = ranges.get(fieldId)
      if (!own) {
        own = keyRange(this.#metadata, file, fieldId)
        ranges.set(fieldId, own)
      }
      return rangesMayMeet(own, range)
    }
    const applying: ManifestEntry[] = []
    for (const deletes of [this.#global, this.#equalityByPartition.get(partition) ?? []]) {
      for (const { entry, keys } of deletes) {
        if (entry.dataSequenceNumber > dataSequenceNumber && keys.every(meets)) applying.push(entry)
      }
    }
    return applying
  }
}
