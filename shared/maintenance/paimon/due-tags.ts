// Chooses the automatic tags that Paimon's writer would make and remove. Any other choice could make that writer fail.
import type { Snapshot } from '../../paimon/snapshot.ts'
import type { Tag } from '../../paimon/table.ts'
import { periodOfTag } from '../../policy/paimon.ts'
import { closedOnTheClock, periodAt, periodName } from '../../policy/periods.ts'
import type { TagPolicy } from '../../policy/tags.ts'

const LAST_NAMED_MS = Date.UTC(9999, 0)

/** Returns the automatic tag of the latest period, from which Paimon continues. */
export function latestAutomaticTag(policy: TagPolicy, tags: Tag[]): (Tag & { period: number }) | undefined {
  const automatic = tags.flatMap((tag) => {
    const period = periodOfTag(policy, tag.name)
    return period === undefined ? [] : [{ ...tag, period }]
  })
  return automatic.sort((a, b) => a.period - b.period).at(-1)
}

/** Returns the tags due on `snapshots`, which follow the latest automatic tag. `complete` skips no period. */
export function duePeriodTags(policy: TagPolicy, tags: Tag[], snapshots: Snapshot[], complete: boolean): Tag[] {
  const { schedule } = policy
  const taken = new Set(
    tags.filter(({ name }) => periodOfTag(policy, name) !== undefined).map((tag) => tag.snapshot.id),
  )
  let last = latestAutomaticTag(policy, tags)?.period
  const due: Tag[] = []
  for (const snapshot of snapshots) {
    const timeMs = policy.mode === 'watermark' ? snapshot.watermarkMs : snapshot.timeMs
    if (timeMs === undefined || timeMs < 0 || timeMs > LAST_NAMED_MS || taken.has(snapshot.id)) continue
    if (last !== undefined && closedOnTheClock(schedule, timeMs) < last + schedule.lengthMs) continue
    // The delay decides when a tag is due, but has no part in its name.
    last = complete && last !== undefined ? last + schedule.lengthMs : periodAt(schedule, timeMs) - schedule.lengthMs
    due.push({ name: periodName(schedule, last), snapshot })
  }
  return due
}

/** Returns the batch tag due on `snapshots`, which follow the latest one. Compaction alone is no batch. */
export function dueBatchTags(policy: TagPolicy, snapshots: Snapshot[], nowMs: number): Tag[] {
  const { schedule, batchName, retainedMs = Number.POSITIVE_INFINITY } = policy
  const snapshot = snapshots.at(-1)
  const hasWrite = snapshots.some(({ commitKind }) => commitKind === 'APPEND' || commitKind === 'OVERWRITE')
  // A tag that has had its time is not made again.
  if (!snapshot || !hasWrite || snapshot.timeMs + retainedMs < nowMs) return []
  return [{ name: batchName ?? periodName(schedule, periodAt(schedule, snapshot.timeMs)), snapshot }]
}

/** Returns the oldest automatic tags beyond `tag.num-retained-max`. `tags` are in snapshot order. */
export function surplusTags(policy: TagPolicy, tags: Tag[]): Tag[] {
  const automatic = tags.filter(({ name }) => periodOfTag(policy, name) !== undefined)
  return automatic.slice(0, Math.max(0, automatic.length - policy.maxCount))
}
