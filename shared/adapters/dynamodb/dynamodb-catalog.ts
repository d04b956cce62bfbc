import type { Catalog, CommitOutcome, Proposal, TableListing, TableVersion } from '../../base/catalog.ts'
import { FirnError, messageOf } from '../../base/errors.ts'
import { canonicalLocation } from '../../base/location.ts'
import type { Lock } from '../../base/lock.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { hadNoEffect, isThrottled, isUnreachable } from '../aws/failures.ts'
import { absoluteLocation } from '../files/paths.ts'
import { encodeMetadata, loadCurrent, nextCatalogLocation, outlineOf, readOutline } from '../metadata-file.ts'
import { CatalogItems, type Pointer } from './catalog-items.ts'
import { dynamoDbError, isConditionFailure, type TableOptions } from './table.ts'

export interface DynamoDbCatalogOptions extends TableOptions {
  /** Lines up firn's own commits. Safety does not rest on it: the swap is conditional. */
  lock?: Lock
}

const SWAP_ATTEMPTS = 6
const SWAP_BACKOFF = { minWaitMs: 50, maxWaitMs: 2000 }

/** Interchangeable with Iceberg's `DynamoDbCatalog`. */
export class DynamoDbCatalog implements Catalog {
  readonly #items: CatalogItems
  readonly #lock: Lock | undefined
  readonly #ports: Omit<Ports, 'catalog'>

  constructor(options: DynamoDbCatalogOptions, ports: Omit<Ports, 'catalog'>) {
    this.#items = new CatalogItems(options, ports)
    this.#lock = options.lock
    this.#ports = ports
  }

  listTables(): AsyncIterable<TableListing> {
    return this.#items.list()
  }

  async currentLocation(table: string): Promise<string> {
    return (await this.#items.pointerOf(table)).location
  }

  load(table: string): Promise<TableVersion> {
    return loadCurrent(this.#ports.store, () => this.currentLocation(table))
  }

  async assertWritable(table: string): Promise<void> {
    await this.#items.pointerOf(table)
    await this.#lock?.assertUsable()
  }

  async commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome> {
    const bytes = encodeMetadata(proposal)
    const lease = await this.#lock?.acquire([table])
    try {
      const base = await this.#items.pointerOf(table)
      if (base.location !== baseLocation) return lostTo(base.location)
      const location = nextCatalogLocation(baseLocation, proposal, this.#ports.random.uuid())
      const discard = () => this.#ports.store.delete([location]).catch(() => {})
      try {
        await this.#ports.store.write(location, bytes)
        const outcome = await this.#swap(table, base, location)
        if (outcome.kind === 'lost') await discard()
        return outcome
      } catch (error) {
        await discard()
        throw error
      }
    } finally {
      await lease?.release()
    }
  }

  async register(table: string, metadataLocation: string): Promise<void> {
    const location = absoluteLocation(metadataLocation)
    await readOutline(this.#ports.store, location)
    if (!(await this.#items.add(table, location))) {
      throw new FirnError(`${table}: the DynamoDB catalog ${this.#items.table} already has a table of this name`)
    }
  }

  /**
   * Throws only if no attempt can have landed. Repeating an unanswered attempt is safe, as all share one condition,
   * and settles it: once one has passed or failed that condition, no other can pass it.
   */
  async #swap(table: string, base: Pointer, location: string): Promise<CommitOutcome> {
    let doubt: string | undefined
    for (let attempt = 1; ; attempt++) {
      try {
        await this.#items.swap(table, base, location)
        return { kind: 'landed', metadataLocation: location }
      } catch (cause) {
        const error = dynamoDbError(this.#items.table, 'UpdateItem', cause)
        if (!hadNoEffect(cause)) doubt = error.message
        const mayPass = !hadNoEffect(cause) || isThrottled(cause) || isUnreachable(cause)
        if (!mayPass || attempt === SWAP_ATTEMPTS) {
          if (doubt !== undefined) return this.#checkStatus(table, base, location, doubt)
          if (isConditionFailure(cause)) return { kind: 'lost', reason: 'another writer committed first' }
          throw error
        }
      }
      await this.#ports.clock.sleep(backoffMs(SWAP_BACKOFF, attempt - 1, this.#ports.random))
    }
  }

  async #checkStatus(table: string, base: Pointer, location: string, doubt: string): Promise<CommitOutcome> {
    const landed: CommitOutcome = { kind: 'landed', metadataLocation: location }
    const unknown = (why: string): CommitOutcome => ({ kind: 'unknown', reason: `${doubt}; ${why}` })
    try {
      const pointer = await this.#items.pointerOf(table)
      if (pointer.version === base.version) return unknown('the commit has not landed, but still may')
      if (pointer.location === location || pointer.previousLocation === location) return landed
      const current = await this.load(table)
      const history = [...outlineOf(current).log.map((entry) => entry.location), current.metadataLocation]
      const holds = (wanted: string) => history.some((seen) => canonicalLocation(seen) === canonicalLocation(wanted))
      if (holds(location)) return landed
      // The log is trimmed from its old end, so if it still has the base it would have the base's successor.
      if (holds(base.location)) return lostTo(current.metadataLocation)
      return unknown("the table's metadata log no longer reaches back to the commit")
    } catch (error) {
      return unknown(`its status could not be checked (${messageOf(error)})`)
    }
  }
}

function lostTo(location: string): CommitOutcome {
  return { kind: 'lost', reason: `another writer committed first: the table is now at ${location}` }
}
