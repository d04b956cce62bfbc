import { describeHistoryCost } from '../../library/report/costs.ts'
import { plural } from '../../shared/base/quantities.ts'
import type { TableStatus } from '../../shared/workflow/status/status.ts'
import { describeDueWork, describeRun } from './runs.ts'

/** What `firn status --json` prints. */
export interface StatusReport {
  stateTable: string
  /** The tables as they were before any request. */
  tables: TableStatus[]
  /** What `--run-now` asked for. */
  requested?: { tables: string[]; dryRun: boolean }
}

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const

function span(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000))
  const [unit, length] = UNITS.find(([, each]) => seconds >= 2 * each) ?? ['s', 1]
  return `${Math.round(seconds / length)} ${unit}`
}

const FOUND = { nothing: 'nothing was due', work: 'started a run', 'left-alone': 'left it alone', failed: 'FAILED' }

const line = (label: string, text: string) => `  ${label.padEnd(11)}${text}`

function historyLines({ historyCost }: TableStatus): string[] {
  if (!historyCost) return []
  const { advice, warning } = historyCost
  return [
    line('History', describeHistoryCost(historyCost)),
    ...(advice ? [line('', advice)] : []),
    ...(warning ? [line('WARNING', warning)] : []),
  ]
}

function describeTable(status: TableStatus, nowMs: number, brief: boolean) {
  const { table, state, runId, lastLook, runs, skipped, waiting } = status
  const left = (time: string) => span(Date.parse(time) - nowMs)
  const ago = (time: string) => `${span(nowMs - Date.parse(time))} ago`
  const found = lastLook && (lastLook.observed ? describeDueWork(lastLook.observed) : FOUND[lastLook.found])
  const runLines = (brief ? runs.slice(0, 1) : runs).flatMap((run) => [
    line(
      'Run',
      `${ago(run.ended)}, took ${span(Date.parse(run.ended) - Date.parse(run.started))}: ${describeRun(run)}`,
    ),
    ...(run.failure?.split('\n').map((cause) => line('', `FAILED: ${cause}`)) ?? []),
    ...(run.failure === undefined ? [] : [line('', `execution ${run.id}`)]),
  ])
  const skips = skipped.map(({ reason, until }) =>
    until
      ? line('Paused', `for another ${left(until)}: ${reason}`)
      : line(lastLook?.found === 'failed' ? 'Cause' : 'Skipped', reason),
  )
  const shown = brief && skips.length > 3 ? [...skips.slice(0, 2), line('', `and ${skips.length - 2} more`)] : skips
  return [
    `${table}: ${state}${runId ? ` (execution ${runId})` : ''}`,
    line('Evaluated', lastLook ? `${ago(lastLook.at)}: ${found}` : 'never'),
    ...(waiting ? [line('Waiting', `for more commits to gather, at most another ${left(waiting.until)}`)] : []),
    ...runLines,
    ...shown,
    ...historyLines(status),
  ]
}

export function describeStatus({ stateTable, tables, requested }: StatusReport, nowMs: number): string[] {
  const lines = tables.flatMap((table) => describeTable(table, nowMs, tables.length > 1))
  if (!requested) {
    return tables.length > 0 ? lines : [`The stack of ${stateTable} has not evaluated any table yet.`]
  }
  const what = `an evaluation of ${plural(requested.tables.length, 'table')}`
  const done = `Ended any pauses and asked for ${what}. A run starts where work is due.`
  return [...lines, requested.dryRun ? `Would end any pauses and ask for ${what}.` : done]
}
