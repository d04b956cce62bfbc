// Reads Parquet with hyparquet's page decoder. Its row API rounds decimals and timestamps and turns bytes into text,
// so the decoder is told only each column's physical type.
import {
  type ColumnMetaData,
  type Compressors,
  type DecodedArray,
  parquetMetadataAsync,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet'
import { parquetHeader, readPage } from 'hyparquet/src/column.js'
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js'
import { compressors, decompressLz4, decompressLz4Raw } from 'hyparquet-compressors'
import { pMapIterable } from 'p-map'
import { messageOf, UnsupportedError } from '../../base/errors.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { type Cell, type Fallbacks, type Leaf, type Projection, project } from './columns.ts'
import { checkPage, checkRowGroup } from './limits.ts'

export interface ParquetFile extends Fallbacks {
  path: string
  size: number
  /** Written by this rewrite, so that its size on record must be right. */
  isOutput?: boolean
}

/** Takes a leaf's entries in order. `row` counts from the start of the row group. */
export type Visitor = (row: number, cell: Cell, gap: number, repetition: number) => void

export interface RowGroup<File> {
  file: File
  firstRow: number
  rows: number
  /** Decodes one of the leaves that were asked for, a page at a time. */
  scan(leaf: number, visit: Visitor): void
}

const TAIL_BYTES = 256 * 1024
const TAILS_AT_ONCE = 8
const CODECS: Compressors = {
  ...compressors,
  // Without an entry hyparquet uses its own Snappy, and not the library that the page engine uses.
  SNAPPY: undefined,
  // These two throw at an empty block, which is what the dictionary of a column of nulls is.
  LZ4: (bytes, size) => (size > 0 ? decompressLz4(bytes, size) : new Uint8Array()),
  LZ4_RAW: (bytes, size) => (size > 0 ? decompressLz4Raw(bytes, size) : new Uint8Array()),
}
const ROOT: SchemaTree = { element: { name: '', repetition_type: 'REQUIRED' }, children: [], count: 1, path: [] }

/** Returns the error that leaves a group alone. It does not say that the file is damaged: it may well be sound. */
function noOpinion({ path }: ParquetFile, cause: unknown): UnsupportedError {
  return new UnsupportedError(`the independent check cannot read ${path}: ${messageOf(cause)}`, { cause })
}

function startOf({ dictionary_page_offset: dictionary, data_page_offset: data }: ColumnMetaData): number {
  return Number(dictionary && dictionary < data ? dictionary : data)
}

/** Sums what a page's values share with their predecessors. Those lengths come first, encoded as a page of integers. */
function prefixBytes(...[reader, header, decoder]: Parameters<typeof readPage>): number {
  const { data_page_header: v1, data_page_header_v2: v2 } = header
  if ((v1 ?? v2)?.encoding !== 'DELTA_BYTE_ARRAY') return 0
  const encoding = 'DELTA_BINARY_PACKED' as const
  const lengths = {
    ...header,
    data_page_header: v1 && { ...v1, encoding },
    data_page_header_v2: v2 && { ...v2, encoding },
  }
  let sum = 0
  for (const length of readPage({ ...reader }, lengths, { ...decoder, type: 'INT32' }, undefined, 0).data ?? [])
    sum += length
  return sum
}

function scanChunk(bytes: Uint8Array, chunk: ColumnMetaData, projection: Projection, visit: Visitor): number {
  const { stored, gaps, maxRepetition, lastGap, cellOf } = projection
  const { name, type_length } = stored[stored.length - 1].element
  const decoder = {
    ...{ type: chunk.type, codec: chunk.codec, pathInSchema: chunk.path_in_schema, element: { name, type_length } },
    ...{ compressors: CODECS, parsers: DEFAULT_PARSERS, utf8: false },
    // The second root makes every column count as nested, for which hyparquet returns the levels.
    schemaPath: [ROOT, ROOT, ...stored],
  }
  const maxDefinition = stored.filter(({ element }) => element.repetition_type !== 'REQUIRED').length
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 }
  let dictionary: DecodedArray | undefined
  let row = -1
  for (let left = Number(chunk.num_values); left > 0; ) {
    const header = parquetHeader(reader)
    // hyparquet would take them for RLE.
    if (maxDefinition > 0 && header.data_page_header?.definition_level_encoding === 'BIT_PACKED')
      throw new TypeError('its levels have the BIT_PACKED encoding')
    const entries = (header.data_page_header ?? header.data_page_header_v2)?.num_values ?? 0
    checkPage(header.dictionary_page_header?.num_values ?? entries, header.uncompressed_page_size)
    checkPage(entries, prefixBytes(reader, header, decoder, undefined, 0))
    const { data = [], definitionLevels, repetitionLevels } = readPage(reader, header, decoder, dictionary, 0)
    if (header.type === 'DICTIONARY_PAGE') dictionary = data
    const repetitions = repetitionLevels?.length ? repetitionLevels : undefined
    const definitions = definitionLevels?.length ? definitionLevels : undefined
    for (let i = 0, next = 0; i < entries; i++) {
      const repetition = repetitions ? repetitions[i] : 0
      const definition = definitions ? definitions[i] : 0
      const raw = definition === maxDefinition ? data[next++] : undefined
      if (repetition === 0) row++
      if (repetition > maxRepetition) continue
      if (definition < gaps.length) visit(row, undefined, gaps[definition], repetition)
      else visit(row, cellOf(raw), lastGap, repetition)
    }
    left -= entries
  }
  return row + 1
}

/** Reads a file's last bytes. It asks for one more, since an imported file may have a wrong size on record. */
async function readTail(store: ObjectStore, file: ParquetFile): Promise<{ size: number; tail: Uint8Array }> {
  const tailOf = (size: number) =>
    store.readRange(file.path, Math.max(0, size - TAIL_BYTES), Math.min(size, TAIL_BYTES) + 1)
  const tail = await tailOf(file.size)
  if (tail.length === Math.min(file.size, TAIL_BYTES)) return { size: file.size, tail }
  if (file.isOutput) throw noOpinion(file, `it does not have the ${file.size} bytes that would be on record`)
  const size = (await store.stat(file.path))?.size ?? 0
  return { size, tail: await tailOf(size) }
}

/** Reads a file's footer. Its `read` serves ranges from the tail that came with it, where it can. */
async function open<File extends ParquetFile>(store: ObjectStore, file: File) {
  const { size, tail } = await readTail(store, file)
  const tailStart = size - tail.length
  const read = async (start: number, end: number): Promise<Uint8Array> =>
    start >= tailStart
      ? tail.subarray(start - tailStart, end - tailStart)
      : store.readRange(file.path, start, end - start)
  // A failure of the store is not hyparquet's, and must reach the caller as it is.
  let fetched: Promise<Uint8Array> | undefined
  const slice = async (start: number, end = size): Promise<ArrayBuffer> => {
    fetched = read(start, end)
    return new Uint8Array(await fetched).buffer
  }
  try {
    const options = { initialFetchSize: TAIL_BYTES, geoparquet: false }
    return { file, read, footer: await parquetMetadataAsync({ byteLength: size, slice }, options) }
  } catch (error) {
    await fetched
    throw noOpinion(file, error)
  }
}

/** Yields the files' row groups in order, and holds the compressed bytes of one at a time. */
export async function* rowGroups<File extends ParquetFile>(
  store: ObjectStore,
  files: File[],
  leaves: Leaf[],
): AsyncGenerator<RowGroup<File>> {
  const opened = pMapIterable(files, (file) => open(store, file), { concurrency: TAILS_AT_ONCE })
  for await (const { file, read, footer } of opened) {
    const decoding = <T>(decode: () => T): T => {
      try {
        return decode()
      } catch (error) {
        throw noOpinion(file, error)
      }
    }
    const root = decoding(() => parquetSchema(footer))
    const projections = decoding(() => leaves.map((leaf) => project(leaf, root, file)))
    const places = new Map(footer.schema.filter(({ type }) => type).map((element, i) => [element, i]))
    let firstRow = 0
    for (const { columns, num_rows } of footer.row_groups.filter(({ num_rows }) => num_rows > 0n)) {
      const rows = Number(num_rows)
      const chunks = projections.map(({ stored }) => {
        if (stored.length === 0) return undefined
        const chunk = columns[places.get(stored[stored.length - 1].element) ?? -1]?.meta_data
        if (!chunk) throw noOpinion(file, 'a column has no chunk')
        return chunk
      })
      const needed = chunks.filter((chunk) => chunk !== undefined)
      const start = Math.min(...needed.map(startOf))
      const end = Math.max(...needed.map((chunk) => startOf(chunk) + Number(chunk.total_compressed_size)))
      decoding(() => checkRowGroup(rows, end - start))
      const bytes = needed.length > 0 ? await read(start, end) : new Uint8Array()
      const scan = (leaf: number, visit: Visitor): void => {
        const [chunk, projection] = [chunks[leaf], projections[leaf]]
        if (!chunk) for (let row = 0; row < rows; row++) visit(row, projection.cellOf(undefined), projection.lastGap, 0)
        else if (decoding(() => scanChunk(bytes.subarray(startOf(chunk) - start), chunk, projection, visit)) !== rows)
          throw noOpinion(file, `column ${chunk.path_in_schema.join('.')} does not have its row group's ${rows} rows`)
      }
      yield { file, firstRow, rows, scan }
      firstRow += rows
    }
  }
}
