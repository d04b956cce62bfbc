// The periods of automatic tags and their names, as Paimon defines them. Independent of the table format.
// A period is identified by the wall time of its start.
import { firstInstantAt, type TimeZone, wallTime } from '../base/time-zone.ts'

const HOUR_MS = 3_600_000

export const PERIOD_NAMES = ['daily', 'hourly', 'two-hours'] as const
export const FORMATTERS = ['with_dashes', 'without_dashes', 'without_dashes_and_spaces'] as const
export type PeriodName = (typeof PERIOD_NAMES)[number]
export type Formatter = (typeof FORMATTERS)[number]

export interface Periods {
  lengthMs: number
  /** A name, with Y, M, D, H and N (minute) in place of its digits. */
  pattern: string
}

export interface Schedule extends Periods {
  /** How long after its end a period closes. */
  delayMs: number
  zone: TimeZone
}

/** The days of batch tags. */
export const BATCH_DAYS: Periods = { lengthMs: 24 * HOUR_MS, pattern: 'batch-write-YYYY-MM-DD' }

/** Returns the periods' length and name pattern. A number is `tag.creation-period-duration` in milliseconds. */
export function periodsOf(period: PeriodName | number, formatter: Formatter): Periods {
  if (typeof period === 'number') return { lengthMs: period, pattern: 'YYYYMMDDHHNN' }
  if (period === 'two-hours') return { lengthMs: 2 * HOUR_MS, pattern: 'YYYY-MM-DD HH' }
  const day = formatter === 'with_dashes' ? 'YYYY-MM-DD' : 'YYYYMMDD'
  if (period === 'daily') return { lengthMs: 24 * HOUR_MS, pattern: day }
  return { lengthMs: HOUR_MS, pattern: formatter === 'without_dashes_and_spaces' ? `${day}HH` : `${day} HH` }
}

const ISO_PATTERN = 'YYYY-MM-DDTHH:NN'
const FIELDS = /YYYY|MM|DD|HH|NN/g

function fieldOf(text: string, pattern: string, field: string): string {
  const at = pattern.indexOf(field)
  return at < 0 ? '00' : text.slice(at, at + field.length)
}

export function periodName({ pattern }: Periods, start: number): string {
  const iso = new Date(start).toISOString()
  return pattern.replace(FIELDS, (field) => fieldOf(iso, ISO_PATTERN, field))
}

/** Parses a name into its period's start. Undefined if it does not fit the pattern or is not a real date. */
export function periodNamed(periods: Periods, name: string): number | undefined {
  const start = Date.parse(`${ISO_PATTERN.replace(FIELDS, (field) => fieldOf(name, periods.pattern, field))}Z`)
  return !Number.isNaN(start) && periodName(periods, start) === name ? start : undefined
}

export function periodAt({ lengthMs, zone }: Periods & { zone: TimeZone }, instantMs: number): number {
  return Math.floor(wallTime(zone, instantMs) / lengthMs) * lengthMs
}

/** Returns the instant at which a period's tag becomes due. */
export function closingTime({ lengthMs, delayMs, zone }: Schedule, start: number): number {
  return firstInstantAt(zone, start + lengthMs + delayMs)
}

/** Returns the last closed period by wall time alone, even if the clocks have just gone back. */
export function closedOnTheClock({ lengthMs, delayMs, zone }: Schedule, instantMs: number): number {
  return (Math.floor((wallTime(zone, instantMs) - delayMs) / lengthMs) - 1) * lengthMs
}

export function lastClosedPeriod(schedule: Schedule, instantMs: number): number {
  const { lengthMs } = schedule
  let start = closedOnTheClock(schedule, instantMs)
  // A period that has closed stays closed when the clocks go back.
  while (closingTime(schedule, start + lengthMs) <= instantMs) start += lengthMs
  return start
}

/** Returns the last `limit` periods after `after` that have closed by an instant, oldest first. */
export function closedPeriods(schedule: Schedule, after: number, instantMs: number, limit: number): number[] {
  const last = lastClosedPeriod(schedule, instantMs)
  const count = Math.max(0, Math.min(limit, Math.ceil((last - after) / schedule.lengthMs)))
  return Array.from({ length: count }, (_, i) => last - (count - 1 - i) * schedule.lengthMs)
}
