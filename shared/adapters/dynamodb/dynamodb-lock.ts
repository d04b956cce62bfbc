import { FirnError } from '../../base/errors.ts'
import type { Lease, Lock } from '../../base/lock.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { DynamoDbLease } from './dynamodb-lease.ts'
import { type Holder, LockItems } from './lock-items.ts'
import { isMissingTable, type TableOptions } from './table.ts'

export interface DynamoDbLockOptions extends TableOptions {
  /** Whether a missing table is created, or is an error. */
  createTable?: boolean
  leaseMs?: number
  acquireTimeoutMs?: number
}

/** A holder, and since when its version has been seen unchanged. */
interface Sighting {
  holder: Holder
  sinceMs: number
}

const JAVA_DEFAULTS = { leaseMs: 15_000, acquireTimeoutMs: 180_000 }
const POLLING = { minWaitMs: 20, maxWaitMs: 500 }

/** A lock that interoperates with Iceberg's `DynamoDbLockManager`. Unlike that, it notices an early release. */
export class DynamoDbLock implements Lock {
  readonly #options: DynamoDbLockOptions
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  readonly #items: LockItems

  constructor(options: DynamoDbLockOptions, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#options = options
    this.#ports = ports
    this.#items = new LockItems(options)
  }

  async assertUsable(): Promise<void> {
    await this.#holdersOf(['firn'])
  }

  async acquire(ids: readonly string[]): Promise<Lease> {
    const lease = new DynamoDbLease(this.#items, this.#options.leaseMs ?? JAVA_DEFAULTS.leaseMs, this.#ports)
    try {
      await this.#takeInOrder(lease, [...new Set(ids)].sort())
      return lease
    } catch (error) {
      await lease.release()
      throw error
    }
  }

  async #takeInOrder(lease: DynamoDbLease, wanted: string[]): Promise<void> {
    const { clock, random } = this.#ports
    const timeoutMs = this.#options.acquireTimeoutMs ?? JAVA_DEFAULTS.acquireTimeoutMs
    const startMs = clock.now()
    const sightings = new Map<string, Sighting>()
    for (let poll = 0; ; poll++) {
      // All ids are watched at once, so that a dead holder of several costs one lease and not one each.
      await this.#watch(wanted, sightings)
      while (wanted.length > 0 && (await this.#tryTake(lease, wanted[0], sightings.get(wanted[0])))) wanted.shift()
      if (wanted.length === 0) return
      if (clock.now() - startMs >= timeoutMs) {
        const holder = sightings.get(wanted[0])?.holder.ownerId ?? 'another writer'
        throw new FirnError(
          `the lock on ${wanted[0]} in DynamoDB table ${this.#options.table} is still held by ${holder} after ${timeoutMs / 1000} s; try again once that writer is done`,
        )
      }
      await clock.sleep(backoffMs(POLLING, poll, random))
    }
  }

  async #watch(ids: readonly string[], sightings: Map<string, Sighting>): Promise<void> {
    const holders = await this.#holdersOf(ids)
    const sinceMs = this.#ports.clock.now()
    for (const [index, id] of ids.entries()) {
      const holder = holders[index]
      if (!holder) sightings.delete(id)
      else if (holder.version !== sightings.get(id)?.holder.version) sightings.set(id, { holder, sinceMs })
    }
  }

  async #tryTake(lease: DynamoDbLease, id: string, sighting: Sighting | undefined): Promise<boolean> {
    const isFree = !sighting || this.#ports.clock.now() - sighting.sinceMs >= sighting.holder.leaseMs
    return isFree && lease.take(id, sighting?.holder)
  }

  async #holdersOf(ids: readonly string[]): Promise<(Holder | undefined)[]> {
    const read = () => Promise.all(ids.map((id) => this.#items.holderOf(id)))
    try {
      return await read()
    } catch (error) {
      if (!(error instanceof FirnError && isMissingTable(error.cause))) throw error
      if (!this.#options.createTable) {
        throw new FirnError(
          `the lock table ${this.#options.table} does not exist in DynamoDB, so no writer uses it; give the name in the writers' lock.table, and check the region (AWS_REGION)`,
          { cause: error.cause },
        )
      }
      await this.#items.createTable(this.#ports.clock)
      return read()
    }
  }
}
