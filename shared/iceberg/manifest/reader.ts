import pMap, { pMapIterable } from 'p-map'
import type { Codec } from '../../avro/codecs.ts'
import { readAvroHeader } from '../../avro/container.ts'
import { LIMITS } from '../../avro/limits.ts'
import { bufferSize } from '../../base/buffers.ts'
import { DamagedFileError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { OverLimitError } from '../../base/over-limit.ts'
import { formatBytes } from '../../base/quantities.ts'
import { type Snapshot, specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import type { Schema } from '../schema.ts'
import { entryCodec } from './codecs.ts'
import { Completeness } from './completeness.ts'
import { liveFilesIn, PARALLEL_READS, readBriefly, readEntries, readList, type SizedFile } from './files.ts'
import { schemaForHeader } from './header-schema.ts'
import { tally } from './tally.ts'
import {
  Content,
  isLive,
  ManifestContent,
  type ManifestEntry,
  type ManifestFile,
  Status,
  type StoredEntry,
} from './types.ts'

/** How many manifests to prefetch. A small one is decoded in under a millisecond, and S3 takes some 30 ms. */
const AHEAD = { most: 64, least: 4, bytes: 128 * 1024 * 1024 }
const DELETES = new Set<number>([Content.positionDeletes, Content.equalityDeletes])

/** Fills in what entries inherit from their manifest's row in the manifest list. */
function inherit(manifest: ManifestFile, entries: StoredEntry[]): ManifestEntry[] {
  let nextRowId = manifest.content === ManifestContent.data ? manifest.firstRowId : undefined
  for (const entry of entries) {
    entry.snapshotId ??= manifest.addedSnapshotId
    // A manifest written under v1 has sequence number 0, and so has everything in it.
    if (entry.status === Status.added || manifest.sequenceNumber === 0) {
      entry.dataSequenceNumber ??= manifest.sequenceNumber
      entry.fileSequenceNumber ??= manifest.sequenceNumber
    }
    if (!isLive(entry)) entry.dataSequenceNumber ??= manifest.sequenceNumber
    if (entry.snapshotId === undefined || entry.dataSequenceNumber === undefined) {
      throw new DamagedFileError(manifest.path, `the entry of ${entry.file.path} has no snapshot or sequence number`)
    }
    if (nextRowId === undefined) entry.file.firstRowId = undefined
    else if (isLive(entry) && entry.file.firstRowId === undefined) {
      entry.file.firstRowId = nextRowId
      nextRowId += entry.file.recordCount
    }
  }
  return entries as ManifestEntry[]
}

/** Refuses an impossible entry. Deflate has no checksum, and an entry of unknown kind could hide deletes. */
function checkEntry(manifest: ManifestFile, { status, file }: StoredEntry): void {
  const isOfKind = manifest.content === ManifestContent.data ? file.content === Content.data : DELETES.has(file.content)
  // Early imports gave -1 for a count that they did not know.
  const isSized = Math.min(file.recordCount + 1, file.size, file.contentOffset ?? 0, file.contentSize ?? 0) >= 0
  if (isOfKind && isSized && status >= Status.existing && status <= Status.deleted) return
  throw new DamagedFileError(manifest.path, `the entry of ${file.path} has an impossible status, content or size`)
}

/** Reads the manifest lists and manifests of one version of a table. */
export class ManifestReader {
  readonly #store: ObjectStore
  readonly #metadata: TableMetadata
  readonly #completeness: Completeness
  readonly #schemas = new Map<string, Schema | undefined>()
  readonly #codecs = new Map<number, Codec<StoredEntry>>()

  constructor(store: ObjectStore, metadata: TableMetadata) {
    this.#store = store
    this.#metadata = metadata
    this.#completeness = new Completeness(store, metadata)
  }

  /** Reads a snapshot's manifest list, and fills in the counts that v1 may omit. */
  async manifests(snapshot: Snapshot | undefined): Promise<ManifestFile[]> {
    if (!snapshot) return []
    const options = { concurrency: PARALLEL_READS }
    if (snapshot.manifestList === undefined) return pMap(snapshot.manifests, (path) => this.#unlisted(path), options)
    const bytes = await this.#store.read(snapshot.manifestList)
    const rows = await readList(snapshot.manifestList, bytes)
    const isWhole = (row: ManifestFile): boolean => row.deletedRows !== undefined && row.addedSnapshotId !== undefined
    const manifests = rows.every(isWhole)
      ? rows
      : await pMap(rows, (row) => (isWhole(row) ? row : this.#counted(row)), options)
    await this.#completeness.checkList(snapshot, snapshot.manifestList, bytes, manifests)
    return manifests
  }

  async #unlisted(path: string): Promise<ManifestFile> {
    const bytes = await this.#store.read(path)
    const specId = Number(readAvroHeader(path, bytes).get('partition-spec-id') ?? 0)
    return this.#counted({ path, length: bytes.length, specId, content: 0, sequenceNumber: 0, minSequenceNumber: 0 })
  }

  async #counted(row: ManifestFile): Promise<ManifestFile> {
    const entries = await this.entries(row)
    const author = entries.find((entry) => entry.status !== Status.existing) ?? entries[0]
    const counts = tally(specOf(this.#metadata, row.specId), entries)
    return { ...row, ...counts, addedSnapshotId: row.addedSnapshotId ?? author?.snapshotId ?? 0n }
  }

  /** Reads a manifest's entries, the deleted ones too. */
  async entries(manifest: ManifestFile): Promise<ManifestEntry[]> {
    return this.#decode(manifest, await this.#fetch(manifest))
  }

  /** Reads only the paths and sizes of the files that a manifest keeps alive. */
  async liveFiles(manifest: ManifestFile): Promise<SizedFile[]> {
    const found = await readBriefly(this.#store, manifest.path)
    await this.#completeness.checkManifest(manifest, found)
    return liveFilesIn(found)
  }

  async #fetch(manifest: ManifestFile): Promise<Uint8Array> {
    if (manifest.keyMetadata) throw new UnsupportedError(`${manifest.path}: the manifest is encrypted`)
    // The list may overstate the length.
    if (manifest.length > LIMITS.avroBytes && Number((await this.#store.stat(manifest.path))?.size) > LIMITS.avroBytes)
      throw new OverLimitError(manifest.path, formatBytes(LIMITS.avroBytes))
    return this.#store.read(manifest.path)
  }

  async #decode(manifest: ManifestFile, bytes: Uint8Array): Promise<ManifestEntry[]> {
    const codec = this.#codecs.get(manifest.specId) ?? entryCodec(3, specOf(this.#metadata, manifest.specId))
    this.#codecs.set(manifest.specId, codec)
    const entries = await readEntries(manifest.path, bytes, codec)
    await this.#completeness.checkManifest(manifest, { length: bytes.length, entries })
    for (const entry of entries) checkEntry(manifest, entry)
    const schema = this.#schemaOf(manifest, bytes)
    if (schema) for (const entry of entries) entry.schema = schema
    return inherit(manifest, entries)
  }

  #schemaOf({ path }: ManifestFile, bytes: Uint8Array): Schema | undefined {
    // The schema of a table that has never changed is 0.
    if (this.#metadata.schemas.length === 1 && this.#metadata.schema.id === 0) return undefined
    const text = readAvroHeader(path, bytes).get('schema') ?? ''
    if (!this.#schemas.has(text)) this.#schemas.set(text, schemaForHeader(this.#metadata, text))
    return this.#schemas.get(text)
  }

  /** Yields each manifest's live entries in order. It prefetches, but decodes in turn, so entries are short-lived. */
  async *liveEntries(manifests: ManifestFile[]): AsyncIterable<{ manifest: ManifestFile; entries: ManifestEntry[] }> {
    const largest = manifests.reduce((most, { length }) => Math.max(most, length), 1)
    const concurrency = Math.min(Math.max(Math.floor(bufferSize(AHEAD.bytes) / largest), AHEAD.least), AHEAD.most)
    const fetch = async (manifest: ManifestFile) => ({ manifest, bytes: await this.#fetch(manifest) })
    for await (const { manifest, bytes } of pMapIterable(manifests, fetch, { concurrency })) {
      yield { manifest, entries: (await this.#decode(manifest, bytes)).filter(isLive) }
    }
  }
}
