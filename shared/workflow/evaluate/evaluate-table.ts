import { messageOf, PropertyError, UnsupportedError } from '../../base/errors.ts'
import { loadTable } from '../../iceberg/table.ts'
import { totalSize } from '../../maintenance/compaction/bin-pack.ts'
import { checkChangeable } from '../../maintenance/preconditions/checks.ts'
import { checkOwnFiles } from '../../maintenance/preconditions/other-formats.ts'
import { unlessDropped } from '../dropped.ts'
import { type DuePlan, planDueCompaction } from '../due/compaction.ts'
import { type Findings, findingsOf } from '../due/findings.ts'
import { dueHousekeeping } from '../due/housekeeping.ts'
import { idleSpell } from '../due/idle.ts'
import { hasGathered, paceIn } from '../due/pace.ts'
import { advancePendingCounts } from '../due/pending-counts.ts'
import { type EvaluationRequest, mergeTriggers } from '../messages.ts'
import type { EvaluationPorts } from '../ports.ts'
import { shorten } from '../run.ts'
import { isChosen, placeInWarehouse, warehousesOf } from '../scope.ts'
import { leaseHolder } from '../state/lease.ts'
import { allowsSmallRuns } from '../state/mitigations.ts'
import { activePause } from '../state/pauses.ts'
import { type LastEvaluation, type TableState, updateTableState } from '../state/table-state.ts'
import { indexTable } from './folder-index.ts'
import { type Start, stamped, startRun, startSmallRun, unlessBusy } from './start-run.ts'
import { isAlreadySeen, waitForMore } from './wait.ts'

/** `history` is present where the table was read and no run started. */
export type Evaluation = { history?: Findings['history'] } & (
  | Start
  | { outcome: 'paused' | 'left-alone'; reason: string }
  | { outcome: 'nothing'; reasons: string[] }
  /** What a run would have taken up, in a stack that only observes. */
  | { outcome: 'observed'; groups: number; files: number; bytes: number; chores: string[] }
  /** The table is busy, and too little has gathered to be worth reading it. */
  | { outcome: 'waiting'; untilMs: number }
  | { outcome: 'unchanged' | 'dropped' }
)

/** Starts a run if the table has work due and no run. */
export async function evaluateTable(ports: EvaluationPorts, request: EvaluationRequest): Promise<Evaluation> {
  if (!isChosen(ports.deployment.scope, request.table)) return { outcome: 'left-alone', reason: 'it is not included' }
  try {
    const result = await unlessDropped(evaluateChosenTable(ports, request))
    if (result) return result
  } catch (error) {
    // A retry would mend neither, and would only fill the dead-letter queue.
    const isLasting = error instanceof UnsupportedError || error instanceof PropertyError
    await recordObstacle(ports, request.table, isLasting ? 'left-alone' : 'failed', messageOf(error))
    if (isLasting) return { outcome: 'left-alone', reason: error.message }
    throw error
  }
  await updateTableState(ports, request.table, (state) => (leaseHolder(state, ports.clock.now()) ? state : undefined))
  return { outcome: 'dropped' }
}

/** Goes as far as the state and the pointer allow, and reads the table only if they do not settle it. */
async function evaluateChosenTable(ports: EvaluationPorts, request: EvaluationRequest): Promise<Evaluation> {
  const { table } = request
  const { scope } = ports.deployment
  const state = await unlessBusy(ports, request, (idle) => idle)
  const runId = leaseHolder(state, ports.clock.now())
  if (runId) return { outcome: 'busy', runId }

  const metadataLocation = await ports.catalog.currentLocation(table)
  const pause = activePause(state.pauses, ports.clock.now())
  if (pause) return { outcome: 'paused', reason: pause.reason }
  if (!placeInWarehouse(scope, metadataLocation)) {
    throw new UnsupportedError(`${metadataLocation} is outside ${warehousesOf(scope).join(' and ')}`)
  }
  const trigger = state.pace?.owesSchedule ? 'schedule' : mergeTriggers(request.trigger, state.owedLook)
  if (isAlreadySeen(ports, state, trigger, metadataLocation)) return { outcome: 'unchanged' }
  const untilMs = await waitForMore(ports, request, state, metadataLocation)
  if (untilMs !== undefined) return { outcome: 'waiting', untilMs }
  if (trigger === 'schedule' && !scope.pathBased) await indexTable(ports, { table, metadataLocation })

  const pace = paceIn(ports, state)
  const mayBeSmall = ports.smallRuns !== undefined && allowsSmallRuns(state, ports.clock.now())
  // A small run reads the table and checks it for itself, so a steady stream is read once for each run.
  const isRoutine = mayBeSmall && pace?.expectsSmallRun && hasGathered(pace, metadataLocation)
  if (!isRoutine) return readAndEvaluate(ports, { table, trigger }, state, mayBeSmall)
  const started = await startSmallRun(ports, { table, trigger }, metadataLocation)
  return 'outcome' in started
    ? started
    : { ...(await readAndEvaluate(ports, { table, trigger }, state, false)), ...started }
}

async function readAndEvaluate(
  ports: EvaluationPorts,
  request: EvaluationRequest,
  state: TableState,
  mayBeSmall: boolean,
): Promise<Evaluation> {
  const { observeOnly } = ports.deployment
  const isScheduled = request.trigger === 'schedule'
  const table = await loadTable(ports.catalog, request.table)
  const { metadataLocation } = table
  const known = state.outlook && (await advancePendingCounts(ports, table, state.outlook, isScheduled))
  const { done, burstBytes } = paceIn(ports, state) ?? {}
  const plan: DuePlan = known
    ? { groups: [], leftAlone: [], warnings: [], pendingCounts: known, forPace: { done, burstBytes } }
    : await planDueCompaction(ports, table, state)
  const asksJobs = isScheduled && (plan.groups.length === 0 || observeOnly)
  const jobs = asksJobs ? await dueHousekeeping(ports, table, state) : { due: [], refusals: [] }
  const findings = findingsOf(ports, table, plan, jobs.refusals)
  const isDue = plan.groups.length > 0 || jobs.due.length > 0
  const { history } = findings
  // What is due here is not taken up here, so the next evaluation must read the table for itself.
  const pace =
    isDue && findings.pace ? { ...findings.pace, expectsSmallRun: undefined, done: undefined } : findings.pace
  const save = (changes: Partial<TableState>) =>
    updateTableState(ports, request.table, (latest) =>
      leaseHolder(latest, ports.clock.now()) ? latest : { ...latest, pace, history, ...changes },
    )

  if (isDue) {
    // A table that firn may not change is paced too.
    await (observeOnly ? checkOwnFiles(ports.store, table) : checkChangeable(ports, table)).catch(async (error) => {
      if (error instanceof UnsupportedError) await save({})
      throw error
    })
  }
  if (isDue && !observeOnly) {
    const small = mayBeSmall && plan.isSmall ? await startSmallRun(ports, request, metadataLocation) : undefined
    if (small && 'outcome' in small) return small
    return { ...(await startRun(ports, request, metadataLocation, plan.pendingCounts)), ...small }
  }

  const inputs = plan.groups.flatMap(({ files }) => files)
  const work = { groups: plan.groups.length, files: inputs.length, bytes: totalSize(inputs), chores: jobs.due }
  const seen = { metadataLocation, reasons: reasonsToKeep(findings, state, Boolean(known)) }
  const lastLook = isDue
    ? stamped(ports, { ...seen, found: 'work', observed: work })
    : stamped(ports, {
        ...seen,
        found: 'nothing',
        idle: isScheduled ? idleSpell(ports, table, state, plan) : undefined,
      })
  await save({ lastLook, outlook: plan.pendingCounts, owedLook: undefined })
  return isDue ? { outcome: 'observed', ...work, history } : { outcome: 'nothing', reasons: findings.reasons, history }
}

/** An evaluation by the pending counts cannot tell what is skipped, so the last plan's reasons are kept. */
function reasonsToKeep({ reasons }: Findings, { lastLook }: TableState, wentByCounts: boolean): string[] | undefined {
  return wentByCounts && reasons.length === 0 && lastLook?.found === 'nothing' ? lastLook.reasons : reasons
}

/** Records why an evaluation got nowhere. Only `firn status` reads that, so a failure to write it is ignored. */
async function recordObstacle(
  ports: EvaluationPorts,
  table: string,
  found: LastEvaluation['found'],
  reason: string,
): Promise<void> {
  const lastLook = stamped(ports, { found, reasons: [shorten(reason)] })
  await updateTableState(ports, table, (state) => ({ ...state, lastLook })).catch(() => {})
}
