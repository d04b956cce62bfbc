import pMap from 'p-map'
import { DamagedFileError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { OverLimitError } from '../../base/over-limit.ts'
import { formatBytes, plural } from '../../base/quantities.ts'
import { RowSet } from '../../base/row-set.ts'
import { readDeletionVector } from '../../iceberg/deletes/deletion-vector.ts'
import { LIMITS } from '../../iceberg/limits.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { FileInput } from '../../parquet/merge-types.ts'
import { readColumns } from '../../parquet/read-columns.ts'
import { ReadingMemory } from '../../parquet/reading-memory.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import type { RowSlice } from '../../parquet/slices.ts'
import type { DeleteFile } from './delete-file.ts'
import { keyColumns } from './key-columns.ts'
import { KeySet } from './key-set.ts'
import { readPositions } from './position-files.ts'
import { readAhead } from './read-ahead.ts'

/** A data file to which deletes may apply. */
export interface Target {
  input: FileInput
  sequenceNumber: number
  /** False where bounds and sequence numbers rule out every equality delete. */
  hasEqualityDeletes: boolean
}

/** The deleted rows of one data file. */
export interface DeletedRows {
  /** The rows deleted by position deletes and deletion vectors. */
  byPosition: RowSet
  /** The position deletes and vectors that name the file. */
  sources: Set<DeleteFile>
  /** The one source that alone deletes every row of `byPosition`, if there is one. */
  soleSource?: DeleteFile
  /** The rows deleted by any kind of delete. */
  all: RowSet
}

type ReadColumns = (schema: SchemaNode[]) => AsyncIterable<RowSlice>

/**
 * Works out which rows of a group's files are deleted. Equality keys are held in memory up to a budget. When that is
 * reached, the files' key columns are read to mark what those keys delete, and the next keys take their place.
 */
export class DeleteResolver {
  readonly #store: ObjectStore
  readonly #targets: Map<string, Target>
  readonly #deleted = new Map<string, DeletedRows>()
  /** The last keys loaded, by their columns. They are applied as each file is opened, which saves a read. */
  #keys = new Map<string, { schema: SchemaNode[]; set: KeySet }>()
  readonly #complete = new Set<string>()
  /** Why a file's keys could not be read in an earlier pass. */
  readonly #obstacles = new Map<string, UnsupportedError>()
  /** The position deletes and vectors that name any of the files. */
  readonly sources = new Set<DeleteFile>()

  private constructor(store: ObjectStore, targets: Target[]) {
    this.#store = store
    this.#targets = new Map(targets.map((target) => [target.input.location, target]))
  }

  static async load(
    store: ObjectStore,
    metadata: TableMetadata,
    { targets, deletes, memoryBytes }: { targets: Target[]; deletes: DeleteFile[]; memoryBytes: number },
  ): Promise<DeleteResolver> {
    const resolver = new DeleteResolver(store, targets)
    const ofKind = (kind: DeleteFile['kind']): DeleteFile[] => deletes.filter((file) => file.kind === kind)
    await pMap(ofKind('vector'), (vector) => resolver.#loadVector(vector), { concurrency: 16 })
    await resolver.#loadPositions(ofKind('position'))
    await resolver.#loadKeys(metadata, ofKind('equality'), memoryBytes)
    return resolver
  }

  #deletedRowsOf({ input }: Target): DeletedRows {
    const { location, rowCount } = input
    if (rowCount > LIMITS.fileRows) throw new OverLimitError(location, `${plural(LIMITS.fileRows, 'row')} with deletes`)
    const deleted = this.#deleted.get(location) ?? {
      byPosition: new RowSet(rowCount),
      all: new RowSet(rowCount),
      sources: new Set(),
    }
    this.#deleted.set(location, deleted)
    return deleted
  }

  /** Returns the set to add a delete file's positions to, or undefined if it does not apply, as when it is older. */
  #positionsFor(file: DeleteFile, dataFile: string): RowSet | undefined {
    if ((file.dataFile ?? dataFile) !== dataFile) {
      throw new UnsupportedError(
        `${file.path} deletes rows of ${dataFile}, but its manifest entry gives only ${file.dataFile}, so engines disagree on those rows`,
      )
    }
    const target = this.#targets.get(dataFile)
    if (!target || file.sequenceNumber < target.sequenceNumber) return undefined
    const { sources, byPosition } = this.#deletedRowsOf(target)
    // Vectors are loaded first, and readers ignore position delete files where there is one.
    if (sources.values().next().value?.kind === 'vector') return undefined
    sources.add(file)
    this.sources.add(file)
    return byPosition
  }

  async #loadVector(vector: DeleteFile): Promise<void> {
    const { path, dataFile, contentOffset, contentSize } = vector
    if (dataFile === undefined || contentOffset === undefined || contentSize === undefined) {
      throw new DamagedFileError(path, 'its manifest entry does not say where a deletion vector lies')
    }
    if (contentSize > LIMITS.vectorBytes)
      throw new OverLimitError(path, `${formatBytes(LIMITS.vectorBytes)} for a deletion vector`)
    const rows = this.#positionsFor(vector, dataFile)
    if (rows) readDeletionVector(path, await this.#store.readRange(path, contentOffset, contentSize), vector.rows, rows)
  }

  async #loadPositions(files: DeleteFile[]): Promise<void> {
    const read = (isOwn: boolean): Promise<void> =>
      readPositions(
        this.#store,
        files.filter(({ dataFile }) => (dataFile !== undefined) === isOwn),
        (file, dataFile) => this.#positionsFor(file, dataFile),
      )
    await read(true)
    const own = new Map(
      [...this.#deleted.values()].map((each) => [each, { sources: [...each.sources], count: each.byPosition.count }]),
    )
    await read(false)
    for (const deleted of this.#deleted.values()) {
      const { all, byPosition } = deleted
      const sources = own.get(deleted)?.count === byPosition.count ? own.get(deleted)?.sources : [...deleted.sources]
      deleted.soleSource = sources?.length === 1 ? sources[0] : undefined
      for (const row of byPosition.positions()) all.add(row)
    }
  }

  async #loadKeys(metadata: TableMetadata, files: DeleteFile[], memoryBytes: number): Promise<void> {
    const oldestFirst = files.toSorted((a, b) => a.sequenceNumber - b.sequenceNumber)
    const schemaOf = ({ equalityIds }: DeleteFile): SchemaNode[] => keyColumns(metadata, equalityIds).schema
    for await (const { file, slices } of readAhead(this.#store, oldestFirst, schemaOf)) {
      const name = String(file.equalityIds?.toSorted((a, b) => a - b))
      const { schema, floatColumns } = keyColumns(metadata, file.equalityIds)
      for await (const slice of slices) {
        const bytes = [...this.#keys].reduce(
          (sum, [each, { set }]) => sum + set.bytesWith(each === name ? slice.rows : 0),
          0,
        )
        if (bytes > memoryBytes) await this.#applyKeysEverywhere()
        const keys = this.#keys.get(name) ?? { schema, set: new KeySet(floatColumns) }
        this.#keys.set(name, keys)
        keys.set.add(slice, file.sequenceNumber)
      }
    }
  }

  async #applyKeysEverywhere(): Promise<void> {
    const memory = new ReadingMemory()
    const apply = async (target: Target): Promise<void> => {
      try {
        await this.#applyKeys(target, this.#readerOf(target, memory))
      } catch (error) {
        if (!(error instanceof UnsupportedError)) throw error
        this.#obstacles.set(target.input.location, error)
      }
    }
    await pMap(this.#targets.values(), apply, { concurrency: 4 })
    this.#keys = new Map()
  }

  #readerOf({ input }: Target, memory?: ReadingMemory): ReadColumns {
    return (schema) => readColumns(input, schema, memory)
  }

  async #applyKeys(target: Target, read: ReadColumns): Promise<void> {
    if (!target.hasEqualityDeletes) return
    const { all } = this.#deletedRowsOf(target)
    for (const { schema, set } of this.#keys.values()) {
      let firstRow = 0
      for await (const slice of read(schema)) {
        set.probe(slice, target.sequenceNumber, (row) => all.add(firstRow + row))
        firstRow += slice.rows
      }
    }
  }

  /**
   * Returns a file's deleted rows, or undefined if no delete touches it. `read` reads from the file if the caller has
   * it open. Throws `UnsupportedError` if its keys cannot be read.
   */
  async of(location: string, read?: ReadColumns): Promise<DeletedRows | undefined> {
    const target = this.#targets.get(location)
    if (this.#obstacles.has(location)) throw this.#obstacles.get(location)
    if (target && !this.#complete.has(location)) await this.#applyKeys(target, read ?? this.#readerOf(target))
    this.#complete.add(location)
    return this.#deleted.get(location)
  }

  /** Counts the deleted rows of a file on which `of` has been called. */
  countIn(location: string): number {
    return this.#deleted.get(location)?.all.count ?? 0
  }
}
