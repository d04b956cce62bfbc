// The offsets of the zones that writers name, which are Java's.

export const DAY_SECONDS = 86_400
/** The last moment that `Date` can hold, less a margin. */
const LAST_SECOND = 8.6e12
const MAX_CACHED_DAYS = 100_000

export interface Zone {
  /** Whether its offset has always been the same. */
  isFixed: boolean
  /** The seconds that its clocks are ahead of UTC at a moment. */
  offsetAt(seconds: number): number
}

const fixedZone = (offset: number): Zone => ({ isFixed: true, offsetAt: () => offset })

export const UTC = fixedZone(0)

const UTC_NAMES = /^(Etc\/)?(UTC|UCT|GMT([+-]?0)?|Greenwich|Universal|Zulu)$/
const OFFSET = /GMT([+-])(\d\d?):?(\d\d)?(?::(\d\d))?$/

function parseOffset(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(text) ?? []
  return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
}

const zones = new Map<string, Zone>()

/** Returns undefined for a name that is not known. */
export function zoneNamed(name: string): Zone | undefined {
  if (UTC_NAMES.test(name)) return UTC
  if (OFFSET.exec(name)?.index === 0) return fixedZone(parseOffset(name))
  const zone = zones.get(name) ?? databaseZone(name)
  if (zone) zones.set(name, zone)
  return zone
}

function databaseZone(timeZone: string): Zone | undefined {
  let format: Intl.DateTimeFormat
  try {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset', year: 'numeric' })
  } catch {
    return undefined
  }
  const lookUp = (seconds: number): number => parseOffset(format.format(Math.min(seconds, LAST_SECOND) * 1000))
  if (timeZone.startsWith('Etc/')) return fixedZone(lookUp(0))
  // A look-up takes microseconds, so each day's is kept. No zone changes twice in a day.
  const days = new Map<number, DayOffsets>()
  return {
    isFixed: false,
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
