// Markers are small files beside a table's metadata, by which commands and the stack tell each other of work under way.
// Their names begin with an underscore, which every engine's orphan removal passes over.
import { DamagedFileError, messageOf, NameRefusedError } from '../../base/errors.ts'
import { joinLocation, parentOf } from '../../base/location.ts'
import { type ObjectStore, unlessMissing } from '../../base/object-store.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { RecordedFile } from '../../data/recorded-file.ts'
import type { Table } from '../../iceberg/table.ts'

interface Stamp {
  version: 1
  tableUuid: string | undefined
  /** After this time the marked work is taken to be dead. */
  untilMs: number
}

/** Lists what an expiry removes. It is written before the commit, and deleted after the last file. */
export interface ExpiryMarker extends Stamp {
  kind: 'expiry'
  snapshots: { id: string; manifestList: string | undefined; manifests: string[] }[]
  statistics: string[]
}

/** Pins a snapshot that a rewrite is reading. Its commit will be validated against the history since. */
export interface RewriteMarker extends Stamp {
  kind: 'rewrite'
  snapshotId: string
  startedMs: number
}

/** Names a live file that a rewrite could not read, until the file is restored or leaves the table. */
export interface DamageMarker extends Stamp, RecordedFile {
  kind: 'damage'
  reason: string
  /** Of the damaged file. Absent where it was missing. */
  modifiedMs?: number
}

export type Marker = ExpiryMarker | RewriteMarker | DamageMarker
export type Stored<T> = T & { location: string }

const PREFIX = '_firn-'

export function markerLocation(metadataLocation: string, kind: Marker['kind'], id: string): string {
  return joinLocation(parentOf(metadataLocation), `${PREFIX}${kind}-${id}.json`)
}

/** Returns false in a store that takes no markers. Work goes on without them there, as any other engine's does. */
export function writeMarker(store: ObjectStore, location: string, marker: Marker): Promise<boolean> {
  return store.write(location, Buffer.from(JSON.stringify(marker))).then(
    () => true,
    (error) => (error instanceof NameRefusedError ? false : Promise.reject(error)),
  )
}

const isText = (value: unknown): boolean => typeof value === 'string'
const isId = (value: unknown): boolean => typeof value === 'string' && /^-?\d{1,20}$/.test(value)
const areAll = <T>(values: T[], test: (value: T) => boolean): boolean => Array.isArray(values) && values.every(test)

/** Validates a marker's shape, since anyone who can write the table can write one. */
function isSound(marker: Marker): boolean {
  if (typeof marker.untilMs !== 'number') return false
  if (marker.kind === 'rewrite') return isId(marker.snapshotId) && typeof marker.startedMs === 'number'
  if (marker.kind === 'damage') return isText(marker.path) && isText(marker.reason)
  if (marker.kind !== 'expiry') return isText((marker as { kind: unknown }).kind)
  const isSnapshot = (each: ExpiryMarker['snapshots'][number]): boolean =>
    isId(each?.id) && isText(each.manifestList ?? '') && areAll(each.manifests, isText)
  return areAll(marker.snapshots, isSnapshot) && areAll(marker.statistics, isText)
}

function parseMarker(location: string, bytes: Uint8Array): Marker {
  try {
    const marker = expectVersion1<Marker>(JSON.parse(Buffer.from(bytes).toString()), location)
    if (isSound(marker)) return marker
    throw new SyntaxError("it is not one of firn's markers")
  } catch (cause) {
    if (!(cause instanceof SyntaxError)) throw cause
    throw new DamagedFileError(location, `${messageOf(cause)}; delete it`, { cause })
  }
}

/** Reads the table's markers, ignoring those of an earlier table in the same folder. */
export async function readMarkers(
  store: ObjectStore,
  { metadataLocation, metadata }: Table,
): Promise<Stored<Marker>[]> {
  const folder = parentOf(metadataLocation)
  const prefix = joinLocation(folder, PREFIX)
  const markers: Stored<Marker>[] = []
  for await (const { location } of store.list(folder, { startAfter: prefix })) {
    if (!location.startsWith(prefix)) break
    const bytes = await unlessMissing(store.read(location))
    if (bytes) markers.push({ ...parseMarker(location, bytes), location })
  }
  return markers.filter(({ tableUuid }) => tableUuid === metadata.uuid)
}

export function runningRewrites(markers: Marker[], nowMs: number): RewriteMarker[] {
  return markers.filter((marker): marker is RewriteMarker => marker.kind === 'rewrite' && marker.untilMs > nowMs)
}
