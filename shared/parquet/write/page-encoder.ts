import { ByteWriter, NO_BYTES } from '../../base/bytes.ts'
import type { Compressor } from '../../compression/codecs.ts'
import type { Batch } from '../batch.ts'
import { checksumOf, withNewHead } from '../checksum.ts'
import type { Column } from '../column.ts'
import { bitWidthOf, encodeRle, encodeRun } from '../encodings/rle.ts'
import { directEncoding, encodeValues, withLength } from '../encodings/value-encodings.ts'
import { Encoding, PageType } from '../format/constants.ts'
import { blankHeader, type PageHeader } from '../format/page-header.ts'
import type { WriteSettings } from '../merge-types.ts'
import type { Page } from '../read/page-decoder.ts'
import { sumOf } from '../sum.ts'
import { bytesOf, type Values } from '../values.ts'

export interface PageFormat {
  settings: WriteSettings
  compressor: Compressor
}

/** A page that is yet to be compressed. Its bytes are good until the next page is laid out. */
export interface RawPage {
  header: PageHeader
  /** The levels of a v2 page, which stay uncompressed. */
  levels: Uint8Array
  content: Uint8Array
}

/** A page whose body is these parts, end to end. Its header has their size and checksum. */
export interface SealedPage {
  header: PageHeader
  parts: Uint8Array[]
}

const scratch = new ByteWriter()

export function dataPageType({ pageVersion }: WriteSettings): number {
  return pageVersion === 1 ? PageType.DATA : PageType.DATA_V2
}

/** Returns parquet-java's name for dictionary encoding in this page version. The two names mean the same. */
export function indexEncoding({ pageVersion }: WriteSettings): number {
  return pageVersion === 1 ? Encoding.PLAIN_DICTIONARY : Encoding.RLE_DICTIONARY
}

export function indexWidth(dictionarySize: number): number {
  return bitWidthOf(Math.max(1, dictionarySize - 1))
}

export function layOutDictionaryPage(values: Values, settings: WriteSettings): RawPage {
  const bytes = bytesOf(values)
  const header = blankHeader()
  header.type = PageType.DICTIONARY
  header.entries = values.count
  header.encoding = settings.pageVersion === 1 ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN
  header.uncompressedBytes = bytes.length
  return { header, levels: NO_BYTES, content: bytes }
}

export function layOutDataPage(batch: Batch, column: Column, settings: WriteSettings): RawPage {
  const header = blankHeader()
  header.type = dataPageType(settings)
  header.entries = batch.entries
  header.encoding = batch.indexes ? indexEncoding(settings) : directEncoding(column, settings.pageVersion)
  scratch.length = 0
  const writeLevels = (levels: Uint8Array | undefined, max: number): number => {
    if (max === 0) return 0
    const start = scratch.length
    const width = bitWidthOf(max)
    const write = () => (levels ? encodeRle(scratch, levels, width) : encodeRun(scratch, max, batch.entries, width))
    if (settings.pageVersion === 1) withLength(scratch, write)
    else write()
    return scratch.length - start
  }
  header.repetitionBytes = writeLevels(batch.repetition, column.maxRepetition)
  header.definitionBytes = writeLevels(batch.definition, column.maxDefinition)
  const compressFrom = settings.pageVersion === 1 ? 0 : scratch.length

  if (batch.indexes) {
    const width = indexWidth(batch.values.count)
    scratch.byte(width)
    encodeRle(scratch, batch.indexes, width)
  } else encodeValues(scratch, batch.values, header.encoding, column)
  header.uncompressedBytes = scratch.length
  // DuckDB cannot read a Hadoop LZ4 frame of nothing.
  header.isCompressed = compressFrom < scratch.length
  const bytes = scratch.written()
  return { header, levels: bytes.subarray(0, compressFrom), content: bytes.subarray(compressFrom) }
}

/** Compresses a page. The result is valid until the next page is laid out or compressed. */
export function compressPage({ header, levels, content }: RawPage, { settings, compressor }: PageFormat): SealedPage {
  return seal(header, [
    levels,
    header.isCompressed ? compressor.compressBriefly(content, settings.compressionLevel) : content,
  ])
}

export function compressedSize(page: RawPage, format: PageFormat): number {
  return compressPage(page, format).header.compressedBytes
}

export function seal(header: PageHeader, parts: Uint8Array[]): SealedPage {
  header.compressedBytes = sumOf(parts, ({ length }) => length)
  header.crc = checksumOf(parts)
  return { header, parts }
}

export function copyOfPage({ header, body }: Page): SealedPage {
  return { header: { ...header, crc: header.crc ?? checksumOf([body]) }, parts: [body] }
}

/** Gives a v1 page without levels those that say all of its values are present. Its values stay compressed. */
export function addLevels(
  { header, body }: Page,
  { maxDefinition }: Column,
  format: PageFormat,
): SealedPage | undefined {
  scratch.length = 0
  withLength(scratch, () => encodeRun(scratch, maxDefinition, header.entries, bitWidthOf(maxDefinition)))
  const prepended = format.compressor.prepend?.(scratch.written(), body)
  if (!prepended) return undefined
  const { head, replacedBytes } = prepended
  const tail = body.subarray(replacedBytes)
  const { crc } = header
  const longer: PageHeader = {
    ...header,
    uncompressedBytes: header.uncompressedBytes + scratch.length,
    compressedBytes: head.length + tail.length,
    definitionEncoding: Encoding.RLE,
    crc:
      crc === undefined
        ? checksumOf([head, tail])
        : withNewHead(crc, body.subarray(0, replacedBytes), head, tail.length),
  }
  return { header: longer, parts: [head, tail] }
}
