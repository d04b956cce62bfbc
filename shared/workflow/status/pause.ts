// `firn pause` and `firn resume`. They change one record, which every step reads before it changes a table.
import { FirnError, messageOf, UsageError } from '../../base/errors.ts'
import type { Queue } from '../../base/queue.ts'
import type { ListableRecords } from '../../base/record-store.ts'
import { evaluateMessage } from '../messages.ts'
import { isChosen, isLocation, isMeant, matchesPattern, type Scope } from '../scope.ts'
import { type Changes, changesKey } from '../state/fence.ts'
import { type OperatorPause, pauseOn, readPauses, updatePauses } from '../state/operator-pauses.ts'
import { type RecordPorts, readRecord } from '../state/records.ts'
import { readStackRecord } from '../state/stack-record.ts'
import { describePause, type PauseStatus, readTableRecords } from './status.ts'

type PausePorts = RecordPorts & { records: ListableRecords; signal?: AbortSignal }

export interface PauseRequest {
  patterns: string[]
  forMs?: number
  dryRun?: boolean
  /** Is told of a table whose commit or deletion is being waited for. */
  onWait?(table: string): void
}

/** What `firn pause --json` and `firn resume --json` print. */
export interface PauseReport {
  outcome: 'paused' | 'resumed' | 'planned' | 'nothing'
  /** The tables that this call paused or resumed, among those that the stack has evaluated. */
  tables: string[]
  /** All the pauses that are in force afterwards. */
  pauses: PauseStatus[]
  warnings: string[]
}

const POLL_MS = 500

/** Returns the stack, and the tables that it is known to maintain. */
async function openStack({ records }: PausePorts) {
  const stack = await readStackRecord(records)
  if (!stack) {
    throw new FirnError(
      'no deployed stack that can be paused uses this state table; deploy this release of firn first, since earlier ones ignore a pause',
    )
  }
  const { scope } = stack.deployment
  const known = (await readTableRecords(records)).map(({ table }) => table).filter((table) => isChosen(scope, table))
  return { stack, scope, known }
}

/** Refuses what cannot match a table of a catalog. Its Paimon tables do go by their locations. */
function checkPatterns(patterns: string[], scope: Scope, known: string[]): void {
  for (const pattern of scope.pathBased ? [] : patterns) {
    if (isLocation(pattern) && !known.some((table) => isMeant(scope, pattern, table)))
      throw new UsageError(`${pattern} matches no table; those of a catalog go by their names, such as 'db.*'`)
    if (!/[.*/]/.test(pattern))
      throw new UsageError(`"${pattern}" matches no table; write db.table, or '${pattern}.*' for a database`)
  }
}

/** Waits for the commits and deletions that began before the pause was stored. Any later one sees the pause. */
async function awaitChanges(ports: PausePorts, isPaused: (table: string) => boolean, onWait: PauseRequest['onWait']) {
  const { records, clock, signal } = ports
  for (const { subject: table, value } of await records.list('changes')) {
    if (!isPaused(table)) continue
    const ids = Object.keys((value as Changes).untilMs)
    const isUnderWay = (changes?: Changes): boolean => ids.some((id) => (changes?.untilMs[id] ?? 0) > clock.now())
    for (let changes: Changes | undefined = value as Changes; isUnderWay(changes); ) {
      onWait?.(table)
      await clock.sleep(POLL_MS, signal)
      changes = await readRecord<Changes>(ports, changesKey(table))
    }
  }
}

/** Pauses the tables, and returns once no run can commit to them or delete their files. */
export async function pauseTables(ports: PausePorts, request: PauseRequest): Promise<PauseReport> {
  const { patterns, forMs, dryRun, onWait } = request
  const { scope, known } = await openStack(ports)
  checkPatterns(patterns, scope, known)
  const nowMs = ports.clock.now()
  const untilMs = forMs === undefined ? undefined : nowMs + forMs
  const add = (pauses: OperatorPause[]): OperatorPause[] => [
    ...pauses.filter(({ pattern }) => !patterns.includes(pattern)),
    ...patterns.map((pattern) => {
      const sinceMs = pauses.find((earlier) => earlier.pattern === pattern)?.sinceMs ?? nowMs
      return { pattern, sinceMs, untilMs }
    }),
  ]
  const pauses = dryRun ? add(await readPauses(ports)) : await updatePauses(ports, add)
  const isPaused = (table: string): boolean => patterns.some((pattern) => isMeant(scope, pattern, table))
  if (!dryRun) await awaitChanges(ports, isPaused, onWait)

  const warnings = patterns
    .filter((pattern) => pattern !== '*' && !known.some((table) => isMeant(scope, pattern, table)))
    .map((pattern) => `${pattern} matches none of the tables that the stack has evaluated; check it with firn status`)
  const outcome = dryRun ? 'planned' : 'paused'
  return { outcome, tables: known.filter(isPaused), pauses: pauses.map(describePause), warnings }
}

/** Removes the pauses that a pattern covers, and excepts it from those that it only overlaps. */
function withoutPattern(pauses: OperatorPause[], resumed: string, scope: Scope, tables: string[]): OperatorPause[] {
  const covers = (wide: string, narrow: string): boolean =>
    matchesPattern(wide.toLowerCase(), narrow.toLowerCase()) || isMeant(scope, wide, narrow)
  return pauses
    .filter(({ pattern }) => !covers(resumed, pattern))
    .map((pause) => {
      const { pattern, except = [] } = pause
      const isInBoth = (table: string): boolean => isMeant(scope, pattern, table) && isMeant(scope, resumed, table)
      const overlaps = covers(pattern, resumed) || tables.some(isInBoth)
      return overlaps && !except.includes(resumed) ? { ...pause, except: [...except, resumed] } : pause
    })
}

/** Ends the pauses, and queues an evaluation of each table that waited. */
export async function resumeTables(
  ports: PausePorts & { openQueue(url: string): Promise<Queue> },
  { patterns, dryRun }: Pick<PauseRequest, 'patterns' | 'dryRun'>,
): Promise<PauseReport> {
  const { stack, scope, known } = await openStack(ports)
  const remove = (pauses: OperatorPause[]): OperatorPause[] =>
    patterns.reduce((left, pattern) => withoutPattern(left, pattern, scope, known), pauses)
  const before = await readPauses(ports)
  const isChanged = JSON.stringify(remove(before)) !== JSON.stringify(before)
  const after = dryRun || !isChanged ? remove(before) : await updatePauses(ports, remove)
  const tables = known.filter((table) => pauseOn(before, scope, table) && !pauseOn(after, scope, table))

  const warnings: string[] = []
  if (!dryRun && tables.length > 0) {
    // Every one is asked for, since a run may be stopping at this moment.
    const messages = tables.map((table) => evaluateMessage(table, 'schedule'))
    await (await ports.openQueue(stack.queueUrl)).send(messages, { delaySeconds: 0 }).catch((error) => {
      warnings.push(`the work that waited is taken up only at the next write or schedule: ${messageOf(error)}`)
    })
  }
  const outcome = !isChanged ? 'nothing' : dryRun ? 'planned' : 'resumed'
  return { outcome, tables, pauses: after.map(describePause), warnings }
}
