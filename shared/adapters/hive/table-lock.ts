import { hostname } from 'node:os'
import { FirnError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { failureOf, type Metastore } from './metastore.ts'
import { fieldsOf, int, intOf, itemsOf, type Struct, struct, structs, text, textOf, type Value } from './wire.ts'

const EXCLUSIVE = 3
const TABLE_LEVEL = 2
const NO_TRANSACTION = 6
const ACQUIRED = 1
const WAITING = 2
const NO_SUCH_LOCK = 1

const ACQUIRE_TIMEOUT_MS = 180_000
const REQUESTS = 4
const POLLING = { minWaitMs: 50, maxWaitMs: 1000 }

/** The metastore's exclusive lock on a table, as Iceberg's Java and Python writers take it. It serves one commit. */
export class TableLock {
  readonly #metastore: Metastore
  readonly #database: string
  readonly #table: string
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  /** Marks our requests, so that a lock whose reply was lost can be found. Otherwise it would block every writer. */
  readonly #agent: string
  #id: Value | undefined
  #mayHaveStrays = false

  constructor(metastore: Metastore, name: { database: string; table: string }, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#metastore = metastore
    this.#database = name.database
    this.#table = name.table
    this.#ports = ports
    this.#agent = `firn-${ports.random.uuid()}`
  }

  async acquire(): Promise<void> {
    const { clock, random } = this.#ports
    const startMs = clock.now()
    try {
      let state = await this.#request()
      for (let poll = 0; state === WAITING && clock.now() - startMs < ACQUIRE_TIMEOUT_MS; poll++) {
        await clock.sleep(backoffMs(POLLING, poll, random))
        state = intOf(fieldsOf(await this.#metastore.call('check_lock', { 1: struct({ 1: this.#id }) }))[2])
      }
      if (state === ACQUIRED) return
      throw new FirnError(
        `${this.#database}.${this.#table}: another writer holds its lock in ${this.#metastore.description}; ` +
          'try again later, or find the holder with SHOW LOCKS',
      )
    } catch (error) {
      await this.release()
      throw error
    }
  }

  /** Renews the lock for some minutes. Returns false if it has expired. */
  async isHeld(): Promise<boolean> {
    try {
      await this.#metastore.call('heartbeat', { 1: struct({ 1: this.#id }) })
      return true
    } catch (error) {
      if (failureOf(error) === NO_SUCH_LOCK) return false
      throw error
    }
  }

  /** Releases the lock, and never throws: the metastore expires a lock that is not renewed. */
  async release(): Promise<void> {
    const found = this.#mayHaveStrays ? await this.#findOwn().catch(() => []) : []
    for (const id of found.length > 0 ? found : [this.#id]) {
      if (id) await this.#metastore.call('unlock', { 1: struct({ 1: id }) }).catch(() => {})
    }
  }

  /** Requests the lock, and returns its state. */
  async #request(): Promise<number> {
    const component = {
      1: int(EXCLUSIVE),
      2: int(TABLE_LEVEL),
      3: text(this.#database),
      4: text(this.#table),
      6: int(NO_TRANSACTION),
    }
    const request = {
      1: structs([component]),
      3: text(this.#metastore.user),
      4: text(hostname()),
      5: text(this.#agent),
    }
    for (let attempt = 1; ; attempt++) {
      try {
        const response = fieldsOf(await this.#metastore.callOnce('lock', { 1: struct(request) }))
        this.#id = response[1]
        return intOf(response[2])
      } catch (error) {
        const failure = failureOf(error)
        if (failure !== 'unsent') this.#mayHaveStrays = true
        if (attempt === REQUESTS || (failure !== 'unsent' && failure !== 'unanswered')) throw error
      }
      await this.#ports.clock.sleep(backoffMs(POLLING, attempt, this.#ports.random))
      if (this.#mayHaveStrays) [this.#id] = await this.#findOwn()
      if (this.#id) return WAITING
    }
  }

  async #findOwn(): Promise<(Value | undefined)[]> {
    const request: Struct = { 1: text(this.#database), 2: text(this.#table) }
    const locks = itemsOf(fieldsOf(await this.#metastore.call('show_locks', { 1: struct(request) }))[1]).map(fieldsOf)
    return locks.filter((lock) => textOf(lock[13]) === this.#agent).map((lock) => lock[1])
  }
}
