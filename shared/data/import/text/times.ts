// Dates and timestamps in ISO's order, which is the only one that cannot be misread.
import { UsageError } from '../../../base/errors.ts'
import { timeZone, wallTime } from '../../../base/time-zone.ts'
import { epochDayOf } from '../../../iceberg/calendar.ts'

export type TimestampKind = 'timestamp' | 'timestamptz' | 'timestamp_ns' | 'timestamptz_ns'

const DATE = /^(?:([+-]\d{4,7}|\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d{4})(\d\d)(\d\d))(?:[T ](.+))?$/i
const TIME =
  /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,30}))?)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d(?::\d\d)?)?)?$/i
const DAY_SECONDS = 86_400
const DAY_MS = DAY_SECONDS * 1000
const MAX_CACHED_DAYS = 100_000

/** Returns a zone's offset in seconds at a wall time in seconds, or undefined where its clocks skip that time. */
export type OffsetAt = (wallSeconds: number) => number | undefined

const zones = new Map<string, OffsetAt>()

function loadOffsets(name: string): OffsetAt {
  const zone = timeZone.parse(name)
  if (!zone) throw new UsageError(`"${name}" is not ${timeZone.takes}`)
  // Asking the zone takes microseconds, so its offsets before and after each day are kept.
  const days = new Map<number, [number, number]>()
  return (wallSeconds) => {
    const day = Math.floor(wallSeconds / DAY_SECONDS)
    let around = days.get(day)
    if (!around) {
      if (days.size >= MAX_CACHED_DAYS) days.clear()
      around = [zone.offsetMs((day - 1) * DAY_MS) / 1000, zone.offsetMs((day + 2) * DAY_MS) / 1000]
      days.set(day, around)
    }
    if (around[0] === around[1]) return around[0]
    // Like Java, this takes the first of a time that the clocks show twice.
    return around.find((offset) => wallTime(zone, (wallSeconds - offset) * 1000) === wallSeconds * 1000)
  }
}

export function offsetsOf(name: string | undefined): OffsetAt {
  if (name === undefined) return () => 0
  const offsets = zones.get(name) ?? loadOffsets(name)
  zones.set(name, offsets)
  return offsets
}

function partsOf(text: string): { day: number; seconds: number; fraction: string; zone?: string } | undefined {
  const date = DATE.exec(text)
  const time = date && TIME.exec(date[8] ?? '00:00')
  if (!date || !time) return undefined
  const [year, month, dayOfMonth] = (date[1] ? [date[1], date[3], date[4]] : date.slice(5, 8)).map(Number)
  const day = epochDayOf({ year, month, day: dayOfMonth })
  const seconds = Number(time[1]) * 3600 + Number(time[2]) * 60 + Number(time[3] ?? 0)
  return day === undefined ? undefined : { day, seconds, fraction: time[4]?.replace(/0+$/, '') ?? '', zone: time[5] }
}

export function parseDay(text: string): number | { cause: string } {
  const parts = partsOf(text)
  if (!parts) return { cause: 'it is not a date in the form 2025-02-01' }
  if (parts.seconds > 0 || parts.fraction || parts.zone) return { cause: 'it has a time of day' }
  return parts.day === (parts.day | 0) ? parts.day : { cause: 'it is out of range' }
}

export function parseTimestamp(text: string, kind: TimestampKind, zoneName?: string): bigint | { cause: string } {
  const parts = partsOf(text)
  const stated = parts?.zone === undefined ? undefined : timeZone.parse(parts.zone)
  if (!parts || (parts.zone && !stated)) return { cause: 'it is not a time in the form 2025-02-01 13:45:00' }
  const isInstant = kind.startsWith('timestamptz')
  if (stated && !isInstant) return { cause: 'it states a zone, which only the type timestamp takes into account' }
  const places = kind.endsWith('_ns') ? 9 : 6
  if (parts.fraction.length > places) return { cause: `its seconds have more than ${places} decimal places` }
  const wall = parts.day * DAY_SECONDS + parts.seconds
  if (Math.abs(wall) > 8e12) return { cause: 'it is out of range' }
  const offset = stated ? stated.offsetMs(0) / 1000 : offsetsOf(isInstant ? zoneName : undefined)(wall)
  if (offset === undefined) return { cause: `the clocks of ${zoneName} skip that time` }
  const value = BigInt(wall - offset) * 10n ** BigInt(places) + BigInt(parts.fraction.padEnd(places, '0'))
  return BigInt.asIntN(64, value) === value ? value : { cause: 'it is out of range' }
}
