import type { SchemaNode } from './schema.ts'

export type Codec = 'UNCOMPRESSED' | 'SNAPPY' | 'GZIP' | 'BROTLI' | 'LZ4' | 'LZ4_RAW' | 'ZSTD'

export interface WriteSettings {
  codec: Codec
  /** The codec's own default where absent. */
  compressionLevel?: number
  rowGroupBytes: number
  pageBytes: number
  pageRowLimit: number
  pageVersion: 1 | 2
  dictionaryBytes: number
  /** For the footer's `created_by`, in the form `name version 1.2.3`. */
  createdBy: string
  keyValueMetadata: Record<string, string>
}

export interface MergeInput {
  location: string
  /** As the caller has it on record. It decides between one GET and range reads. */
  size: number
  /** The file counts as damaged if it holds another number of rows. */
  rowCount: number
  /** NaN counts that the caller already knows, by field id. Other floating-point columns are decoded for theirs. */
  nanCounts?: ReadonlyMap<number, number>
}

export interface MergeRequest {
  /** The output's top-level fields. Input columns are matched by field id, or by path where this has no ids. */
  schema: SchemaNode[]
  /** Rows keep this order. */
  inputs: MergeInput[]
  settings: WriteSettings
  /** A new output begins once the current one has about this many bytes. */
  fileBytes: number
  /** Names each output as it is begun. */
  nextLocation(): string
  /** How much of each output is read back and compared with its inputs. Counts are always reconciled. */
  verify: 'sample' | 'full'
  /** Called after each input, with that input's size. */
  onProgress?(inputBytes: number): void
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
  /** Plain-encoded, with no length prefix. Never NaN; a zero is -0 in `min` and +0 in `max`. */
  min?: Uint8Array
  max?: Uint8Array
}

export interface MergeOutput {
  location: string
  size: number
  rowCount: number
  /** Where each row group begins, ascending. */
  rowGroupOffsets: number[]
  columns: ColumnSummary[]
}

/** Input data pages by the way they took. */
export interface PageCounts {
  spliced: number
  remapped: number
  recoded: number
}

export interface MergeResult {
  outputs: MergeOutput[]
  /** Valid inputs that could not be carried over exactly. None of their rows is in the outputs. */
  skipped: { location: string; reason: string }[]
  pages: PageCounts
}
