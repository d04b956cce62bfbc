/** A held lock. It is renewed in the background, but a stalled process can outlive it. */
export interface Lease {
  /** Returns a signal that aborts once another process could have taken the lock. Call it just before the write. */
  signal(): AbortSignal
  /** Releases the lock, and never throws: one that cannot be released expires. */
  release(): Promise<void>
  /** Stops renewing and lets the lock expire, for when a write may still be in flight. */
  abandon(): void
}

export interface Lock {
  /** Throws, with the reason, if `acquire` could not work. */
  assertUsable(): Promise<void>
  /** Takes every id, in a fixed order, waiting for live holders and taking over from dead ones. */
  acquire(ids: readonly string[]): Promise<Lease>
}
