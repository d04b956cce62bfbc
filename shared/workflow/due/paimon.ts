// A Paimon table's one job in the stack: its automatic tags. The schedule finds these tables by their folders.
import { FirnError } from '../../base/errors.ts'
import { maintainPaimonTable } from '../../maintenance/paimon/automatic.ts'
import { PaimonTable } from '../../paimon/table.ts'
import { tagOptions } from '../../policy/tags.ts'
import { throwIfHeld, windowHold } from '../holds.ts'
import type { StepPorts } from '../ports.ts'
import type { JobResult } from '../run.ts'
import { unlessPaused } from '../state/fence.ts'

async function maintain({ store, clock, deployment }: StepPorts, table: string, dryRun: boolean) {
  // Lambda's zone, stated so that no run warns of it.
  const settings = { [tagOptions.processZone.property]: 'UTC', ...deployment.settings }
  const report = await maintainPaimonTable(new PaimonTable(store, table), clock, {
    dryRun,
    settings,
  })
  return { ...report, refusal: report.skipped.find(({ job }) => job === 'tags')?.reason }
}

/** Says whether a tag is due to be made or removed, or why the table is left alone. */
export async function planPaimonTags(ports: StepPorts, table: string): Promise<{ isDue: boolean; refusal?: string }> {
  const { tags, errors, refusal } = await maintain(ports, table, true)
  if (errors.length > 0) throw new FirnError(errors[0].message)
  return { isDue: tags !== undefined, refusal }
}

export async function paimonWindowHold(ports: StepPorts, table: string) {
  return windowHold(ports, (await new PaimonTable(ports.store, table).schema()).options)
}

/** Makes and removes the tags as one change, since a tag that is cut short could name files that are gone. */
export async function applyPaimonTags(ports: StepPorts, table: string): Promise<JobResult & { errors: string[] }> {
  throwIfHeld(await paimonWindowHold(ports, table))
  const { tags, errors, refusal } = await unlessPaused(ports, table, () => maintain(ports, table, false))
  return {
    counts: { tagsCreated: tags?.created.length ?? 0, refsRemoved: tags?.removed.length ?? 0 },
    warnings: [...(tags?.warnings ?? []), ...(refusal === undefined ? [] : [refusal])],
    errors: errors.map(({ message }) => `tags: ${message}`),
  }
}
