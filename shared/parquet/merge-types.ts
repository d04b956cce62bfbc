import type { Allocate, ObjectWriter } from '../base/object-store.ts'
import type { RowSet } from '../base/row-set.ts'
import type { Codec } from '../compression/codecs.ts'
import type { Conversion } from './conversions.ts'
import type { Footer } from './format/footer.ts'
import type { FileBytes, ParquetFile } from './read/input-file.ts'
import type { LeafNode, SchemaNode } from './schema.ts'
import type { RowSlice } from './slices.ts'

export interface BloomFilterSettings {
  falsePositives: number
  /** In a row group. Where absent, each filter is sized for the values that it gets. */
  distinctValues: number | undefined
  maxBytes: number
}

export interface WriteSettings {
  codec: Codec
  /** The codec's own default where absent. */
  compressionLevel?: number
  rowGroupBytes: number
  /** `rowGroupBytes` also limits what all columns of a row group decode to. */
  limitsDecodedBytes?: boolean
  /** However small their sizes are set, a row group and a page take this many rows, unless the rows are large. */
  leastRows?: number
  pageBytes: number
  pageRowLimit: number
  /** Where absent, pages are v1, except those that follow the inputs: see `write/page-style.ts`. */
  pageVersion: 1 | 2 | undefined
  dictionaryBytes: number
  /** How far a dictionary may grow where plain values would be much larger. No further, where absent. */
  grownDictionaryBytes?: number
  /** True where absent. */
  usesDictionaries?: boolean
  /** By field id, and before `usesDictionaries`. */
  columnDictionaries?: ReadonlyMap<number, boolean>
  /** By field id. A column that is false here has no statistics in the file, and no column index. */
  columnStatistics?: ReadonlyMap<number, boolean>
  /** By field id. */
  bloomFilters?: ReadonlyMap<number, BloomFilterSettings>
  /** The footer's `created_by`, in the form `name version 1.2.3`. */
  createdBy: string
  keyValueMetadata: Record<string, string>
}

/** A file to read, and how its columns are found. */
export interface FileInput {
  location: string
  /** The stored size, as the caller has it on record. */
  size: number
  /**
   * Opens the file as Parquet, whatever its format. Memory from `allocate` is reused once the file has been read. Where
   * only the `wanted` columns will be read, a conversion may leave out the others.
   */
  open(allocate?: Allocate, wanted?: readonly SchemaNode[]): Promise<FileBytes>
  /** About how much memory `open` takes. */
  heldBytes: number
  /** The memory for its large pages. A file that needs more is unsupported. */
  pageMemoryBytes?: number
  /** A file that holds another number of rows is unsupported, since some readers count by the record. */
  rowCount: number
  /** The record is known to be right, so such a file is damaged. */
  isCountSure?: boolean
  /** A column of the wanted schema that the file lacks makes it unsupported, where it would otherwise be filled in. */
  requiresAllColumns?: boolean
  /**
   * By field id: the value of a leaf that the file lacks, plain-encoded in the target's type with no length prefix (a
   * boolean is one byte). Other leaves are null. A struct that the file lacks is null too, unless its own id has an
   * entry, with any content: then it is present and made of its fields' constants. A list or map with one is empty.
   */
  constants?: ReadonlyMap<number, Uint8Array>
  /** Gives ids to the columns of a file that has none. */
  nameMapping?: NameMapping[]
  /**
   * Present for a file from outside the table. It finds the columns, in place of field ids and the name mapping. Such a
   * file is never skipped, and `rowCount` is only a hint.
   */
  projectionOf?(footer: Footer): Projection
}

/** How a file's columns become the wanted ones. Files that share this object share their plans. */
export interface Projection {
  /** The file's fields in the standard layout, each with the id that it is wanted under, or one that is not wanted. */
  fields: SchemaNode[]
  conversionOf(source: LeafNode, target: LeafNode): Conversion | undefined
}

export interface NameMapping {
  names: string[]
  fieldId?: number
  fields?: NameMapping[]
  /** It stands in for a mapping that the table lacks, and holds only for ClickHouse's files, where a column's position gives the same id. */
  isImplied?: boolean
}

/** Fills a top-level optional INT64 column wherever the input has a null or lacks the column. */
export interface Backfill {
  fieldId: number
  /** The value is `start + step * position`, by the row's position before any is dropped. Undefined leaves the nulls. */
  start: number | undefined
  step: 0 | 1
}

export interface MergeInput extends FileInput {
  /** NaN counts that the caller already knows, by field id. Other floating-point columns are decoded for theirs. */
  nanCounts?: ReadonlyMap<number, number>
  backfills?: Backfill[]
  /** All of it is decoded before any row is used, to be sure that it fits in memory. */
  needsTrial?: boolean
  /**
   * Called once, after the file is accepted and before any of its rows is used, unless it has no rows. `readColumns`
   * reads from the file already fetched. An `UnsupportedError` from it skips the file with that reason.
   */
  droppedRows?(readColumns: (schema: SchemaNode[]) => AsyncIterable<RowSlice>): Promise<RowSet | undefined>
}

export interface MergeRequest {
  /** The output's top-level fields. Input columns are matched by field id, or by path where this has no ids. */
  schema: SchemaNode[]
  /** Rows keep this order. */
  inputs: MergeInput[]
  /** Is called after each input, with that input's size. */
  onProgress?(inputBytes: number): void
}

/** Where and how a merge or a sort writes. After a throw, the files that were closed are the caller's to remove. */
export interface Sink {
  settings: WriteSettings
  /** A new output begins once the current one has about this many bytes. */
  fileBytes: number
  /** How much of each output is read back and compared with its inputs. Counts are always reconciled. */
  verify: 'sample' | 'full'
  begin(): OutputFile
}

/** One Parquet file that a sink takes. */
export interface OutputFile {
  /** What messages call it. */
  name: string
  writer: ObjectWriter
  /** Opens the closed file, so that it can be verified. */
  readBack(size: number): Promise<FileBytes>
  onVerified?(file: ParquetFile): Promise<void>
}

/** One leaf column over a whole output file. Whatever is present is exact. */
export interface ColumnSummary {
  fieldId: number | undefined
  compressedBytes: number
  /** Nulls and NaNs included. */
  valueCount: number
  nullCount: number
  /** Present on floating-point columns. */
  nanCount?: number
  /** Plain-encoded, with no length prefix. Never NaN, and -0 is below 0. */
  min?: Uint8Array
  max?: Uint8Array
}

export interface MergeOutput {
  size: number
  rowCount: number
  /** Where each row group begins, ascending. */
  rowGroupOffsets: number[]
  columns: ColumnSummary[]
}

/** Counts of input data pages, by how they reached the output. */
export interface PageCounts {
  spliced: number
  remapped: number
  recoded: number
}

export interface MergeResult {
  /** One for each file that the sink began, in order. */
  outputs: MergeOutput[]
  /** Valid inputs that could not be copied exactly. None of their rows is in the outputs. */
  skipped: { location: string; reason: string }[]
  pages: PageCounts
}
