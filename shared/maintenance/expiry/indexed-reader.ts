// Reads manifest lists and manifests through the expiry index, so that each is fetched once and not by every expiry.
// An entry stands for its file only while the listing shows the size and modification time that the file had when read.
import { pMapIterable } from 'p-map'
import { bufferSize } from '../../base/buffers.ts'
import { DamagedFileError } from '../../base/errors.ts'
import { canonicalLocation } from '../../base/location.ts'
import type { ObjectInfo, ObjectStore } from '../../base/object-store.ts'
import { overriding } from '../../base/overriding.ts'
import { listedFiles } from '../../iceberg/manifest/cut-short.ts'
import { liveFilesIn, PARALLEL_READS, readBriefly, readList, type SizedFile } from '../../iceberg/manifest/files.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ManifestFile } from '../../iceberg/manifest/types.ts'
import type { Snapshot, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { HASH_BYTES, hashOf, type Index, type IndexedList, type IndexedManifest } from './index-file.ts'

/** The index keeps the paths of a manifest up to this many files. For more, a second request costs less. */
const FEW_FILES = 64
/** Bounds the index, and so memory. A manifest that does not fit is read by every expiry. */
const ROOM = { hashes: 5_000_000, paths: 100_000 }

const keyOf = ({ snapshotId, location }: Omit<IndexedList, 'stamp'>): string => `${snapshotId} ${location}`
const listOf = ({ id, manifestList = '' }: Snapshot) => ({ snapshotId: String(id), location: manifestList })

/** Adds a span that begins no earlier than the last one ends. */
function addSpan(spans: number[], from: number, to: number): void {
  if (from === to) return
  if (spans.at(-1) === from) spans[spans.length - 1] = to
  else spans.push(from, to)
}

/** Returns a function that translates spans to the positions that the chosen lists have among themselves. */
function narrowing(isChosen: boolean[]): (spans: number[]) => number[] {
  const before = [0]
  for (const [at, chosen] of isChosen.entries()) before.push(before[at] + Number(chosen))
  return (spans) => {
    const narrowed: number[] = []
    for (let at = 0; at < spans.length; at += 2) addSpan(narrowed, before[spans[at]], before[spans[at + 1]])
    return narrowed
  }
}

/** Returns the index of only some of its lists. */
function restrict({ lists, manifests }: Index, keeps: (list: IndexedList) => boolean): Index {
  const isKept = lists.map(keeps)
  const narrow = narrowing(isKept)
  return {
    lists: lists.filter((_, at) => isKept[at]),
    manifests: manifests.map((each) => ({ ...each, spans: narrow(each.spans) })).filter(({ spans }) => spans.length),
  }
}

/** Orders snapshots so that each follows its parent where it can, which keeps spans few. The newest comes last. */
function byLineage(snapshots: Snapshot[]): Snapshot[] {
  const byId = new Map<bigint | undefined, Snapshot>(snapshots.map((each) => [each.id, each]))
  const ordered = new Set<Snapshot>()
  for (const head of snapshots.toSorted((a, b) => b.timestampMs - a.timestampMs)) {
    for (let at: Snapshot | undefined = head; at && !ordered.has(at); at = byId.get(at.parentId)) ordered.add(at)
  }
  return [...ordered].reverse()
}

export class IndexedReader {
  readonly #store: ObjectStore
  readonly #reader: ManifestReader
  readonly #listing: Map<string, ObjectInfo>
  readonly #sizesRead = new Map<string, number>()
  readonly #lists: IndexedList[]
  readonly #manifests: Map<string, IndexedManifest>
  /** The rows of the manifests that were met in a list and are not in the index. */
  readonly #rows = new Map<string, ManifestFile>()
  readonly #room = { hashes: bufferSize(ROOM.hashes), paths: bufferSize(ROOM.paths) }

  /** `listing` is of the metadata folder. Files that it does not show are read, and not remembered. */
  constructor(store: ObjectStore, metadata: TableMetadata, stored: Index, listing: ObjectInfo[]) {
    const read = async (location: string) => {
      const bytes = await store.read(location)
      this.#sizesRead.set(location, bytes.length)
      return bytes
    }
    this.#store = overriding(store, { read })
    this.#reader = new ManifestReader(this.#store, metadata)
    this.#listing = new Map(listing.map((file) => [canonicalLocation(file.location), file]))
    const isUnchanged = (location: string, stamp?: string) => stamp !== undefined && stamp === this.#stampOf(location)
    const { lists, manifests } = restrict(stored, ({ location, stamp }) => isUnchanged(location, stamp))
    for (const manifest of manifests) {
      if (!isUnchanged(manifest.path, manifest.content?.stamp)) manifest.content = undefined
      this.#room.hashes -= (manifest.content?.hashes.length ?? 0) / HASH_BYTES
      this.#room.paths -= manifest.content?.files?.length ?? 0
    }
    this.#lists = lists
    this.#manifests = new Map(manifests.map((each) => [each.path, each]))
  }

  #stampOf(location: string): string | undefined {
    const file = this.#listing.get(canonicalLocation(location))
    // Some stores give the epoch for a time that they do not know.
    return file?.modifiedMs && file.size === this.sizeOf(location) ? `${file.size} ${file.modifiedMs}` : undefined
  }

  /** Returns the size of a file that was read or listed. */
  sizeOf(location: string): number | undefined {
    return this.#sizesRead.get(location) ?? this.#listing.get(canonicalLocation(location))?.size
  }

  /** Returns the manifests of retained snapshots, each with the newest list's counts. Throws if a list is unreadable. */
  async retainedManifests(snapshots: Snapshot[]): Promise<IndexedManifest[]> {
    const read = (snapshot: Snapshot) => this.#reader.manifests(snapshot)
    return this.#manifestsOf(byLineage(snapshots), read, true)
  }

  /** Returns the manifests of removed snapshots. `tolerate` decides which failures to read a list are passed over. */
  removedManifests(
    snapshots: Snapshot[],
    tolerate: (read: Promise<ManifestFile[]>) => Promise<ManifestFile[]>,
  ): Promise<IndexedManifest[]> {
    return this.#manifestsOf(snapshots, (snapshot) => tolerate(this.#reader.manifests(snapshot)), false)
  }

  async #manifestsOf(
    snapshots: Snapshot[],
    read: (snapshot: Snapshot) => Promise<ManifestFile[]>,
    isRetained: boolean,
  ): Promise<IndexedManifest[]> {
    const positions = new Map(this.#lists.flatMap((list, at) => (list.stamp ? [[keyOf(list), at]] : [])))
    const isChosen = this.#lists.map(() => false)
    const unread = snapshots.filter((snapshot) => {
      const at = positions.get(keyOf(listOf(snapshot)))
      if (at !== undefined) isChosen[at] = true
      return at === undefined
    })
    const fetch = async (snapshot: Snapshot) => ({ list: listOf(snapshot), rows: await read(snapshot) })
    for await (const { list, rows } of pMapIterable(unread, fetch, { concurrency: PARALLEL_READS })) {
      for (const row of rows) this.#addRow(row, isRetained)
      // A removed list may have been passed over, so it is never remembered.
      this.#lists.push({ ...list, stamp: isRetained ? this.#stampOf(list.location) : undefined })
      isChosen.push(true)
    }
    const narrow = narrowing(isChosen)
    return [...this.#manifests.values()].filter(({ spans }) => narrow(spans).length > 0)
  }

  /** Records that the next list names this manifest. */
  #addRow(row: ManifestFile, isRetained: boolean): void {
    const { path, length } = row
    const leastFiles = listedFiles([row])
    let manifest = this.#manifests.get(path)
    if (!manifest) {
      manifest = { path, length, leastFiles, spans: [], content: undefined }
      this.#manifests.set(path, manifest)
    } else if (isRetained && manifest.leastFiles !== leastFiles) {
      manifest.leastFiles = leastFiles
      this.#rows.delete(path)
      if ((manifest.content?.hashes.length ?? 0) < leastFiles * HASH_BYTES) manifest.content = undefined
    }
    // Partition bounds are views, which would keep every list's bytes alive.
    if (!manifest.content && !this.#rows.has(path)) this.#rows.set(path, { ...row, partitions: undefined })
    const at = this.#lists.length
    if (manifest.spans.at(-1) !== at + 1) addSpan(manifest.spans, at, at + 1)
  }

  /** Reads the files of a manifest that no snapshot retains. If it was cut short, the rest are left as orphans. */
  async releasedFiles({ path, content }: IndexedManifest): Promise<SizedFile[]> {
    return content?.files ?? liveFilesIn(await readBriefly(this.#store, path))
  }

  async liveFiles({ path, length, leastFiles, spans, content }: IndexedManifest): Promise<SizedFile[]> {
    if (content?.files) return content.files
    const row = this.#rows.get(path)
    if (row) return this.#reader.liveFiles(row)
    const found = await readBriefly(this.#store, path)
    const files = liveFilesIn(found)
    const isAsIndexed = files.length * HASH_BYTES === content?.hashes.length
    if (isAsIndexed || (files.length >= leastFiles && found.length >= length)) return files
    // Only the whole row can tell whether it was cut short.
    const { location } = this.#lists[spans[spans.length - 1] - 1]
    const listed = (await readList(location, await this.#store.read(location))).find((each) => each.path === path)
    if (!listed) throw new DamagedFileError(location, `it no longer lists ${path}`)
    return this.#reader.liveFiles(listed)
  }

  /** Reads a manifest's live files, and adds them to the index if there is room. */
  async learn(manifest: IndexedManifest): Promise<SizedFile[]> {
    const files = await this.liveFiles(manifest)
    const stamp = this.#stampOf(manifest.path)
    if (stamp === undefined || files.length > this.#room.hashes) return files
    const hashes = Buffer.alloc(files.length * HASH_BYTES)
    for (const [at, { location }] of files.entries()) hashes.writeInt32LE(hashOf(location), at * HASH_BYTES)
    const keepsPaths = files.length <= Math.min(FEW_FILES, this.#room.paths)
    manifest.content = { stamp, hashes, files: keepsPaths ? files : undefined }
    this.#room.hashes -= files.length
    if (keepsPaths) this.#room.paths -= files.length
    return files
  }

  /** Returns what the next expiry should know of these snapshots. */
  indexOf(snapshots: Snapshot[]): Index {
    const keys = new Set(snapshots.map((each) => keyOf(listOf(each))))
    const index = { lists: this.#lists, manifests: [...this.#manifests.values()] }
    return restrict(index, (list) => list.stamp !== undefined && keys.has(keyOf(list)))
  }
}
