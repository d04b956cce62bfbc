import { bufferSize } from '../../base/buffers.ts'
import { FormatError, NO_BYTES, plainBytes, sameBytes, viewOf } from '../../base/bytes.ts'
import { MissingFileError, UnsupportedError } from '../../base/errors.ts'
import type { Allocate, ObjectStore } from '../../base/object-store.ts'
import { nameOf } from '../column.ts'
import { ENCRYPTED_MAGIC, MAGIC, PHYSICAL_TYPES } from '../format/constants.ts'
import { type ByteRange, type Footer, readFooter } from '../format/footer.ts'
import { LIMITS } from '../limits.ts'
import { sumOf } from '../sum.ts'

/** A file up to this size is fetched with one request. */
export const SMALL_FILE_BYTES = 32 * 1024 * 1024
/** So is one up to this size, where all of its columns will be read. */
export const WHOLE_FILE_BYTES = 64 * 1024 * 1024
/** A GET of this size costs a sixth of the time that it takes, and arrives soon enough for a merge to begin. */
const PIECE_BYTES = 8 * 1024 * 1024
const TAIL_BYTES = 256 * 1024
/** The footer's length, and the magic number. */
const TRAILER_BYTES = 8

/** Returns the memory that a merge's `FileBytes.open` takes for a file of this size. */
export function heldParquetBytes(size: number): number {
  return size > bufferSize(WHOLE_FILE_BYTES) ? 0 : size
}

type FetchRange = (offset: number, length: number) => Promise<Uint8Array>

/** The bytes of a Parquet file: one range is in memory, and the rest is fetched on demand. */
export class FileBytes {
  readonly size: number
  readonly held: Uint8Array
  /** Present for a file of another format. `openParquet` calls it. */
  convert: (() => Promise<FileBytes>) | undefined
  private readonly offset: number
  private readonly fetch: FetchRange

  private constructor(size: number, offset: number, held: Uint8Array, fetch: FetchRange) {
    this.size = size
    this.offset = offset
    this.held = plainBytes(held)
    this.fetch = fetch
  }

  /** Wraps a file that is wholly in memory. */
  static of(bytes: Uint8Array): FileBytes {
    return new FileBytes(bytes.length, 0, bytes, async () => NO_BYTES)
  }

  /** Wraps a file of which only the part from `offset` on is in memory. */
  static endingIn(tail: Uint8Array, offset: number, fetch: FetchRange): FileBytes {
    return new FileBytes(offset + tail.length, offset, tail, fetch)
  }

  /** Stands for a file of another format. `fetched` is what `convert` will read of it from memory. */
  static toConvert(fetched: Uint8Array | undefined, convert: () => Promise<FileBytes>): FileBytes {
    return Object.assign(FileBytes.of(fetched ?? NO_BYTES), { convert })
  }

  /** Fetches all of a small file, and the end of a large one. `size` may be wrong. Only a merge passes `allocate`. */
  static async open(store: ObjectStore, location: string, size: number, allocate?: Allocate): Promise<FileBytes> {
    if (size > bufferSize(allocate ? WHOLE_FILE_BYTES : SMALL_FILE_BYTES))
      return FileBytes.openTail(store, location, size)
    return FileBytes.of(await store.read(location, allocate, size))
  }

  static async openTail(store: ObjectStore, location: string, size: number): Promise<FileBytes> {
    const fetch: FetchRange = (offset, length) => store.readRange(location, offset, length)
    // Asking for one byte more shows a file that is longer than recorded.
    const readTail = (end: number) => fetch(Math.max(0, end - TAIL_BYTES), Math.min(end, TAIL_BYTES) + 1)
    let end = size
    let tail = await readTail(end)
    if (tail.length !== Math.min(end, TAIL_BYTES)) {
      const info = await store.stat(location)
      if (!info) throw new MissingFileError(location)
      end = info.size
      tail = await readTail(end)
    }
    return new FileBytes(end, Math.max(0, end - TAIL_BYTES), tail, fetch)
  }

  /** Returns the range, if it is in memory. */
  peek(offset: number, length: number): Uint8Array | undefined {
    const from = offset - this.offset
    return from >= 0 && from + length <= this.held.length ? this.held.subarray(from, from + length) : undefined
  }

  async read(offset: number, length: number): Promise<Uint8Array> {
    const bytes = this.peek(offset, length) ?? plainBytes(await this.fetch(offset, length))
    if (bytes.length !== length) throw new FormatError('it ends too early')
    return bytes
  }

  /** Returns the same file with these ranges in memory, by one request at most. */
  async holding(ranges: readonly ByteRange[]): Promise<FileBytes> {
    const { offset, length } = spanOf(ranges)
    if (length === 0 || this.peek(offset, length)) return this
    return new FileBytes(this.size, offset, await this.read(offset, length), this.fetch)
  }

  /** Like `holding`, but fetches many bytes in several pieces, each when one of its ranges is first read. */
  async holdingPieces(ranges: readonly ByteRange[]): Promise<FileBytes> {
    const span = spanOf(ranges)
    if (span.length <= PIECE_BYTES || this.peek(span.offset, span.length)) return this.holding(ranges)
    const pieces: (ByteRange & { file?: Promise<FileBytes> })[] = []
    for (const range of ranges.toSorted((a, b) => a.offset - b.offset)) {
      const joined = spanOf([...pieces.slice(-1), range])
      if (joined.length <= PIECE_BYTES) pieces.splice(-1, 1, joined)
      else pieces.push(spanOf([range]))
    }
    return new FileBytes(this.size, this.offset, this.held, async (offset, length) => {
      const piece = pieces.find((each) => each.offset <= offset && offset + length <= each.offset + each.length)
      if (!piece) return this.read(offset, length)
      piece.file ??= this.holding([piece])
      return (await piece.file).read(offset, length)
    })
  }
}

/** Returns the smallest range that covers all of those that are not empty. */
export function spanOf(ranges: readonly ByteRange[]): ByteRange {
  let start = Number.POSITIVE_INFINITY
  let end = 0
  for (const { offset, length } of ranges) {
    if (length === 0) continue
    start = Math.min(start, offset)
    end = Math.max(end, offset + length)
  }
  return end === 0 ? { offset: 0, length: 0 } : { offset: start, length: end - start }
}

export interface ParquetFile {
  bytes: FileBytes
  /** Row groups without rows are left out. */
  footer: Footer
  rows: number
  /** The memory for its large pages. */
  pageMemoryBytes: number
}

/** Reads the footer, and checks that what it points to lies within the file. */
export async function openParquet(bytes: FileBytes, pageMemoryBytes = Number.POSITIVE_INFINITY): Promise<ParquetFile> {
  if (bytes.convert) return openParquet(await bytes.convert(), pageMemoryBytes)
  if (bytes.size < MAGIC.length + TRAILER_BYTES)
    throw new FormatError(`${bytes.size} bytes are too few for a Parquet file`)
  const trailer = await bytes.read(bytes.size - TRAILER_BYTES, TRAILER_BYTES)
  if (sameBytes(trailer.subarray(4), ENCRYPTED_MAGIC)) throw new UnsupportedError('it is encrypted')
  if (!sameBytes(trailer.subarray(4), MAGIC))
    throw new FormatError('it does not end as a Parquet file does, and may be cut short')
  const length = viewOf(trailer).getUint32(0, true)
  const start = bytes.size - TRAILER_BYTES - length
  if (start < MAGIC.length) throw new FormatError('its footer is longer than the file')
  if (length > LIMITS.footerBytes)
    throw new FormatError(`its footer is larger than the limit of ${LIMITS.footerBytes} bytes`)
  const footer = readFooter(await bytes.read(start, length))
  if (footer.isEncrypted) throw new UnsupportedError('it is encrypted')
  footer.rowGroups = footer.rowGroups.filter(({ rows }) => rows > 0)
  checkChunks(footer, start)
  return { bytes, footer, rows: sumOf(footer.rowGroups, ({ rows }) => rows), pageMemoryBytes }
}

function checkChunks({ rowGroups, schema }: Footer, dataEnd: number): void {
  const isInside = ({ offset, length }: ByteRange) =>
    length === 0 || (offset >= MAGIC.length && offset + length <= dataEnd)
  for (const { rows, chunks } of rowGroups) {
    if (chunks.length !== schema.columns.length) throw new FormatError('a row group does not match the schema')
    for (const column of schema.columns) {
      const chunk = chunks[column.index]
      if (chunk.isExternal) throw new UnsupportedError(`column ${nameOf(column)} is stored in another file`)
      if (!isInside(chunk) || !isInside(chunk.columnIndex) || !isInside(chunk.offsetIndex)) {
        throw new FormatError(`column ${nameOf(column)} lies outside the file`)
      }
      const fitsRows = column.maxRepetition > 0 ? chunk.entries >= rows : chunk.entries === rows
      if (!fitsRows || PHYSICAL_TYPES[chunk.physicalType] !== column.node.physicalType) {
        throw new FormatError(`the footer contradicts itself about column ${nameOf(column)}`)
      }
    }
  }
}
