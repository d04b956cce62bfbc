/** A held lock. It is renewed in the background, but a stalled process can outlive it. */
export interface Lease {
  /** Aborts, or has already, once another process could have taken the lock. Ask for it just before the write. */
  signal(): AbortSignal
  /** Never throws: a lock that cannot be released runs out. */
  release(): Promise<void>
  /** Stops renewing and lets the lock run out, for when a write may still be on its way. */
  abandon(): void
}

export interface Lock {
  /** Throws, with the reason, if `acquire` could not work. */
  assertUsable(): Promise<void>
  /** Takes every id, in a fixed order, waiting for live holders and taking over from dead ones. */
  acquire(ids: readonly string[]): Promise<Lease>
}
