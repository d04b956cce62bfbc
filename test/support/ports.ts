import { createHash } from 'node:crypto'
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { MemoryStore } from './memory-store.ts'

/** A clock that advances only by `sleep` and `advance`, and by a millisecond at each reading. */
export function drivenClock(startMs = Date.UTC(2026, 0, 1)) {
  let nowMs = startMs
  return {
    now: () => nowMs++,
    advance: (ms) => {
      nowMs += ms
    },
    sleep: async (ms) => {
      nowMs += ms
    },
  }
}

export function seededRandom(seed = 1) {
  let draws = 0
  const next = () => createHash('sha256').update(`${seed} ${draws++}`).digest()
  return {
    uuid: () =>
      next()
        .toString('hex')
        .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5'),
    fraction: () => next().readUInt32LE() / 2 ** 32,
  }
}

/** Returns ports for path-based tables in memory. */
export function memoryPorts({ seed = 1, clock = drivenClock(), warehouse = 's3://lake' } = {}) {
  const store = new MemoryStore(clock)
  return {
    store,
    clock,
    random: seededRandom(seed),
    catalog: new HadoopCatalog({ warehouse, soleWriter: true }, { store, clock }),
  }
}

/** Returns the object with some methods replaced. A replacement gets the real method as its first argument. */
export function intercept(object, replacements) {
  return new Proxy(object, {
    get(target, name) {
      if (typeof target[name] !== 'function') return target[name]
      const real = target[name].bind(target)
      return Object.hasOwn(replacements, name) ? (...args) => replacements[name](real, ...args) : real
    },
  })
}

export async function locationsIn(store, folder) {
  const locations = []
  for await (const { location } of store.list(folder)) locations.push(location)
  return locations
}
