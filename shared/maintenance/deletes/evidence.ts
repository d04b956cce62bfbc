// What delete files and data files really hold, for where a manifest's word is not enough. Each is read once.

import pMap from 'p-map'
import { DamagedFileError, MissingFileError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { DeleteTarget } from '../../iceberg/deletes/delete-index.ts'
import { comparable, type KeyRange, keyRange, rangeCovers } from '../../iceberg/deletes/key-range.ts'
import { isAvro, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import { specOf, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { columnsFit } from '../../parquet/extremes.ts'
import { readingAvro, sizeToRead } from '../avro/avro-inputs.ts'
import { type ColumnSources, columnSources } from '../column-sources.ts'
import { toBound } from '../parquet-layout.ts'
import { describeDelete } from './delete-file.ts'
import { keyColumns } from './key-columns.ts'
import { namedDataFiles } from './position-files.ts'
import { FILES_AT_ONCE } from './read-ahead.ts'

/** Undefined where the file itself is to blame. It then proves nothing. */
async function unlessUnreadable<T>(read: () => Promise<T>): Promise<T | undefined> {
  try {
    return await read()
  } catch (error) {
    if ([DamagedFileError, MissingFileError, UnsupportedError].some((kind) => error instanceof kind)) return undefined
    throw error
  }
}

export class Evidence {
  readonly #store: ObjectStore
  readonly #names = new Map<string, ReadonlySet<string> | undefined>()
  readonly #truthful = new Map<string, boolean | undefined>()

  constructor(store: ObjectStore) {
    this.#store = store
  }

  async readNames(positionDeletes: ManifestEntry[]): Promise<void> {
    const read = async (entry: ManifestEntry): Promise<void> => {
      if (this.#names.has(entry.file.path)) return
      this.#names.set(entry.file.path, await unlessUnreadable(() => namedDataFiles(this.#store, describeDelete(entry))))
    }
    await pMap(positionDeletes, read, { concurrency: FILES_AT_ONCE })
  }

  /** The data files that a position delete file names. Undefined unless it has been read. */
  namesIn({ file }: ManifestEntry): ReadonlySet<string> | undefined {
    return this.#names.get(file.path)
  }

  /** Whether an equality delete file's keys lie within its metrics. Undefined if it cannot be read. */
  deletesAreAsStated(metadata: TableMetadata, { file }: ManifestEntry): Promise<boolean | undefined> {
    const stated = new Map((file.equalityIds ?? []).map((id) => [id, keyRange(metadata, file, id)]))
    return this.#isAsStated(metadata, file, stated, () => ({}))
  }

  /** The same for the key columns of a data file. */
  dataIsAsStated(metadata: TableMetadata, target: DeleteTarget): Promise<boolean | undefined> {
    const { columns, ranges, place } = target
    const stated = new Map(columns.map(({ id }, i) => [id, ranges[i]]))
    const sources = () => columnSources(metadata, specOf(metadata, place.specId), place.tuple)
    return this.#isAsStated(metadata, target, stated, sources)
  }

  async #isAsStated(
    metadata: TableMetadata,
    file: Pick<DeleteTarget, 'path' | 'format' | 'size' | 'recordCount'>,
    stated: Map<number, KeyRange>,
    sources: () => ColumnSources,
  ): Promise<boolean | undefined> {
    const isNarrow = ({ mayHaveNulls, mayHaveValues, lower }: KeyRange): boolean =>
      !mayHaveNulls || !mayHaveValues || lower !== undefined
    const ids = [...stated].flatMap(([id, range]) => (isNarrow(range) ? [id] : []))
    if (ids.length === 0) return true
    const key = `${ids} ${file.path}`
    const size = sizeToRead({ size: file.size, isAvro: isAvro(file) })
    const read = (): Promise<boolean> =>
      columnsFit(
        readingAvro(this.#store),
        { location: file.path, size, rowCount: file.recordCount, ...sources() },
        keyColumns(metadata, ids).schema,
        ({ node: { fieldId = -1 } }, { entries, nulls, bounds }) => {
          const [column, range] = [metadata.columns.get(fieldId), stated.get(fieldId)]
          if (!column || !range) return true
          const [lower, upper] = [bounds?.min, bounds?.max].map((each) =>
            comparable(column.type, toBound(column, each)),
          )
          return rangeCovers(range, { mayHaveNulls: nulls > 0, mayHaveValues: nulls < entries, lower, upper })
        },
      )
    if (!this.#truthful.has(key)) this.#truthful.set(key, await unlessUnreadable(read))
    return this.#truthful.get(key)
  }
}
