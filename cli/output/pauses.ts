import { plural } from '../../shared/base/quantities.ts'
import type { PauseReport } from '../../shared/workflow/status/pause.ts'
import type { PauseStatus } from '../../shared/workflow/status/status.ts'

export const toMinute = (time: string): string => `${time.slice(0, 16).replace('T', ' ')} UTC`

export function describePauses(pauses: PauseStatus[]): string[] {
  return pauses.map(({ pattern, except, since, until }) => {
    const tables = `${pattern === '*' ? 'every table' : pattern}${except.length > 0 ? ` but ${except.join(', ')}` : ''}`
    return `Paused: ${tables}, since ${toMinute(since)}, until ${until ? toMinute(until) : 'firn resume'}.`
  })
}

export function describePaused({ outcome, tables, pauses }: PauseReport): string[] {
  const count = plural(tables.length, 'table')
  if (outcome === 'planned') return [`Would pause ${count}.`, ...tables.map((table) => `  ${table}`)]
  return [`The stack commits and deletes nothing more in ${count}.`, ...describePauses(pauses)]
}

export function describeResumed({ outcome, tables, pauses }: PauseReport): string[] {
  const count = plural(tables.length, 'table')
  if (outcome === 'planned') return [`Would resume ${count}.`, ...tables.map((table) => `  ${table}`)]
  const done =
    outcome === 'nothing' ? 'No such pause is in force.' : `Resumed ${count}. The stack takes up what is due.`
  return [done, ...describePauses(pauses)]
}
