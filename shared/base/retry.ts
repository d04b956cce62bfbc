import type { Random } from './random.ts'

export interface Backoff {
  minWaitMs: number
  maxWaitMs: number
}

/** Returns the wait before retry number `retry` (from 0): exponential backoff with jitter. */
export function backoffMs({ minWaitMs, maxWaitMs }: Backoff, retry: number, random: Random): number {
  const wait = Math.min(minWaitMs * 2 ** retry, maxWaitMs)
  return Math.round(wait * (0.75 + random.fraction() / 2))
}
