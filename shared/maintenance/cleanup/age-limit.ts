import { duration, type ValueKind } from '../../base/quantities.ts'

export type AgeLimit = { ageMs: number } | { atMs: number }

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)\s*(Z|[+-]\d\d:?\d\d)?)?$/i

/** A time with no offset is in UTC. */
function parseTime(text: string): number | undefined {
  const [, date, time = '00:00', offset = 'Z'] = TIME.exec(text.trim()) ?? []
  const atMs = Date.parse(`${date}T${time}${offset}`)
  // Date.parse would take 30 February for a day in March.
  return date && !Number.isNaN(atMs) && new Date(date).toISOString().startsWith(date) ? atMs : undefined
}

export const ageLimit: ValueKind<AgeLimit> = {
  takes: 'a length of time, such as 5m or 3d, or a time, such as 2026-01-31T12:00:00Z',
  placeholder: 'duration|time',
  parse(text) {
    const ageMs = duration().parse(text)
    if (ageMs !== undefined) return { ageMs }
    const atMs = parseTime(text)
    return atMs === undefined ? undefined : { atMs }
  },
}

/** What dates from before this time is over the limit. */
export function cutoffOf(limit: AgeLimit, nowMs: number): number {
  return 'atMs' in limit ? limit.atMs : nowMs - limit.ageMs
}
