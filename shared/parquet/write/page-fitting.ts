// Adapts input pages to an output chunk, with their values still compressed.
import { ByteReader, ByteWriter, NO_BYTES } from '../../base/bytes.ts'
import { checksumOf, withNewHead } from '../checksum.ts'
import type { Column } from '../column.ts'
import { bitWidthOf, encodeRun } from '../encodings/rle.ts'
import { withLength } from '../encodings/value-encodings.ts'
import { Encoding, PageType } from '../format/constants.ts'
import type { PageHeader } from '../format/page-header.ts'
import { decompressPage, type Page } from '../read/page-decoder.ts'
import type { PageFormat, SealedPage } from './page-encoder.ts'
import { allowsEncoding, type PageStyle } from './page-style.ts'

/** The chunk that a page is to join. */
export interface Destination {
  column: Column
  format: PageFormat
  style: PageStyle
}

/** RLE levels, uncompressed and without their lengths. */
interface Levels {
  repetition: Uint8Array
  definition: Uint8Array
}

/** Levels that stay uncompressed may come to this many bytes, or to this share of the values. Recoding shrinks more. */
const MOST_LEVELS = { bytes: 256, share: 1 / 8 }

const scratch = new ByteWriter()

/** Returns the page as the chunk can take it, or undefined if that takes recoding. */
export function fitPage(page: Page, rows: number, lacksLevels: boolean, to: Destination): SealedPage | undefined {
  const { header, body } = page
  if (!suitsSize(header.uncompressedBytes, rows, to) || !allowsEncoding(to.style, header.encoding)) return undefined
  // Not every reader takes a v2 page that has no compressed part.
  if (header.compressedBytes === levelBytesOf(header)) return undefined
  if (lacksLevels) return withLevels(header, fullLevels(header.entries, to.column), page, to)
  if (!hasRleLevels(header, to.column)) return undefined
  if (header.type === PageType.DATA_V2 && to.style.type === PageType.DATA)
    return withLevels(header, levelsOf(page, to), page, to)
  if (!allowsType(header.type, to)) return undefined
  return { header: { ...header, crc: header.crc ?? checksumOf([body]) }, parts: [body] }
}

/** Tells, from the headers alone, whether `plainPageOf` is worth trying. */
export function mayBePlainPage(page: Page, rows: number, dictionary: Page, to: Destination): boolean {
  return (
    to.style.directEncoding === Encoding.PLAIN &&
    dictionary.header.entries <= page.header.entries &&
    suitsSize(dictionary.header.uncompressedBytes, rows, to)
  )
}

/** Makes a plain page of a dictionary whose entries `page` uses once each and in order. */
export function plainPageOf(
  page: Page,
  dictionary: Page,
  lacksLevels: boolean,
  to: Destination,
): SealedPage | undefined {
  const { header } = page
  if (!lacksLevels && !hasRleLevels(header, to.column)) return undefined
  const levels = lacksLevels ? fullLevels(header.entries, to.column) : levelsOf(page, to)
  return withLevels({ ...header, encoding: Encoding.PLAIN, isCompressed: true }, levels, dictionary, to)
}

function suitsSize(bytes: number, rows: number, { format }: Destination): boolean {
  const { pageRowLimit, pageBytes } = format.settings
  const isLarge = rows >= pageRowLimit / 4 || bytes >= pageBytes / 8
  const isTooLarge = rows > pageRowLimit || (rows > 1 && bytes > pageBytes * 2)
  return isLarge && !isTooLarge
}

/** Where the table states no version, a page that cannot take the chunk's keeps its own. */
function allowsType(type: number, { format, style }: Destination): boolean {
  return type === style.type || format.settings.pageVersion === undefined
}

function hasRleLevels(header: PageHeader, { maxRepetition, maxDefinition }: Column): boolean {
  return (
    (maxRepetition === 0 || header.repetitionEncoding === Encoding.RLE) &&
    (maxDefinition === 0 || header.definitionEncoding === Encoding.RLE)
  )
}

function levelBytesOf({ repetitionBytes, definitionBytes }: PageHeader): number {
  return repetitionBytes + definitionBytes
}

/** Returns the levels that say that every value is present. */
function fullLevels(entries: number, { maxDefinition }: Column): Levels {
  scratch.length = 0
  encodeRun(scratch, maxDefinition, entries, bitWidthOf(maxDefinition))
  return { repetition: NO_BYTES, definition: scratch.written().slice() }
}

function levelsOf(page: Page, { column, format }: Destination): Levels {
  const { header } = page
  const isVersion2 = header.type === PageType.DATA_V2
  const reader = new ByteReader(isVersion2 ? page.body : decompressPage(page, format.compressor))
  const take = (max: number, statedBytes: number): Uint8Array => {
    const levels = reader.take(isVersion2 || max === 0 ? statedBytes : reader.littleEndian(4))
    return max > 0 ? levels : NO_BYTES
  }
  return {
    repetition: take(column.maxRepetition, header.repetitionBytes),
    definition: take(column.maxDefinition, header.definitionBytes),
  }
}

/** Builds a page like `header` from these levels and the values of `source`, which has no levels or has them apart. */
function withLevels(header: PageHeader, levels: Levels, source: Page, to: Destination): SealedPage | undefined {
  const { repetition, definition } = levels
  const values = source.body.subarray(levelBytesOf(source.header))
  const valueBytes = source.header.uncompressedBytes - levelBytesOf(source.header)
  if (repetition.length + definition.length > Math.max(MOST_LEVELS.bytes, values.length * MOST_LEVELS.share))
    return undefined
  const assemble = (type: number, levelBytes: number, head: Uint8Array, replacedBytes: number): SealedPage => {
    const tail = values.subarray(replacedBytes)
    const { crc } = source.header
    const oldHead = source.body.subarray(0, source.body.length - tail.length)
    const isVersion2 = type === PageType.DATA_V2
    return {
      header: {
        ...header,
        type,
        uncompressedBytes: levelBytes + valueBytes,
        compressedBytes: head.length + tail.length,
        repetitionBytes: isVersion2 ? repetition.length : 0,
        definitionBytes: isVersion2 ? definition.length : 0,
        repetitionEncoding: Encoding.RLE,
        definitionEncoding: Encoding.RLE,
        crc: crc === undefined ? checksumOf([head, tail]) : withNewHead(crc, oldHead, head, tail.length),
      },
      parts: [head, tail],
    }
  }

  const { compressor, settings } = to.format
  scratch.length = 0
  if (to.style.type === PageType.DATA) {
    for (const each of [repetition, definition]) if (each.length > 0) withLength(scratch, () => scratch.append(each))
    const isInCodec = header.isCompressed || settings.codec === 'UNCOMPRESSED'
    if (isInCodec && scratch.length === 0) return assemble(PageType.DATA, 0, NO_BYTES, 0)
    if (compressor.prepend) {
      const prepended = isInCodec ? compressor.prepend(scratch.written(), values) : undefined
      return prepended && assemble(PageType.DATA, scratch.length, prepended.head, prepended.replacedBytes)
    }
    // A reader of the inputs need not know v2 pages, unless this was one.
    if (header.type !== PageType.DATA_V2 || !allowsType(header.type, to)) return undefined
  }
  const head = Buffer.concat([repetition, definition])
  return assemble(PageType.DATA_V2, head.length, head, 0)
}
