import { messageOf, PropertyError, UnsupportedError } from '../../base/errors.ts'
import { loadTable } from '../../iceberg/table.ts'
import { totalSize } from '../../maintenance/compaction/bin-pack.ts'
import { checkChangeable } from '../../maintenance/preconditions/checks.ts'
import { checkOwnFiles } from '../../maintenance/preconditions/other-formats.ts'
import { unlessDropped } from '../dropped.ts'
import { planDueCompaction } from '../due/compaction.ts'
import { dueHousekeeping } from '../due/housekeeping.ts'
import { advancePendingCounts, type PendingCounts } from '../due/pending-counts.ts'
import { type EvaluateMessage, mergeTriggers, type Trigger } from '../messages.ts'
import type { EvaluationPorts } from '../ports.ts'
import { newRun, shorten } from '../run.ts'
import { dottedName, isChosen, pathInWarehouse } from '../scope.ts'
import { leaseHolder, STARTING_LEASE_MS, withoutLease } from '../state/lease.ts'
import { activePause } from '../state/pauses.ts'
import { type LastEvaluation, type TableState, updateTableState } from '../state/table-state.ts'
import { indexTable } from './folder-index.ts'

type Request = Pick<EvaluateMessage, 'table' | 'trigger'>

export type Evaluation =
  | { outcome: 'started' | 'busy'; runId: string }
  | { outcome: 'paused' | 'left-alone'; reason: string }
  | { outcome: 'nothing'; reasons: string[] }
  /** What a run would have taken up, in a stack that only observes. */
  | { outcome: 'observed'; groups: number; files: number; bytes: number; chores: string[] }
  | { outcome: 'unchanged' | 'dropped' }

const MAX_REASONS_LOGGED = 5

/** Starts a run if the table has work due and no run. */
export async function evaluateTable(ports: EvaluationPorts, request: Request): Promise<Evaluation> {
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

async function evaluateChosenTable(ports: EvaluationPorts, request: Request): Promise<Evaluation> {
  const { table } = request
  const { scope } = ports.deployment
  const state = await unlessBusy(ports, request, (idle) => idle)
  const runId = leaseHolder(state, ports.clock.now())
  if (runId) return { outcome: 'busy', runId }

  const metadataLocation = await ports.catalog.currentLocation(table)
  const pause = activePause(state.pauses, ports.clock.now())
  if (pause) return { outcome: 'paused', reason: pause.reason }
  if (pathInWarehouse(scope, metadataLocation) === undefined) {
    throw new UnsupportedError(`${metadataLocation} is outside ${scope.warehouse}`)
  }
  const trigger = mergeTriggers(request.trigger, state.owedLook)
  if (trigger === 'schedule' && !scope.pathBased) await indexTable(ports, { table, metadataLocation })
  if (isAlreadySeen(state, trigger, metadataLocation)) return { outcome: 'unchanged' }

  const loaded = await loadTable(ports.catalog, table)
  const known = state.outlook && (await advancePendingCounts(ports, loaded, state.outlook, trigger === 'schedule'))
  const plan = known
    ? { groups: [], leftAlone: [], warnings: [], pendingCounts: known }
    : await planDueCompaction(ports, loaded, state)
  const { observeOnly } = ports.deployment
  const asksJobs = trigger === 'schedule' && (plan.groups.length === 0 || observeOnly)
  const jobs = asksJobs ? await dueHousekeeping(ports, loaded, state) : { due: [], refusals: [] }
  const isDue = plan.groups.length > 0 || jobs.due.length > 0
  if (isDue && !observeOnly) {
    await checkChangeable(ports, loaded)
    return startRun(ports, { table, trigger }, metadataLocation, plan.pendingCounts)
  }
  if (isDue) await checkOwnFiles(ports.store, loaded)

  const skipped = [
    ...plan.warnings,
    ...jobs.refusals,
    ...plan.leftAlone.map(({ subject, reason }) => `${subject}: ${reason}`),
  ]
  const reasons = skipped.slice(0, MAX_REASONS_LOGGED).map(shorten)
  const inputs = plan.groups.flatMap(({ files }) => files)
  const work = { groups: plan.groups.length, files: inputs.length, bytes: totalSize(inputs), chores: jobs.due }
  // An evaluation by the pending counts cannot tell what is skipped, so the last plan's reasons are kept.
  const keepsReasons = known && reasons.length === 0 && state.lastLook?.found === 'nothing'
  const seen = { metadataLocation, reasons: keepsReasons ? state.lastLook?.reasons : reasons }
  const lastLook = stamped(ports, isDue ? { ...seen, found: 'work', observed: work } : { ...seen, found: 'nothing' })
  await updateTableState(ports, table, (latest) =>
    leaseHolder(latest, ports.clock.now())
      ? latest
      : { ...latest, lastLook, outlook: plan.pendingCounts, owedLook: undefined },
  )
  return isDue ? { outcome: 'observed', ...work } : { outcome: 'nothing', reasons }
}

function stamped(
  { clock, queue }: EvaluationPorts,
  evaluation: Omit<LastEvaluation, 'atMs' | 'queue'>,
): LastEvaluation {
  return { atMs: clock.now(), queue: queue.address, ...evaluation }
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

/** Returns whether this version was already found idle. The schedule plans anyway, as time and settings move on. */
function isAlreadySeen({ lastLook }: TableState, trigger: Trigger, metadataLocation: string): boolean {
  return trigger === 'write' && lastLook?.found === 'nothing' && lastLook.metadataLocation === metadataLocation
}

async function startRun(
  ports: EvaluationPorts,
  request: Request,
  metadataLocation: string,
  outlook: PendingCounts | undefined,
): Promise<Evaluation> {
  const nowMs = ports.clock.now()
  const run = newRun({ id: newRunId(ports, request.table), ...request, startedMs: nowMs })
  const lease = { runId: run.id, untilMs: nowMs + STARTING_LEASE_MS }
  const lastLook = stamped(ports, { metadataLocation, found: 'work' })
  const state = await unlessBusy(
    ports,
    request,
    (idle) => ({ ...idle, lease, lastLook, outlook, owedLook: undefined }),
    run.id,
  )
  if (state.lease && state.lease.runId !== run.id) return { outcome: 'busy', runId: state.lease.runId }
  try {
    await ports.executions.start(run.id, { run })
  } catch (error) {
    // If it started after all, its first step takes the lease again or gives way.
    await updateTableState(ports, request.table, (latest) => withoutLease(latest, run.id))
    throw error
  }
  return { outcome: 'started', runId: run.id }
}

/** Applies `change` if no run holds the table. Otherwise records that the evaluation is to be repeated when it ends. */
function unlessBusy(
  ports: EvaluationPorts,
  request: Request,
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

/** Makes an id that is a valid execution name: at most 80 characters, from a small alphabet. */
function newRunId({ deployment, random }: EvaluationPorts, table: string): string {
  const name = dottedName(deployment.scope, table).replace(/[^A-Za-z0-9_]+/g, '-')
  return `${name.slice(-43)}-${random.uuid()}`
}
