const MIB = 1024 * 1024

/** Limits on Avro files, set well above what real tables have. */
export const LIMITS = {
  /** Of a whole manifest or manifest list. Stored or decompressed. */
  avroBytes: 512 * MIB,
  /** Of one block of a data or delete file, stored or decompressed, and of one row in columns. Java's blocks have 64 KB. */
  dataBlockBytes: 64 * MIB,
  manifestRecords: 2_000_000,
  /** Of one schema, with each use of a named type counted in full. */
  avroTypes: 200_000,
  avroNesting: 100,
} as const
