// A stream's bytes, decompressed a chunk at a time.
import { ByteReader, FormatError, NO_BYTES, plainBytes, viewOf } from '../base/bytes.ts'
import { messageOf, UnsupportedError } from '../base/errors.ts'
import { compressorFor } from '../compression/codecs.ts'
import type { Budget } from './limits.ts'

/** In the order of the format's own numbers. */
const CODECS = ['UNCOMPRESSED', 'DEFLATE', 'SNAPPY', 'LZO', 'LZ4_RAW', 'ZSTD', 'BROTLI'] as const
/** How much of an uncompressed stream counts as a chunk. */
const PLAIN_CHUNK_BYTES = 64 * 1024
/** A zstd frame that does not state its size is only known to the nearest block. */
const ZSTD_BLOCK_BYTES = 128 * 1024
/** Lets a decoder load whole words at the end of the window, and finish a varint before it looks for the end. */
const PADDING = 32
const NO_VIEW = viewOf(NO_BYTES)

/** Takes the next chunk off a stored stream, and returns its content. */
export type NextChunk = (stored: ByteReader) => Uint8Array

export async function chunkReaderFor(compression: number, chunkBytes: number): Promise<NextChunk> {
  const codec = CODECS.at(compression)
  if (!codec) throw new UnsupportedError(`it is compressed with an unknown codec, number ${compression}`)
  if (codec === 'LZO') throw new UnsupportedError('it is compressed with LZO')
  if (codec === 'UNCOMPRESSED') return (stored) => stored.take(Math.min(stored.remaining, PLAIN_CHUNK_BYTES))
  const { decompressUpTo } = await compressorFor(codec)
  const decompress = (bytes: Uint8Array): Uint8Array | undefined => {
    try {
      return decompressUpTo(bytes, codec === 'ZSTD' ? chunkBytes + ZSTD_BLOCK_BYTES : chunkBytes)
    } catch (cause) {
      throw new FormatError(`a chunk does not decompress: ${messageOf(cause)}`, { cause })
    }
  }
  return (stored) => {
    const header = stored.littleEndian(3)
    const bytes = stored.take(header >> 1)
    const content = header & 1 ? bytes : decompress(bytes)
    if (!content || content.length > chunkBytes) throw new FormatError("a chunk is larger than the file's chunk size")
    return content
  }
}

/** Decompresses all of a stream. `onChunk` may throw to stop it. */
export function wholeStream(bytes: Uint8Array, nextChunk: NextChunk, onChunk: (length: number) => void): Uint8Array {
  const chunks: Uint8Array[] = []
  for (const stored = new ByteReader(bytes); stored.remaining > 0; ) {
    const chunk = nextChunk(stored)
    onChunk(chunk.length)
    if (chunk.length > 0) chunks.push(chunk)
  }
  return plainBytes(Buffer.concat(chunks))
}

export const endsEarly = (): FormatError => new FormatError('a stream ends too early')

/** A window on a stream. Decoders read `bytes` from `at` to `end` themselves, and move `at`. */
export class Stream {
  bytes = NO_BYTES
  view = NO_VIEW
  at = 0
  end = 0
  readonly budget: Budget
  readonly #stored: ByteReader
  readonly #nextChunk: NextChunk

  constructor(stored: Uint8Array, nextChunk: NextChunk, budget: Budget) {
    this.#stored = new ByteReader(stored)
    this.#nextChunk = nextChunk
    this.budget = budget
  }

  /** Brings this many bytes into the window, or all that are left. Throws if none is. */
  hold(length: number): void {
    while (this.end - this.at < length && this.#stored.remaining > 0) this.#append(this.#nextChunk(this.#stored))
    if (this.at >= this.end) throw endsEarly()
  }

  /** Returns the next bytes in memory of their own. */
  take(length: number): Uint8Array {
    const taken = new Uint8Array(length)
    for (let filled = 0; filled < length; ) {
      this.hold(1)
      const part = this.bytes.subarray(this.at, Math.min(this.end, this.at + length - filled))
      taken.set(part, filled)
      filled += part.length
      this.at += part.length
    }
    return taken
  }

  /** Throws unless all of the stream has been read. */
  finish(): void {
    while (this.at === this.end && this.#stored.remaining > 0) this.#append(this.#nextChunk(this.#stored))
    if (this.at !== this.end) throw new FormatError('a stream goes on after its last row')
  }

  #append(chunk: Uint8Array): void {
    const left = this.bytes.subarray(this.at, this.end)
    const needed = left.length + chunk.length + PADDING
    if (needed > this.bytes.length) {
      // Room for what a later chunk finds left over saves growing again.
      const length = needed + (this.#stored.remaining > 0 ? 8192 : 0)
      this.budget.spend(length - this.bytes.length)
      this.bytes = new Uint8Array(length)
      this.view = viewOf(this.bytes)
    }
    this.bytes.set(left)
    this.bytes.set(chunk, left.length)
    this.at = 0
    this.end = left.length + chunk.length
  }
}
