// Creates and removes automatic tags as a Paimon writer would, for a table whose writers do not.
import type { Clock } from '../../base/clock.ts'
import { messageOf, UnsupportedError } from '../../base/errors.ts'
import { machineZoneName } from '../../base/time-zone.ts'
import type { PaimonTable, Schema, Tag } from '../../paimon/table.ts'
import { callbackOption, isOn, schemaForChange, tagPolicyOf } from '../../policy/paimon.ts'
import { tagOptions } from '../../policy/tags.ts'
import type { MaintenanceReport } from '../maintain.ts'
import type { AutomaticTagsReport } from '../tags/automatic.ts'
import { dueBatchTags, duePeriodTags, latestAutomaticTag, surplusTags } from './due-tags.ts'
import { readHistory, unfinishedRollback } from './find-snapshot.ts'
import { freeFiles } from './free-files.ts'
import { expiryOf, removeTag, retentionFrom, writeTag } from './tag-files.ts'

/** The time that a writer gets to tag its own commit first. It fails if the tag appears while it does so. */
const WRITERS_TURN_MS = 5000

export async function findDueTags(table: PaimonTable, schema: Schema, nowMs: number) {
  const history = await readHistory(table)
  const { ids, tags } = history
  const problem = unfinishedRollback(history)
  if (problem) throw new UnsupportedError(problem)
  const policy = tagPolicyOf(schema)
  if (!policy) return { tags, due: [] }
  const { mode, batchName } = policy
  const named = mode === 'batch' && batchName !== undefined
  const latest = named ? tags.find(({ name }) => name === batchName) : latestAutomaticTag(policy, tags)
  const later = ids.filter((id) => id > (latest?.snapshot.id ?? 0))
  const snapshots = await table.readAll('snapshot', later)
  const due =
    mode === 'batch'
      ? dueBatchTags(policy, snapshots, nowMs)
      : duePeriodTags(policy, tags, snapshots, isOn(schema, 'tag.automatic-completion'))
  return { tags, due }
}

async function afterWritersTurn(table: PaimonTable, schema: Schema, clock: Clock) {
  const first = await findDueTags(table, schema, clock.now())
  const newest = first.due.at(-1)?.snapshot
  const waitMs = newest ? Math.min(WRITERS_TURN_MS, newest.timeMs + WRITERS_TURN_MS - clock.now()) : 0
  if (!newest || waitMs <= 0) return first
  await clock.sleep(waitMs)
  const { tags, due } = await findDueTags(table, schema, clock.now())
  return { tags, due: due.filter(({ snapshot }) => snapshot.id <= newest.id) }
}

interface Request {
  dryRun?: boolean
  /** The stack's settings. The table's options override them. */
  settings?: Record<string, string>
}

async function applyTags(table: PaimonTable, clock: Clock, request: Request, report: AutomaticTagsReport) {
  const { dryRun = false, settings = {} } = request
  const stated = await schemaForChange(table)
  const schema = { ...stated, options: new Map([...Object.entries(settings), ...stated.options]) }
  if (!isOn(schema, 'firn.enabled', true)) throw new UnsupportedError('firn.enabled is false')
  const callback = callbackOption(schema)
  if (callback) throw new UnsupportedError(`${callback} is set, and a tag that firn made would never reach it`)
  const policy = tagPolicyOf(schema)
  const { tags, due } = await (dryRun
    ? findDueTags(table, schema, clock.now())
    : afterWritersTurn(table, schema, clock))
  const current = new Map(tags.map((tag) => [tag.name, tag]))
  const free = async ({ snapshot }: Tag): Promise<void> => {
    const { warnings, failures, leftAlone } = await freeFiles(table, snapshot)
    const kept = [...failures, ...leftAlone]
    report.warnings.push(...warnings)
    if (kept.length > 0)
      report.warnings.push(`${kept.length} unused files stay, such as ${kept[0].file}: ${kept[0].reason}`)
  }
  const remove = async (tag: Tag, reason: string): Promise<void> => {
    if (!dryRun) await removeTag(table, schema, tag.name).then(() => free(tag))
    current.delete(tag.name)
    report.removed.push({ name: tag.name, reason })
  }

  // Before any tag is made, so that one with a short life is not removed by the run that makes it.
  const nowMs = clock.now()
  const expired = isOn(schema, 'tag.time-expire-enabled', true) ? tags.filter((tag) => expiryOf(tag) < nowMs) : []
  for (const { name, snapshot } of due) {
    const tag = { name, snapshot: { ...snapshot, retention: retentionFrom(clock.now(), policy?.retainedMs) } }
    const moved = current.get(name)
    if (dryRun || (await writeTag(table, { schema, clock, tag, replaced: moved?.snapshot }))) {
      report.created.push({ name, snapshotId: String(snapshot.id) })
    }
    current.delete(name)
    current.set(name, tag)
    if (moved && !dryRun) await free(moved)
  }
  if (policy && report.created.length > 0) {
    for (const tag of surplusTags(policy, [...current.values()])) await remove(tag, 'tag.num-retained-max is reached')
    const { property } = tagOptions.processZone
    if (policy.mode !== 'watermark' && !schema.options.has(property)) {
      report.warnings.push(
        `periods are in this machine's zone, ${machineZoneName()}; set ${property} so that all writers agree`,
      )
    }
  }
  for (const tag of expired) if (current.get(tag.name) === tag) await remove(tag, 'its retention has ended')
}

/** Maintains a Paimon table's tags for `maintain`, `watch` and the stack. It never throws: a failure is in the report. */
export async function maintainPaimonTable(
  table: PaimonTable,
  clock: Clock,
  request: Request,
): Promise<MaintenanceReport & { format: 'paimon' }> {
  const { location } = table
  const tags: AutomaticTagsReport = {
    table: location,
    outcome: 'nothing',
    created: [],
    removed: [],
    skipped: [],
    warnings: [],
  }
  const skipped: MaintenanceReport['skipped'] = [{ reason: 'on a Paimon table, firn maintains only the tags' }]
  const errors: MaintenanceReport['errors'] = []
  await applyTags(table, clock, request, tags).catch((error) => {
    if (error instanceof UnsupportedError) skipped.push({ job: 'tags', reason: error.message })
    else errors.push({ job: 'tags', message: messageOf(error) })
  })
  const isChanged = tags.created.length + tags.removed.length > 0
  if (isChanged) tags.outcome = request.dryRun ? 'planned' : 'committed'
  const outcome = errors.length > 0 ? 'failed' : 'done'
  return { table: location, format: 'paimon', outcome, errors, skipped, tags: isChanged ? tags : undefined }
}
