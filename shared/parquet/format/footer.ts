// Reads the parts of a footer that the engine uses. Statistics stay bytes.
import { FormatError, NO_BYTES, sameBytes } from '../../base/bytes.ts'
import { type FileSchema, fileSchemaOf } from '../column.ts'
import { readSchema } from './schema-elements.ts'
import { ThriftReader } from './thrift.ts'

/** Statistics as a file states them, to be trusted only after `read/stated-statistics.ts` has checked them. */
export interface StatedStatistics {
  nullCount: number | undefined
  nanCount: number | undefined
  min: Uint8Array | undefined
  max: Uint8Array | undefined
  /** The bounds are marked as not being values of the column. */
  isLoose: boolean
}

export interface ByteRange {
  offset: number
  length: number
}

export interface ChunkMetadata extends ByteRange {
  physicalType: number
  codec: number
  encodings: number[]
  entries: number
  uncompressedBytes: number
  /** What its byte strings come to without their lengths, where the writer has counted that. */
  unencodedBytes: number | undefined
  statistics: StatedStatistics | undefined
  columnIndex: ByteRange
  offsetIndex: ByteRange
  /** Its pages lie in another file. */
  isExternal: boolean
}

export interface RowGroupMetadata {
  rows: number
  chunks: ChunkMetadata[]
}

export interface Footer {
  /** Consecutive files with the same schema share this object. */
  schema: FileSchema
  rowGroups: RowGroupMetadata[]
  createdBy: string
  /** For each column, whether its bounds follow the order of its type. */
  hasTypeOrder: boolean[]
  isEncrypted: boolean
  /** Decodes the key-value metadata, which few callers need. */
  keyValues(): Map<string, string>
}

const TYPE_DEFINED_ORDER = 1
const utf8 = new TextDecoder()

export function readFooter(bytes: Uint8Array): Footer {
  const reader = new ThriftReader(bytes)
  let schema: FileSchema | undefined
  let rowGroups: RowGroupMetadata[] | undefined
  let createdBy = ''
  let hasTypeOrder: boolean[] = []
  let isEncrypted = false
  let keyValues = () => new Map<string, string>()
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 2) schema = readFileSchema(reader)
    else if (id === 4) rowGroups = reader.list(readRowGroup)
    else if (id === 5) keyValues = deferKeyValues(reader)
    else if (id === 6) createdBy = reader.string()
    else if (id === 7) hasTypeOrder = reader.list(() => reader.unionTag() === TYPE_DEFINED_ORDER)
    else {
      isEncrypted ||= id === 8
      reader.skip()
    }
  }
  if (!schema || !rowGroups) throw new FormatError('the footer lacks its schema or its row groups')
  return { schema, rowGroups, createdBy, hasTypeOrder, isEncrypted, keyValues }
}

function deferKeyValues(reader: ThriftReader): Footer['keyValues'] {
  const pairs = reader.list(() => {
    const pair = [NO_BYTES, NO_BYTES]
    for (let id = reader.firstField(); id; id = reader.nextField(id)) {
      if (id <= 2) pair[id - 1] = reader.binary()
      else reader.skip()
    }
    if (pair[0] === NO_BYTES) throw new FormatError('an entry of the key-value metadata has no key')
    return pair
  })
  return () => new Map(pairs.map(([key, value]) => [utf8.decode(key), utf8.decode(value)]))
}

// With tiny files, parsing and matching the same schema again and again would be much of the work.
let lastSchema: { bytes: Uint8Array; schema: FileSchema } | undefined

function readFileSchema(reader: ThriftReader): FileSchema {
  const start = reader.position
  if (lastSchema && sameBytes(lastSchema.bytes, reader.bytes.subarray(start, start + lastSchema.bytes.length))) {
    reader.advance(lastSchema.bytes.length)
  } else {
    const schema = fileSchemaOf(readSchema(reader))
    lastSchema = { bytes: reader.bytes.slice(start, reader.position), schema }
  }
  return lastSchema.schema
}

function readRowGroup(reader: ThriftReader): RowGroupMetadata {
  const group: RowGroupMetadata = { rows: 0, chunks: [] }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) group.chunks = reader.list(readChunk)
    else if (id === 3) group.rows = reader.size()
    else reader.skip()
  }
  return group
}

function readChunk(reader: ThriftReader): ChunkMetadata {
  const chunk: ChunkMetadata = {
    offset: 0,
    length: 0,
    physicalType: -1,
    codec: 0,
    encodings: [],
    entries: 0,
    uncompressedBytes: 0,
    unencodedBytes: undefined,
    statistics: undefined,
    columnIndex: { offset: 0, length: 0 },
    offsetIndex: { offset: 0, length: 0 },
    isExternal: false,
  }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) chunk.isExternal = reader.binary().length > 0
    else if (id === 3) readColumnMetadata(reader, chunk)
    else if (id === 4) chunk.offsetIndex.offset = reader.size()
    else if (id === 5) chunk.offsetIndex.length = reader.size()
    else if (id === 6) chunk.columnIndex.offset = reader.size()
    else if (id === 7) chunk.columnIndex.length = reader.size()
    else reader.skip()
  }
  // A struct can be one byte long, so a list of empty ones must not be let grow.
  if (chunk.physicalType < 0) throw new FormatError('a column chunk has no metadata')
  return chunk
}

const readInt = (reader: ThriftReader): number => reader.int()

function readColumnMetadata(reader: ThriftReader, chunk: ChunkMetadata): void {
  let dictionaryOffset = 0
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) chunk.physicalType = reader.int()
    else if (id === 2) chunk.encodings = reader.list(readInt)
    else if (id === 4) chunk.codec = reader.int()
    else if (id === 5) chunk.entries = reader.size()
    else if (id === 6) chunk.uncompressedBytes = reader.int()
    else if (id === 7) chunk.length = reader.size()
    else if (id === 9) chunk.offset = reader.size()
    else if (id === 11) dictionaryOffset = reader.int()
    else if (id === 12) chunk.statistics = readStatistics(reader)
    else if (id === 16) chunk.unencodedBytes = readUnencodedBytes(reader)
    else reader.skip()
  }
  // Some writers put 0 for "no dictionary".
  if (dictionaryOffset > 0 && dictionaryOffset < chunk.offset) chunk.offset = dictionaryOffset
}

function readUnencodedBytes(reader: ThriftReader): number | undefined {
  let bytes = 0
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 1) bytes = reader.int()
    else reader.skip()
  }
  return bytes > 0 ? bytes : undefined
}

/** Reads statistics, but not the deprecated `min` and `max`, whose order was never defined. */
export function readStatistics(reader: ThriftReader): StatedStatistics {
  const stated: StatedStatistics = {
    nullCount: undefined,
    nanCount: undefined,
    min: undefined,
    max: undefined,
    isLoose: false,
  }
  for (let id = reader.firstField(); id; id = reader.nextField(id)) {
    if (id === 3) stated.nullCount = reader.int()
    else if (id === 5) stated.max = reader.binary()
    else if (id === 6) stated.min = reader.binary()
    else if (id === 7 || id === 8) stated.isLoose = !reader.bool() || stated.isLoose
    else if (id === 9) stated.nanCount = reader.int()
    else reader.skip()
  }
  return stated
}
