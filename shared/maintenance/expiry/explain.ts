// Says why an expiry removes no snapshot.
import { formatDuration, plural } from '../../base/quantities.ts'
import { MAIN_BRANCH, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { writersOf } from '../../iceberg/streaming-writers.ts'
import { cutoffOf, describeAgeLimit } from '../../policy/age-limit.ts'
import { type ExpiryPolicy, expiryOptions as options } from '../../policy/expiry.ts'
import { agesBelow, findRemedy, type Lever, type Overrides, type WhyNothing } from '../why-nothing.ts'
import type { ExpiryPlan } from './plan.ts'

const MAX_NAMED = 3

const ifUnderADay = (age: string) => (age.endsWith('d') ? undefined : 'no query still reads it')

function ageReason({ snapshots, refs }: TableMetadata, { olderThan, automatic }: ExpiryPolicy, nowMs: number) {
  const heads = new Set([...refs.values()].map(({ snapshotId }) => snapshotId))
  const all = [...snapshots.values()].sort((a, b) => a.timestampMs - b.timestampMs)
  const oldest = all.find(({ id }) => !heads.has(id)) ?? all[0]
  const ageMs = Math.max(0, nowMs - oldest.timestampMs)
  const subject = oldest === all[0] ? `of ${plural(all.length, 'snapshot')}` : 'snapshot that no tag or branch names'
  const facts = `the oldest ${subject} is ${formatDuration(ageMs)} old, and older-than is ${describeAgeLimit(olderThan)}`
  if (oldest.timestampMs >= cutoffOf(olderThan, nowMs)) return { ageMs, reason: facts }
  const since = automatic ? 'counting from when each was replaced, ' : ''
  return { ageMs, reason: `${facts}, but ${since}those that nothing else keeps are younger` }
}

function leversOf(metadata: TableMetadata, policy: ExpiryPolicy, nowMs: number): Lever[] {
  const { retainLast, keepFrom, checkpointRetentionMs } = policy
  const count = metadata.snapshots.size
  const { ageMs, reason } = ageReason(metadata, policy, nowMs)
  const writer = [...metadata.snapshots.values()].flatMap(writersOf).at(-1)
  return [
    { option: options.olderThan, values: agesBelow(ageMs), cause: 'too-young', reason, condition: ifUnderADay },
    retainLast > 1 && {
      option: options.retainLast,
      values: [...new Set([Math.min(retainLast, count) - 1, 1])].map(String),
      cause: 'retain-last',
      reason: `the table has ${plural(count, 'snapshot')}, and retain-last is ${retainLast}`,
    },
    writer !== undefined && {
      option: options.checkpointRetentionMs,
      values: agesBelow(checkpointRetentionMs),
      cause: 'checkpoint',
      reason: `a streaming writer's last checkpoint keeps those since, and checkpoint-retention is ${formatDuration(checkpointRetentionMs)}`,
      condition: () => 'that writer will not resume from its checkpoint',
    },
    keepFrom.length > 0 && {
      option: options.keepFrom,
      values: [''],
      cause: 'keep-from',
      reason: `keep-from is ${keepFrom.join(', ')}, which keeps those since`,
      condition: () => 'no reader still needs that position',
    },
  ].filter((lever) => lever !== false)
}

/** Explains what no flag changes. `kept` is from a plan in which the flags keep as little as they can. */
function whyHeld({ refs, snapshots }: TableMetadata, kept: ExpiryPlan['kept']): WhyNothing {
  const named = kept.slice(0, MAX_NAMED).map(({ reason, snapshots: count }) => `${count} by ${reason}`)
  const more = kept.length > MAX_NAMED ? [`and others for ${plural(kept.length - MAX_NAMED, 'more reason')}`] : []
  const reason = `whatever their age, all ${snapshots.size} snapshots are kept: ${[...named, ...more].join(', ')}`
  const headId = refs.get(MAIN_BRANCH)?.snapshotId
  const tag = [...refs].find(([, { type, snapshotId }]) => type === 'tag' && snapshotId !== headId)
  const ruled = [...refs].find(([, ref]) => (ref.minSnapshotsToKeep ?? ref.maxSnapshotAgeMs) !== undefined)
  const advice = [
    tag && `firn tag delete frees a snapshot that only a tag keeps, such as "${tag[0]}".`,
    ruled &&
      `The branch ${ruled[0]} has its own retention, which goes before any flag, and which an engine can change.`,
  ].filter(Boolean)
  return { cause: 'kept', reason, ...(advice.length > 0 && { advice: advice.join(' ') }) }
}

export async function whyNoExpiry(
  metadata: TableMetadata,
  policy: ExpiryPolicy,
  planWith: (overrides: Overrides) => Promise<ExpiryPlan>,
  nowMs: number,
): Promise<WhyNothing> {
  if (metadata.snapshots.size === 0) return { cause: 'empty', reason: 'the table has no snapshots' }
  if (metadata.snapshots.size === 1 && metadata.refs.has(MAIN_BRANCH))
    return { cause: 'only-current', reason: 'its only snapshot is the current one, which never expires' }

  const plans: ExpiryPlan[] = []
  const hasWork = async (overrides: Overrides) => {
    const plan = await planWith(overrides)
    plans.push(plan)
    return plan.snapshots.length > 0
  }
  const words = { command: policy.automatic ? 'maintain' : 'expire', effect: 'expire the oldest' }
  return (await findRemedy(leversOf(metadata, policy, nowMs), hasWork, words)) ?? whyHeld(metadata, plans[0].kept)
}
