import { NO_BYTES } from '../base/bytes.ts'
import type { ObjectStore } from '../base/object-store.ts'
import { AvroReader } from './bytes.ts'

/** A GET of this size takes about as long as its rows do, so one request ahead keeps up. */
const REQUEST_BYTES = 4 * 1024 * 1024

/** The part of a file that is being read, from its start to its end. */
export class FileWindow {
  /** Is replaced by `hold`. What was read from it stays valid. */
  reader: AvroReader
  /** The file's size, once its end has been reached. */
  fetchedBytes: number
  readonly location: string
  readonly #store: ObjectStore
  #isAtEnd: boolean
  #next: Promise<Uint8Array> | undefined

  /** `whole` is all of the file, if the caller has it. */
  constructor(store: ObjectStore, location: string, whole?: Uint8Array) {
    this.#store = store
    this.location = location
    this.reader = new AvroReader(whole ?? NO_BYTES)
    this.fetchedBytes = this.reader.remaining
    this.#isAtEnd = whole !== undefined
  }

  lacks(length: number): boolean {
    return !this.#isAtEnd && this.reader.remaining < length
  }

  /** Fetches until the reader has this many bytes left, or all that the file has. */
  async hold(length: number): Promise<void> {
    if (!this.lacks(length)) return
    const parts: Uint8Array[] = [this.reader.fixed(this.reader.remaining)]
    const wanted = this.fetchedBytes - parts[0].length + length
    while (!this.#isAtEnd && this.fetchedBytes < wanted) {
      const part = await (this.#next ?? this.#request())
      parts.push(part)
      this.fetchedBytes += part.length
      this.#isAtEnd = part.length < REQUEST_BYTES
      this.#next = this.#isAtEnd ? undefined : this.#request()
      // A failure is reported if its bytes are needed.
      this.#next?.catch(() => {})
    }
    this.reader = new AvroReader(Buffer.concat(parts))
  }

  /** Reads a few bytes that lie `distance` ahead, and none of those between. */
  peek(distance: number, length: number): Promise<Uint8Array> {
    return this.#store.readRange(this.location, this.fetchedBytes - this.reader.remaining + distance, length)
  }

  #request(): Promise<Uint8Array> {
    return this.#store.readRange(this.location, this.fetchedBytes, REQUEST_BYTES)
  }
}
