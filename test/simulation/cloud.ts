// The simulated services, and each process's ports to them. firn's real catalogs run on top of these.
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { PointerCatalog } from '../../shared/adapters/pointers/pointer-catalog.ts'
import { nameOf } from '../../shared/base/location.ts'
import { MemoryStore } from '../support/memory-store.ts'
import { SECOND } from './dice.ts'
import { Refused, Unanswered } from './process.ts'

export const WAREHOUSE = 's3://lake'
export const LOCATION = `${WAREHOUSE}/db/events`
const LIST_PAGE = 50
const LOCK_LEASE_MS = 15 * SECOND

async function take(items, most) {
  const taken = []
  for await (const item of items) if (taken.push(item) === most) break
  return taken
}

export class Cloud {
  pointer = { location: undefined, previousLocation: undefined, version: '0' }
  /** The locations that were written or deleted since this was last emptied. */
  touched = []
  onWrite = () => {}
  #world
  #records = new Map()
  #revisions = 0
  #lockHolder

  constructor(world, pathBased) {
    this.#world = world
    this.pathBased = pathBased
    this.table = pathBased ? LOCATION : 'db.events'
    this.store = new MemoryStore({ now: () => world.scheduler.now })
  }

  portsOf(process) {
    const ports = { store: this.#storeOf(process), clock: process.clock, random: this.#world.dice }
    const catalog = this.pathBased
      ? new HadoopCatalog({ warehouse: WAREHOUSE, lock: this.#lockOf(process) }, ports)
      : new PointerCatalog(this.#pointersOf(process), ports)
    return { ...ports, catalog, records: this.#recordsOf(process) }
  }

  async #put(location, bytes) {
    await this.store.write(location, bytes)
    this.touched.push(location)
    this.onWrite(location)
  }

  #storeOf(process) {
    const { store } = this
    const reading = (method) => (location, offset, length) =>
      process.call('read', `${method} ${nameOf(location)}`, () => store[method](location, offset, length))
    const write = (location, bytes) =>
      process.call('write', `write ${nameOf(location)}`, () => this.#put(location, bytes))
    return {
      read: reading('read'),
      readRange: reading('readRange'),
      stat: reading('stat'),
      write,
      writeIfAbsent: (location, bytes, signal) => {
        const put = async () => {
          signal?.throwIfAborted()
          if (await store.stat(location)) return 'exists'
          await this.#put(location, bytes)
          return this.#world.strikes('repeated request', 0.1) ? 'exists' : 'written'
        }
        // A commit to a path-based table assumes that its put arrives within the lock's lease, or never.
        const lateness = signal && { mostLateMs: LOCK_LEASE_MS / 2 }
        return process.call(signal ? 'commit' : 'write', `create ${nameOf(location)}`, put, lateness)
      },
      openWriter(location) {
        const chunks = []
        return {
          write: async (more) => void chunks.push(Buffer.concat(more)),
          close: () => write(location, Buffer.concat(chunks)),
          abort: async () => {},
        }
      },
      async *list(folder, { startAfter } = {}) {
        for (let after = startAfter; ; ) {
          const next = () => take(store.list(folder, { startAfter: after }), LIST_PAGE)
          const page = await process.call('read', `list ${nameOf(folder)}`, next)
          yield* page
          if (page.length < LIST_PAGE) return
          after = page.at(-1).location
        }
      },
      async *listFolders(folder) {
        yield* await process.call('read', `folders of ${nameOf(folder)}`, () => take(store.listFolders(folder)))
      },
      delete: async (locations) => {
        if (locations.length === 0) return []
        const refused = locations.filter(() => this.#world.strikes('refused key', 0.03))
        const rest = locations.filter((location) => !refused.includes(location))
        return process.call('delete', `delete ${rest.map(nameOf).join(' ')}`, async () => {
          await store.delete(rest)
          this.touched.push(...rest)
          return refused.map((location) => ({ location, reason: 'simulated refusal' }))
        })
      },
    }
  }

  #pointersOf(process) {
    const call = (...args) => process.call(...args, { service: 'catalog' })
    const pointerOf = () => call('read', 'get the pointer', () => this.pointer)
    const swap = (from, location) =>
      call('commit', `swap to ${nameOf(location)}`, () => {
        const stale = { kind: 'stale', error: new Refused('the pointer has moved') }
        if (from.version !== this.pointer.version) return stale
        this.pointer = { location, previousLocation: from.location, version: String(Number(from.version) + 1) }
        return this.#world.strikes('repeated request', 0.1) ? stale : { kind: 'swapped' }
      }).catch((error) => ({ kind: error instanceof Unanswered ? 'unanswered' : 'busy', error }))
    const name = this.table
    return {
      description: 'the simulated catalog',
      checksConditions: true,
      async *list() {
        yield { name, metadataLocation: (await pointerOf()).location }
      },
      pointerOf,
      assertWritable: async () => {},
      takeTurn: async () => ({ swap, end: async () => {} }),
    }
  }

  /** Returns the lock port. A holder renews its lease unless it is dead or frozen. */
  #lockOf(process) {
    const { scheduler, dice } = this.#world
    const acquire = async () => {
      const holder = { process, lost: new AbortController(), givenUpMs: undefined }
      const abandon = () => {
        holder.givenUpMs ??= scheduler.now
      }
      const tryToTake = () => {
        const rival = this.#lockHolder
        if (rival && scheduler.now < (rival.givenUpMs ?? rival.process.silentSinceMs ?? Infinity) + LOCK_LEASE_MS)
          return false
        rival?.lost.abort(new Refused('the lock was lost'))
        this.#lockHolder = holder
        return true
      }
      const free = () => {
        if (this.#lockHolder === holder) this.#lockHolder = undefined
      }
      try {
        while (!(await process.call('write', 'lock', tryToTake))) await process.clock.sleep(dice.between(200, 3000))
      } catch (error) {
        abandon()
        throw error
      }
      return {
        signal: () => holder.lost.signal,
        release: () => process.call('write', 'unlock', free).catch(abandon),
        abandon,
      }
    }
    return { assertUsable: async () => {}, acquire }
  }

  #recordsOf(process) {
    const idOf = ({ subject, kind }) => `the ${kind} record of ${subject}`
    const replace = (key, revision, json) =>
      process.call('write', `put ${idOf(key)}`, () => {
        if (this.#records.get(idOf(key))?.revision !== revision) return false
        this.#records.set(idOf(key), json && { key, json, revision: String(++this.#revisions) })
        return !this.#world.strikes('repeated request', 0.03)
      })
    return {
      get: (key) =>
        process.call('read', `get ${idOf(key)}`, () => {
          const stored = this.#records.get(idOf(key))
          return stored && { value: JSON.parse(stored.json), revision: stored.revision }
        }),
      list: (kind) =>
        process.call('read', `scan the ${kind} records`, () =>
          [...this.#records.values()]
            .filter((stored) => stored?.key.kind === kind)
            .map(({ key, json }) => ({ subject: key.subject, value: JSON.parse(json) })),
        ),
      put: (key, value, { revision }) => replace(key, revision, JSON.stringify(value)),
      delete: (key, revision) => replace(key, revision, undefined),
    }
  }
}
