// The hours of the day in which unattended runs may commit, such as `22:00-05:00 Europe/Berlin`.
import type { ValueKind } from '../base/quantities.ts'
import { firstInstantAt, type TimeZone, timeZone, UTC, wallTime } from '../base/time-zone.ts'

const MINUTE_MS = 60_000
const DAY_MS = 86_400_000

export interface Window {
  /** As it was stated. */
  text: string
  /** Wall times since midnight. One that runs past midnight ends after more than a day. */
  spans: { fromMs: number; toMs: number }[]
  zone: TimeZone
}

export const ALWAYS: Window = { text: 'always', spans: [{ fromMs: 0, toMs: DAY_MS }], zone: UTC }

const TIME = String.raw`(?:[01]?\d|2[0-3]):[0-5]\d|24:00`
const SPAN = new RegExp(String.raw`^\s*(${TIME})\s*[-\u2013\u2014]\s*(${TIME})(?:\s+(\S+))?\s*$`)

function sinceMidnight(time: string): number {
  const [hours, minutes] = time.split(':').map(Number)
  return (hours * 60 + minutes) * MINUTE_MS
}

export const dailyWindow: ValueKind<Window> = {
  takes:
    'always, or hours with a time zone at the end, such as "01:00-05:00 Europe/Berlin" or "22:00-02:00, 12:00-13:00 UTC"',
  placeholder: 'hours',
  parse(text) {
    if (text.trim().toLowerCase() === ALWAYS.text) return ALWAYS
    const parts = text.split(',')
    const spans: Window['spans'] = []
    let zone: TimeZone | undefined = UTC
    for (const part of parts) {
      const [, from, to, zoneName] = SPAN.exec(part) ?? []
      if (from === undefined || (zoneName !== undefined && spans.length < parts.length - 1)) return undefined
      const [fromMs, toMs] = [sinceMidnight(from), sinceMidnight(to)]
      // Equal times could mean never or always.
      if (fromMs === toMs || fromMs === DAY_MS) return undefined
      spans.push({ fromMs, toMs: toMs > fromMs ? toMs : toMs + DAY_MS })
      if (zoneName !== undefined) zone = timeZone.parse(zoneName)
    }
    return zone && { text: text.trim(), spans, zone }
  },
}

/** Returns when the window next opens, or undefined if it is open. Hours that daylight saving skips do not open it. */
export function nextOpening({ spans, zone }: Window, nowMs: number): number | undefined {
  const today = Math.floor(wallTime(zone, nowMs) / DAY_MS) * DAY_MS
  const openings = [-1, 0, 1, 2].flatMap((day) =>
    spans.flatMap(({ fromMs, toMs }) => {
      const [opens, closes] = [fromMs, toMs].map((ms) => firstInstantAt(zone, today + day * DAY_MS + ms))
      return closes > nowMs && closes > opens ? [opens] : []
    }),
  )
  const next = Math.min(...openings)
  return next > nowMs ? next : undefined
}
