import { ByteWriter } from '../../base/bytes.ts'
import type { ObjectWriter } from '../../base/object-store.ts'
import type { Column, FileSchema } from '../column.ts'
import { MAGIC } from '../format/constants.ts'
import type { ByteRange } from '../format/footer.ts'
import { encodeColumnIndex, encodeOffsetIndex } from '../format/page-index.ts'
import type { ColumnSummary, MergeOutput, WriteSettings } from '../merge-types.ts'
import { combineStatistics, NO_STATISTICS, type Statistics, statesStatistics } from '../statistics.ts'
import { sumOf } from '../sum.ts'
import type { OutputPage } from './chunk-pages.ts'
import type { OutputChunk } from './chunk-writer.ts'
import { buildColumnIndex, publishedBounds } from './column-index.ts'
import { type ChunkRecord, encodeFooter, type PageKind, type RowGroupRecord } from './footer-encoder.ts'

interface EncodedIndexes {
  chunk: ChunkRecord
  bloomFilter: Uint8Array | undefined
  columnIndex: Uint8Array | undefined
  offsetIndex: Uint8Array
}

/** Streams row groups to one output file, and ends it with the bloom filters, the page indexes and the footer. */
export class FileWriter {
  size = 0
  private readonly writer: Pick<ObjectWriter, 'write' | 'close'>
  private readonly schema: FileSchema
  private readonly settings: WriteSettings
  private readonly groups: RowGroupRecord[] = []
  private readonly indexes: EncodedIndexes[] = []
  /** By column. Only these keep long bounds, or memory would grow by two cells with each row group. */
  private readonly totals: Statistics[] = []
  private unsent: Uint8Array[] = []

  constructor(writer: Pick<ObjectWriter, 'write' | 'close'>, schema: FileSchema, settings: WriteSettings) {
    this.writer = writer
    this.schema = schema
    this.settings = settings
    this.put(MAGIC)
  }

  async writeRowGroup(rows: number, chunks: readonly OutputChunk[]): Promise<void> {
    this.groups.push({ rows, chunks: chunks.map((chunk) => this.putChunk(chunk)) })
    await this.send()
  }

  async close(): Promise<MergeOutput> {
    for (const { chunk, bloomFilter } of this.indexes) chunk.bloomFilter = bloomFilter && this.put(bloomFilter)
    for (const { chunk, columnIndex } of this.indexes) chunk.columnIndex = columnIndex && this.put(columnIndex)
    for (const { chunk, offsetIndex } of this.indexes) chunk.offsetIndex = this.put(offsetIndex)
    const trailer = new ByteWriter()
    trailer.int32(this.put(encodeFooter(this.schema, this.groups, this.settings)).length)
    trailer.append(MAGIC)
    this.put(trailer.written())
    await this.send()
    await this.writer.close()
    return {
      size: this.size,
      rowCount: sumOf(this.groups, ({ rows }) => rows),
      rowGroupOffsets: this.groups.map(({ chunks }) => chunks[0].offset),
      columns: this.schema.columns.map((column) => summarize(column, this.groups, this.totals[column.index])),
    }
  }

  private putChunk({ column, dictionary, pages, statistics, bloomFilter }: OutputChunk): ChunkRecord {
    const offset = this.size
    if (dictionary) this.putPage(dictionary)
    const locations = pages.map((page) => ({ ...this.putPage(page), firstRow: page.firstRow }))
    const all = dictionary ? [dictionary, ...pages] : pages
    const ofPages = pages.map((page) => page.statistics)
    const chunk: ChunkRecord = {
      column,
      offset,
      length: this.size - offset,
      dataOffset: locations[0].offset,
      uncompressedBytes: sumOf(all, ({ header, bytes, body }) => bytes.length - body.length + header.uncompressedBytes),
      pageKinds: countKinds(all),
      statistics,
    }
    this.moveToTotals(chunk)
    const columnIndex = statesStatistics(this.settings, column) ? buildColumnIndex(column, ofPages) : undefined
    this.indexes.push({
      chunk,
      bloomFilter,
      columnIndex: columnIndex && encodeColumnIndex(columnIndex),
      offsetIndex: encodeOffsetIndex(locations),
    })
    return chunk
  }

  private moveToTotals(chunk: ChunkRecord): void {
    const { column, statistics } = chunk
    this.totals[column.index] = combineStatistics(column.order, [
      this.totals[column.index] ?? NO_STATISTICS,
      statistics,
    ])
    if (!publishedBounds(statistics, column)) chunk.statistics = { ...statistics, bounds: undefined }
  }

  private putPage({ bytes }: OutputPage): ByteRange {
    if (bytes.length === 0) throw new Error('a page was written before it was compressed')
    return this.put(bytes)
  }

  private put(bytes: Uint8Array): ByteRange {
    this.unsent.push(bytes)
    this.size += bytes.length
    return { offset: this.size - bytes.length, length: bytes.length }
  }

  private send(): Promise<void> {
    const chunks = this.unsent
    this.unsent = []
    return this.writer.write(chunks)
  }
}

function countKinds(pages: readonly OutputPage[]): PageKind[] {
  const kinds: PageKind[] = []
  for (const { header } of pages) {
    const last = kinds.at(-1)
    if (last?.type === header.type && last.encoding === header.encoding) last.count++
    else kinds.push({ type: header.type, encoding: header.encoding, count: 1 })
  }
  return kinds
}

function summarize({ index, node, order }: Column, groups: RowGroupRecord[], total = NO_STATISTICS): ColumnSummary {
  const chunks = groups.map((group) => group.chunks[index])
  const { entries, nulls, nans, bounds } = total
  return {
    fieldId: node.fieldId,
    compressedBytes: sumOf(chunks, ({ length }) => length),
    valueCount: entries,
    nullCount: nulls,
    ...(order === 'float' && { nanCount: nans }),
    ...bounds,
  }
}
