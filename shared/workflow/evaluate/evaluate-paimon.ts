import { TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import { isPaimonTable } from '../../paimon/table.ts'
import { paimonWindowHold, planPaimonTags } from '../due/paimon.ts'
import { type EvaluationRequest, mergeTriggers } from '../messages.ts'
import type { EvaluationPorts } from '../ports.ts'
import { leaseHolder } from '../state/lease.ts'
import { activePause } from '../state/pauses.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'
import { settledState } from '../state/troubles.ts'
import { defer, lastingHold } from './defer.ts'
import type { Evaluation } from './evaluate-table.ts'
import { stamped, startRun } from './start-run.ts'

/** Starts a run if a Paimon table has a tag due. Only the schedule asks, so there is nothing to pace. */
export async function evaluatePaimonTable(
  ports: EvaluationPorts,
  request: EvaluationRequest,
  state: TableState,
): Promise<Evaluation> {
  const { table } = request
  if (!(await isPaimonTable(ports.store, table))) throw new TableNotFoundError(`${table} has been dropped`)
  const pause = activePause(state.pauses, ports.clock.now())
  if (pause) return { outcome: 'paused', reason: pause.reason }
  const hold = await lastingHold(ports, table, state)
  if (hold) return defer(ports, request, state, hold)

  const { isDue, refusal } = await planPaimonTags(ports, table)
  if (refusal !== undefined) throw new UnsupportedError(refusal)
  if (isDue && !ports.deployment.observeOnly) {
    const closed = await paimonWindowHold(ports, table)
    if (closed) return defer(ports, request, state, closed)
    return startRun(ports, { table, trigger: mergeTriggers(request.trigger, state.owedLook), format: 'paimon' })
  }
  const observed = isDue ? { groups: 0, files: 0, bytes: 0, chores: ['tags'] } : undefined
  const lastLook = stamped(ports, { found: isDue ? 'work' : 'nothing', observed })
  await updateTableState(ports, table, (latest) =>
    leaseHolder(latest, ports.clock.now())
      ? latest
      : { ...latest, ...(!isDue && settledState(latest)), lastLook, owedLook: undefined, deferred: undefined },
  )
  return observed ? { outcome: 'observed', ...observed } : { outcome: 'nothing', reasons: [] }
}
