import type { LeftAlone } from '../../base/left-alone.ts'
import type { Snapshot, SnapshotRef, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { periodNamed } from '../../policy/periods.ts'
import type { TagPolicy } from '../../policy/tags.ts'
import { candidatesOf } from './candidates.ts'
import { automaticTag, isAutomatic, keptUntil } from './retention.ts'

interface Tag {
  name: string
  ref: SnapshotRef
  snapshot: Snapshot
  /** Undefined for a name outside the present pattern, which the count leaves alone. */
  period: number | undefined
}

export interface TagPlan {
  /** New tags, and batch tags that move. */
  set: Tag[]
  remove: { name: string; reason: string }[]
  /** Periods that get no tag. */
  skipped: LeftAlone[]
  warnings: string[]
}

function automaticTags({ refs, snapshots }: TableMetadata, { schedule }: TagPolicy): Map<string, Tag> {
  const tags = new Map<string, Tag>()
  for (const [name, ref] of refs) {
    const snapshot = snapshots.get(ref.snapshotId)
    if (snapshot && isAutomatic(ref)) tags.set(name, { name, ref, snapshot, period: periodNamed(schedule, name) })
  }
  return tags
}

function oldestFirst(tags: Iterable<Tag>): Tag[] {
  return [...tags].filter(({ period }) => period !== undefined).sort((a, b) => Number(a.period) - Number(b.period))
}

/** Plans the tags to set and remove. Once that is applied, the next plan is empty until time or the table moves. */
export function planTags(metadata: TableMetadata, policy: TagPolicy, nowMs: number): TagPlan {
  const existing = automaticTags(metadata, policy)
  const { candidates, warnings } = candidatesOf(metadata, policy, oldestFirst(existing.values()).at(-1)?.period, nowMs)
  const skipped: TagPlan['skipped'] = []
  const wanted = new Map(existing)
  for (const { name, period, snapshot, dueMs } of candidates) {
    const before = existing.get(name)
    if (!snapshot) skipped.push({ subject: name, reason: 'its snapshot has expired' })
    else if (!before && metadata.refs.has(name))
      skipped.push({ subject: name, reason: "the name is taken by someone's own tag or branch" })
    else if (!before || (snapshot !== before.snapshot && snapshot.timestampMs >= before.snapshot.timestampMs)) {
      const ref = automaticTag(snapshot, dueMs + (policy.retainedMs ?? Number.POSITIVE_INFINITY))
      wanted.set(name, { name, ref, snapshot, period: name === policy.batchName ? undefined : period })
    }
  }

  const remove: TagPlan['remove'] = []
  const drop = ({ name }: Tag, reason: string): void => {
    wanted.delete(name)
    if (existing.has(name)) remove.push({ name, reason })
  }
  for (const tag of wanted.values()) {
    if (keptUntil(tag.snapshot, tag.ref.maxRefAgeMs) < nowMs) drop(tag, 'its retention has ended')
  }
  const counted = oldestFirst(wanted.values())
  for (const tag of counted.slice(0, Math.max(0, counted.length - policy.maxCount))) {
    drop(tag, `tag.num-retained-max is ${policy.maxCount}`)
  }
  return { set: [...wanted.values()].filter((tag) => tag !== existing.get(tag.name)), remove, skipped, warnings }
}
