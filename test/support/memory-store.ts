import { type Clock, systemClock } from '../../shared/base/clock.ts'
import { MissingFileError } from '../../shared/base/errors.ts'
import { canonicalLocation, compareLocations, joinLocation } from '../../shared/base/location.ts'
import type { DeleteFailure, ObjectInfo, ObjectStore, ObjectWriter } from '../../shared/base/object-store.ts'

/** An in-memory store for any scheme, tested by the same contract as the real ones. Bytes are copied in and out. */
export class MemoryStore implements ObjectStore {
  readonly #files = new Map<string, { bytes: Uint8Array; modifiedMs: number }>()
  readonly #clock: Clock

  constructor(clock: Clock = systemClock) {
    this.#clock = clock
  }

  async read(location: string, allocate = (length) => new Uint8Array(length)): Promise<Uint8Array> {
    const stored = this.#bytesOf(location)
    const bytes = allocate(stored.length)
    bytes.set(stored)
    return bytes
  }

  async readRange(location: string, offset: number, length: number): Promise<Uint8Array> {
    return this.#bytesOf(location).slice(offset, offset + length)
  }

  async stat(location: string): Promise<ObjectInfo | undefined> {
    return this.#infoOf(location)
  }

  async write(location: string, bytes: Uint8Array): Promise<void> {
    this.#put(location, bytes)
  }

  async writeIfAbsent(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<'written' | 'exists'> {
    signal?.throwIfAborted()
    if (this.#infoOf(location)) return 'exists'
    this.#put(location, bytes)
    return 'written'
  }

  openWriter(location: string): ObjectWriter {
    const written: Uint8Array[] = []
    return {
      write: async (chunks) => {
        for (const chunk of chunks) written.push(new Uint8Array(chunk))
      },
      close: () => this.write(location, Buffer.concat(written)),
      abort: async () => {
        written.length = 0
      },
    }
  }

  async *list(folder: string, { startAfter = '' }: { startAfter?: string } = {}): AsyncIterable<ObjectInfo> {
    for (const path of this.#pathsBelow(folder)) {
      const info = this.#infoOf(joinLocation(folder, path))
      if (info && compareLocations(info.location, startAfter) > 0) yield info
    }
  }

  async *listFolders(folder: string): AsyncIterable<string> {
    const nested = this.#pathsBelow(folder).filter((path) => path.indexOf('/') > 0)
    yield* new Set(nested.map((path) => joinLocation(folder, path.split('/')[0])))
  }

  async delete(locations: readonly string[]): Promise<DeleteFailure[]> {
    for (const location of locations) this.#files.delete(canonicalLocation(location))
    return []
  }

  #put(location: string, bytes: Uint8Array): void {
    this.#files.set(canonicalLocation(location), { bytes: new Uint8Array(bytes), modifiedMs: this.#clock.now() })
  }

  #bytesOf(location: string): Uint8Array {
    const file = this.#files.get(canonicalLocation(location))
    if (!file) throw new MissingFileError(location)
    return file.bytes
  }

  #infoOf(location: string): ObjectInfo | undefined {
    const file = this.#files.get(canonicalLocation(location))
    return file && { location, size: file.bytes.length, modifiedMs: file.modifiedMs }
  }

  #pathsBelow(folder: string): string[] {
    const prefix = joinLocation(canonicalLocation(folder), '')
    return [...this.#files.keys()]
      .filter((key) => key.startsWith(prefix))
      .map((key) => key.slice(prefix.length))
      .sort(compareLocations)
  }
}
