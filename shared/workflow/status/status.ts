// Reports on a stack's tables from its records alone.
import { canonicalLocation } from '../../base/location.ts'
import type { ListableRecords } from '../../base/record-store.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import { describeHistory, type HistoryCost } from '../../maintenance/inspect/history-cost.ts'
import type { RunReport } from '../run.ts'
import { matchesPattern } from '../scope.ts'
import { leaseHolder } from '../state/lease.ts'
import type { OperatorPause } from '../state/operator-pauses.ts'
import { activePause } from '../state/pauses.ts'
import type { LastEvaluation, TableState } from '../state/table-state.ts'
import { type Condition, conditionsOf, iso, type StackFacts } from './conditions.ts'

export interface TableRecord {
  table: string
  state: TableState
}

/** One table of what `firn status --json` prints. Times are ISO. */
export interface TableStatus {
  table: string
  /** Only an `idle` or a `running` table can be healthy. `conditions` explains every other state. */
  state: 'running' | 'paused' | 'failing' | 'left-alone' | 'observed' | 'stale' | 'held' | 'skipped' | 'idle'
  conditions: Condition[]
  needsAttention: boolean
  /** The name of the execution that is under way. */
  runId: string | null
  lastLook: ({ at: string } & Pick<LastEvaluation, 'found' | 'observed'>) | null
  /** Newest first. */
  runs: ({ started: string; ended: string } & Omit<RunReport, 'table' | 'startedMs' | 'endedMs'>)[]
  /** `until` is when a pause ends. */
  skipped: { reason: string; until?: string }[]
  /** Set while a busy table waits for more commits. `until` is the latest that it is evaluated. */
  waiting: { until: string } | null
  /** As of the last time that the stack read the table's metadata. */
  historyCost: HistoryCost | null
}

/** A pause of `firn pause`. */
export interface PauseStatus {
  pattern: string
  /** Patterns that have been resumed since. */
  except: string[]
  since: string
  /** Null where only `firn resume` ends it. */
  until: string | null
}

export function describePause({ pattern, except = [], sinceMs, untilMs }: OperatorPause): PauseStatus {
  return { pattern, except, since: iso(sinceMs), until: untilMs === undefined ? null : iso(untilMs) }
}

export async function readTableRecords(records: ListableRecords): Promise<TableRecord[]> {
  return (await records.list('table'))
    .map(({ subject, value }) => ({
      table: subject,
      state: expectVersion1<TableState>(value, `The table record of ${subject}`),
    }))
    .sort((a, b) => (a.table < b.table ? -1 : 1))
}

/** Matches a table by name. A path-based one matches its location, or the end of its path with dots for slashes. */
export function isNamed(table: string, pattern: string): boolean {
  if (!table.includes('/')) return matchesPattern(pattern.toLowerCase(), table.toLowerCase())
  if (pattern.includes('/')) return matchesPattern(canonicalLocation(pattern), table)
  return matchesPattern(`*.${pattern}`, table.replaceAll('/', '.'))
}

const GRAVEST_FIRST = ['left-alone', 'observed', 'failing', 'stale', 'held', 'skipped'] as const

function stateOf(state: TableState, conditions: Condition[], nowMs: number): TableStatus['state'] {
  const has = (kind: Condition['kind']): boolean => conditions.some((condition) => condition.kind === kind)
  if (has('paused')) return 'paused'
  if (leaseHolder(state, nowMs)) return 'running'
  if (state.damagedFiles && has('failing')) return 'failing'
  if (activePause(state.pauses, nowMs)) return 'paused'
  return GRAVEST_FIRST.find(has) ?? 'idle'
}

function skippedOf(state: TableState, nowMs: number): TableStatus['skipped'] {
  const { lastLook, lastRun, pauses = [], setAside = [] } = state
  const paused = [...pauses, ...setAside]
    .filter(({ untilMs }) => untilMs > nowMs)
    .map(({ partition, reason, untilMs }) => ({
      reason: partition && !reason.startsWith(partition) ? `${partition}: ${reason}` : reason,
      until: iso(untilMs),
    }))
  // An evaluation repeats the pauses that it met, which may have ended. Older records say "set aside".
  const reasons = (lastLook?.reasons ?? []).filter(
    (reason) => !/: (paused|quarantined|set aside) until \d/.test(reason),
  )
  const others = new Set([...reasons, ...(lastRun?.housekeeping?.notes ?? [])])
  return [...paused, ...[...others].map((reason) => ({ reason }))]
}

export function statusOf({ table, state }: TableRecord, nowMs: number, facts: StackFacts = {}): TableStatus {
  const conditions = conditionsOf(table, state, facts, nowMs)
  const { lastLook, lastRun, earlierRuns = [], pace, history } = state
  const isWaiting = pace !== undefined && pace.untilMs > nowMs && !leaseHolder(state, nowMs) && !state.deferred
  const historyCost = history ? describeHistory(history) : null
  return {
    table,
    state: stateOf(state, conditions, nowMs),
    conditions,
    needsAttention: conditions.some(({ needsAttention }) => needsAttention) || historyCost?.warning !== undefined,
    runId: leaseHolder(state, nowMs) ?? null,
    lastLook: lastLook ? { at: iso(lastLook.atMs), found: lastLook.found, observed: lastLook.observed } : null,
    runs: (lastRun ? [lastRun, ...earlierRuns] : []).map(({ table: _, startedMs, endedMs, ...run }) => ({
      started: iso(startedMs),
      ended: iso(endedMs),
      ...run,
    })),
    skipped: skippedOf(state, nowMs),
    waiting: isWaiting ? { until: iso(pace.untilMs) } : null,
    historyCost,
  }
}
