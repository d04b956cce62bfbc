const MIB = 1024 * 1024

/** Limits on Avro files, set well above what real tables have. */
export const LIMITS = {
  /** Of a whole manifest or manifest list, and of one block of an Avro data file. Stored or decompressed. */
  avroBytes: 512 * MIB,
  manifestRecords: 2_000_000,
  /** Of one schema, with each use of a named type counted in full. */
  avroTypes: 200_000,
  avroNesting: 100,
} as const
