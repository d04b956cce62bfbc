const MIB = 1024 * 1024

/** Limits on input, set well above what real tables have. docs/internals/safety.md states them. */
export const LIMITS = {
  /** One level of a schema takes three levels of JSON. */
  jsonNesting: 400,
  /** The rows of a data file that has deletes. */
  fileRows: 2 ** 32,
  vectorBytes: 512 * MIB,
  filterLength: 256 * 1024,
  filterNesting: 100,
} as const
