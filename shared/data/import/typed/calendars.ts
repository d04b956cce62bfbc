// Spark before 3.0 and Hive count days before 15 October 1582 in the Julian calendar, and Iceberg never does.

/** What a file's writer says of the calendar that it used. */
export interface Calendars {
  hasJulianDates?: boolean
  hasJulianTimestamps?: boolean
  hasJulianInt96?: boolean
  /** The zone whose clock those timestamps followed. */
  zone?: string
}

const SPARK = 'org.apache.spark'

/** Reads the key-value metadata of a Parquet or an Avro file. */
export function calendarsOf(keys: ReadonlyMap<string, string>): Calendars {
  // Spark has stated its version since 2.4.
  const version = keys.get(`${SPARK}.version`) ?? (keys.has(`${SPARK}.sql.parquet.row.metadata`) ? '2.3' : undefined)
  if (version !== undefined) {
    const [major, minor] = version.split('.').map(Number)
    const isLegacy = major < 3 || keys.has(`${SPARK}.legacyDateTime`)
    return {
      hasJulianDates: isLegacy,
      hasJulianTimestamps: isLegacy,
      hasJulianInt96: major < 3 || (major === 3 && minor === 0) || keys.has(`${SPARK}.legacyINT96`),
      zone: keys.get(`${SPARK}.timeZone`),
    }
  }
  // Hive has one key for Avro, and for Parquet one for dates and another for INT96.
  const isJulianAvro = keys.get('writer.proleptic') === 'false'
  return {
    hasJulianDates: isJulianAvro || keys.get('writer.date.proleptic') === 'false',
    hasJulianTimestamps: isJulianAvro,
    hasJulianInt96: keys.get('writer.zone.conversion.legacy') === 'true',
    zone: keys.get('writer.time.zone'),
  }
}
