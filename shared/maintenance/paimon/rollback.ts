// Paimon's rollback, in an order of steps that leaves a readable table after each.
import { isDeepStrictEqual } from 'node:util'
import type { Clock } from '../../base/clock.ts'
import { FirnError, messageOf, UnsupportedError } from '../../base/errors.ts'
import { formatInstant } from '../../base/instant.ts'
import { nameOf } from '../../base/location.ts'
import { assertKnownVersion, Manifests } from '../../paimon/manifests.ts'
import { encodeSnapshot, isSameSnapshot, type Snapshot } from '../../paimon/snapshot.ts'
import type { PaimonTable, Schema } from '../../paimon/table.ts'
import { schemaForChange } from '../../policy/paimon.ts'
import type { Outcome } from '../outcome.ts'
import { findSnapshot, readHistory } from './find-snapshot.ts'
import { removeTag } from './tag-files.ts'

export interface PaimonRollbackReport extends Outcome {
  table: string
  format: 'paimon'
  fromSnapshotId?: string
  toSnapshotId: string
  committedAt: string
  snapshotsDeleted: string[]
  changelogsDeleted: string[]
  tagsDeleted: string[]
  warnings: string[]
}

export interface PaimonRollbackRequest {
  target: { name?: string; asOf?: string }
  dryRun?: boolean
  /** Sees what will go, before anything does. */
  confirm(plan: PaimonRollbackReport): Promise<boolean>
}

interface Plan {
  /** The ids of the snapshots and changelogs, ascending. */
  snapshots: number[]
  changelogs: number[]
  laterTags: string[]
}

async function planFor(table: PaimonTable, target: Snapshot): Promise<Plan> {
  const { ids, tags } = await readHistory(table)
  const laterTags = tags.filter(({ snapshot }) => snapshot.id > target.id).map(({ name }) => name)
  return { snapshots: ids, changelogs: await table.ids('changelog'), laterTags }
}

async function assertWhole(table: PaimonTable, snapshot: Snapshot): Promise<void> {
  const { data } = await new Manifests(table).contents(snapshot)
  const missing = new Set(data.filter(({ externalPath }) => externalPath === undefined).map(({ names }) => names[0]))
  for await (const { location } of table.store.list(table.location)) missing.delete(nameOf(location))
  const [example] = missing
  if (example !== undefined) throw new FirnError(`its file ${example} is missing`)
}

async function checkTarget(table: PaimonTable, target: Snapshot): Promise<void> {
  assertKnownVersion(table, target)
  const namesake = await table.read('snapshot', target.id)
  if (namesake && !isSameSnapshot(target, namesake)) {
    throw new FirnError(`${table.location}: the tag is of another snapshot ${target.id} than the table now has`)
  }
  await assertWhole(table, target).catch((cause) => {
    if (cause instanceof UnsupportedError) return
    throw new FirnError(`snapshot ${target.id} cannot be read, so nothing was rolled back: ${messageOf(cause)}`, {
      cause,
    })
  })
}

async function carryOut(table: PaimonTable, schema: Schema, target: Snapshot, plan: Plan): Promise<void> {
  // Tags go first: one that outlived its snapshot would share its id with the next commit.
  for (const name of plan.laterTags.toReversed()) await removeTag(table, schema, name)

  const newestFirst = (kind: 'snapshot' | 'changelog', ids: number[]) =>
    ids.map((id) => table.fileOf(kind, id)).reverse()
  const changelogs = plan.changelogs.filter((id) => id > target.id)
  if (changelogs.length > 0) {
    await table.writeHint('changelog', 'LATEST', plan.changelogs.findLast((id) => id <= target.id) ?? -1)
    await table.remove(...newestFirst('changelog', changelogs))
  }

  // The next snapshot stays until the target is in place, so the table is never without one.
  const [next, ...rest] = plan.snapshots.filter((id) => id > target.id)
  if (rest.length > 0) {
    await table.writeHint('snapshot', 'LATEST', next)
    await table.remove(...newestFirst('snapshot', rest))
  }
  if (!plan.snapshots.includes(target.id)) {
    await table.store.write(table.fileOf('snapshot', target.id), encodeSnapshot(target))
  }
  if (!plan.snapshots.some((id) => id < target.id)) await table.writeHint('snapshot', 'EARLIEST', target.id)
  await table.writeHint('snapshot', 'LATEST', target.id)
  if (next !== undefined) await table.remove(table.fileOf('snapshot', next))
}

export async function rollbackPaimonTable(
  table: PaimonTable,
  clock: Clock,
  request: PaimonRollbackRequest,
): Promise<PaimonRollbackReport> {
  const schema = await schemaForChange(table)
  const target = await findSnapshot(table, await readHistory(table), request.target, clock.now())
  const plan = await planFor(table, target)
  const later = (ids: number[]): string[] => ids.filter((id) => id > target.id).map(String)
  const ahead = (await table.consumers()).filter(({ nextSnapshot }) => nextSnapshot > target.id + 1)
  const report: PaimonRollbackReport = {
    table: table.location,
    format: 'paimon',
    outcome: 'planned',
    fromSnapshotId: plan.snapshots.at(-1)?.toString(),
    toSnapshotId: String(target.id),
    committedAt: formatInstant(target.timeMs),
    snapshotsDeleted: later(plan.snapshots),
    changelogsDeleted: later(plan.changelogs),
    tagsDeleted: plan.laterTags,
    warnings: ahead.map(({ name }) => `the consumer "${name}" has read past snapshot ${target.id}; reset it`),
  }
  const isThere = plan.snapshots.at(-1) === target.id
  await checkTarget(table, target)
  if (isThere && plan.laterTags.length + report.changelogsDeleted.length === 0) return { ...report, outcome: 'nothing' }
  if (request.dryRun) return report
  if (!(await request.confirm(report))) throw new FirnError('nothing was rolled back')

  if (!isDeepStrictEqual(plan, await planFor(table, target))) {
    throw new FirnError(`${table.location} has just changed, so nothing was rolled back; stop its writers first`)
  }
  await carryOut(table, schema, target, plan).catch((cause) => {
    const wayOut = `run it again with --to ${request.target.name ?? target.id} before any writer starts`
    throw new FirnError(`the rollback was cut short; ${wayOut}: ${messageOf(cause)}`, { cause })
  })
  if ((await table.ids('snapshot')).at(-1) !== target.id) {
    throw new FirnError(`${table.location}: a writer committed during the rollback; stop it, and roll back again`)
  }
  return { ...report, outcome: 'committed' }
}
