// The end of a file: the postscript, and the footer that it points to.
import { FormatError, NO_BYTES } from '../base/bytes.ts'
import { UnsupportedError } from '../base/errors.ts'
import { formatBytes } from '../base/quantities.ts'
import { LIMITS } from './limits.ts'
import { Message } from './protobuf.ts'
import { readTypes } from './schema.ts'
import { readStatistics } from './statistics.ts'
import { chunkReaderFor, type NextChunk, wholeStream } from './stream.ts'
import type { OrcBytes, OrcFile } from './types.ts'

const MAGIC = 'ORC'
const MAGIC_FIELD = 8000
const MAX_POSTSCRIPT_BYTES = 255
const DEFAULT_CHUNK_BYTES = 256 * 1024
const VERSIONS = ['', '0.11', '0.12']
// In the order of the format's own numbers.
const WRITERS = ['java', 'c++', 'presto', 'go', 'trino', 'cudf'] as const
const CALENDARS = [undefined, 'julian', 'proleptic'] as const

export interface Stripe {
  offset: number
  /** Of its indexes, its data and its footer, which lie in that order. */
  length: number
  footerLength: number
  rows: number
}

export interface Tail extends Omit<OrcFile, 'location' | 'memoryBytes' | 'batches'> {
  stripes: Stripe[]
  chunkBytes: number
  nextChunk: NextChunk
}

function checkFooterSize(bytes: number): void {
  if (bytes > LIMITS.footerBytes)
    throw new FormatError(`a footer is larger than the limit of ${formatBytes(LIMITS.footerBytes)}`)
}

/** Reads the file's footer, or a stripe's. */
export async function readFooter(file: OrcBytes, end: number, length: number, nextChunk: NextChunk): Promise<Message> {
  checkFooterSize(length)
  let size = 0
  const onChunk = (bytes: number): void => {
    size += bytes
    checkFooterSize(size)
  }
  return new Message(wholeStream(await file.read(end - length, length), nextChunk, onChunk))
}

async function readPostscript(file: OrcBytes): Promise<{ postscript: Message; start: number }> {
  if (file.size <= MAGIC.length) throw new FormatError(`${file.size} bytes are too few for an ORC file`)
  const held = Math.min(file.size, MAX_POSTSCRIPT_BYTES + 1)
  const last = await file.read(file.size - held, held)
  const length = last[held - 1]
  try {
    if (length === 0 || length >= held) throw new FormatError('it has no postscript')
    const postscript = new Message(last.subarray(held - 1 - length, held - 1))
    // Hive 0.11 marked only the start of the file.
    const magic = postscript.text(MAGIC_FIELD) ?? String.fromCharCode(...(await file.read(0, MAGIC.length)))
    if (magic !== MAGIC || !postscript.has(1)) throw new FormatError('it has no postscript')
    return { postscript, start: file.size - 1 - length }
  } catch (cause) {
    if (!(cause instanceof FormatError)) throw cause
    throw new FormatError('it does not end as an ORC file does, and may be cut short', { cause })
  }
}

function readStripes(footer: Message, dataEnd: number): Stripe[] {
  let end = MAGIC.length
  return footer.each(3, (stripe) => {
    const [offset, index, data, footerLength, rows] = [1, 2, 3, 4, 5].map((field) => stripe.unsigned(field) ?? 0)
    const length = index + data + footerLength
    if (offset < end || offset + length > dataEnd) throw new FormatError('a stripe lies outside its part of the file')
    if (rows > LIMITS.stripeRows) throw new FormatError('a stripe states an impossible number of rows')
    end = offset + length
    return { offset, length, footerLength, rows }
  })
}

export async function readTail(file: OrcBytes): Promise<Tail> {
  const { postscript, start } = await readPostscript(file)
  const version = postscript.numbers(4).join('.')
  if (!VERSIONS.includes(version)) throw new UnsupportedError(`it is in version ${version} of the ORC format`)
  const chunkBytes = Math.min(postscript.unsigned(3) || DEFAULT_CHUNK_BYTES, LIMITS.chunkBytes)
  const nextChunk = await chunkReaderFor(postscript.unsigned(2) ?? 0, chunkBytes)
  const footerLength = postscript.unsigned(1) ?? 0
  const dataEnd = start - footerLength - (postscript.unsigned(5) ?? 0)
  if (dataEnd < 0) throw new FormatError('its footer is longer than the file')
  const footer = await readFooter(file, start, footerLength, nextChunk)
  if (footer.has(10)) throw new UnsupportedError('it is encrypted')
  const types = readTypes(footer)
  const stripes = readStripes(footer, dataEnd)
  const rows = stripes.reduce((sum, stripe) => sum + stripe.rows, 0)
  if (footer.has(6) ? rows !== footer.unsigned(6) : rows === 0)
    throw new FormatError(`its stripes have ${rows} rows, and its footer states ${footer.unsigned(6) ?? 'none'}`)
  const name = WRITERS.at(footer.unsigned(9) ?? 0) ?? 'unknown'
  const writer: Tail['writer'] = { name, version: postscript.unsigned(6) ?? 0, software: footer.text(12) }
  const metadata = new Map(footer.each(5, (item) => [item.text(1) ?? '', item.bytes(2)?.slice() ?? NO_BYTES] as const))
  const stated = footer.each(7, (message, id) => {
    if (id >= types.length) throw new FormatError('its statistics do not match its schema')
    return readStatistics(message, types[id], { writer, metadata })
  })
  // Java counts nothing when it is told to write no indexes, and states zeros.
  const statistics = stated.at(0)?.values === rows ? stated : []
  const calendar = CALENDARS.at(footer.unsigned(11) ?? 0)
  return { rows, schema: types[0], types, statistics, writer, calendar, metadata, stripes, chunkBytes, nextChunk }
}
