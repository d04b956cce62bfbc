import type {
  Catalog,
  CommitOutcome,
  ListingOptions,
  LoadOptions,
  NewTable,
  Proposal,
  TableListing,
  TableVersion,
} from '../../base/catalog.ts'
import { FirnError, messageOf, TableNotFoundError } from '../../base/errors.ts'
import { mayBeSameLocation } from '../../base/location.ts'
import { readMetadata } from '../../base/metadata-text.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { absoluteLocation } from '../files/paths.ts'
import { encodeMetadata, loadCurrent, logOf, nextCatalogLocation, outlineOf } from '../metadata-file.ts'
import { createPointer, placeTable } from './creation.ts'
import type { Pointer, Pointers, Turn } from './pointers.ts'

const SWAP_ATTEMPTS = 6
const SWAP_BACKOFF = { minWaitMs: 50, maxWaitMs: 2000 }

/** The commit protocol of DynamoDB, Glue, Hive and SQL: write the metadata file, then swap the table's pointer to it. */
export class PointerCatalog<P extends Pointer> implements Catalog {
  readonly #pointers: Pointers<P>
  readonly #ports: Omit<Ports, 'catalog'>

  constructor(pointers: Pointers<P>, ports: Omit<Ports, 'catalog'>) {
    this.#pointers = pointers
    this.#ports = ports
  }

  listTables(options: ListingOptions = {}): AsyncIterable<TableListing> {
    return this.#pointers.list(options)
  }

  async currentLocation(table: string): Promise<string> {
    return (await this.#pointers.pointerOf(table)).location
  }

  load(table: string, options?: LoadOptions): Promise<TableVersion> {
    return loadCurrent(this.#ports.store, () => this.#pointers.pointerOf(table), options)
  }

  async assertWritable(table: string): Promise<void> {
    await this.#pointers.assertWritable(await this.#pointers.pointerOf(table))
  }

  async commit(table: string, baseLocation: string, proposal: Proposal): Promise<CommitOutcome> {
    const bytes = encodeMetadata(proposal)
    const turn = await this.#pointers.takeTurn(table, proposal)
    let outcome: CommitOutcome | undefined
    try {
      const base = await this.#pointers.pointerOf(table)
      if (base.location !== baseLocation) return lostTo(base.location)
      const location = nextCatalogLocation(baseLocation, proposal, this.#ports.random.uuid())
      try {
        await this.#ports.store.write(location, bytes)
        outcome = await this.#swap(table, turn, base, location)
        return outcome
      } finally {
        if (!outcome || outcome.kind === 'lost') await this.#ports.store.delete([location]).catch(() => {})
      }
    } finally {
      await turn.end(outcome?.kind === 'unknown')
    }
  }

  locationFor(table: string, location?: string): Promise<string | undefined> {
    return placeTable({ ...this.#ports, catalog: this, pointers: this.#pointers, table }, location)
  }

  create(table: string, definition: NewTable): Promise<'created' | 'exists'> {
    return createPointer({ ...this.#ports, catalog: this, pointers: this.#pointers, table }, definition)
  }

  async register(table: string, metadataLocation: string): Promise<void> {
    const version = await readMetadata(this.#ports.store, absoluteLocation(metadataLocation))
    outlineOf(version)
    if (!(await this.#pointers.add(table, version))) {
      throw new FirnError(`${table}: ${this.#pointers.description} already has a table of this name`)
    }
  }

  async unregister(table: string): Promise<void> {
    try {
      // It throws for an entry that is not an Iceberg table, which is not ours to remove.
      await this.#pointers.pointerOf(table)
    } catch (error) {
      if (error instanceof TableNotFoundError) return
      throw error
    }
    await this.#pointers.remove(table)
  }

  /**
   * Swaps the pointer, and throws only if no attempt can have landed. Repeating an unanswered attempt is safe, as all
   * share one condition. It also decides the outcome: once one has passed or failed that condition, no other can pass.
   */
  async #swap(table: string, turn: Turn<P>, base: P, location: string): Promise<CommitOutcome> {
    let doubt: string | undefined
    for (let attempt = 1; ; attempt++) {
      const swap = await turn.swap(base, location)
      if (swap.kind === 'swapped') return { kind: 'landed', metadataLocation: location }
      if (swap.kind === 'unanswered') doubt = swap.error.message
      if (swap.kind === 'stale' || swap.kind === 'refused' || attempt === SWAP_ATTEMPTS) {
        if (doubt !== undefined) {
          const outcome = await this.#checkStatus(table, base, location, doubt)
          const isBarred = this.#pointers.checksConditions || swap.kind === 'stale'
          return outcome.kind === 'lost' && !isBarred ? { kind: 'unknown', reason: doubt } : outcome
        }
        if (swap.kind === 'stale') return this.#checkLoss(table, base, location)
        throw swap.error
      }
      await this.#ports.clock.sleep(backoffMs(SWAP_BACKOFF, attempt - 1, this.#ports.random))
    }
  }

  /** Confirms a conflict. A metastore or proxy that retries by itself reports our own success as one. */
  async #checkLoss(table: string, base: P, location: string): Promise<CommitOutcome> {
    const lost: CommitOutcome = { kind: 'lost', reason: 'another writer committed first' }
    const isUnmoved = await this.currentLocation(table).then(
      (current) => current === base.location,
      (error) => error instanceof TableNotFoundError,
    )
    return isUnmoved ? lost : this.#checkStatus(table, base, location, lost.reason)
  }

  async #checkStatus(table: string, base: P, location: string, doubt: string): Promise<CommitOutcome> {
    const landed: CommitOutcome = { kind: 'landed', metadataLocation: location }
    const unknown = (why: string): CommitOutcome => ({ kind: 'unknown', reason: `${doubt}; ${why}` })
    try {
      const pointer = await this.#pointers.pointerOf(table)
      if (pointer.version === base.version) return unknown('the commit has not landed, but still may')
      if (pointer.location === location || pointer.previousLocation === location) return landed
      const current = await this.load(table)
      const history = [...logOf(current), current.metadataLocation]
      const holds = (wanted: string) => history.some((seen) => mayBeSameLocation(seen, wanted))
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
