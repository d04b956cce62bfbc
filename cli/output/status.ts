import { describeHistoryCost } from '../../library/report/costs.ts'
import { plural } from '../../shared/base/quantities.ts'
import type { StatusReport } from '../../shared/workflow/status/report.ts'
import type { TableStatus } from '../../shared/workflow/status/status.ts'
import { describePauses, toMinute } from './pauses.ts'
import { describeDueWork, describeRun } from './runs.ts'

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

const FOUND = { nothing: 'nothing was due', work: 'work was due', 'left-alone': 'left it alone', failed: 'FAILED' }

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

function conditionLines({ conditions }: TableStatus): string[] {
  return conditions.flatMap(({ kind, reason, since, until, remedy }) => {
    const times = [...(since ? [`since ${toMinute(since)}`] : []), ...(until ? [`until ${toMinute(until)}`] : [])]
    const label = kind[0].toUpperCase() + kind.slice(1).replace('-', ' ')
    return [line(label, times.length > 0 ? `${times.join(', ')}: ${reason}` : reason), line('  To do', remedy)]
  })
}

function summaryOf(tables: TableStatus[]): string {
  const counts = new Map<string, number>()
  for (const { state } of tables) counts.set(state, (counts.get(state) ?? 0) + 1)
  const states = [...counts].map(([state, count]) => `${count} ${state}`).join(', ')
  const needy = tables.filter(({ needsAttention }) => needsAttention).length
  return `${plural(tables.length, 'table')}: ${states}. ${needy || 'None'} ${needy > 1 ? 'need' : 'needs'} attention.`
}

function describeTable(status: TableStatus, nowMs: number, brief: boolean) {
  const { table, state, conditions, runId, lastLook, runs, skipped, waiting } = status
  const left = (time: string) => span(Date.parse(time) - nowMs)
  const ago = (time: string) => `${span(nowMs - Date.parse(time))} ago`
  const found = lastLook && (lastLook.observed ? describeDueWork(lastLook.observed) : FOUND[lastLook.found])
  const runLines = (brief ? runs.slice(0, 1) : runs).flatMap((run) => [
    line(
      'Run',
      `${ago(run.ended)}, took ${span(Date.parse(run.ended) - Date.parse(run.started))}: ${describeRun(run)}`,
    ),
    ...(run.failure?.split('\n').map((cause) => line('', `FAILED: ${cause}`)) ?? []),
    ...(run.stopped === undefined ? [] : [line('', `stopped early: ${run.stopped}`)]),
    ...(run.failure === undefined ? [] : [line('', `execution ${run.id}`)]),
  ])
  const unsaid = skipped.filter(({ reason, until }) => until || !conditions.some((each) => each.reason === reason))
  const skips = unsaid.map(({ reason, until }) =>
    until
      ? line('Paused', `for another ${left(until)}: ${reason}`)
      : line(lastLook?.found === 'failed' ? 'Cause' : 'Skipped', reason),
  )
  const shown = brief && skips.length > 3 ? [...skips.slice(0, 2), line('', `and ${skips.length - 2} more`)] : skips
  return [
    `${table}: ${state}${runId ? ` (execution ${runId})` : ''}`,
    ...conditionLines(status),
    line('Evaluated', lastLook ? `${ago(lastLook.at)}: ${found}` : 'never'),
    ...(waiting ? [line('Waiting', `for more commits to gather, at most another ${left(waiting.until)}`)] : []),
    ...runLines,
    ...shown,
    ...historyLines(status),
  ]
}

export function describeStatus({ stateTable, pauses, tables, needsAttention, requested }: StatusReport, nowMs: number) {
  const lines = [
    ...tables.flatMap((table) => describeTable(table, nowMs, tables.length > 1)),
    ...describePauses(pauses),
    ...(tables.length > 1 ? [summaryOf(tables)] : []),
  ]
  if (!requested) {
    const none = needsAttention
      ? `The stack of ${stateTable} has not evaluated any table yet.`
      : 'Every table is excluded.'
    return tables.length > 0 ? lines : [...lines, none]
  }
  const what = `an evaluation of ${plural(requested.tables.length, 'table')}`
  const done = `Ended any backoff and asked for ${what}. A run starts where work is due and not held.`
  return [...lines, requested.dryRun ? `Would end any backoff and ask for ${what}.` : done]
}
