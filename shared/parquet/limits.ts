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
