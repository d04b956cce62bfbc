// Chooses the page version of a column chunk, and its encoding where it uses no dictionary.
import type { Column } from '../column.ts'
import { Encoding, isDictionaryEncoding, PageType } from '../format/constants.ts'
import type { PageHeader } from '../format/page-header.ts'
import type { WriteSettings } from '../merge-types.ts'

export interface PageStyle {
  type: typeof PageType.DATA | typeof PageType.DATA_V2
  /** A chunk has only one: some readers keep a page's decoder for the next. */
  directEncoding: number
}

/** What every reader takes. */
const PLAIN_V1: PageStyle = { type: PageType.DATA, directEncoding: Encoding.PLAIN }

/**
 * Returns parquet-java's style for the table's page version. `input` is a page of the input that fills its first page, and
 * is followed where the table allows: plain v2 pages can then be spliced, and delta-encoded values do not swell.
 */
export function pageStyleOf(column: Column, { pageVersion }: WriteSettings, input?: PageHeader): PageStyle {
  if (pageVersion === 1) return PLAIN_V1
  const compact = version2Encoding(column)
  const isVersion2 = input?.type === PageType.DATA_V2
  if (pageVersion === 2) {
    const isPlain = isVersion2 && input.encoding === Encoding.PLAIN
    return { type: PageType.DATA_V2, directEncoding: isPlain ? Encoding.PLAIN : compact }
  }
  const isDelta = input?.encoding === compact && compact !== Encoding.PLAIN && compact !== Encoding.RLE
  return isDelta ? { type: isVersion2 ? PageType.DATA_V2 : PageType.DATA, directEncoding: compact } : PLAIN_V1
}

function version2Encoding({ node: { physicalType } }: Column): number {
  if (physicalType === 'BOOLEAN') return Encoding.RLE
  if (physicalType === 'INT32' || physicalType === 'INT64') return Encoding.DELTA_BINARY_PACKED
  // parquet-java also shares the prefixes of fixed-length values, which DuckDB 1.4 cannot read in a decimal.
  return physicalType === 'BYTE_ARRAY' ? Encoding.DELTA_BYTE_ARRAY : Encoding.PLAIN
}

/** Returns parquet-java's name for dictionary encoding in a data page of this type. The two names mean the same. */
export function indexEncoding(type: number): number {
  return type === PageType.DATA ? Encoding.PLAIN_DICTIONARY : Encoding.RLE_DICTIONARY
}

export function allowsEncoding({ directEncoding }: PageStyle, encoding: number): boolean {
  return isDictionaryEncoding(encoding) || encoding === directEncoding
}
