import { FirnError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { commitChange } from '../../iceberg/commit/commit-loop.ts'
import type { TableUpdate } from '../../iceberg/metadata/updates.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import type { Layers } from '../../policy/option.ts'
import { automaticTagPolicy } from '../../policy/tags.ts'
import { type Outcome, outcomeOf } from '../outcome.ts'
import { checkChangeable } from '../preconditions/checks.ts'
import { planTags, type TagPlan } from './plan.ts'

export interface AutomaticTagsRequest extends Layers {
  table: string
  dryRun?: boolean
}

export interface AutomaticTagsReport extends Outcome {
  table: string
  created: { name: string; snapshotId: string }[]
  removed: TagPlan['remove']
  skipped: TagPlan['skipped']
  warnings: string[]
}

function planOf({ clock }: Ports, { metadata }: Table, layers: Layers): TagPlan {
  const policy = automaticTagPolicy(metadata.properties, layers)
  return policy ? planTags(metadata, policy, clock.now()) : { set: [], remove: [], skipped: [], warnings: [] }
}

function updatesOf({ set, remove }: TagPlan): TableUpdate[] {
  return [
    ...set.map(({ name, ref }) => ({ action: 'set-snapshot-ref', name, ref }) as const),
    ...remove.map(({ name }) => ({ action: 'remove-snapshot-ref', name }) as const),
  ]
}

/** The tags that are due and not yet made. A policy that cannot be read owes none: the tag job reports that. */
export function pendingTags(ports: Ports, table: Table, layers: Layers): TagPlan['set'] {
  try {
    return planOf(ports, table, layers).set
  } catch (error) {
    if (error instanceof FirnError) return []
    throw error
  }
}

/** Reads nothing but the metadata that it is given. */
export async function automaticTagsAreDue(ports: Ports, table: Table, layers: Layers): Promise<boolean> {
  return updatesOf(planOf(ports, table, layers)).length > 0
}

/** Makes the tags that are due and removes those past their count or time, in one commit. Safe to replay. */
export async function applyAutomaticTags(ports: Ports, request: AutomaticTagsRequest): Promise<AutomaticTagsReport> {
  const table = await loadTable(ports.catalog, request.table)
  let plan = planOf(ports, table, request)
  const report = (outcome: Outcome): AutomaticTagsReport => {
    const { set, remove } = outcome.outcome === 'conflict' ? { set: [], remove: [] } : plan
    const created = set.map(({ name, snapshot }) => ({ name, snapshotId: String(snapshot.id) }))
    return { table: table.name, ...outcome, created, removed: remove, skipped: plan.skipped, warnings: plan.warnings }
  }
  if (updatesOf(plan).length === 0) return report({ outcome: 'nothing' })
  if (request.dryRun) return report({ outcome: 'planned' })

  await checkChangeable(ports, table)
  const result = await commitChange(
    ports,
    { name: table.name, uuid: table.metadata.uuid },
    {
      isIn: (current) => updatesOf(planOf(ports, current, request)).length === 0,
      async stage(current) {
        plan = planOf(ports, current, request)
        return updatesOf(plan)
      },
    },
  )
  return report(outcomeOf(result))
}
