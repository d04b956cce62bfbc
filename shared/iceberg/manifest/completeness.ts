// Gathers the evidence on whether a manifest or a manifest list is whole. It reads more only where the figures disagree.
import pMap from 'p-map'
import { blockSizes } from '../../avro/container.ts'
import { DamagedFileError, isDamage } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { oncePerKey } from '../../base/once-per-key.ts'
import type { Snapshot, TableMetadata } from '../metadata/table-metadata.ts'
import {
  type Census,
  countsRemovals,
  endsAbruptly,
  expectedFiles,
  type Found,
  isWhole,
  type Listing,
  listedFiles,
  liveIn,
  shortfall,
  totalFiles,
} from './cut-short.ts'
import { PARALLEL_READS, readBriefly, readList } from './files.ts'
import { ManifestContent, type ManifestFile } from './types.ts'

/** Gives one snapshot's census, if it has totals and lists the manifest. */
type Witness = (row: ManifestFile) => Promise<Census | undefined>

export class Completeness {
  readonly #store: ObjectStore
  readonly #metadata: TableMetadata
  readonly #liveFilesIn = oncePerKey(async (path) => liveIn(await readBriefly(this.#store, path)))
  readonly #lastingWitness = oncePerKey((id: bigint) => this.#witness(this.#snapshot(id)))

  constructor(store: ObjectStore, metadata: TableMetadata) {
    this.#store = store
    this.#metadata = metadata
  }

  async checkManifest(row: ManifestFile, found: Found): Promise<void> {
    const problem = shortfall(row, found)
    if (problem && !isWhole(row, found, await this.#censusWith(row))) throw new DamagedFileError(row.path, problem)
  }

  /** Checks a list that its snapshot's totals do not bear out: against the parent's, or else by how it ends. */
  async checkList(snapshot: Snapshot, location: string, bytes: Uint8Array, rows: ManifestFile[]): Promise<void> {
    let inParent: Promise<ManifestFile[] | undefined> | undefined
    for (const [kind, content] of Object.entries(ManifestContent)) {
      const alike = rows.filter((row) => row.content === content)
      const [listed, total] = [listedFiles(alike), totalFiles(snapshot, content)]
      if (listed === total) continue
      inParent ??= this.#rowsOf(this.#snapshot(snapshot.parentId))
      const listing = { content, rows: alike, formatVersion: this.#metadata.formatVersion }
      const isAbrupt = async () => endsAbruptly(snapshot, content, await blockSizes(location, bytes))
      const isCut =
        (await this.#lacksFiles(snapshot, listing, await inParent, isAbrupt)) ??
        (listed < Number(total) && (await isAbrupt()) && (await this.#count(alike)) < Number(total))
      if (!isCut) continue
      // The files may be missing from one of its manifests instead.
      const check = async (row: ManifestFile) => this.checkManifest(row, await readBriefly(this.#store, row.path))
      await pMap(alike, check, { concurrency: PARALLEL_READS })
      throw new DamagedFileError(location, `it lists ${listed} files of ${kind}, fewer than its snapshot has`)
    }
  }

  /** Compares a list's files with its parent's and the summary's changes. Returns undefined where those cannot tell. */
  async #lacksFiles(
    snapshot: Snapshot,
    listing: Listing,
    inParent: ManifestFile[] | undefined,
    isAbrupt: () => Promise<boolean>,
  ): Promise<boolean | undefined> {
    const { content, rows } = listing
    const before = inParent?.filter((row) => row.content === content)
    if (!before) return undefined
    const listed = listedFiles(rows)
    if (listed >= expectedFiles(snapshot, listing, listedFiles(before)).asStated) return false
    // A writer may remove files without a word, but that is believed only of a list that ends as a whole one does.
    const keepsOthers = countsRemovals(snapshot, listing) || (await isAbrupt())
    const leastAfter = (inParent: number) => expectedFiles(snapshot, listing, keepsOthers ? inParent : 0).least
    // The counts in either list can be wrong, so the manifests have the last word.
    if (listed >= leastAfter(listedFiles(before))) return undefined
    return (await this.#count(rows)) < leastAfter(await this.#count(before)) || undefined
  }

  #snapshot(id: bigint | undefined): Snapshot | undefined {
    return id === undefined ? undefined : this.#metadata.snapshots.get(id)
  }

  /** Reads a list as evidence. One that cannot be read gives none, and fails whatever needs it. */
  async #rowsOf(snapshot: Snapshot | undefined): Promise<ManifestFile[] | undefined> {
    if (snapshot?.manifestList === undefined) return undefined
    try {
      return await readList(snapshot.manifestList, await this.#store.read(snapshot.manifestList))
    } catch (error) {
      if (isDamage(error)) return undefined
      throw error
    }
  }

  async #count(rows: ManifestFile[]): Promise<number> {
    const counts = await pMap(rows, ({ path }) => this.#liveFilesIn(path), { concurrency: PARALLEL_READS })
    return counts.reduce((sum, count) => sum + count, 0)
  }

  async #witness(snapshot: Snapshot | undefined): Promise<Witness> {
    const rows = (await this.#rowsOf(snapshot)) ?? []
    const paths = new Set(rows.map(({ path }) => path))
    const censusOf = oncePerKey(async (content: number) => {
      const total = snapshot && totalFiles(snapshot, content)
      const alike = rows.filter((row) => row.content === content)
      return total === undefined ? undefined : { total, listed: listedFiles(alike), found: await this.#count(alike) }
    })
    return async ({ path, content }) => (paths.has(path) ? censusOf(content) : undefined)
  }

  /** Counts the files of a snapshot that lists the manifest. The heads and the oldest between them list most. */
  async #censusWith(row: ManifestFile): Promise<Census | undefined> {
    const { refs, snapshots } = this.#metadata
    const [oldest] = snapshots.keys()
    const heads = [...refs.values()].flatMap(({ type, snapshotId }) => (type === 'branch' ? [snapshotId] : []))
    for (const id of [...heads, oldest]) {
      const census = await (await this.#lastingWitness(id))(row)
      if (census) return census
    }
    return (await this.#witness(this.#snapshot(row.addedSnapshotId)))(row)
  }
}
