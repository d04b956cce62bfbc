const MIB = 1024 * 1024

/** Set well above what real tables have. docs/internals/safety.md states them. */
export const LIMITS = {
  /** A level of a schema takes three. */
  jsonNesting: 400,
  /** Of a data file that has deletes. */
  fileRows: 2 ** 32,
  vectorBytes: 512 * MIB,
  filterLength: 256 * 1024,
  filterNesting: 100,
} as const
