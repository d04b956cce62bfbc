import type { LeftAlone } from '../../base/left-alone.ts'
import { dataFolder } from '../../iceberg/locations.ts'
import type { Table } from '../../iceberg/table.ts'
import { compactionJob } from '../../maintenance/compaction/run.ts'
import type { CompactionPlan } from '../../maintenance/compaction/types.ts'
import type { StepPorts } from '../ports.ts'
import { pathInWarehouse } from '../scope.ts'
import { mitigationRequest } from '../state/mitigations.ts'
import { activePause, pauseNameOf } from '../state/pauses.ts'
import type { TableState } from '../state/table-state.ts'
import { withinBudget } from './budget.ts'
import { type PendingCounts, pendingCountsOf } from './pending-counts.ts'

/**
 * Plans compaction for an evaluation or a round, without paused partitions and within the day's budget. The plan comes
 * with pending counts where nothing is due and nothing was held back.
 */
export async function planDueCompaction(
  ports: StepPorts,
  table: Table,
  state: TableState,
): Promise<CompactionPlan & { pendingCounts?: PendingCounts }> {
  const { settings, scope } = ports.deployment
  const nowMs = ports.clock.now()
  const mitigations = mitigationRequest(state, nowMs)
  const overrides = { ...ports.deployment.overrides, ...mitigations.overrides }
  const request = { table: table.name, settings, automatic: true, ...mitigations, overrides }
  const planned = await compactionJob.plan(ports, table, request)
  const { plan, policy, scan, isWaiting } = planned
  if (!compactionJob.isDue(planned)) {
    const holdsNothingBack =
      !isWaiting && Object.keys(mitigations.quarantined ?? {}).length === 0 && !mitigations.overrides
    return scan && holdsNothingBack ? { ...plan, pendingCounts: pendingCountsOf(ports, table, policy, scan) } : plan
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
