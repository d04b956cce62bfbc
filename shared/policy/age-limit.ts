import { formatInstant, parseInstant } from '../base/instant.ts'
import { duration, formatDuration, type ValueKind } from '../base/quantities.ts'

export type AgeLimit = { ageMs: number } | { atMs: number }

export const ageLimit: ValueKind<AgeLimit> = {
  takes: 'a length of time, such as 5m or 3d, or a time, such as 2026-01-31T12:00:00Z',
  placeholder: 'duration|time',
  parse(text) {
    const ageMs = duration().parse(text)
    if (ageMs !== undefined) return { ageMs }
    const atMs = parseInstant(text)
    return atMs === undefined ? undefined : { atMs }
  },
}

/** Returns the time before which anything exceeds the age limit. */
export function cutoffOf(limit: AgeLimit, nowMs: number): number {
  return 'atMs' in limit ? limit.atMs : nowMs - limit.ageMs
}

export function describeAgeLimit(limit: AgeLimit): string {
  return 'atMs' in limit ? formatInstant(limit.atMs) : formatDuration(limit.ageMs)
}
