import { FirnError, UsageError } from '../../base/errors.ts'
import { formatInstant, parsePastTime } from '../../base/instant.ts'
import type { Snapshot } from '../../paimon/snapshot.ts'
import type { PaimonTable, Tag } from '../../paimon/table.ts'

export interface History {
  /** Of the snapshots, ascending. */
  ids: number[]
  tags: Tag[]
}

export async function readHistory(table: PaimonTable): Promise<History> {
  return { ids: await table.ids('snapshot'), tags: await table.tags() }
}

/** Describes a gap in the snapshot ids, which only an interrupted rollback leaves. */
export function unfinishedRollback({ ids }: History): string | undefined {
  const gap = ids.findIndex((id, i) => i > 0 && id !== ids[i - 1] + 1)
  if (gap < 0) return undefined
  return `its snapshots jump from ${ids[gap - 1]} to ${ids[gap]}; if a rollback was cut short, run it again before any writer starts`
}

async function snapshotAsOf(table: PaimonTable, ids: number[], asOf: string, nowMs: number): Promise<Snapshot> {
  const timeMs = parsePastTime(asOf, nowMs)
  if (timeMs === undefined) throw new UsageError(`--as-of is "${asOf}", but it takes an ISO time, or an age such as 5m`)
  let found: Snapshot | undefined
  for (let [low, high] = [0, ids.length - 1]; low <= high; ) {
    const middle = (low + high) >> 1
    const snapshot = await table.read('snapshot', ids[middle])
    if (snapshot && snapshot.timeMs > timeMs) high = middle - 1
    else [found, low] = [snapshot, middle + 1]
  }
  if (found) return found
  throw new FirnError(`${table.location} keeps no snapshot from ${formatInstant(timeMs)} or before; name a tag instead`)
}

/** Finds a snapshot, by default the latest. A name is tried as a tag first, and a tag also finds an expired id. */
export async function findSnapshot(
  table: PaimonTable,
  { ids, tags }: History,
  { name, asOf }: { name?: string; asOf?: string },
  nowMs: number,
): Promise<Snapshot> {
  if (asOf !== undefined) return snapshotAsOf(table, ids, asOf, nowMs)
  const tag = tags.find((each) => each.name === name)
  if (tag) return tag.snapshot
  const id = name === undefined || name === 'main' ? ids.at(-1) : /^\d+$/.test(name) ? Number(name) : undefined
  const snapshot =
    id === undefined
      ? undefined
      : ((await table.read('snapshot', id)) ?? tags.find((each) => each.snapshot.id === id)?.snapshot)
  if (snapshot) return snapshot
  if (ids.length === 0) throw new FirnError(`${table.location} has no snapshot yet`)
  throw new FirnError(
    `${table.location} has no tag or snapshot "${name}"; its snapshots are ${ids[0]} to ${ids.at(-1)}`,
  )
}
