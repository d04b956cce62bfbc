import { createHash } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'

const START_MS = Date.UTC(2026, 0, 1)
/** Far more than any seed needs, so that an endless loop fails instead of hanging. */
const MAX_EVENTS = 200_000

/** A violation of firn's safety guarantees. */
export class Violation extends Error {
  name = 'Violation'
}

/**
 * Simulated time. One event runs at a time, and everything that it wakes runs on until it waits for another event.
 * So the order of all that happens follows from the events' times alone.
 */
export class Scheduler {
  now = START_MS
  /** How often each kind of thing happened. */
  counts = {}
  #events = []
  #eventsRun = 0
  #failure
  #digest = createHash('sha1')
  #onLine

  constructor(onLine) {
    this.#onLine = onLine
  }

  /** Schedules an event, and returns a function that cancels it. */
  after(ms, run) {
    const event = { atMs: this.now + ms, run }
    this.#events.splice(this.#events.findLastIndex(({ atMs }) => atMs > event.atMs) + 1, 0, event)
    return () => {
      this.#events = this.#events.filter((each) => each !== event)
    }
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve))
  }

  /** Runs `work` concurrently with everything else. If it fails, the simulation fails. */
  start(work) {
    work().catch((error) => {
      this.#failure ??= error
    })
  }

  async runUntilQuiet() {
    for (;;) {
      await setImmediate()
      if (this.#failure) throw this.#failure
      const event = this.#events.pop()
      if (!event) return
      if (++this.#eventsRun > MAX_EVENTS) throw new Violation('the work never ends')
      this.now = event.atMs
      await event.run()
    }
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1
  }

  log(line) {
    const stamped = `${(this.now - START_MS) / 1000} ${line}`
    this.#digest.update(stamped)
    this.#onLine?.(stamped)
  }

  /** A hash of every logged line. */
  digest() {
    return this.#digest.digest('hex')
  }
}
