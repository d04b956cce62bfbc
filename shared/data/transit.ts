// Another format reaches the page engine as Parquet that exists only in memory.
import { bufferSize } from '../base/buffers.ts'
import type { Allocate } from '../base/object-store.ts'
import { writeSettings } from './parquet-settings.ts'

const MIB = 1024 * 1024
const MERGE_BUDGET = { wholeBytes: 32 * MIB, keptBytes: 48 * MIB }
/** Outside a merge, up to 16 files are read at once. */
const SHARED_BUDGET = { wholeBytes: 8 * MIB, keptBytes: 12 * MIB }

/** Quick to write and read, and small enough to hold. */
export const TRANSIT_SETTINGS = writeSettings(new Map([['write.parquet.compression-codec', 'snappy']]), {})

/** Returns the largest file to fetch with one request, and the largest Parquet form to keep. Only a merge passes `allocate`. */
export function transitBudget(allocate?: Allocate): typeof MERGE_BUDGET {
  const { wholeBytes, keptBytes } = allocate ? MERGE_BUDGET : SHARED_BUDGET
  return { wholeBytes: bufferSize(wholeBytes), keptBytes: bufferSize(keptBytes) }
}

/** A large file holds nothing until its turn, but counts in full, so that few are read at once. */
export function heldTransitBytes(size: number): number {
  return Math.min(size * 2, MERGE_BUDGET.wholeBytes * 4)
}
