// Once a live file is damaged, the files that it was made from may hold the only sound copy of its rows, and only
// older snapshots name them. A note beside the metadata tells every later run, of the stack or of a command.
import { createHash } from 'node:crypto'
import { type FileError, FirnError } from '../../base/errors.ts'
import { type ObjectStore, unlessUnlistable } from '../../base/object-store.ts'
import { headOf } from '../../iceberg/metadata/table-metadata.ts'
import type { Table } from '../../iceberg/table.ts'
import { type DamageNote, type Note, noteLocation, readNotes, type Stored, writeNote } from './notes.ts'
import { liveFilesOf, manifestsOf } from './references.ts'

export async function noteDamage(
  store: ObjectStore,
  { metadataLocation, tableUuid }: { metadataLocation: string; tableUuid: string | undefined },
  { location: path, message: reason }: FileError,
  size: number,
): Promise<void> {
  const id = createHash('sha256').update(path).digest('hex').slice(0, 32)
  const modifiedMs = (await store.stat(path))?.modifiedMs
  const stamp = { version: 1, tableUuid, untilMs: Number.MAX_SAFE_INTEGER } as const
  const note: DamageNote = { ...stamp, kind: 'damage', path, reason, size, modifiedMs }
  await writeNote(store, noteLocation(metadataLocation, 'damage', id), note)
}

function damageIn(notes: Stored<Note>[]): Stored<DamageNote>[] {
  return notes.filter((note) => note.kind === 'damage')
}

function describeDamage({ reason, location }: Stored<DamageNote>): string {
  return `${reason}. Unattended expiry keeps every snapshot until the file is restored or leaves the table, or ${location} is deleted`
}

async function isRestored(store: ObjectStore, { path, size, modifiedMs }: DamageNote): Promise<boolean> {
  try {
    const file = await store.stat(path)
    return file?.size === size && file.modifiedMs !== modifiedMs
  } catch (error) {
    // Outside the warehouse only a rewrite may read. Its success takes the file out of the table.
    if (error instanceof FirnError) return false
    throw error
  }
}

/** Those of the notes whose file is still live on a branch, and has not been written again at its right size. */
export async function unresolved(
  store: ObjectStore,
  { metadata }: Table,
  notes: Stored<Note>[],
): Promise<Stored<DamageNote>[]> {
  const damage = damageIn(notes)
  if (damage.length === 0) return []
  const heads = [...metadata.refs].flatMap(([name, { type }]) => (type === 'branch' && headOf(metadata, name)) || [])
  const gone = new Set(damage.map(({ path }) => path))
  for await (const files of liveFilesOf(store, await manifestsOf(store, metadata, heads))) {
    for (const { location } of files) gone.delete(location)
  }
  const standing: Stored<DamageNote>[] = []
  for (const note of damage) if (!gone.has(note.path) && !(await isRestored(store, note))) standing.push(note)
  return standing
}

/** Deletes the notes of damage that has been resolved, and describes the rest. */
export async function reviewDamage(store: ObjectStore, table: Table, dryRun?: boolean): Promise<string[]> {
  const notes = damageIn((await unlessUnlistable(readNotes(store, table))) ?? [])
  const standing = await unresolved(store, table, notes)
  const resolved = notes.filter((note) => !standing.includes(note)).map(({ location }) => location)
  if (resolved.length > 0 && !dryRun) await store.delete(resolved)
  return standing.map(describeDamage)
}
