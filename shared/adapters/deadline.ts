import type { Clock } from '../base/clock.ts'
import { FirnError } from '../base/errors.ts'

/** An abort signal that fires at a time which can be moved. Once it has fired, it stays so. */
export class Deadline {
  readonly #clock: Clock
  readonly #reason: string
  readonly #expired = new AbortController()
  #timer: NodeJS.Timeout | undefined
  #atMs = Number.POSITIVE_INFINITY

  constructor(clock: Clock, reason: string) {
    this.#clock = clock
    this.#reason = reason
  }

  set(atMs: number): void {
    this.cancel()
    this.#atMs = atMs
    this.#timer = setTimeout(() => this.expire(), Math.max(0, atMs - this.#clock.now())).unref()
  }

  signal(): AbortSignal {
    // After a freeze the timer is late, but the clock is not.
    if (this.#clock.now() >= this.#atMs) this.expire()
    return this.#expired.signal
  }

  expire(): void {
    this.cancel()
    this.#expired.abort(new FirnError(this.#reason))
  }

  cancel(): void {
    clearTimeout(this.#timer)
  }
}
