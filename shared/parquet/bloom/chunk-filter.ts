import { withScratch } from '../../base/scratch.ts'
import { isDictionaryEncoding } from '../format/constants.ts'
import { decodeDictionary, decodePage } from '../read/page-decoder.ts'
import { sumOf } from '../sum.ts'
import { fixedValues, noValues, type Values } from '../values.ts'
import type { OutputChunk } from '../write/chunk-writer.ts'
import type { PageFormat } from '../write/page-encoder.ts'
import { emptyFilter, encodeFilter, insertAll, shrunk } from './split-block.ts'

/** Returns both zeros and both NaNs. Engines treat each pair as equal, but hash only the bits of the one they look for. */
function ambiguousFloats(width: number): Values {
  const words =
    width === 4
      ? Uint32Array.of(0, 0x80000000, 0x7fc00000, 0xffc00000)
      : Uint32Array.of(0, 0, 0, 0x80000000, 0, 0x7ff80000, 0, 0xfff80000)
  return fixedValues(new Uint8Array(words.buffer), width)
}

/**
 * Builds the chunk's bloom filter with its header, if the settings ask for one. It is made from the finished pages, so
 * it holds what a reader will find, spliced or not. Pages of dictionary indexes are not decoded.
 */
export function bloomFilterOf(
  { column, dictionary, pages }: OutputChunk,
  { settings, compressor }: PageFormat,
): Uint8Array | undefined {
  const wanted = settings.bloomFilters?.get(column.node.fieldId ?? Number.NaN)
  if (!wanted) return undefined
  const { falsePositives, distinctValues, maxBytes } = wanted
  const entries = dictionary ? decodeDictionary(dictionary, column, compressor) : noValues(column.width)
  const direct = pages.filter(({ header }) => !isDictionaryEncoding(header.encoding))
  const most = entries.count + sumOf(direct, ({ statistics }) => statistics.entries - statistics.nulls)

  // The usual formula ignores that blocks fill unevenly, so the filter begins larger and is shrunk by what it holds.
  const filter = emptyFilter(distinctValues ?? most * 2, falsePositives, maxBytes)
  insertAll(filter, entries)
  for (const page of direct)
    withScratch(() => insertAll(filter, decodePage(page, column, compressor, () => entries).values))
  if (column.order === 'float') insertAll(filter, ambiguousFloats(column.width))
  return encodeFilter(distinctValues === undefined ? shrunk(filter, falsePositives) : filter)
}
