import { ByteWriter, NO_BYTES } from '../../base/bytes.ts'
import type { Compressor } from '../../compression/codecs.ts'
import type { Batch } from '../batch.ts'
import { checksumOf } from '../checksum.ts'
import type { Column } from '../column.ts'
import { bitWidthOf, encodeRle, encodeRun } from '../encodings/rle.ts'
import { encodeValues, withLength } from '../encodings/value-encodings.ts'
import { Encoding, PageType } from '../format/constants.ts'
import { blankHeader, type PageHeader } from '../format/page-header.ts'
import type { WriteSettings } from '../merge-types.ts'
import { sumOf } from '../sum.ts'
import { bytesOf, type Values } from '../values.ts'
import { indexEncoding, type PageStyle } from './page-style.ts'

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

export function indexWidth(dictionarySize: number): number {
  return bitWidthOf(Math.max(1, dictionarySize - 1))
}

export function layOutDictionaryPage(values: Values, { type }: PageStyle): RawPage {
  const bytes = bytesOf(values)
  const header = blankHeader()
  header.type = PageType.DICTIONARY
  header.entries = values.count
  header.encoding = type === PageType.DATA ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN
  header.uncompressedBytes = bytes.length
  return { header, levels: NO_BYTES, content: bytes }
}

export function layOutDataPage(batch: Batch, column: Column, { type, directEncoding }: PageStyle): RawPage {
  const header = blankHeader()
  header.type = type
  header.entries = batch.entries
  header.encoding = batch.indexes ? indexEncoding(type) : directEncoding
  scratch.length = 0
  const writeLevels = (levels: Uint8Array | undefined, max: number): number => {
    if (max === 0) return 0
    const start = scratch.length
    const width = bitWidthOf(max)
    const write = () => (levels ? encodeRle(scratch, levels, width) : encodeRun(scratch, max, batch.entries, width))
    if (type === PageType.DATA) withLength(scratch, write)
    else write()
    return scratch.length - start
  }
  header.repetitionBytes = writeLevels(batch.repetition, column.maxRepetition)
  header.definitionBytes = writeLevels(batch.definition, column.maxDefinition)
  const compressFrom = type === PageType.DATA ? 0 : scratch.length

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
export function compressPage({ header, levels, content }: RawPage, compressor: Compressor, level?: number): SealedPage {
  return seal(header, [levels, header.isCompressed ? compressor.compressBriefly(content, level) : content])
}

export function compressedSize(page: RawPage, { compressor, settings }: PageFormat): number {
  return compressPage(page, compressor, settings.compressionLevel).header.compressedBytes
}

export function seal(header: PageHeader, parts: Uint8Array[]): SealedPage {
  header.compressedBytes = sumOf(parts, ({ length }) => length)
  header.crc = checksumOf(parts)
  return { header, parts }
}
