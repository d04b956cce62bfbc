import { FormatError, NO_BYTES } from '../../base/bytes.ts'
import type { Codec } from '../../compression/codecs.ts'
import { compressorFor } from '../../compression/codecs.ts'
import type { Column } from '../column.ts'
import { CODECS } from '../format/constants.ts'
import type { ByteRange, ChunkMetadata, RowGroupMetadata, StatedStatistics } from '../format/footer.ts'
import { readColumnIndex, readOffsetIndex } from '../format/page-index.ts'
import { LIMITS } from '../limits.ts'
import { ChunkReader } from './chunk-reader.ts'
import { type ParquetFile, spanOf } from './input-file.ts'
import { PageAllowance } from './page-allowance.ts'
import { boundsOf, isTrustedWriter } from './stated-statistics.ts'

export interface OpenChunk {
  column: Column
  chunk: ChunkMetadata
  codec: Codec
  reader: ChunkReader
  /** Returns the statistics of each page, or none if the chunk has no column index. */
  columnIndex(): StatedStatistics[]
}

/**
 * Opens some columns of a row group. If they lie within `wholeBytes` they are held whole, and neighbours share a request.
 * Otherwise each is fetched only as far as it is needed. Either way, fetch rows before reading them.
 */
export async function openRowGroup(
  file: ParquetFile,
  group: RowGroupMetadata,
  columns: readonly Column[],
  wholeBytes: number,
): Promise<OpenChunk[]> {
  const chunks = columns.map(({ index }) => group.chunks[index])
  const indexes = spanOf(chunks.flatMap((chunk) => [chunk.columnIndex, chunk.offsetIndex]))
  const isTrusted = isTrustedWriter(file.footer.createdBy)
  const usesIndexes = isTrusted && indexes.length <= LIMITS.footerBytes
  const [bytes, indexBytes] = await Promise.all([
    spanOf(chunks).length <= wholeBytes ? file.bytes.holdingPieces(chunks) : file.bytes,
    usesIndexes ? file.bytes.holding([indexes]) : undefined,
  ])
  const readIndex = <T>({ offset, length }: ByteRange, read: (bytes: Uint8Array) => T[]): T[] => {
    const index = indexBytes?.peek(offset, length) ?? NO_BYTES
    return index.length > 0 ? read(index) : []
  }

  const allowance = new PageAllowance(file.pageMemoryBytes)
  const opened: OpenChunk[] = []
  for (const column of columns) {
    const chunk = group.chunks[column.index]
    const codec = CODECS[chunk.codec]
    if (!codec) throw new FormatError(`a column has the unknown codec ${chunk.codec}`)
    const previous = opened.at(-1)
    const compressor = previous?.codec === codec ? previous.reader.source.compressor : await compressorFor(codec)
    const locations = column.maxRepetition > 0 ? readIndex(chunk.offsetIndex, readOffsetIndex) : undefined
    const hasOrder = isTrusted && file.footer.hasTypeOrder[column.index] && column.order !== 'none'
    const bounds = hasOrder ? () => boundsOf(chunk.statistics, column) : undefined
    const reader = new ChunkReader({ bytes, chunk, rows: group.rows, column, compressor, allowance, locations, bounds })
    let stated: StatedStatistics[] | undefined
    opened.push({
      column,
      chunk,
      codec,
      reader,
      columnIndex: () => (stated ??= readIndex(chunk.columnIndex, readColumnIndex)),
    })
  }
  return opened
}

/** Fetches the rows before `end` in every chunk. */
export async function fetchRows(chunks: readonly OpenChunk[], end: number): Promise<void> {
  await Promise.all(chunks.filter(({ reader }) => !reader.has(end)).map(({ reader }) => reader.fetch(end)))
}
