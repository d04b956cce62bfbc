// Ctrl-C as an error that a job meets at its next request, so that it cleans up as it does after any other.
import { overriding } from './overriding.ts'
import type { Ports } from './ports.ts'

/** Makes reads and writes fail once `signal` aborts. Deletes go on, and so does a commit in flight. */
export function interruptible(ports: Ports): Ports {
  const { store, signal } = ports
  if (!signal) return ports
  const writes = new Set<Promise<void>>()
  const unlessAborted =
    <A extends unknown[], R>(call: (...args: A) => Promise<R>) =>
    async (...args: A): Promise<R> => {
      signal.throwIfAborted()
      return call(...args)
    }
  return {
    ...ports,
    store: overriding(store, {
      read: unlessAborted(store.read.bind(store)),
      readRange: unlessAborted(store.readRange.bind(store)),
      write: unlessAborted((location, bytes) => {
        const write = store.write(location, bytes).finally(() => writes.delete(write))
        writes.add(write)
        return write
      }),
      async *list(folder, options) {
        for await (const file of store.list(folder, options)) {
          signal.throwIfAborted()
          yield file
        }
      },
      async delete(locations) {
        // A write that is still on its way would land after its own clean-up.
        if (signal.aborted) await Promise.allSettled(writes)
        return store.delete(locations)
      },
    }),
  }
}
