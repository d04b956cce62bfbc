import { crc32 } from 'node:zlib'
import type { Batch } from '../batch.ts'
import { ByteWriter, concatBytes } from '../bytes.ts'
import type { Compressor } from '../codecs/codecs.ts'
import type { Column } from '../column.ts'
import { bitWidthOf, encodeRle, encodeRun } from '../encodings/rle.ts'
import { directEncoding, encodeValues, withLength } from '../encodings/value-encodings.ts'
import { Encoding, PageType } from '../format/constants.ts'
import { blankHeader, type PageHeader } from '../format/page-header.ts'
import type { WriteSettings } from '../merge-types.ts'
import type { Page } from '../read/page-decoder.ts'
import { bytesOf, type Values } from '../values.ts'

export interface PageFormat {
  settings: WriteSettings
  compressor: Compressor
}

const scratch = new ByteWriter()

export function dataPageType({ pageVersion }: WriteSettings): number {
  return pageVersion === 1 ? PageType.DATA : PageType.DATA_V2
}

/** The two names mean the same. Each page version gets the one that parquet-java gives it. */
export function indexEncoding({ pageVersion }: WriteSettings): number {
  return pageVersion === 1 ? Encoding.PLAIN_DICTIONARY : Encoding.RLE_DICTIONARY
}

export function indexWidth(dictionarySize: number): number {
  return bitWidthOf(Math.max(1, dictionarySize - 1))
}

export function encodeDictionaryPage(values: Values, { settings, compressor }: PageFormat): Page {
  const bytes = bytesOf(values)
  const header = blankHeader()
  header.type = PageType.DICTIONARY
  header.entries = values.count
  header.encoding = settings.pageVersion === 1 ? Encoding.PLAIN_DICTIONARY : Encoding.PLAIN
  header.uncompressedBytes = bytes.length
  return seal(header, compressor.compress(bytes, settings.compressionLevel))
}

export function encodeDataPage(batch: Batch, column: Column, { settings, compressor }: PageFormat): Page {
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
  if (compressFrom === scratch.length) return seal({ ...header, isCompressed: false }, scratch.written().slice())
  const compressed = compressor.compress(scratch.written().subarray(compressFrom), settings.compressionLevel)
  return seal(
    header,
    compressFrom > 0 ? concatBytes([scratch.bytes.subarray(0, compressFrom), compressed]) : compressed,
  )
}

/** A v1 page that has no levels, with those that say all of its values are present. Its values stay compressed. */
export function addLevels({ header, body }: Page, { maxDefinition }: Column, format: PageFormat): Page | undefined {
  scratch.length = 0
  withLength(scratch, () => encodeRun(scratch, maxDefinition, header.entries, bitWidthOf(maxDefinition)))
  const longer = format.compressor.prepend?.(scratch.written(), body)
  const uncompressedBytes = header.uncompressedBytes + scratch.length
  return longer && seal({ ...header, uncompressedBytes, definitionEncoding: Encoding.RLE }, longer)
}

export function checksumOf(body: Uint8Array): number {
  return crc32(body) | 0
}

function seal(header: PageHeader, body: Uint8Array): Page {
  header.compressedBytes = body.length
  header.crc = checksumOf(body)
  return { header, body }
}
