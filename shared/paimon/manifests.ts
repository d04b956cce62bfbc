// What a snapshot needs. Files go by their bare names, which is all that a manifest stores.
import pMap from 'p-map'
import { bytes, type Codec, count, int, list, optional, recordByName, string } from '../avro/codecs.ts'
import { readAvroFile } from '../avro/container.ts'
import { DamagedFileError, UnsupportedError } from '../base/errors.ts'
import { joinLocation } from '../base/location.ts'
import type { ManifestListFile, Snapshot } from './snapshot.ts'
import { type PaimonTable, READS_AT_ONCE } from './table.ts'

const NEWEST_SNAPSHOT_VERSION = 3
const [ADD, DELETE] = [0, 1]

// Only the fields that firn needs. Java declares each file's records as a union with null.
const FILE_FIELDS = {
  _FILE_NAME: string,
  _FILE_SIZE: count,
  _EXTRA_FILES: optional(list(0, optional(string))),
  _EXTERNAL_PATH: optional(string),
}
const FILE = optional(recordByName(FILE_FIELDS))
const ENTRY = optional(
  recordByName({ _KIND: int, _PARTITION: bytes, _BUCKET: int, _FILE: recordByName({ ...FILE_FIELDS, _LEVEL: int }) }),
)
type RecordOf<C> = C extends Codec<infer T> ? NonNullable<T> : never

export interface DataFile {
  /** The file's own name, then those of the files that go with it, such as its index. */
  names: string[]
  size: number
  externalPath?: string
}

export interface Entry extends DataFile {
  isAdded: boolean
  /** What an addition and its deletion share. A file that moves up a level gets a new key. */
  key: string
}

export function assertKnownVersion(table: PaimonTable, { id, version }: Snapshot): void {
  if (version <= NEWEST_SNAPSHOT_VERSION) return
  throw new UnsupportedError(`${table.location}: snapshot ${id} has version ${version}, which is newer than firn knows`)
}

/** Merges additions and deletions, and returns the entries that remain, in order. */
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

  async #read<T, R>(
    { name, size }: ManifestListFile,
    codec: Codec<T | undefined>,
    convert: (record: T) => R | undefined,
  ): Promise<R[]> {
    const location = joinLocation(this.#table.location, 'manifest', name)
    if (/[/\\]/.test(name)) throw new DamagedFileError(location, 'a manifest is named with a path')
    const file = await this.#table.store.read(location)
    if (size !== undefined && file.length < size) {
      throw new DamagedFileError(location, `it has ${file.length} bytes of ${size}`)
    }
    if (/^(ORC|PAR1)/.test(String.fromCharCode(...file.subarray(0, 4)))) {
      throw new UnsupportedError(`${location}: only Avro manifests are supported`)
    }
    return (await readAvroFile(location, file, codec)).map((record) => {
      const converted = record && convert(record)
      if (!converted) throw new DamagedFileError(location, 'a record is not of the kind expected')
      return converted
    })
  }

  list(manifestList: ManifestListFile): Promise<(ManifestListFile & DataFile)[]> {
    return this.#read(manifestList, FILE, (record) => ({ name: record._FILE_NAME, ...fileOf(record) }))
  }

  async indexFiles({ indexManifest }: Snapshot): Promise<DataFile[]> {
    return indexManifest === undefined ? [] : this.#read({ name: indexManifest }, FILE, fileOf)
  }

  async entries(manifests: ManifestListFile[]): Promise<Entry[]> {
    const entriesOf = (manifest: ManifestListFile): Promise<Entry[]> => {
      const entries =
        this.#entries.get(manifest.name) ?? this.#read(manifest, ENTRY, entryOf).then((all) => all.filter(this.#wanted))
      this.#entries.set(manifest.name, entries)
      return entries
    }
    return (await pMap(manifests, entriesOf, { concurrency: READS_AT_ONCE })).flat()
  }

  /** Lists a snapshot's live data files, and all other files that it needs, except its changelog. */
  async contents(snapshot: Snapshot): Promise<{ data: DataFile[]; metadata: DataFile[] }> {
    assertKnownVersion(this.#table, snapshot)
    const manifests = [...(await this.list(snapshot.base)), ...(await this.list(snapshot.delta))]
    return {
      data: liveEntries(await this.entries(manifests)),
      metadata: [...manifests, ...(await this.indexFiles(snapshot)), { names: ownFiles(snapshot), size: 0 }],
    }
  }
}

/** Lists the files that a snapshot's JSON names. */
export function ownFiles({ base, delta, indexManifest, statistics }: Snapshot): string[] {
  return [base.name, delta.name, indexManifest, statistics].filter((name) => name !== undefined)
}

function fileOf({ _FILE_NAME, _FILE_SIZE, _EXTRA_FILES = [], _EXTERNAL_PATH }: RecordOf<typeof FILE>): DataFile {
  const names = [_FILE_NAME, ..._EXTRA_FILES.filter((name) => name !== undefined)]
  return { names, size: _FILE_SIZE, externalPath: _EXTERNAL_PATH }
}

function entryOf({ _KIND: kind, _PARTITION, _BUCKET, _FILE }: RecordOf<typeof ENTRY>): Entry | undefined {
  if (kind !== ADD && kind !== DELETE) return undefined
  const file = fileOf(_FILE)
  const key = [Buffer.from(_PARTITION).toString('base64'), _BUCKET, _FILE._LEVEL, ...file.names].join('/')
  return { isAdded: kind === ADD, key, ...file }
}
