import { messageOf } from '../../base/errors.ts'
import { type Hold, pauseHold } from '../holds.ts'
import { type EvaluationRequest, mergeTriggers } from '../messages.ts'
import type { EvaluationPorts } from '../ports.ts'
import { newRun } from '../run.ts'
import { dottedName } from '../scope.ts'
import { leaseHolder, STARTING_LEASE_MS, withoutLease } from '../state/lease.ts'
import { withoutSmallRuns } from '../state/mitigations.ts'
import { capacityHold } from '../state/run-slots.ts'
import { type LastEvaluation, type TableState, updateTableState } from '../state/table-state.ts'
import { lostSinceMs } from '../state/troubles.ts'
import { type Deferred, defer } from './defer.ts'

export type Start = { outcome: 'started' | 'busy'; runId: string } | Deferred

export function stamped(
  { clock, queue }: EvaluationPorts,
  evaluation: Omit<LastEvaluation, 'atMs' | 'queue'>,
): LastEvaluation {
  return { atMs: clock.now(), queue: queue.address, ...evaluation }
}

/** Applies `change` if no run holds the table. Otherwise records that the evaluation is to be repeated when it ends. */
export function unlessBusy(
  ports: EvaluationPorts,
  request: EvaluationRequest,
  change: (idle: TableState) => TableState,
  ownRunId?: string,
) {
  return updateTableState(ports, request.table, (state) => {
    const holder = leaseHolder(state, ports.clock.now())
    if (!holder) return change(state)
    const owedLook = mergeTriggers(request.trigger, state.owedLook)
    return holder === ownRunId || owedLook === state.owedLook ? state : { ...state, owedLook }
  })
}

/** Starts a run in one call, or says why that failed. For some hours the table's runs are then executions. */
export async function startSmallRun(
  ports: EvaluationPorts,
  request: EvaluationRequest,
  metadataLocation: string,
): Promise<Start | { smallRunFailure: string }> {
  try {
    return await startRun({ ...ports, executions: ports.smallRuns ?? ports.executions }, request, metadataLocation)
  } catch (error) {
    await updateTableState(ports, request.table, (state) => withoutSmallRuns(state, ports.clock.now()))
    return { smallRunFailure: messageOf(error) }
  }
}

/** Takes the table's lease and a slot, and starts a run unless the table is paused. A run with nothing to compact keeps the pending counts in `outlook`. */
export async function startRun(
  ports: EvaluationPorts,
  { table, trigger, format }: EvaluationRequest,
  metadataLocation?: string,
  outlook?: TableState['outlook'],
): Promise<Start> {
  const nowMs = ports.clock.now()
  const run = newRun({ id: newRunId(ports, table), table, trigger, format, startedMs: nowMs })
  const lease = { runId: run.id, untilMs: nowMs + STARTING_LEASE_MS }
  const lastLook = stamped(ports, { metadataLocation, found: 'work' })
  let before: TableState = { version: 1 }
  const take = (idle: TableState): TableState => {
    before = idle
    const lostRunMs = lostSinceMs(idle, nowMs)
    return { ...idle, lostRunMs, lease, lastLook, outlook, owedLook: undefined, deferred: undefined }
  }
  const state = await unlessBusy(ports, run, take, run.id)
  if (state.lease && state.lease.runId !== run.id) return { outcome: 'busy', runId: state.lease.runId }
  const release = () => updateTableState(ports, table, (latest) => withoutLease(latest, run.id))
  let hold: Hold | undefined
  try {
    hold = (await pauseHold(ports, table)) ?? (await capacityHold(ports, run))
    if (!hold) await ports.executions.start(run.id, { run })
  } catch (error) {
    // If it started after all, its first step takes the lease again or gives way.
    await release()
    throw error
  }
  if (!hold) return { outcome: 'started', runId: run.id }
  await release()
  return defer(ports, { table, trigger }, before, hold)
}

/** Makes an id that is a valid execution name: at most 80 characters, from a small alphabet. */
function newRunId({ deployment, random }: EvaluationPorts, table: string): string {
  const name = dottedName(deployment.scope, table).replace(/[^A-Za-z0-9_]+/g, '-')
  return `${name.slice(-43)}-${random.uuid()}`
}
