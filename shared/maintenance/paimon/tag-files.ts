// Writing and removing one tag, for people and for the schedule.
import type { Clock } from '../../base/clock.ts'
import { FirnError } from '../../base/errors.ts'
import { encodeSnapshot, isSameSnapshot, type Retention, type Snapshot } from '../../paimon/snapshot.ts'
import type { PaimonTable, Schema, Tag } from '../../paimon/table.ts'
import { isOn } from '../../policy/paimon.ts'
import { firstInstantAt, machineZone, wallTime } from '../../policy/time-zone.ts'

export function retentionFrom(nowMs: number, retainedMs: number | undefined): Retention | undefined {
  return retainedMs === undefined ? undefined : { createdWallMs: wallTime(machineZone, nowMs), retainedMs }
}

/** A tag does not say in which zone it was made. Its file's time keeps a wrong guess from ending it early. */
export function expiryOf({ snapshot: { retention }, modifiedMs = 0 }: Tag): number {
  if (!retention) return Number.POSITIVE_INFINITY
  return Math.max(firstInstantAt(machineZone, retention.createdWallMs), modifiedMs) + retention.retainedMs
}

async function isStillHeld(table: PaimonTable, { name, snapshot }: Tag): Promise<boolean> {
  if (isSameSnapshot(snapshot, await table.read('snapshot', snapshot.id))) return true
  return (await table.tags()).some((other) => other.name !== name && isSameSnapshot(snapshot, other.snapshot))
}

/** False if someone else has taken the name. `replaced` is what the tag has named until now. */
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
  if (!isSameSnapshot(snapshot, replaced) && !(await isStillHeld(table, tag))) {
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
