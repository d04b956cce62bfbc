// Turns stored files into blocks of whole lines, with a bounded number of bytes fetched ahead.
import { pipeline } from 'node:stream'
import { createUnzip } from 'node:zlib'
import { concatBytes } from '../../../base/bytes.ts'
import { DamagedFileError, FileError } from '../../../base/errors.ts'
import { isGzip } from '../../../base/metadata-text.ts'
import { formatBytes } from '../../../base/quantities.ts'
import type { MergeInput } from '../../../parquet/merge-types.ts'
import { FileBytes } from '../../../parquet/read/input-file.ts'
import { prefetch } from '../../../parquet/read/prefetch.ts'
import type { ReadOptions, SourceFile } from '../source-reader.ts'

const MIB = 1024 * 1024
/** What one request fetches. */
const PIECE_BYTES = 4 * MIB
/** Small enough that a block's strings die young. */
const BLOCK_BYTES = 64 * 1024
export const MAX_RECORD_BYTES = 16 * MIB
const [LF, CR] = [10, 13]

/** How each begins, and how Hadoop names those that have no mark. */
const OTHER_COMPRESSIONS: [name: string, start: string | undefined, suffix: RegExp][] = [
  ['Zstandard', '28b52ffd', /\.zstd?$/i],
  ['bzip2', '425a6839314159', /\.bz2$/i],
  ['xz', 'fd377a585a00', /\.xz$/i],
  ['zip', '504b0304', /\.zip$/i],
  ['LZ4', '04224d18', /\.lz4$/i],
  ['LZO', '894c5a4f', /\.lzo(_deflate)?$/i],
  ['Snappy', undefined, /\.(snappy|sz)$/i],
  ['Brotli', undefined, /\.br$/i],
]

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })

export interface Block {
  /** Whole lines. Only a file's last block may lack the final line break. */
  text: string
  /** A carriage return only in a file that has no line feeds. */
  newline: '\n' | '\r'
  isLast: boolean
}

/** Takes one file's text. */
export interface BlockReader {
  /** The number of the next block's first line. */
  readonly nextLine: number
  read(block: Block): void
}

function piecesOf({ location, size }: SourceFile, { store }: ReadOptions): MergeInput[] {
  return Array.from({ length: Math.ceil(size / PIECE_BYTES) }, (_, i) => {
    const offset = i * PIECE_BYTES
    const length = Math.min(PIECE_BYTES, size - offset)
    // Asking for one byte more shows a file that has grown.
    const asked = offset + length === size ? length + 1 : length
    const open = async (): Promise<FileBytes> => {
      const bytes = await store.readRange(location, offset, asked)
      if (bytes.length !== length) throw new FileError(location, 'the file changed while it was being read')
      return FileBytes.of(bytes)
    }
    return { location, size: length, heldBytes: 4 * length, rowCount: 0, open }
  })
}

async function* inflated({ location, size }: SourceFile, stored: AsyncIterable<Uint8Array>) {
  const unzip = createUnzip({ chunkSize: BLOCK_BYTES })
  try {
    // A failure of the source reaches the reader through the stream.
    yield* pipeline(stored, unzip, () => {}) as AsyncIterable<Uint8Array>
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException
    if (!code?.startsWith('Z_')) throw cause
    const problem = code === 'Z_BUF_ERROR' ? 'is cut off' : `cannot be read: ${message}`
    throw new DamagedFileError(location, `its compressed data ${problem}`, { cause })
  }
  if (unzip.bytesWritten < size) throw new DamagedFileError(location, 'other bytes follow its compressed data')
}

function isDeflated({ location }: SourceFile, first: Uint8Array): boolean {
  if (isGzip(first) || /\.deflate$/i.test(location)) return true
  const head = Buffer.from(first.subarray(0, 8)).toString('hex')
  const other = OTHER_COMPRESSIONS.find(
    ([, start, suffix]) => (start && head.startsWith(start)) || suffix.test(location),
  )
  if (!other) return false
  throw new FileError(location, `it is compressed with ${other[0]}, and firn reads text that is plain or gzipped`)
}

/** Cuts a file's bytes at line breaks, and decodes them for its reader. */
class Lines {
  readonly #location: string
  readonly #reader: BlockReader
  #newline: typeof LF | typeof CR | undefined
  #held: Uint8Array[] = []
  #heldBytes = 0
  #isFirst = true

  constructor(location: string, reader: BlockReader) {
    this.#location = location
    this.#reader = reader
  }

  add(bytes: Uint8Array): void {
    if (bytes.includes(LF)) this.#newline ??= LF
    else if (bytes.length === BLOCK_BYTES && bytes.subarray(0, -1).includes(CR)) this.#newline ??= CR
    const end = this.#newline ? bytes.lastIndexOf(this.#newline) + 1 : 0
    if (end > 0) {
      this.#held.push(bytes.subarray(0, end))
      this.#hand(false)
    }
    this.#held.push(bytes.subarray(end))
    this.#heldBytes += bytes.length - end
    if (this.#heldBytes <= MAX_RECORD_BYTES) return
    const limit = formatBytes(MAX_RECORD_BYTES)
    throw new FileError(this.#location, `line ${this.#reader.nextLine} is longer than firn's limit of ${limit}`)
  }

  end(): void {
    if (this.#held.some((bytes) => bytes.includes(CR))) this.#newline ??= CR
    this.#hand(true)
  }

  #hand(isLast: boolean): void {
    let text: string
    try {
      text = utf8.decode(concatBytes(this.#held))
    } catch (cause) {
      const problem = `its text is not UTF-8, at or after line ${this.#reader.nextLine}. Save it as UTF-8`
      throw new FileError(this.#location, problem, { cause })
    }
    if (this.#isFirst && text[0] === '\ufeff') text = text.slice(1)
    this.#isFirst = false
    this.#held = []
    this.#heldBytes = 0
    this.#reader.read({ text, newline: this.#newline === CR ? '\r' : '\n', isLast })
  }
}

/**
 * Gives each file's text to the reader that `begin` makes for it. After each block it yields about how many stored bytes
 * it has used, so that the caller can take the rows away.
 */
export async function* readBlocks(
  files: SourceFile[],
  options: ReadOptions,
  begin: (file: SourceFile) => BlockReader,
): AsyncGenerator<number> {
  const pieces = prefetch(files.flatMap((file) => piecesOf(file, options)))
  const nextPiece = async (): Promise<Uint8Array> => (await pieces.next()).value[1].held
  let used = 0
  async function* stored(first: Uint8Array, size: number): AsyncGenerator<Uint8Array> {
    for (let piece = first, left = size; ; piece = await nextPiece()) {
      for (let at = 0; at < piece.length; at += BLOCK_BYTES) {
        const bytes = piece.subarray(at, at + BLOCK_BYTES)
        used += bytes.length
        yield bytes
      }
      options.onProgress?.(piece.length)
      left -= piece.length
      if (left === 0) return
    }
  }
  try {
    for (const file of files.filter(({ size }) => size > 0)) {
      const first = await nextPiece()
      const lines = new Lines(file.location, begin(file))
      const source = stored(first, file.size)
      for await (const bytes of isDeflated(file, first) ? inflated(file, source) : source) {
        options.signal?.throwIfAborted()
        lines.add(bytes)
        yield used
      }
      lines.end()
      yield used
    }
  } finally {
    await pieces.return(undefined)
  }
}
