// A wall time is what a zone's clocks show, counted in milliseconds as if the zone were UTC.
import type { ValueKind } from './quantities.ts'

const DAY_MS = 86_400_000

export interface TimeZone {
  /** Returns the zone's offset from UTC at an instant. */
  offsetMs(instantMs: number): number
}

export const UTC: TimeZone = { offsetMs: () => 0 }

/** The zone of this process, which `TZ` sets. */
export const machineZone: TimeZone = { offsetMs: (instantMs) => -60_000 * new Date(instantMs).getTimezoneOffset() }

export function machineZoneName(): string {
  return new Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC'
}

function parseOffset(text: string): number | undefined {
  const match = /^(?:GMT|UTC|UT)?([+\u2212-])(1[0-8]|0?\d)(?::?([0-5]\d)(?::([0-5]\d))?)?$/i.exec(text)
  if (!match) return /^(GMT|UTC|UT|Z)$/i.test(text) ? 0 : undefined
  const [hours, minutes, seconds] = match.slice(2).map((part) => Number(part ?? 0))
  return (match[1] === '+' ? 1000 : -1000) * (hours * 3600 + minutes * 60 + seconds)
}

function namedZone(name: string): TimeZone | undefined {
  try {
    const format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' })
    return { offsetMs: (instantMs) => parseOffset(format.format(instantMs).replace(/^.*\s/, '')) ?? 0 }
  } catch {
    return undefined
  }
}

/** A time zone, in any spelling that Java's `ZoneId` accepts. */
export const timeZone: ValueKind<TimeZone> = {
  takes: 'a time zone, such as Europe/Berlin, UTC or GMT+08:00',
  placeholder: 'zone',
  parse(text) {
    const fixed = parseOffset(text.trim())
    return fixed === undefined ? namedZone(text.trim()) : { offsetMs: () => fixed }
  },
}

export function wallTime(zone: TimeZone, instantMs: number): number {
  return instantMs + zone.offsetMs(instantMs)
}

/** Returns the first instant at or after a wall time. Daylight saving repeats some wall times and skips others. */
export function firstInstantAt(zone: TimeZone, wallMs: number): number {
  const guesses = [-DAY_MS, DAY_MS].map((away) => wallMs - zone.offsetMs(wallMs + away))
  let [early, late] = [Math.min(...guesses), Math.max(...guesses)]
  if (early === late || wallTime(zone, early) >= wallMs) return early
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2)
    if (wallTime(zone, middle) >= wallMs) late = middle
    else early = middle
  }
  return late
}
