// Says why a table is not simply healthy: what is the matter, since when, and what to do.
import { isChosen, type Scope } from '../scope.ts'
import { leaseHolder } from '../state/lease.ts'
import { type OperatorPause, pauseOn } from '../state/operator-pauses.ts'
import type { StackRecord } from '../state/stack-record.ts'
import type { TableState } from '../state/table-state.ts'
import { lostSinceMs, runsCutShort, type Trouble, troublesOf } from '../state/troubles.ts'

export interface Condition {
  kind: Trouble | 'paused' | 'stale'
  reason: string
  /** Null where the stack has not recorded it. */
  since: string | null
  /** When it ends by itself, or is next tried. */
  until?: string
  remedy: string
  /** False for what the operator chose, and for a wait that is still routine. `status --check` goes by this. */
  needsAttention: boolean
}

/** What is known of the stack as a whole. A stack of the first release has no record. */
export interface StackFacts {
  stack?: StackRecord
  pauses?: OperatorPause[]
}

type Found = Omit<Condition, 'since' | 'until'> & { sinceMs?: number; untilMs?: number }

const HOUR_MS = 3_600_000
const DAY_MS = 24 * HOUR_MS
/** A window, the budget and the wait for a branch all end within a day. */
const ROUTINE_WAIT_MS = DAY_MS + HOUR_MS
const RUN_NOW = 'firn status TABLE --run-now'

export const iso = (ms: number): string => new Date(ms).toISOString()

/** Returns the longest time between two firings of an EventBridge schedule. For `cron`, it is an upper bound. */
function periodOf(schedule: string): number {
  const rate = /^rate\(\s*(\d+)\s+(minute|hour|day)/.exec(schedule)
  if (rate) return Number(rate[1]) * { minute: 60_000, hour: HOUR_MS, day: DAY_MS }[rate[2] as 'day']
  const [, hours, ...days] = schedule.slice('cron('.length, -1).trim().split(/\s+/)
  const [anyDay, anyMonth, anyWeekday] = days.map((field) => field === '*' || field === '?')
  if (!anyMonth) return 366 * DAY_MS
  if (!anyDay || /[#L]/.test(days[2])) return 35 * DAY_MS
  return anyWeekday ? (hours === '*' ? HOUR_MS : DAY_MS) : 7 * DAY_MS
}

/** A table is overdue once it has missed two schedules. The stack notes a visit at most hourly, hence the floor. */
function overdueAfterMs({ stack }: StackFacts): number {
  return 2 * Math.max(periodOf(stack?.schedule ?? 'rate(1 hour)'), HOUR_MS) + HOUR_MS
}

function staleness(state: TableState, facts: StackFacts, nowMs: number): Found | undefined {
  const { checkedMs = 0, lastLook, lastRun, deferred } = state
  const sinceMs = Math.max(checkedMs, lastLook?.atMs ?? 0, lastRun?.endedMs ?? 0, deferred?.sinceMs ?? 0)
  if (sinceMs === 0 || leaseHolder(state, nowMs) || nowMs - sinceMs <= overdueAfterMs(facts)) return undefined
  const reason = 'the stack has not evaluated it for too long, so what is shown may be out of date'
  return { kind: 'stale', reason, sinceMs, remedy: `Try ${RUN_NOW}, and then firn doctor`, needsAttention: true }
}

function lostRuns(state: TableState, nowMs: number): Found | undefined {
  const sinceMs = lostSinceMs(state, nowMs)
  if (sinceMs === undefined) return undefined
  const reason = 'a run ended without a report: it was aborted, or its functions could not start or were denied'
  return { kind: 'failing', reason, sinceMs, remedy: `Run firn doctor, and then try ${RUN_NOW}`, needsAttention: true }
}

function deferral(state: TableState, facts: StackFacts, nowMs: number): Found | undefined {
  const { deferred } = state
  if (!deferred) return undefined
  const { cause, reason, sinceMs, untilMs } = deferred
  const held = { kind: 'held', sinceMs, needsAttention: nowMs - sinceMs > ROUTINE_WAIT_MS } as const
  const cutShort = runsCutShort(state)
  if (cause === 'window' && cutShort.length > 1 && cutShort[0] === state.lastRun) {
    return {
      ...held,
      reason: `${reason}, and closed before ${cutShort.length} of its last runs could commit`,
      sinceMs: cutShort[cutShort.length - 1].startedMs,
      untilMs,
      remedy: 'Widen the window, or lower firn.compaction.max-file-group-size-bytes',
      needsAttention: true,
    }
  }
  if (cause === 'window')
    return {
      ...held,
      reason,
      untilMs,
      remedy: 'Wait for the window, or change it with firn set TABLE firn.window=HOURS',
    }
  if (cause === 'pause') {
    const remedy = `It is evaluated shortly; if not, try ${RUN_NOW}`
    return { ...held, reason: 'its pause has ended', remedy, needsAttention: false }
  }
  const remedy = 'Wait, or raise maxRuns if the Lambda concurrency quota has room'
  return { ...held, reason, remedy, needsAttention: nowMs - sinceMs > overdueAfterMs(facts) }
}

function describeTrouble(kind: Trouble, state: TableState, nowMs: number): Found {
  const { lastLook, lastRun, damagedFiles } = state
  const sinceMs = state.sinceMs?.[kind]
  const [reason = 'no reason was recorded'] = [...(lastLook?.reasons ?? []), ...(lastRun?.housekeeping?.notes ?? [])]
  const found = { kind, reason, sinceMs, needsAttention: true }
  switch (kind) {
    case 'failing': {
      const cause = lastLook?.found === 'failed' ? reason : lastRun?.failure?.split('\n')[0]
      const remedy = `Mend the cause, which firn doctor may name, and then try ${RUN_NOW}`
      const lastMs = lastLook?.found === 'failed' ? lastLook.atMs : lastRun?.endedMs
      return { ...found, reason: cause ?? `${damagedFiles} live files are damaged`, sinceMs: sinceMs ?? lastMs, remedy }
    }
    case 'left-alone':
      return lastLook?.restraint === 'disabled'
        ? { ...found, remedy: 'firn policy TABLE shows what turns it off', needsAttention: false }
        : { ...found, remedy: "Mend the cause, or add the table to the stack's exclude" }
    case 'held': {
      const remedy =
        lastLook?.restraint === 'budget'
          ? 'Wait for the next day, or raise dailyBytes'
          : 'Wait, or change firn.writers.*'
      return { ...found, remedy, needsAttention: nowMs - (sinceMs ?? nowMs) > ROUTINE_WAIT_MS }
    }
    case 'skipped':
      return { ...found, remedy: 'The rest is maintained. firn inspect TABLE shows all that is skipped, and why' }
    case 'observed': {
      const remedy = 'Deploy without observeOnly'
      return { ...found, reason: 'work is due, and the stack only observes', remedy, needsAttention: false }
    }
  }
}

function backoffs({ pauses = [], setAside = [] }: TableState, sinceMs: number | undefined, nowMs: number): Found[] {
  const [longest] = [...pauses, ...setAside].sort((a, b) => b.untilMs - a.untilMs)
  if (!longest || longest.untilMs <= nowMs) return []
  const reason = `work that got nowhere is not tried again yet: ${longest.reason}`
  const remedy = `Mend the cause; ${RUN_NOW} ends the wait`
  return [{ kind: 'skipped', reason, sinceMs, untilMs: longest.untilMs, remedy, needsAttention: true }]
}

/** A stack of the first release does not say which tables it has, and cannot be paused. */
function operatorsChoice(table: string, scope: Scope | undefined, pauses: OperatorPause[]): Found | undefined {
  if (!scope) return undefined
  if (!isChosen(scope, table)) {
    const remedy = "Change the stack's include or exclude"
    return { kind: 'left-alone', reason: 'the stack no longer includes it', remedy, needsAttention: false }
  }
  const pause = pauseOn(pauses, scope, table)
  if (!pause) return undefined
  const { pattern, sinceMs, untilMs } = pause
  const remedy = `firn resume '${pattern}'`
  return { kind: 'paused', reason: `by firn pause '${pattern}'`, sinceMs, untilMs, remedy, needsAttention: true }
}

/** Lists all that is the matter with a table. It is healthy only if there is nothing. */
export function conditionsOf(table: string, state: TableState, facts: StackFacts, nowMs: number): Condition[] {
  const choice = operatorsChoice(table, facts.stack?.deployment.scope, facts.pauses ?? [])
  const troubles = troublesOf(state).map((kind) => describeTrouble(kind, state, nowMs))
  const isExplained = troubles.some(({ kind }) => kind === 'failing' || kind === 'skipped')
  const found =
    choice?.kind === 'left-alone'
      ? [choice]
      : [
          choice,
          ...troubles,
          lostRuns(state, nowMs),
          ...(isExplained ? [] : backoffs(state, state.lastRun?.endedMs, nowMs)),
          staleness(state, facts, nowMs),
          choice ? undefined : deferral(state, facts, nowMs),
        ]
  return found.flatMap((each) => {
    if (!each) return []
    const { kind, reason, sinceMs, untilMs, remedy, needsAttention } = each
    const times = {
      since: sinceMs === undefined ? null : iso(sinceMs),
      until: untilMs === undefined ? undefined : iso(untilMs),
    }
    return [{ kind, reason, ...times, remedy: remedy.replaceAll('TABLE', () => table), needsAttention }]
  })
}
