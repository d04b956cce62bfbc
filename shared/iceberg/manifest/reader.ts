import pMap, { pMapIterable } from 'p-map'
import type { Codec } from '../../avro/codecs.ts'
import { readAvroFile, readAvroHeader } from '../../avro/container.ts'
import { LIMITS } from '../../avro/limits.ts'
import { DamagedFileError, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { OverLimitError } from '../../base/over-limit.ts'
import { formatBytes } from '../../base/quantities.ts'
import { type Snapshot, specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { entryCodec, manifestFileCodec } from './codecs.ts'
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

const PARALLEL_READS = 16
/** How many manifests to prefetch. A small one is decoded in under a millisecond, and S3 takes some 30 ms. */
const AHEAD = { most: 64, least: 4, bytes: 128 * 1024 * 1024 }
const DELETES = new Set<number>([Content.positionDeletes, Content.equalityDeletes])
const listCodec = manifestFileCodec(3)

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

/** Checks a manifest against its list's length and counts, since a file cut between two blocks is valid Avro. */
function checkComplete(manifest: ManifestFile, length: number, entries: StoredEntry[]): void {
  const { addedFiles, existingFiles, deletedFiles } = manifest
  const counted = addedFiles !== undefined && existingFiles !== undefined && deletedFiles !== undefined
  const expected = counted ? addedFiles + existingFiles + deletedFiles : undefined
  if (length < manifest.length && expected !== entries.length) {
    throw new DamagedFileError(manifest.path, `it has ${length} bytes, but its manifest list says ${manifest.length}`)
  }
  if (expected !== undefined && entries.length < expected) {
    throw new DamagedFileError(
      manifest.path,
      `it has ${entries.length} entries, but its manifest list says ${expected}`,
    )
  }
}

/** Refuses an impossible entry. Deflate has no checksum, and an entry of unknown kind could hide deletes. */
function checkEntry(manifest: ManifestFile, { status, file }: StoredEntry): void {
  const isOfKind = manifest.content === ManifestContent.data ? file.content === Content.data : DELETES.has(file.content)
  // Early imports gave -1 for a count that they did not know.
  const isSized = Math.min(file.recordCount + 1, file.size, file.contentOffset ?? 0, file.contentSize ?? 0) >= 0
  if (isOfKind && isSized && status >= Status.existing && status <= Status.deleted) return
  throw new DamagedFileError(manifest.path, `the entry of ${file.path} has an impossible status, content or size`)
}

function checkRow(location: string, { path, content }: ManifestFile): void {
  if (content === ManifestContent.data || content === ManifestContent.deletes) return
  throw new DamagedFileError(location, `it says that ${path} holds neither data nor deletes`)
}

/** Reads the manifest lists and manifests of one version of a table. */
export class ManifestReader {
  readonly #store: ObjectStore
  readonly #metadata: TableMetadata
  readonly #codecs = new Map<number, Codec<StoredEntry>>()

  constructor(store: ObjectStore, metadata: TableMetadata) {
    this.#store = store
    this.#metadata = metadata
  }

  /** Reads a snapshot's manifest list, and fills in the counts that v1 may omit. */
  async manifests(snapshot: Snapshot | undefined): Promise<ManifestFile[]> {
    if (!snapshot) return []
    const options = { concurrency: PARALLEL_READS }
    if (snapshot.manifestList === undefined) return pMap(snapshot.manifests, (path) => this.#unlisted(path), options)
    const rows = await readAvroFile(snapshot.manifestList, await this.#store.read(snapshot.manifestList), listCodec)
    for (const row of rows) checkRow(snapshot.manifestList, row)
    const isWhole = (row: ManifestFile): boolean => row.deletedRows !== undefined && row.addedSnapshotId !== undefined
    const manifests = rows.every(isWhole)
      ? rows
      : await pMap(rows, (row) => (isWhole(row) ? row : this.#counted(row)), options)
    checkListComplete(snapshot.manifestList, snapshot, manifests)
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

  async #fetch(manifest: ManifestFile): Promise<Uint8Array> {
    if (manifest.keyMetadata) throw new UnsupportedError(`${manifest.path}: the manifest is encrypted`)
    if (manifest.length > LIMITS.avroBytes) throw new OverLimitError(manifest.path, formatBytes(LIMITS.avroBytes))
    return this.#store.read(manifest.path)
  }

  async #decode(manifest: ManifestFile, bytes: Uint8Array): Promise<ManifestEntry[]> {
    const codec = this.#codecs.get(manifest.specId) ?? entryCodec(3, specOf(this.#metadata, manifest.specId))
    this.#codecs.set(manifest.specId, codec)
    const entries = await readAvroFile(manifest.path, bytes, codec)
    checkComplete(manifest, bytes.length, entries)
    for (const entry of entries) checkEntry(manifest, entry)
    return inherit(manifest, entries)
  }

  /** Yields each manifest's live entries in order. It prefetches, but decodes in turn, so entries are short-lived. */
  async *liveEntries(manifests: ManifestFile[]): AsyncIterable<{ manifest: ManifestFile; entries: ManifestEntry[] }> {
    const largest = manifests.reduce((most, { length }) => Math.max(most, length), 1)
    const concurrency = Math.min(Math.max(Math.floor(AHEAD.bytes / largest), AHEAD.least), AHEAD.most)
    const fetch = async (manifest: ManifestFile) => ({ manifest, bytes: await this.#fetch(manifest) })
    for await (const { manifest, bytes } of pMapIterable(manifests, fetch, { concurrency })) {
      yield { manifest, entries: (await this.#decode(manifest, bytes)).filter(isLive) }
    }
  }
}

/** Refuses a list cut right after its header, which is valid Avro and would pass for an empty table. */
function checkListComplete(location: string, snapshot: Snapshot, manifests: ManifestFile[]): void {
  const files = Number(snapshot.summary.get('total-data-files') ?? 0)
  if (manifests.length === 0 && files > 0) {
    throw new DamagedFileError(location, `it lists no manifests, but its snapshot has ${files} data files`)
  }
}
