// What stored dates and timestamps mean. Engines differ at the edges: docs/internals/orc-files.md has the table.
import { FormatError } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { FIRST_GREGORIAN_DAY, prolepticDay } from '../base/julian.ts'
import type { OrcFile, OrcType, ReadOptions } from './types.ts'
import { DAY_SECONDS, UTC, type Zone, zoneNamed } from './zones.ts'

/** Timestamps count from the start of 2015 on the writer's clock. */
const EPOCH = Date.UTC(2015, 0) / 1000
/** Java's `TimeZone` has no history before this, and uses today's standard offset. */
const START_OF_1900 = Date.UTC(1900, 0) / 1000
/** Twice what 64 bits of microseconds hold. */
const MAX_SECONDS = 2 ** 44
const SECOND_NANOS = 1_000_000_000
const MILLISECOND_NANOS = 1_000_000
/** By the low three bits of stored nanoseconds, which count the zeros that were dropped. */
const NANO_FACTORS = [1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8]

export type TimeRules = Pick<OrcFile, 'writer' | 'calendar'> & Pick<ReadOptions, 'readAs'>

const disputed = ({ path }: OrcType, what: string): UnsupportedError =>
  new UnsupportedError(`column ${path} has ${what}, which engines read differently`)

/** Returns the day that readers see for one before the Gregorian calendar began. */
function earlyDay(day: number, type: OrcType, { readAs, calendar, writer }: TimeRules): number {
  const isProleptic = calendar === 'proleptic'
  // Iceberg's Java reader moves a proleptic file's days to the Julian calendar, and Trino does not. Spark takes a file
  // that names no calendar for Julian, which only Java's are.
  if (readAs === 'iceberg' ? isProleptic : !calendar && writer.name !== 'java')
    throw disputed(type, 'a date before 15 October 1582')
  return readAs === 'iceberg' || isProleptic ? day : prolepticDay(day)
}

export function settleDates(days: Int32Array, type: OrcType, rules: TimeRules): void {
  for (let i = 0; i < days.length; i++) if (days[i] < FIRST_GREGORIAN_DAY) days[i] = earlyDay(days[i], type, rules)
}

/** Returns the zone in which a stripe's timestamps were written. */
export function writerZone(type: OrcType, name: string | undefined, { readAs, writer }: TimeRules): Zone {
  if (type.kind === 'instant') return UTC
  if (!name) {
    // Each reader then takes its own zone. Only Hive before 1.2 meant a local one.
    if (readAs === 'iceberg' || writer.name === 'java') throw disputed(type, "timestamps without their writer's zone")
    return UTC
  }
  const zone = zoneNamed(name)
  if (!zone)
    throw new UnsupportedError(`column ${type.path} was written in the unknown time zone ${JSON.stringify(name)}`)
  return zone
}

export interface Timestamps {
  seconds: Float64Array
  nanos: Int32Array
}

/** Returns the moments, in UTC, that the two streams' integers stand for. */
export function decodeMoments(
  secondWords: Int32Array,
  nanoWords: Int32Array,
  zone: Zone,
  type: OrcType,
  { readAs, writer }: TimeRules,
): Timestamps {
  const seconds = new Float64Array(secondWords.length >> 1)
  const nanos = new Int32Array(seconds.length)
  const epoch = EPOCH - zone.offsetAt(EPOCH - zone.offsetAt(EPOCH))
  const mindsTrino = readAs === 'iceberg' || writer.name === 'trino' || writer.name === 'presto'
  for (let i = 0; i < seconds.length; i++) {
    let second = secondWords[2 * i + 1] * 2 ** 32 + (secondWords[2 * i] >>> 0) + epoch
    const low = nanoWords[2 * i]
    let nano = (nanoWords[2 * i + 1] * 2 ** 29 + (low >>> 3)) * NANO_FACTORS[low & 7]
    if (Math.abs(nano) >= SECOND_NANOS || Math.abs(second) > MAX_SECONDS)
      throw new FormatError('a timestamp is out of range')
    if (nano < 0) {
      // Arrow rounds towards 1970, and stores the rest as negative nanoseconds. Iceberg's reader takes off a second more.
      if (second > 0) throw new FormatError('a timestamp is out of range')
      if (readAs === 'iceberg') throw disputed(type, 'a time before 1970 with negative nanoseconds')
      second--
      nano += SECOND_NANOS
    } else if (second < 0 && nano > 0) {
      // Java rounds its milliseconds towards 1970. Trino takes any fraction to have been rounded so.
      if (nano >= MILLISECOND_NANOS) second--
      else if (mindsTrino) throw disputed(type, 'a time before 1970 in the first millisecond of a second')
    }
    seconds[i] = second
    nanos[i] = nano
  }
  return { seconds, nanos }
}

/** Turns moments into what the writer's clock and calendar showed. */
export function settleTimestamps(seconds: Float64Array, zone: Zone, type: OrcType, rules: TimeRules): void {
  for (let i = 0; i < seconds.length; i++) {
    let second = seconds[i]
    if (zone !== UTC) second += second < -DAY_SECONDS ? earlyOffset(second, zone, type, rules) : zone.offsetAt(second)
    if (second < FIRST_GREGORIAN_DAY * DAY_SECONDS) {
      const day = Math.floor(second / DAY_SECONDS)
      second += (earlyDay(day, type, rules) - day) * DAY_SECONDS
    }
    seconds[i] = second
  }
}

function earlyOffset(second: number, zone: Zone, type: OrcType, { readAs, writer }: TimeRules): number {
  if (zone.isFixed) return zone.offsetAt(second)
  // Java and Trino have different histories for over a hundred zones.
  if (readAs === 'iceberg') throw disputed(type, 'a local time before 1970')
  if (second >= START_OF_1900) return zone.offsetAt(second)
  // Other writers use the place's mean solar time.
  if (writer.name !== 'java' || zone.standardOffset === undefined) throw disputed(type, 'a local time before 1900')
  return zone.standardOffset
}
