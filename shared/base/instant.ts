import { duration } from './quantities.ts'

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)\s*(Z|[+-]\d\d:?\d\d)?)?$/i

/** Parses an ISO date or time. Without an offset it is UTC, so that it means the same on any machine. */
export function parseInstant(text: string): number | undefined {
  const [, date, time = '00:00', offset = 'Z'] = ISO_TIME.exec(text.trim()) ?? []
  const instantMs = Date.parse(`${date}T${time}${offset.toUpperCase()}`)
  // Date.parse takes 30 February for a day in March.
  return date && !Number.isNaN(instantMs) && new Date(date).toISOString().startsWith(date) ? instantMs : undefined
}

export function formatInstant(instantMs: number): string {
  return new Date(instantMs).toISOString()
}

/** Parses an ISO time, or a duration before `nowMs`. A bare number is refused: it could be either, or an id. */
export function parsePastTime(text: string, nowMs: number): number | undefined {
  const agoMs = /[a-z]\s*$/i.test(text) ? duration().parse(text) : undefined
  return agoMs === undefined ? parseInstant(text) : Math.max(0, nowMs - agoMs)
}
