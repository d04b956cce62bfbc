import { TableNotFoundError } from '../../base/errors.ts'
import { planCompaction } from '../compaction/plan.ts'
import type { CompactionPlan } from '../compaction/types.ts'
import { activePause, pauseNameOf } from './pauses.ts'
import type { StepPorts } from './ports.ts'
import type { TableState } from './table-state.ts'

/** The table's plan, less the partitions that are paused. A look and a round both go by it. */
export async function planDueCompaction(ports: StepPorts, table: string, state: TableState): Promise<CompactionPlan> {
  const plan = await planCompaction(ports, { table, settings: ports.deployment.settings, automatic: true })
  const nowMs = ports.clock.now()
  const paused = new Map<string, string>()
  const groups = plan.groups.filter((group) => {
    const partition = pauseNameOf(group)
    const pause = activePause(state.pauses, nowMs, partition)
    if (pause) paused.set(partition || table, `paused until ${new Date(pause.untilMs).toISOString()}: ${pause.reason}`)
    return !pause
  })
  return {
    ...plan,
    groups,
    leftAlone: [...[...paused].map(([subject, reason]) => ({ subject, reason })), ...plan.leftAlone],
  }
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
