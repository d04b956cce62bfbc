// Writes and removes one tag, manual or automatic.
import type { Clock } from '../../base/clock.ts'
import { FirnError } from '../../base/errors.ts'
import { firstInstantAt, machineZone, wallTime } from '../../base/time-zone.ts'
import { encodeSnapshot, isSameSnapshot, type Retention, type Snapshot } from '../../paimon/snapshot.ts'
import type { PaimonTable, Schema, Tag } from '../../paimon/table.ts'
import { isOn } from '../../policy/paimon.ts'

export function retentionFrom(nowMs: number, retainedMs: number | undefined): Retention | undefined {
  return retainedMs === undefined ? undefined : { createdWallMs: wallTime(machineZone, nowMs), retainedMs }
}

/** Returns when a tag expires. It has no time zone, so its file's time keeps a wrong guess from ending it early. */
export function expiryOf({ snapshot: { retention }, modifiedMs = 0 }: Tag): number {
  if (!retention) return Number.POSITIVE_INFINITY
  return Math.max(firstInstantAt(machineZone, retention.createdWallMs), modifiedMs) + retention.retainedMs
}

async function isStillRetained(table: PaimonTable, { name, snapshot }: Tag): Promise<boolean> {
  if (isSameSnapshot(snapshot, await table.read('snapshot', snapshot.id))) return true
  return (await table.tags()).some((other) => other.name !== name && isSameSnapshot(snapshot, other.snapshot))
}

/** Writes a tag, and returns false if someone else took the name. `replaced` is the snapshot that it named before. */
export async function writeTag(
  table: PaimonTable,
  { schema, clock, tag, replaced }: { schema: Schema; clock: Clock; tag: Tag; replaced?: Snapshot },
): Promise<boolean> {
  const { store } = table
  const { name, snapshot } = tag
  const location = table.fileOf('tag', name)
  const bytes = encodeSnapshot(snapshot, snapshot.retention)
  if (replaced) await store.write(location, bytes)
  else if ((await store.writeIfAbsent(location, bytes)) === 'exists') {
    // After a retry, it may be our own.
    if (!Buffer.from(bytes).equals(await store.read(location))) return false
  }
  // An expiry that began before the tag was there has not spared its files.
  if (!isSameSnapshot(snapshot, replaced) && !(await isStillRetained(table, tag))) {
    await (replaced ? store.write(location, encodeSnapshot(replaced, replaced.retention)) : table.remove(location))
    throw new FirnError(`${table.location}: snapshot ${snapshot.id} expired while it was being tagged as "${name}"`)
  }
  if (isOn(schema, 'tag.create-success-file')) {
    const nowMs = clock.now()
    const marker = JSON.stringify({ creationTime: nowMs, modificationTime: nowMs })
    await store.write(table.successFileOf(name), new TextEncoder().encode(marker))
  }
  return true
}

export function removeTag(table: PaimonTable, schema: Schema, name: string): Promise<void> {
  const marker = isOn(schema, 'tag.create-success-file') ? [table.successFileOf(name)] : []
  return table.remove(...marker, table.fileOf('tag', name))
}
