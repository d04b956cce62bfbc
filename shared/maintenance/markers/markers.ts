// Small files beside a table's metadata, by which commands and the stack tell each other of work under way.
// Their names begin with an underscore, which every engine's orphan removal passes over.
import { DamagedFileError, messageOf } from '../../base/errors.ts'
import { joinLocation, parentOf } from '../../base/location.ts'
import { type ObjectStore, unlessMissing } from '../../base/object-store.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import type { Table } from '../../iceberg/table.ts'

interface Stamp {
  version: 1
  tableUuid: string | undefined
  /** After this time the work that the note tells of is taken to be dead. */
  untilMs: number
}

/** Written before an expiry's commit, and deleted after the last of its files. */
export interface ExpiryNote extends Stamp {
  kind: 'expiry'
  snapshots: { id: string; manifestList: string | undefined; manifests: string[] }[]
  statistics: string[]
}

/** A rewrite is reading this snapshot's files, and will validate its commit against the history since. */
export interface RewriteNote extends Stamp {
  kind: 'rewrite'
  snapshotId: string
  startedMs: number
}

/** A rewrite could not read this live file. The note stays until the file has been restored or has left the table. */
export interface DamageNote extends Stamp {
  kind: 'damage'
  path: string
  reason: string
  /** As its manifest entry has them. */
  size: number
  rows: number
  isAvro?: boolean
  /** Of the damaged file. Absent where it was missing. */
  modifiedMs?: number
}

export type Note = ExpiryNote | RewriteNote | DamageNote
export type Stored<T> = T & { location: string }

const PREFIX = '_firn-'

export function noteLocation(metadataLocation: string, kind: Note['kind'], id: string): string {
  return joinLocation(parentOf(metadataLocation), `${PREFIX}${kind}-${id}.json`)
}

export function writeNote(store: ObjectStore, location: string, note: Note): Promise<void> {
  return store.write(location, Buffer.from(JSON.stringify(note)))
}

const isText = (value: unknown): boolean => typeof value === 'string'
const isId = (value: unknown): boolean => typeof value === 'string' && /^-?\d{1,20}$/.test(value)
const areAll = <T>(values: T[], test: (value: T) => boolean): boolean => Array.isArray(values) && values.every(test)

/** Whoever can write the table can write a note. */
function isSound(note: Note): boolean {
  if (typeof note.untilMs !== 'number') return false
  if (note.kind === 'rewrite') return isId(note.snapshotId) && typeof note.startedMs === 'number'
  if (note.kind === 'damage') return isText(note.path) && isText(note.reason)
  if (note.kind !== 'expiry') return isText((note as { kind: unknown }).kind)
  const isSnapshot = (each: ExpiryNote['snapshots'][number]): boolean =>
    isId(each?.id) && isText(each.manifestList ?? '') && areAll(each.manifests, isText)
  return areAll(note.snapshots, isSnapshot) && areAll(note.statistics, isText)
}

function parseNote(location: string, bytes: Uint8Array): Note {
  try {
    const note = expectVersion1<Note>(JSON.parse(Buffer.from(bytes).toString()), location)
    if (isSound(note)) return note
    throw new SyntaxError("it is not one of firn's notes")
  } catch (cause) {
    if (!(cause instanceof SyntaxError)) throw cause
    throw new DamagedFileError(location, `${messageOf(cause)}; delete it`, { cause })
  }
}

/** Without those of an earlier table in the same folder. */
export async function readNotes(store: ObjectStore, { metadataLocation, metadata }: Table): Promise<Stored<Note>[]> {
  const folder = parentOf(metadataLocation)
  const prefix = joinLocation(folder, PREFIX)
  const notes: Stored<Note>[] = []
  for await (const { location } of store.list(folder, { startAfter: prefix })) {
    if (!location.startsWith(prefix)) break
    const bytes = await unlessMissing(store.read(location))
    if (bytes) notes.push({ ...parseNote(location, bytes), location })
  }
  return notes.filter(({ tableUuid }) => tableUuid === metadata.uuid)
}

export function runningRewrites(notes: Note[], nowMs: number): RewriteNote[] {
  return notes.filter((note): note is RewriteNote => note.kind === 'rewrite' && note.untilMs > nowMs)
}
