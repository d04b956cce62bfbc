// What a snapshot needs. Files go by their bare names, which is all that a manifest stores.
import pMap from 'p-map'
import { DamagedFileError, UnsupportedError } from '../base/errors.ts'
import { joinLocation } from '../base/location.ts'
import { decodeAvro } from './avro.ts'
import type { ManifestListFile, Snapshot } from './snapshot.ts'
import { type PaimonTable, READS_AT_ONCE } from './table.ts'

const NEWEST_SNAPSHOT_VERSION = 3
const [ADD, DELETE] = [0, 1]

interface FileRecord {
  _FILE_NAME: string
  _FILE_SIZE: number
  _EXTERNAL_PATH?: string | null
}

interface EntryRecord {
  _KIND: number
  _PARTITION: Buffer
  _BUCKET: number
  _FILE: FileRecord & { _LEVEL: number; _EXTRA_FILES: string[] }
}

export interface DataFile {
  /** Its own, then those of the files that go with it, such as its index. */
  names: string[]
  size: number
  externalPath?: string
}

export interface Entry extends DataFile {
  isAdded: boolean
  /** A file that moves up a level is deleted under one key and added under another. */
  key: string
}

export function assertKnownVersion(table: PaimonTable, { id, version }: Snapshot): void {
  if (version <= NEWEST_SNAPSHOT_VERSION) return
  throw new UnsupportedError(`${table.location}: snapshot ${id} has version ${version}, which is newer than firn knows`)
}

/** The entries that are still in force after all of them, in order. */
export function liveEntries(entries: Entry[]): Entry[] {
  const tally = new Map<string, { entry: Entry; count: number }>()
  for (const entry of entries) {
    tally.set(entry.key, { entry, count: (tally.get(entry.key)?.count ?? 0) + (entry.isAdded ? 1 : -1) })
  }
  return [...tally.values()].filter(({ entry, count }) => count > 0 || entry.isAdded).map(({ entry }) => entry)
}

/** Reads each manifest once, and keeps the entries that `wanted` accepts. */
export class Manifests {
  readonly #table: PaimonTable
  readonly #wanted: (entry: Entry) => boolean
  readonly #entries = new Map<string, Promise<Entry[]>>()

  constructor(table: PaimonTable, wanted: (entry: Entry) => boolean = () => true) {
    this.#table = table
    this.#wanted = wanted
  }

  async #read<T, R>({ name, size }: ManifestListFile, convert: (record: T) => R | undefined): Promise<R[]> {
    const location = joinLocation(this.#table.location, 'manifest', name)
    if (/[/\\]/.test(name)) throw new DamagedFileError(location, 'a manifest is named with a path')
    const bytes = await this.#table.store.read(location)
    if (size !== undefined && bytes.length < size) {
      throw new DamagedFileError(location, `it has ${bytes.length} bytes of ${size}`)
    }
    return (await decodeAvro<T>(location, bytes)).map((record) => {
      const converted = convert(record)
      if (converted === undefined) throw new DamagedFileError(location, 'a record is not of the kind expected')
      return converted
    })
  }

  list(list: ManifestListFile): Promise<(ManifestListFile & DataFile)[]> {
    return this.#read(list, (record: FileRecord & { _EXTRA_FILES?: string[] | null }) => {
      const { _FILE_NAME: name, _FILE_SIZE: size } = record
      return typeof name === 'string' ? { name, size, names: [name, ...(record._EXTRA_FILES ?? [])] } : undefined
    })
  }

  indexFiles({ indexManifest }: Snapshot): Promise<DataFile[]> {
    if (indexManifest === undefined) return Promise.resolve([])
    return this.#read({ name: indexManifest }, ({ _FILE_NAME: name, _FILE_SIZE: size, _EXTERNAL_PATH }: FileRecord) =>
      typeof name === 'string' ? { names: [name], size, externalPath: _EXTERNAL_PATH ?? undefined } : undefined,
    )
  }

  async entries(manifests: ManifestListFile[]): Promise<Entry[]> {
    const entriesOf = (manifest: ManifestListFile): Promise<Entry[]> => {
      const entries =
        this.#entries.get(manifest.name) ?? this.#read(manifest, entryOf).then((all) => all.filter(this.#wanted))
      this.#entries.set(manifest.name, entries)
      return entries
    }
    return (await pMap(manifests, entriesOf, { concurrency: READS_AT_ONCE })).flat()
  }

  /** A snapshot's live data files, and all else that it needs. Its changelog is not among them. */
  async contents(snapshot: Snapshot): Promise<{ data: DataFile[]; metadata: DataFile[] }> {
    assertKnownVersion(this.#table, snapshot)
    const manifests = [...(await this.list(snapshot.base)), ...(await this.list(snapshot.delta))]
    return {
      data: liveEntries(await this.entries(manifests)),
      metadata: [...manifests, ...(await this.indexFiles(snapshot)), { names: ownFiles(snapshot), size: 0 }],
    }
  }
}

/** The files that a snapshot's JSON names. */
export function ownFiles({ base, delta, indexManifest, statistics }: Snapshot): string[] {
  return [base.name, delta.name, indexManifest, statistics].filter((name) => name !== undefined)
}

function entryOf({ _KIND: kind, _PARTITION, _BUCKET, _FILE: file }: EntryRecord): Entry | undefined {
  if ((kind !== ADD && kind !== DELETE) || typeof file?._FILE_NAME !== 'string') return undefined
  const names = [file._FILE_NAME, ...(file._EXTRA_FILES ?? [])]
  const key = [_PARTITION?.toString('base64'), _BUCKET, file._LEVEL, ...names].join('/')
  return { isAdded: kind === ADD, key, names, size: file._FILE_SIZE, externalPath: file._EXTERNAL_PATH ?? undefined }
}
