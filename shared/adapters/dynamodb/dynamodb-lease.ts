import type { Lease } from '../../base/lock.ts'
import type { Ports } from '../../base/ports.ts'
import { Deadline } from '../deadline.ts'
import type { Holder, LockItems } from './lock-items.ts'

const HEARTBEATS_PER_LEASE = 5
/** The share of a lease that is used. The rest lets an aborted write arrive before the next holder reads. */
const USABLE_SHARE = 0.8

/** The locks that one owner has taken so far, kept alive by heartbeats. */
export class DynamoDbLease implements Lease {
  readonly #items: LockItems
  readonly #leaseMs: number
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  readonly #deadline: Deadline
  readonly #heartbeat: NodeJS.Timeout
  /** When the last successful put of each id was sent. No other writer can have seen it earlier. */
  readonly #renewedMs = new Map<string, number>()
  /** The ids to release, including those whose put ended in an error and so may have been taken. */
  readonly #claimed = new Set<string>()
  #stopped = false
  readonly #ownerId: string

  constructor(items: LockItems, leaseMs: number, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#items = items
    this.#leaseMs = leaseMs
    this.#ports = ports
    this.#ownerId = `firn-${ports.random.uuid()}`
    this.#deadline = new Deadline(ports.clock, 'the lock ran out before the write was done')
    this.#heartbeat = setInterval(() => this.#renewAll(), leaseMs / HEARTBEATS_PER_LEASE).unref()
  }

  async take(id: string, dead: Holder | undefined): Promise<boolean> {
    this.#claimed.add(id)
    return this.#timed(id, (holder) => this.#items.take(id, holder, dead))
  }

  signal(): AbortSignal {
    return this.#deadline.signal()
  }

  async release(): Promise<void> {
    this.abandon()
    await Promise.allSettled([...this.#claimed].map((id) => this.#items.remove(id, this.#ownerId)))
  }

  abandon(): void {
    this.#stopped = true
    clearInterval(this.#heartbeat)
    this.#deadline.expire()
  }

  #renewAll(): void {
    for (const id of this.#renewedMs.keys()) {
      this.#timed(id, (holder) => this.#items.renew(id, holder)).then(
        (stillOurs) => stillOurs || this.abandon(),
        // The next heartbeat may get through. If none does, the deadline passes.
        () => {},
      )
    }
  }

  async #timed(id: string, put: (holder: Holder) => Promise<boolean>): Promise<boolean> {
    const sentMs = this.#ports.clock.now()
    const succeeded = await put({ ownerId: this.#ownerId, version: this.#ports.random.uuid(), leaseMs: this.#leaseMs })
    if (succeeded && !this.#stopped) {
      this.#renewedMs.set(id, Math.max(sentMs, this.#renewedMs.get(id) ?? sentMs))
      this.#deadline.set(Math.min(...this.#renewedMs.values()) + this.#leaseMs * USABLE_SHARE)
    }
    return succeeded
  }
}
