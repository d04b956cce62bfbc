// Proleptic Gregorian dates over the whole range of an int32 day count, which a JavaScript Date cannot hold.

const DAYS_IN_400_YEARS = 146_097
const MS_IN_DAY = 86_400_000

export interface CivilDate {
  year: number
  /** 1 to 12. */
  month: number
  day: number
}

export function floorDivide(value: bigint, divisor: bigint): bigint {
  return (value - (((value % divisor) + divisor) % divisor)) / divisor
}

export function civilDate(epochDay: number): CivilDate {
  // The calendar repeats every 400 years, so shift into a range that Date can hold.
  const cycles = Math.floor(epochDay / DAYS_IN_400_YEARS)
  const date = new Date((epochDay - cycles * DAYS_IN_400_YEARS) * MS_IN_DAY)
  return { year: date.getUTCFullYear() + cycles * 400, month: date.getUTCMonth() + 1, day: date.getUTCDate() }
}

/** Returns the days since 1970, or undefined for a date that does not exist, such as 30 February. */
export function epochDayOf({ year, month, day }: CivilDate): number | undefined {
  const cycles = Math.floor((year - 2000) / 400)
  const epochDay = Date.UTC(year - cycles * 400, month - 1, day) / MS_IN_DAY + cycles * DAYS_IN_400_YEARS
  const check = civilDate(epochDay)
  return check.month === month && check.day === day ? epochDay : undefined
}
