import { FormatError } from '../../base/bytes.ts'
import { Encoding, PageType } from './constants.ts'
import { readStatistics, type StatedStatistics } from './footer.ts'
import { type ThriftReader, ThriftWriter } from './thrift.ts'

/** The header of a page of any type, flattened. */
export interface PageHeader {
  type: number
  uncompressedBytes: number
  compressedBytes: number
  /** As a signed 32-bit number. */
  crc: number | undefined
  /** Values and nulls, or a dictionary's size. */
  entries: number
  encoding: number
  statistics: StatedStatistics | undefined
  // Of v1 data pages only.
  definitionEncoding: number
  repetitionEncoding: number
  // Of v2 data pages only, whose levels lie uncompressed before the values.
  nulls: number
  rows: number
  definitionBytes: number
  repetitionBytes: number
  isCompressed: boolean
}

export function blankHeader(): PageHeader {
  return {
    type: -1,
    uncompressedBytes: -1,
    compressedBytes: -1,
    crc: undefined,
    entries: 0,
    encoding: -1,
    statistics: undefined,
    definitionEncoding: Encoding.RLE,
    repetitionEncoding: Encoding.RLE,
    nulls: 0,
    rows: 0,
    definitionBytes: 0,
    repetitionBytes: 0,
    isCompressed: true,
  }
}

export function readPageHeader(reader: ThriftReader): PageHeader {
  const header = blankHeader()
  for (let id = reader.nextField(0); id; id = reader.nextField(id)) {
    if (id === 1) header.type = reader.int()
    else if (id === 2) header.uncompressedBytes = reader.size()
    else if (id === 3) header.compressedBytes = reader.size()
    else if (id === 4) header.crc = reader.int() | 0
    else if (id === 5) readDataHeader(reader, header)
    else if (id === 7) readDictionaryHeader(reader, header)
    else if (id === 8) readDataHeaderV2(reader, header)
    else reader.skip()
  }
  const smaller = Math.min(header.compressedBytes, header.uncompressedBytes)
  if (header.type < 0 || header.definitionBytes + header.repetitionBytes > smaller) {
    throw new FormatError('a page header is not valid')
  }
  return header
}

function readDataHeader(reader: ThriftReader, header: PageHeader): void {
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) header.entries = reader.size()
    else if (id === 2) header.encoding = reader.int()
    else if (id === 3) header.definitionEncoding = reader.int()
    else if (id === 4) header.repetitionEncoding = reader.int()
    else if (id === 5) header.statistics = readStatistics(reader)
    else reader.skip()
  }
}

function readDictionaryHeader(reader: ThriftReader, header: PageHeader): void {
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) header.entries = reader.size()
    else if (id === 2) header.encoding = reader.int()
    else reader.skip()
  }
}

function readDataHeaderV2(reader: ThriftReader, header: PageHeader): void {
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) header.entries = reader.size()
    else if (id === 4) header.encoding = reader.int()
    else if (id === 5) header.definitionBytes = reader.size()
    else if (id === 6) header.repetitionBytes = reader.size()
    else if (id === 7) header.isCompressed = reader.bool()
    else if (id === 8) header.statistics = readStatistics(reader)
    // Null and row counts are passed over: old writers got them wrong for nested columns.
    else reader.skip()
  }
}

const writer = new ThriftWriter()

/** Encodes a page header. Levels are always labelled RLE, and statistics go in the column index instead. */
export function encodePageHeader(header: PageHeader): Uint8Array {
  return writer.encode(() => {
    writer.i32(1, header.type)
    writer.i32(2, header.uncompressedBytes)
    writer.i32(3, header.compressedBytes)
    writer.i32(4, header.crc)
    if (header.type === PageType.DATA_V2) {
      writer.struct(8, () => {
        writer.i32(1, header.entries)
        writer.i32(2, header.nulls)
        writer.i32(3, header.rows)
        writer.i32(4, header.encoding)
        writer.i32(5, header.definitionBytes)
        writer.i32(6, header.repetitionBytes)
        writer.bool(7, header.isCompressed)
      })
      return
    }
    writer.struct(header.type === PageType.DATA ? 5 : 7, () => {
      writer.i32(1, header.entries)
      writer.i32(2, header.encoding)
      if (header.type !== PageType.DATA) return
      writer.i32(3, Encoding.RLE)
      writer.i32(4, Encoding.RLE)
    })
  })
}
