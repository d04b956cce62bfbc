// Reads dates and times in the table's unit, calendar and zone.
import { viewOf } from '../../../base/bytes.ts'
import { FIRST_GREGORIAN_DAY, prolepticDay } from '../../../base/julian.ts'
import { timeZone } from '../../../base/time-zone.ts'
import { floorDivide } from '../../../iceberg/calendar.ts'
import { type Conversion, conversionOf, mostly, PER_SECOND } from '../../../parquet/conversions.ts'
import type { LeafNode, LogicalType } from '../../../parquet/schema.ts'
import { allocate, coarsenTimes, InexactError } from '../../../parquet/value-converters.ts'
import type { Values } from '../../../parquet/values.ts'
import { offsetsOf } from '../text/times.ts'
import type { Calendars } from './calendars.ts'

type Step = (values: Values) => Values

export interface Clock extends Calendars {
  /** The zone in which a wall clock's time becomes an instant, and the reverse. */
  timeZone?: string
}

const DAY_SECONDS = 86_400
/** Before 1900, Java's old zones and today's have different offsets. A day is added for any zone's midnight. */
const SECONDS_AT_1900 = -25_566 * DAY_SECONDS
/** The range of a JavaScript date, which zones are asked with. */
const MAX_SECONDS = 8e12

function rebaseDates({ bytes, count }: Values): Values {
  const rebased = allocate(count, 4)
  const [source, target] = [viewOf(bytes), viewOf(rebased.bytes)]
  for (let i = 0; i < count; i++) target.setInt32(i * 4, prolepticDay(source.getInt32(i * 4, true)), true)
  return rebased
}

/** Adds to each timestamp the seconds that `shiftAt` gives for it. */
function shifting(perSecond: number, shiftAt: (seconds: number) => number, isBefore1970Only = false): Step {
  const unit = BigInt(perSecond)
  return ({ bytes, count }) => {
    const shifted = allocate(count, 8)
    shifted.bytes.set(bytes.subarray(0, count * 8))
    const view = viewOf(shifted.bytes)
    for (let at = 0; at < count * 8; at += 8) {
      if (isBefore1970Only && view.getInt8(at + 7) >= 0) continue
      const stored = view.getBigInt64(at, true)
      const seconds = Number(floorDivide(stored, unit))
      const value = Math.abs(seconds) < MAX_SECONDS ? stored + BigInt(shiftAt(seconds)) * unit : undefined
      if (value === undefined || BigInt.asIntN(64, value) !== value)
        throw new InexactError("holds a time outside the range of the table's type")
      view.setBigInt64(at, value, true)
    }
    return shifted
  }
}

/** Returns a zone's offset in seconds, if it has never had another. */
function fixedOffset(name: string | undefined): number | undefined {
  const zone = name === undefined ? undefined : timeZone.parse(name)
  const [early, late] = [-1e14, 0].map((instantMs) => zone?.offsetMs(instantMs))
  return early !== undefined && early === late ? early / 1000 : undefined
}

function julianShift({ zone, timeZone: given }: Clock): (seconds: number) => number {
  const offset = fixedOffset(zone ?? given)
  return (seconds) => {
    if (offset !== undefined) {
      const day = Math.floor((seconds + offset) / DAY_SECONDS)
      return day < FIRST_GREGORIAN_DAY ? (prolepticDay(day) - day) * DAY_SECONDS : 0
    }
    if (seconds >= SECONDS_AT_1900) return 0
    const way = zone
      ? `of ${zone}. Rewrite the file with Spark 3 or later`
      : 'of an unknown zone. If that was UTC, say so with --time-zone'
    throw new InexactError(`holds a time before 1900 in Java's old calendar, on the clock ${way}`)
  }
}

function toInstant(name: string): (seconds: number) => number {
  const offsetAt = offsetsOf(name)
  return (seconds) => {
    const offset = offsetAt(seconds)
    if (offset === undefined) throw new InexactError(`holds a time that the clocks of ${name} skip`)
    return -offset
  }
}

function toWallClock(name: string): (seconds: number) => number {
  const [offsetAt, zone] = [offsetsOf(name), timeZone.parse(name)]
  return (seconds) => {
    // The cached offsets are by wall time, which is within a day of the instant.
    const [before, after] = [offsetAt(seconds - DAY_SECONDS), offsetAt(seconds + DAY_SECONDS)]
    return before !== undefined && before === after ? before : (zone?.offsetMs(seconds * 1000) ?? 0) / 1000
  }
}

function inUnit(
  source: LeafNode,
  target: LeafNode,
  wanted: Extract<LogicalType, { unit: unknown }>,
): Conversion | undefined {
  const stored = source.logicalType
  if (
    source.physicalType === 'INT64' &&
    stored?.type === wanted.type &&
    PER_SECOND[stored.unit] > PER_SECOND[wanted.unit]
  ) {
    const divisor = PER_SECOND[stored.unit] / PER_SECOND[wanted.unit]
    return mostly((values) => coarsenTimes(values, divisor))
  }
  return conversionOf(source, { ...target, logicalType: { ...wanted, isAdjustedToUTC: false } })
}

function inTurn(before: Step[], conversion: Conversion | undefined, after: Step[]): Conversion | undefined {
  if (!conversion || before.length + after.length === 0) return conversion
  const steps = [...before, ...(conversion.apply ? [conversion.apply] : []), ...after]
  return mostly((values) => steps.reduce((done, step) => step(done), values))
}

export function timeCast(source: LeafNode, target: LeafNode, clock: Clock): Conversion | undefined {
  const [stored, wanted] = [source.logicalType, target.logicalType]
  const before = stored?.type === 'DATE' && clock.hasJulianDates ? [rebaseDates] : []
  if (!wanted || !('unit' in wanted)) return inTurn(before, conversionOf(source, target), [])
  const after: Step[] = []
  if (wanted.type === 'TIMESTAMP') {
    const perSecond = PER_SECOND[wanted.unit]
    const isInt96 = source.physicalType === 'INT96'
    const isInstant = stored?.type === 'TIMESTAMP' ? stored.isAdjustedToUTC : isInt96
    if (isInt96 ? clock.hasJulianInt96 : isInstant && clock.hasJulianTimestamps)
      after.push(shifting(perSecond, julianShift(clock), true))
    const zone = clock.timeZone
    if (zone !== undefined && isInstant !== wanted.isAdjustedToUTC && fixedOffset(zone) !== 0)
      after.push(shifting(perSecond, isInstant ? toWallClock(zone) : toInstant(zone)))
  }
  return inTurn(before, inUnit(source, target, wanted), after)
}
