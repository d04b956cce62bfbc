import { TableNotFoundError } from '../../base/errors.ts'
import type { LeftAlone } from '../../base/left-alone.ts'
import { dataFolder } from '../../iceberg/locations.ts'
import type { Table } from '../../iceberg/table.ts'
import { planTable } from '../../maintenance/compaction/plan.ts'
import type { CompactionPlan } from '../../maintenance/compaction/types.ts'
import type { StepPorts } from '../ports.ts'
import { pathInWarehouse } from '../scope.ts'
import { mitigationRequest } from '../state/mitigations.ts'
import { activePause, pauseNameOf } from '../state/pauses.ts'
import type { TableState } from '../state/table-state.ts'
import { withinBudget } from './budget.ts'
import { type PendingCounts, pendingCountsOf } from './pending-counts.ts'

/**
 * The table's plan, less the partitions that are paused and what the day's budget does not cover. A look and a round
 * both go by it. It has an outlook where nothing is due and nothing was held back.
 */
export async function planDueCompaction(
  ports: StepPorts,
  table: Table,
  state: TableState,
): Promise<CompactionPlan & { outlook?: PendingCounts }> {
  const { settings, scope } = ports.deployment
  const nowMs = ports.clock.now()
  const mitigations = mitigationRequest(state, nowMs)
  const overrides = { ...ports.deployment.overrides, ...mitigations.overrides }
  const { plan, policy, scan, isWaiting } = await planTable(ports, table, {
    settings,
    automatic: true,
    ...mitigations,
    overrides,
  })
  if (plan.groups.length === 0) {
    const holdsNothingBack =
      !isWaiting && Object.keys(mitigations.quarantined ?? {}).length === 0 && !mitigations.overrides
    return { ...plan, outlook: scan && holdsNothingBack ? pendingCountsOf(ports, table, policy, scan) : undefined }
  }
  const folder = dataFolder(table.metadata)
  const reachable = [scope.warehouse, ...(ports.deployment.dataFolders ?? [])]
  if (reachable.every((warehouse) => pathInWarehouse({ ...scope, warehouse }, folder) === undefined)) {
    return {
      ...plan,
      groups: [],
      leftAlone: [{ subject: table.name, reason: `its data goes to ${folder}, outside ${reachable.join(' and ')}` }],
    }
  }

  const heldBack = new Map<string, string>()
  const unpaused = plan.groups.filter((group) => {
    const partition = pauseNameOf(group)
    const pause = activePause(state.pauses, nowMs, partition)
    if (pause)
      heldBack.set(partition || table.name, `paused until ${new Date(pause.untilMs).toISOString()}: ${pause.reason}`)
    return !pause
  })
  const groups = await withinBudget(ports, unpaused)
  if (groups.length < unpaused.length) heldBack.set(table.name, "the stack's byte budget for today is used up")
  const reasons = [...heldBack].map(([subject, reason]): LeftAlone => ({ subject, reason }))
  return { ...plan, groups, leftAlone: [...reasons, ...plan.leftAlone] }
}

/** Undefined if the table has been dropped, which is nobody's failure. */
export async function unlessDropped<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work
  } catch (error) {
    if (error instanceof TableNotFoundError) return undefined
    throw error
  }
}

/** For a step that touches a table's files before it loads the table, if it ever does. False if that has been dropped. */
export async function openFiles({ catalog }: StepPorts, table: string): Promise<boolean> {
  return (await unlessDropped(Promise.resolve(catalog.openFiles?.(table)).then(() => true))) ?? false
}
