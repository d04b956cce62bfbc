import { UnsupportedError } from '../base/errors.ts'
import { formatBytes } from '../base/quantities.ts'

const MIB = 1024 * 1024

/** Limits on ORC files, set well above what real tables have. */
export const LIMITS = {
  /** Of the file's footer or a stripe's, stored or decompressed. */
  footerBytes: 32 * MIB,
  /** Of one message in a footer. A stripe's has about five for each column. */
  fields: 500_000,
  types: 100_000,
  nesting: 100,
  /** Of one compression chunk, decompressed. Writers use 256 KB. */
  chunkBytes: 16 * MIB,
  stripeRows: 2 ** 31,
  rowBytes: 64 * MIB,
  /** Keeps every offset within 31 bits. */
  stripeMemoryBytes: 2047 * MIB,
} as const

export const BATCH = { rows: 8192, bytes: 4 * MIB } as const

/** A stripe that passes the caller's `memoryBytes`. */
export class StripeTooLargeError extends UnsupportedError {
  override name = 'StripeTooLargeError'
}

/** Counts what one stripe holds in memory: its stored streams, a chunk of each, its long runs and its dictionaries. */
export class Budget {
  readonly #limit: number
  #used = 0

  constructor(limit: number = LIMITS.stripeMemoryBytes) {
    this.#limit = Math.min(limit, LIMITS.stripeMemoryBytes)
  }

  spend(bytes: number): void {
    this.#used += bytes
    if (this.#used > this.#limit)
      throw new StripeTooLargeError(`one of its stripes needs more than ${formatBytes(this.#limit)} of memory`)
  }
}
