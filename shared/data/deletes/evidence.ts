// Reads what delete and data files really hold, where their manifest entries cannot be trusted. Each is read once.

import pMap from 'p-map'
import { ColdFileError } from '../../base/cold-storage.ts'
import { isDamage, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { ManifestEntry } from '../../iceberg/manifest/types.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { ColumnSources } from '../column-sources.ts'
import type { RecordedFile } from '../recorded-file.ts'
import { describeDelete } from './delete-file.ts'
import { claimedFile, claimHolds, claimKey, type KeyClaim } from './key-claims.ts'
import { namedDataFiles } from './position-files.ts'
import { FILES_AT_ONCE } from './read-ahead.ts'

/** Runs `read`, and returns undefined if the file is damaged, missing, archived or unsupported: it then proves nothing. */
export async function unlessUnreadable<T>(
  read: () => Promise<T>,
  onUnreadable?: (error: unknown) => Promise<void>,
): Promise<T | undefined> {
  try {
    return await read()
  } catch (error) {
    if (!isDamage(error) && !(error instanceof UnsupportedError || error instanceof ColdFileError)) throw error
    await onUnreadable?.(error)
    return undefined
  }
}

type OnUnreadable = (file: RecordedFile, error: unknown) => Promise<void>

export class Evidence {
  readonly #store: ObjectStore
  readonly #names = new Map<string, ReadonlySet<string> | undefined>()
  readonly #claims: Map<string, boolean | undefined>
  readonly #onUnreadable: OnUnreadable

  /** `trueClaims` are the `claimKey`s of the claims that rewrites have already checked. */
  constructor(store: ObjectStore, trueClaims: string[] = [], onUnreadable: OnUnreadable = async () => {}) {
    this.#claims = new Map(trueClaims.map((key) => [key, true]))
    this.#store = store
    this.#onUnreadable = onUnreadable
  }

  async readNames(positionDeletes: ManifestEntry[]): Promise<void> {
    const read = async (entry: ManifestEntry): Promise<void> => {
      if (this.#names.has(entry.file.path)) return
      const file = describeDelete(entry)
      const names = await unlessUnreadable(
        () => namedDataFiles(this.#store, file),
        (error) => this.#onUnreadable(file, error),
      )
      this.#names.set(file.path, names)
    }
    await pMap(positionDeletes, read, { concurrency: FILES_AT_ONCE })
  }

  /** Returns the data files that a position delete file names, or undefined unless it has been read. */
  namesIn({ file }: ManifestEntry): ReadonlySet<string> | undefined {
    return this.#names.get(file.path)
  }

  /** Checks a claim against its file. Returns undefined if the file cannot be read. */
  async holds(metadata: TableMetadata, claim: KeyClaim, sources: ColumnSources): Promise<boolean | undefined> {
    const key = claimKey(claim)
    if (this.#claims.has(key)) return this.#claims.get(key)
    const holds = await unlessUnreadable(
      () => claimHolds(this.#store, metadata, claim, sources),
      (error) => this.#onUnreadable(claimedFile(claim), error),
    )
    this.#claims.set(key, holds)
    return holds
  }
}
