// The offsets of the zones that writers name, which are Java's.
import { timeZone } from '../base/time-zone.ts'

export const DAY_SECONDS = 86_400
/** The last moment that `Date` can hold, less a margin. */
const LAST_SECOND = 8.6e12
const MAX_CACHED_DAYS = 100_000

export interface Zone {
  /** Whether its offset has always been the same. */
  isFixed: boolean
  /** Today's offset outside daylight saving, where Java is known to agree. */
  standardOffset?: number
  /** The seconds that its clocks are ahead of UTC at a moment. */
  offsetAt(seconds: number): number
}

const fixedZone = (offset: number): Zone => ({ isFixed: true, offsetAt: () => offset })

export const UTC = fixedZone(0)

const UTC_NAMES = /^(Etc\/)?(UTC|UCT|GMT([+-]?0)?|Greenwich|Universal|Zulu)$/
const FIXED_NAMES = /^(GMT[+-]|Etc\/)/
const NEGATIVE_SAVING = /^Africa\/(Casablanca|El_Aaiun|Windhoek)$/
const WINTER_AND_SUMMER = [0, 6].map((month) => Date.UTC(2036, month) / 1000)

const zones = new Map<string, Zone>()

/** Returns undefined for a name that is not known. */
export function zoneNamed(name: string): Zone | undefined {
  if (UTC_NAMES.test(name)) return UTC
  const zone = zones.get(name) ?? loadZone(name)
  if (zone) zones.set(name, zone)
  return zone
}

function loadZone(name: string): Zone | undefined {
  const rules = timeZone.parse(name)
  if (!rules) return undefined
  const lookUp = (seconds: number): number => rules.offsetMs(Math.min(seconds, LAST_SECOND) * 1000) / 1000
  if (FIXED_NAMES.test(name)) return fixedZone(lookUp(0))
  // A look-up takes microseconds, so each day's is kept. No zone changes twice in a day.
  const days = new Map<number, DayOffsets>()
  return {
    isFixed: false,
    standardOffset: NEGATIVE_SAVING.test(name) ? undefined : Math.min(...WINTER_AND_SUMMER.map(lookUp)),
    offsetAt(seconds) {
      const day = Math.floor(seconds / DAY_SECONDS)
      let offsets = days.get(day)
      if (!offsets) {
        if (days.size === MAX_CACHED_DAYS) days.clear()
        offsets = offsetsOfDay(day * DAY_SECONDS, lookUp)
        days.set(day, offsets)
      }
      return seconds < offsets.change ? offsets.before : offsets.after
    },
  }
}

interface DayOffsets {
  before: number
  change: number
  after: number
}

function offsetsOfDay(start: number, lookUp: (seconds: number) => number): DayOffsets {
  let [low, change] = [start, start + DAY_SECONDS]
  const [before, after] = [lookUp(low), lookUp(change)]
  while (before !== after && change - low > 1) {
    const middle = Math.floor((low + change) / 2)
    if (lookUp(middle) === before) low = middle
    else change = middle
  }
  return { before, change, after }
}
