import type { Column, FileSchema } from '../column.ts'
import { CODECS, Encoding, PHYSICAL_TYPES } from '../format/constants.ts'
import type { ByteRange } from '../format/footer.ts'
import { writeSchema } from '../format/schema-elements.ts'
import { ThriftWriter } from '../format/thrift.ts'
import type { WriteSettings } from '../merge-types.ts'
import { type Statistics, statesStatistics } from '../statistics.ts'
import { sumOf } from '../sum.ts'
import { publishedBounds } from './column-index.ts'

export interface PageKind {
  type: number
  encoding: number
  count: number
}

/** A column chunk that has been written. */
export interface ChunkRecord extends ByteRange {
  column: Column
  /** Past `offset` where a dictionary page comes first. */
  dataOffset: number
  uncompressedBytes: number
  pageKinds: PageKind[]
  statistics: Statistics
  bloomFilter?: ByteRange
  columnIndex?: ByteRange
  offsetIndex?: ByteRange
}

export interface RowGroupRecord {
  rows: number
  chunks: ChunkRecord[]
}

export function encodeFooter(
  schema: FileSchema,
  groups: readonly RowGroupRecord[],
  settings: WriteSettings,
): Uint8Array {
  const writer = new ThriftWriter()
  return writer.encode(() => {
    writer.i32(1, 1)
    writeSchema(writer, 2, schema.fields)
    writer.i64(
      3,
      sumOf(groups, ({ rows }) => rows),
    )
    writer.structs(4, groups, ({ rows, chunks }) => {
      writer.structs(1, chunks, (chunk) => writeChunk(writer, chunk, settings))
      writer.i64(
        2,
        sumOf(chunks, ({ uncompressedBytes }) => uncompressedBytes),
      )
      writer.i64(3, rows)
      writer.i64(5, chunks[0].offset)
      writer.i64(
        6,
        sumOf(chunks, ({ length }) => length),
      )
    })
    writer.structs(5, Object.entries(settings.keyValueMetadata), ([key, value]) => {
      writer.binary(1, key)
      writer.binary(2, value)
    })
    writer.binary(6, settings.createdBy)
    // Every column's bounds follow the order of its type.
    writer.structs(7, schema.columns, () => writer.struct(1))
  })
}

function writeChunk(writer: ThriftWriter, chunk: ChunkRecord, settings: WriteSettings): void {
  const { column, pageKinds, statistics } = chunk
  writer.i64(2, 0)
  writer.struct(3, () => {
    writer.i32(1, PHYSICAL_TYPES.indexOf(column.node.physicalType))
    writer.i32s(2, [...new Set([Encoding.RLE, ...pageKinds.map(({ encoding }) => encoding)])])
    writer.binaries(3, column.path)
    writer.i32(4, CODECS.indexOf(settings.codec))
    writer.i64(5, statistics.entries)
    writer.i64(6, chunk.uncompressedBytes)
    writer.i64(7, chunk.length)
    writer.i64(9, chunk.dataOffset)
    if (chunk.dataOffset > chunk.offset) writer.i64(11, chunk.offset)
    if (statesStatistics(settings, column)) writer.struct(12, () => writeStatistics(writer, statistics, column))
    writer.structs(13, pageKinds, ({ type, encoding, count }) => {
      writer.i32(1, type)
      writer.i32(2, encoding)
      writer.i32(3, count)
    })
    writer.i64(14, chunk.bloomFilter?.offset)
    writer.i32(15, chunk.bloomFilter?.length)
  })
  writer.i64(4, chunk.offsetIndex?.offset)
  writer.i32(5, chunk.offsetIndex?.length)
  writer.i64(6, chunk.columnIndex?.offset)
  writer.i32(7, chunk.columnIndex?.length)
}

function writeStatistics(writer: ThriftWriter, statistics: Statistics, column: Column): void {
  const { order, node } = column
  // Iceberg Java compares UUIDs as signed numbers, and would skip a row group by its true bounds.
  const bounds = node.logicalType?.type === 'UUID' ? undefined : publishedBounds(statistics, column)
  writer.i64(3, statistics.nulls)
  writer.binary(5, bounds?.max)
  writer.binary(6, bounds?.min)
  // A writer can be set to shorten byte strings without marking them, and a zero may have changed its sign.
  if (bounds && (order === 'signed' || order === 'unsigned')) {
    writer.bool(7, true)
    writer.bool(8, true)
  }
  if (order === 'float') writer.i64(9, statistics.nans)
}
