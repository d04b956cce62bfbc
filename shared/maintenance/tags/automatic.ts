import { FirnError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import type { TableUpdate } from '../../iceberg/metadata/updates.ts'
import type { Table } from '../../iceberg/table.ts'
import type { Layers } from '../../policy/option.ts'
import { automaticTagPolicy, tagOptions } from '../../policy/tags.ts'
import { defineJob, type JobRequest } from '../job.ts'
import { commitOrPlan, type Outcome } from '../outcome.ts'
import { planTags, type TagPlan } from './plan.ts'

export interface AutomaticTagsReport extends Outcome {
  table: string
  created: { name: string; snapshotId: string }[]
  removed: TagPlan['remove']
  skipped: TagPlan['skipped']
  warnings: string[]
}

function planOf({ metadata }: Table, layers: Layers, nowMs: number): TagPlan {
  const policy = automaticTagPolicy(metadata.properties, layers)
  return policy ? planTags(metadata, policy, nowMs) : { set: [], remove: [], skipped: [], warnings: [] }
}

function updatesOf({ set, remove }: TagPlan): TableUpdate[] {
  return [
    ...set.map(({ name, ref }) => ({ action: 'set-snapshot-ref', name, ref }) as const),
    ...remove.map(({ name }) => ({ action: 'remove-snapshot-ref', name }) as const),
  ]
}

/** Returns the tags that are due and not yet created. An invalid policy gives none, and the tags job reports it. */
export function pendingTags(table: Table, layers: Layers, nowMs: number): TagPlan['set'] {
  try {
    return planOf(table, layers, nowMs).set
  } catch (error) {
    if (error instanceof FirnError) return []
    throw error
  }
}

const hasUpdates = (plan: TagPlan): boolean => updatesOf(plan).length > 0

/** Creates the tags that are due and removes those past their count or retention, in one commit. Idempotent. */
async function apply(ports: Ports, table: Table, planned: TagPlan, request: JobRequest): Promise<AutomaticTagsReport> {
  let plan = planned
  const report = (outcome: Outcome): AutomaticTagsReport => {
    const { set, remove } = outcome.outcome === 'conflict' ? { set: [], remove: [] } : plan
    const created = set.map(({ name, snapshot }) => ({ name, snapshotId: String(snapshot.id) }))
    return { table: table.name, ...outcome, created, removed: remove, skipped: plan.skipped, warnings: plan.warnings }
  }
  if (!hasUpdates(plan)) return report({ outcome: 'nothing' })
  const outcome = await commitOrPlan(ports, table, request, {
    isIn: (current) => !hasUpdates(planOf(current, request, ports.clock.now())),
    async stage(current) {
      plan = planOf(current, request, ports.clock.now())
      return updatesOf(plan)
    },
  })
  return report(outcome)
}

export const tagsJob = defineJob({
  name: 'tags',
  // Only while a tag is due, so that `maintain` otherwise says nothing of tags.
  isEnabled: (table, layers, nowMs) => hasUpdates(planOf(table, layers, nowMs)),
  whyOff: ({ metadata }, layers) =>
    automaticTagPolicy(metadata.properties, layers)
      ? undefined
      : { cause: 'off', reason: `${tagOptions.mode.property} is none` },
  intervalMs: ({ metadata }, layers) => (automaticTagPolicy(metadata.properties, layers) ? 0 : undefined),
  plan: async ({ clock }, table, request: JobRequest) => planOf(table, request, clock.now()),
  isDue: hasUpdates,
  apply,
  counts: ({ created, removed }) => ({ tagsCreated: created.length, refsRemoved: removed.length }),
})
