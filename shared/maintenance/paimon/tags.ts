// Creates, deletes and lists manual tags.
import type { Clock } from '../../base/clock.ts'
import { FirnError, UsageError } from '../../base/errors.ts'
import { formatInstant } from '../../base/instant.ts'
import type { PaimonTable, Schema, Tag } from '../../paimon/table.ts'
import { callbackOption, defaultRetentionMs, periodOfTag, schemaForChange, tagPolicyOf } from '../../policy/paimon.ts'
import type { Outcome } from '../outcome.ts'
import type { CreateTagRequest } from '../tags/tags.ts'
import { findSnapshot, readHistory } from './find-snapshot.ts'
import { type FreedFiles, freeFiles, nothingFreed } from './free-files.ts'
import { expiryOf, removeTag, retentionFrom, writeTag } from './tag-files.ts'

const LAST_INSTANT_MS = Date.UTC(9999, 11, 31)

/** A row of Paimon's `$tags` table, and when the tag ends. */
export interface PaimonTagInfo {
  name: string
  snapshotId: string
  schemaId: number
  committedAt: string
  /** In its data files, so with every version of a key that is not merged yet. */
  rows?: number
  /** On the clocks of its maker, with no zone. Only a tag with a retention has it. */
  createTime?: string
  timeRetainedMs?: number
  retainedUntil?: string
}

export interface PaimonTagList {
  table: string
  format: 'paimon'
  tags: PaimonTagInfo[]
}

export interface PaimonTagReport extends Outcome, FreedFiles {
  table: string
  format: 'paimon'
  /** Absent where there was none to delete. */
  tag?: PaimonTagInfo
}

export function tagInfo(tag: Tag): PaimonTagInfo {
  const { id, schemaId, timeMs, records, retention } = tag.snapshot
  return {
    name: tag.name,
    snapshotId: String(id),
    schemaId,
    committedAt: formatInstant(timeMs),
    rows: records,
    createTime: retention && formatInstant(retention.createdWallMs).slice(0, -1),
    timeRetainedMs: retention?.retainedMs,
    retainedUntil: retention && formatInstant(Math.min(expiryOf(tag), LAST_INSTANT_MS)),
  }
}

export async function listPaimonTags(table: PaimonTable): Promise<PaimonTagList> {
  return { table: table.location, format: 'paimon', tags: (await table.tags()).map(tagInfo) }
}

function reportOf(table: PaimonTable, outcome: Outcome['outcome'], tag?: Tag, freed = nothingFreed()): PaimonTagReport {
  return { table: table.location, format: 'paimon', outcome, tag: tag && tagInfo(tag), ...freed }
}

function callbackWarnings(schema: Schema): string[] {
  const option = callbackOption(schema)
  return option ? [`${option} is set, but firn cannot run Paimon's callbacks`] : []
}

/** Warns if the name is a period's. Throws at a second automatic tag on a snapshot, which fails Paimon's writers. */
function checkAutomaticName(schema: Schema, tags: Tag[], { name, snapshot }: Tag): string[] {
  const policy = tagPolicyOf(schema)
  if (!policy || policy.mode === 'batch' || periodOfTag(policy, name) === undefined) return []
  const conflicting = tags.find(
    (other) =>
      other.name !== name && other.snapshot.id === snapshot.id && periodOfTag(policy, other.name) !== undefined,
  )
  if (conflicting) {
    throw new FirnError(
      `snapshot ${snapshot.id} has the automatic tag "${conflicting.name}", and Paimon allows it only one`,
    )
  }
  return [
    `"${name}" is a period's name, so it counts as an automatic tag: earlier periods get none, and it may be removed`,
  ]
}

export async function createPaimonTag(
  table: PaimonTable,
  clock: Clock,
  request: Omit<CreateTagRequest, 'table'>,
): Promise<PaimonTagReport> {
  const { name, dryRun } = request
  // It becomes a file's name. Hadoop's paths cannot hold a colon.
  if (name === '' || name !== name.trim() || /[\p{Cc}/\\:]/u.test(name) || name === 'success-file') {
    throw new UsageError(`"${name}" cannot name a Paimon tag: give some text with no slash, colon or outer space`)
  }
  const schema = await schemaForChange(table)
  const history = await readHistory(table)
  const existing = history.tags.find((tag) => tag.name === name)
  const taken = new FirnError(`${table.location} already has a tag "${name}"; --replace moves it`)
  if (existing && request.ifNotExists) return reportOf(table, 'nothing', existing)
  if (existing && !request.replace) throw taken

  const nowMs = clock.now()
  const snapshot = await findSnapshot(table, history, { name: request.snapshot, asOf: request.asOf }, nowMs)
  const retention = retentionFrom(nowMs, request.retainMs ?? defaultRetentionMs(schema))
  const tag = { name, snapshot: { ...snapshot, retention } }
  const warnings = [...checkAutomaticName(schema, history.tags, tag), ...callbackWarnings(schema)]
  if (!dryRun && !(await writeTag(table, { schema, clock, tag, replaced: existing?.snapshot }))) {
    const conflicting = request.ifNotExists && (await table.read('tag', name))
    if (!conflicting) throw taken
    return reportOf(table, 'nothing', { name, snapshot: conflicting })
  }
  const freed = existing && !dryRun ? await freeFiles(table, existing.snapshot) : nothingFreed()
  freed.warnings.push(...warnings)
  return reportOf(table, dryRun ? 'planned' : 'committed', tag, freed)
}

export async function deletePaimonTag(
  table: PaimonTable,
  { name, ifExists, dryRun }: { name: string; ifExists?: boolean; dryRun?: boolean },
): Promise<PaimonTagReport> {
  const schema = await schemaForChange(table)
  const snapshot = /[/\\\0]/.test(name) ? undefined : await table.read('tag', name)
  if (!snapshot) {
    if (ifExists) return reportOf(table, 'nothing')
    throw new FirnError(`${table.location} has no tag "${name}"; \`firn tag list\` shows its tags`)
  }
  if (!dryRun) await removeTag(table, schema, name)
  const freed = await freeFiles(table, snapshot, dryRun ? [name] : undefined)
  freed.warnings.push(...callbackWarnings(schema))
  return reportOf(table, dryRun ? 'planned' : 'committed', { name, snapshot }, freed)
}
