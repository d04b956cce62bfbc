import { UnsupportedError } from '../base/errors.ts'

const MIB = 1024 * 1024

/** Set well above what real files have. A file that passes one is refused before anything is allocated for it. */
export const LIMITS = {
  footerBytes: 256 * MIB,
  pageHeaderBytes: 16 * MIB,
  /** Compressed, decompressed or decoded. */
  pageBytes: 512 * MIB,
  pageEntries: 64 * MIB,
  /** Also keeps every level within one byte. */
  nesting: 100,
} as const

/** The memory for the large pages of an input, unless it is given. */
export const PAGE_MEMORY_BYTES = 512 * MIB

/** A sound file that cannot be decoded in the memory given. */
export class TooLargeError extends UnsupportedError {}

/** Names a file that proved too large only after some of its rows were used. Without it, the work can begin again. */
export class TooLargeFileError extends UnsupportedError {
  readonly location: string
  readonly reason: string

  constructor(location: string, cause: TooLargeError) {
    super(`${location} cannot be read: ${cause.message}`, { cause })
    this.location = location
    this.reason = cause.message
  }
}
