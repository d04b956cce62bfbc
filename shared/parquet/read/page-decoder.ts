import { crc32 } from 'node:zlib'
import { ByteReader, FormatError } from '../../base/bytes.ts'
import { scratchBytes, scratchInts } from '../../base/scratch.ts'
import type { Compressor } from '../../compression/codecs.ts'
import { type Batch, countLevel } from '../batch.ts'
import type { Column } from '../column.ts'
import { bitWidthOf, decodeBitPacked, decodeRle, isOneRun } from '../encodings/rle.ts'
import { decodeValues } from '../encodings/value-encodings.ts'
import { Encoding, isDictionaryEncoding, PageType } from '../format/constants.ts'
import type { PageHeader } from '../format/page-header.ts'
import { noValues, type Values } from '../values.ts'

export interface Page {
  header: PageHeader
  /** As stored. */
  body: Uint8Array
}

export function checkCrc({ header, body }: Page): void {
  if (header.crc !== undefined && (crc32(body) | 0) !== header.crc) throw new FormatError('a page fails its checksum')
}

/** Decompresses all of a v1 or dictionary page, and the values of a v2 page. */
export function decompressPage({ header, body }: Page, compressor: Compressor): Uint8Array {
  if (header.type !== PageType.DATA_V2) return compressor.decompress(body, header.uncompressedBytes)
  const levelBytes = header.repetitionBytes + header.definitionBytes
  const values = body.subarray(levelBytes)
  return header.isCompressed ? compressor.decompress(values, header.uncompressedBytes - levelBytes) : values
}

export function decodeDictionary(page: Page, column: Column, compressor: Compressor): Values {
  const { encoding, entries } = page.header
  if (encoding !== Encoding.PLAIN && encoding !== Encoding.PLAIN_DICTIONARY) {
    throw new FormatError(`a dictionary page has encoding ${encoding}`)
  }
  return decodeValues(decompressPage(page, compressor), Encoding.PLAIN, column, entries)
}

export function decodePage(page: Page, column: Column, compressor: Compressor, dictionary: () => Values): Batch {
  const { header } = page
  const { entries } = header
  const { maxRepetition, maxDefinition } = column
  const data = new ByteReader(decompressPage(page, compressor))
  let repetition: Uint8Array | undefined
  let definition: Uint8Array | undefined
  if (header.type === PageType.DATA_V2) {
    const levels = new ByteReader(page.body)
    repetition = decodeLevels(levels.take(header.repetitionBytes), maxRepetition, entries)
    definition = decodeLevels(levels.take(header.definitionBytes), maxDefinition, entries)
  } else {
    repetition = readV1Levels(data, header.repetitionEncoding, maxRepetition, entries)
    definition = readV1Levels(data, header.definitionEncoding, maxDefinition, entries)
  }
  if (maxRepetition > 0) repetition ??= scratchBytes(entries).fill(maxRepetition)
  const rows = repetition ? countLevel(repetition, 0) : entries
  const present = definition ? countLevel(definition, maxDefinition) : entries

  let values: Values
  let indexes: Int32Array | undefined
  if (!isDictionaryEncoding(header.encoding)) values = decodeValues(data.rest(), header.encoding, column, present)
  else if (present === 0) values = noValues(column.width)
  else {
    values = dictionary()
    indexes = scratchInts(present)
    const width = data.byte()
    decodeRle(data.rest(), width, values.count, indexes)
  }
  return { entries, rows, present, repetition, definition, maxDefinition, values, indexes }
}

/** Decodes levels. Returns undefined where one run shows that every level is `max`. */
function decodeLevels(bytes: Uint8Array, max: number, entries: number): Uint8Array | undefined {
  if (max === 0 || isOneRun(bytes, max, entries)) return undefined
  const levels = scratchBytes(entries)
  decodeRle(bytes, bitWidthOf(max), max + 1, levels)
  return levels
}

function readV1Levels(data: ByteReader, encoding: number, max: number, entries: number): Uint8Array | undefined {
  if (max === 0) return undefined
  if (encoding === Encoding.RLE) return decodeLevels(data.take(data.littleEndian(4)), max, entries)
  if (encoding !== Encoding.BIT_PACKED) throw new FormatError(`a page's levels have encoding ${encoding}`)
  const levels = scratchBytes(entries)
  decodeBitPacked(data, bitWidthOf(max), max + 1, levels)
  return levels
}
