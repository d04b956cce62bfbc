import { messageOf } from '../base/errors.ts'
import type {
  Allocate,
  DeleteFailure,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  ObjectWriter,
} from '../base/object-store.ts'
import { realLocation } from './files/paths.ts'

/** Hands each call to the store for its location, which may have to be loaded first. */
export class RoutingStore implements ObjectStore {
  readonly #storeFor: (location: string) => Promise<ObjectStore>

  constructor(storeFor: (location: string) => Promise<ObjectStore>) {
    this.#storeFor = storeFor
  }

  async read(location: string, allocate?: Allocate, expectedBytes?: number): Promise<Uint8Array> {
    return (await this.#storeFor(location)).read(location, allocate, expectedBytes)
  }

  async readRange(location: string, offset: number, length: number): Promise<Uint8Array> {
    return (await this.#storeFor(location)).readRange(location, offset, length)
  }

  async stat(location: string): Promise<ObjectInfo | undefined> {
    return (await this.#storeFor(location)).stat(location)
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    return (await this.#storeFor(location)).write(location, bytes)
  }

  async writeIfAbsent(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<'written' | 'exists'> {
    return (await this.#storeFor(location)).writeIfAbsent(location, bytes, signal)
  }

  openWriter(location: string): ObjectWriter {
    let writer: Promise<ObjectWriter> | undefined
    const opened = () => {
      writer ??= this.#storeFor(location).then((store) => store.openWriter(location))
      return writer
    }
    return {
      write: async (chunks) => (await opened()).write(chunks),
      close: async () => (await opened()).close(),
      abort: async () => (await writer?.catch(() => undefined))?.abort(),
    }
  }

  async *list(folder: string, options?: ListOptions): AsyncIterable<ObjectInfo> {
    yield* (await this.#storeFor(folder)).list(folder, options)
  }

  async *listFolders(folder: string): AsyncIterable<string> {
    yield* (await this.#storeFor(folder)).listFolders(folder)
  }

  withoutLinks(location: string): string {
    return realLocation(location)
  }

  async delete(locations: readonly string[]): Promise<DeleteFailure[]> {
    const failures: DeleteFailure[] = []
    const groups = new Map<ObjectStore, string[]>()
    for (const location of locations) {
      try {
        const store = await this.#storeFor(location)
        if (!groups.get(store)?.push(location)) groups.set(store, [location])
      } catch (error) {
        failures.push({ location, reason: messageOf(error) })
      }
    }
    const results = [...groups].map(([store, group]) =>
      store.delete(group).catch((error) => group.map((location) => ({ location, reason: messageOf(error) }))),
    )
    return [...failures, ...(await Promise.all(results)).flat()]
  }
}
