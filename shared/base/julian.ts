// Java's old calendar, and so Hive and Spark before 3.0, count days before 15 October 1582 as Julian.

/** In days from 1970. */
export const FIRST_GREGORIAN_DAY = -141_427
/** From 1 March 4801 BC, where a cycle of leap years begins in both calendars. */
const JULIAN_DAYS_TO_1970 = 2_472_670

/** Returns the day that has the same year, month and day in the proleptic calendar. A 29 February that it lacks is 1 March. */
export function prolepticDay(hybridDay: number): number {
  if (hybridDay >= FIRST_GREGORIAN_DAY) return hybridDay
  const years = Math.floor((4 * (hybridDay + JULIAN_DAYS_TO_1970) + 3) / 1461)
  return hybridDay + 38 - Math.floor(years / 100) + Math.floor(years / 400)
}
