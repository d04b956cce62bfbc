import type { Cold } from './cold-storage.ts'
import { ListingRefusedError, MissingFileError } from './errors.ts'

export interface ObjectInfo {
  /** The location, spelled like the one or the prefix that was asked for. */
  location: string
  size: number
  /** Epoch milliseconds, where the store knows them. */
  modifiedMs: number | undefined
  /** Only `stat` gives it. */
  cold?: Cold
  /** Tells a file from its copy on another cluster. Only `stat` gives it, and only on HDFS. */
  inode?: number
}

/** A file being streamed. It becomes visible, whole, only on `close`. */
export interface ObjectWriter {
  /** Resolves once the store can take more and has no further need of the chunks, whose memory may then be reused. */
  write(chunks: readonly Uint8Array[]): Promise<void>
  close(): Promise<void>
  /** Gives up and removes what was sent. Never throws. */
  abort(): Promise<void>
}

/** A source of uninitialized memory. */
export type Allocate = (length: number) => Uint8Array

export const freshBytes: Allocate = (length) => new Uint8Array(Buffer.allocUnsafeSlow(length).buffer, 0, length)

export interface ListOptions {
  startAfter?: string
  /** Is told of each entry that is no file and is not entered, such as a link to a folder. */
  onOther?(location: string): void
}

export interface DeleteFailure {
  location: string
  reason: string
}

/**
 * Files by location, as Iceberg metadata spells them: `s3://bucket/key`, `hdfs://nameservice/path`, `file:/path` or `/path`.
 * A location is literal text: nothing in it is URL-decoded. Reading an absent file throws `MissingFileError`,
 * and reading an archived one `ColdFileError`.
 */
export interface ObjectStore {
  /**
   * Reads a whole file, perhaps into memory from `allocate`, which the store does not touch after it returns.
   * `expectedBytes` only helps it to choose how, and may be wrong.
   */
  read(location: string, allocate?: Allocate, expectedBytes?: number): Promise<Uint8Array>
  /** Reads a range. Returns fewer bytes, or none, where it passes the end of the file. */
  readRange(location: string, offset: number, length: number): Promise<Uint8Array>
  stat(location: string): Promise<ObjectInfo | undefined>
  /** Writes atomically: a reader sees the old content or the new. */
  write(location: string, bytes: Uint8Array): Promise<void>
  /** Creates a file, atomically among writers that use this call. `exists` after a retry may be its own write. */
  writeIfAbsent(location: string, bytes: Uint8Array, signal?: AbortSignal): Promise<'written' | 'exists'>
  openWriter(location: string): ObjectWriter
  /** Lists every file below a folder, at any depth, in the order of the locations' UTF-8 bytes. */
  list(folder: string, options?: ListOptions): AsyncIterable<ObjectInfo>
  /** Lists the folders directly below a folder, without a trailing slash. */
  listFolders(folder: string): AsyncIterable<string>
  /** Returns the canonical location with any symbolic links followed. */
  withoutLinks?(location: string): string
  /** Tries every location, and returns the ones that failed. An absent file counts as deleted. */
  delete(locations: readonly string[]): Promise<DeleteFailure[]>
}

/** Returns undefined if listing is refused, for optional checks. Some vended credentials only read and write. */
export async function unlessUnlistable<T>(listing: Promise<T>): Promise<T | undefined> {
  try {
    return await listing
  } catch (error) {
    if (error instanceof ListingRefusedError) return undefined
    throw error
  }
}

export async function unlessMissing<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (error instanceof MissingFileError) return undefined
    throw error
  }
}
