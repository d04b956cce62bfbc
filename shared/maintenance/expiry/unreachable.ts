import pMap, { pMapIterable } from 'p-map'
import { DamagedFileError, MissingFileError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { ManifestReader } from '../../iceberg/manifest/reader.ts'
import type { ManifestFile } from '../../iceberg/manifest/types.ts'
import type { Snapshot } from '../../iceberg/metadata/table-metadata.ts'
import { isMetadataFile } from '../../iceberg/metadata/version-files.ts'
import {
  isSameLocation,
  liveFilesOf,
  manifestsOf,
  metadataReferences,
  NAMESAKE,
  PARALLEL_READS,
  readLiveFiles,
  type SizedFile,
  spellingKey,
} from '../../iceberg/references.ts'
import type { Table } from '../../iceberg/table.ts'
import type { Deleter } from '../cleanup/deleter.ts'
import type { ExpiryMarker } from '../markers/markers.ts'

/** The files that only removed snapshots reach. */
export interface Unreachable {
  /** Each manifest with the data and delete files that were found through it. */
  manifests: { manifest: SizedFile[]; content: SizedFile[] }[]
  /** Manifest lists and statistics. */
  roots: SizedFile[]
}

interface Candidate extends SizedFile {
  /** Another candidate with the same spelling key. */
  next?: Candidate
  kept?: 'reachable' | 'namesake'
}

class Candidates {
  readonly #byKey = new Map<string, Candidate>()

  /** Adds the files, and returns those that are new. */
  add(files: SizedFile[]): Candidate[] {
    return files.flatMap(({ location, size }) => {
      const key = spellingKey(location)
      const next = this.#byKey.get(key)
      for (let at = next; at; at = at.next) if (isSameLocation(at.location, location)) return []
      const candidate: Candidate = { location, size, next, kept: undefined }
      this.#byKey.set(key, candidate)
      return [candidate]
    })
  }

  keep(location: string): void {
    for (let at = this.#byKey.get(spellingKey(location)); at; at = at.next) {
      if (at.kept === 'reachable') continue
      at.kept = isSameLocation(at.location, location) ? 'reachable' : 'namesake'
    }
  }
}

/** Tolerates a missing or damaged file of a removed snapshot. What a damaged one names is left for orphan removal. */
async function leniently<T>(read: Promise<T[]>, warnings: string[]): Promise<T[]> {
  try {
    return await read
  } catch (error) {
    if (error instanceof DamagedFileError)
      warnings.push(`${error.message}; the files that it names are left as orphans`)
    else if (!(error instanceof MissingFileError)) throw error
    return []
  }
}

async function removedManifests(
  store: ObjectStore,
  { metadata }: Table,
  removed: ExpiryMarker['snapshots'],
  warnings: string[],
): Promise<ManifestFile[]> {
  const reader = new ManifestReader(store, metadata)
  // Without a list each manifest is read by itself, so that one which is gone does not hide the rest.
  const sources = removed.flatMap(({ manifestList, manifests }): Pick<Snapshot, 'manifestList' | 'manifests'>[] =>
    manifestList === undefined
      ? manifests.map((path) => ({ manifestList, manifests: [path] }))
      : [{ manifestList, manifests }],
  )
  const blank = { id: 0n, parentId: undefined, sequenceNumber: 0, timestampMs: 0, summary: new Map<string, string>() }
  const read = (source: (typeof sources)[number]) => leniently(reader.manifests({ ...blank, ...source }), warnings)
  const byPath = new Map<string, ManifestFile>()
  for await (const rows of pMapIterable(sources, read, { concurrency: PARALLEL_READS })) {
    for (const row of rows) if (!byPath.has(row.path)) byPath.set(row.path, { ...row, partitions: undefined })
  }
  return [...byPath.values()]
}

/** Finds what only the removed snapshots reach. Throws if a retained file is unreadable, as it could name any. */
export async function findUnreachable(
  store: ObjectStore,
  table: Table,
  removed: Pick<ExpiryMarker, 'snapshots' | 'statistics'>,
  { spare, report }: Deleter,
): Promise<Unreachable> {
  const options = { concurrency: PARALLEL_READS }
  const retained = await manifestsOf(store, table.metadata, table.metadata.snapshots.values())
  const retainedPaths = new Set(retained.map(({ path }) => path))
  const unretained = (await removedManifests(store, table, removed.snapshots, report.warnings)).filter(
    ({ path }) => !retainedPaths.has(path),
  )

  const candidates = new Candidates()
  const rootLocations = [...removed.snapshots.flatMap(({ manifestList }) => manifestList ?? []), ...removed.statistics]
  const rootInfos = await pMap(new Set(rootLocations), (location) => store.stat(location), options)
  const roots = candidates.add(rootInfos.flatMap((info) => info ?? []))
  const readGroup = async (row: ManifestFile) => ({
    manifest: candidates.add([{ location: row.path, size: row.length }]),
    content: candidates.add(await leniently(readLiveFiles(store, row), report.warnings)),
  })
  const groups = await pMap(unretained, readGroup, options)

  for (const location of [...metadataReferences(table), ...retainedPaths]) candidates.keep(location)
  if (groups.some(({ content }) => content.length > 0)) {
    for await (const files of liveFilesOf(store, retained)) {
      for (const { location } of files) candidates.keep(location)
    }
  }

  const unkept = (files: Candidate[]): SizedFile[] =>
    files.filter(({ location, kept }) => {
      if (kept === 'namesake') spare(location, NAMESAKE)
      else if (!kept && isMetadataFile(location)) spare(location, 'a snapshot names it, but it is a metadata file')
      else return !kept
      return false
    })
  return {
    manifests: groups.map(({ manifest, content }) => ({ manifest: unkept(manifest), content: unkept(content) })),
    roots: unkept(roots),
  }
}
