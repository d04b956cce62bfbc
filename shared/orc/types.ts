// What the reader hands out: a file's description, and batches of columns.

/** In the order of the format's own numbers. `instant` is `timestamp with local time zone`. */
export const TYPE_KINDS = [
  'boolean',
  'byte',
  'short',
  'int',
  'long',
  'float',
  'double',
  'string',
  'binary',
  'timestamp',
  'list',
  'map',
  'struct',
  'union',
  'decimal',
  'date',
  'varchar',
  'char',
  'instant',
  'geometry',
  'geography',
] as const

export type TypeKind = (typeof TYPE_KINDS)[number]

export interface OrcType {
  /** The column's number: its place in a walk of the tree, where the root is 0. */
  id: number
  kind: TypeKind
  /** The field's name, or `element`, `key` or `value`. The root's is empty. */
  name: string
  /** The names from the root down, joined by dots, for messages. */
  path: string
  /** A struct's fields, a list's element, or a map's key and value. */
  children: OrcType[]
  attributes: ReadonlyMap<string, string>
  /** Of a decimal. Hive 0.11 stated none, and its decimals are read as (38, 10). */
  precision: number
  scale: number
  /** Of a char or varchar, in characters. */
  maxLength: number
}

/** What the writer says of a column in the whole file. Bounds that their writer is known to get wrong are left out. */
export interface ColumnStatistics {
  /** The values that are not null. */
  values?: number
  hasNull?: boolean
  /**
   * A bigint for integers, dates (days as stored), decimals (unscaled, at the type's scale) and timestamps (whole
   * milliseconds as stored, which may be a second out before 1970). A number for floats, and bytes for strings.
   */
  min?: bigint | number | Uint8Array
  max?: bigint | number | Uint8Array
  /** Of numbers, their sum. Of strings and binaries, their bytes. Of booleans, those that are true. */
  sum?: bigint | number
}

/** Where a file's bytes come from. `read` returns all that is asked for, or throws. */
export interface OrcBytes {
  size: number
  read(offset: number, length: number): Promise<Uint8Array>
}

export interface ReadOptions {
  /**
   * Whose reading of dates and timestamps to give. `iceberg` is that of an Iceberg table's readers, which take the stored
   * day as it is. `hive` is that of Spark and Hive on a plain folder, which keep the year, month and day that a Julian
   * date was written with. A value on which those readers disagree throws `UnsupportedError`.
   */
  readAs: 'iceberg' | 'hive'
  /** The ids of the types to read, each with all that is below it. The default is all. */
  columns?: readonly number[]
  /** The most rows in a batch. A batch has fewer where they would decode to over `batchBytes`, but at least one. */
  batchRows?: number
  batchBytes?: number
  /** A stripe that needs more memory than this throws `UnsupportedError`. */
  memoryBytes?: number
}

export interface OrcFile {
  location: string
  rows: number
  /** The root, which is a struct in any table's file. */
  schema: OrcType
  /** Every type, by its id. */
  types: readonly OrcType[]
  /** By the type's id. It may be empty. */
  statistics: readonly ColumnStatistics[]
  /** `version` counts the writer's bug fixes, and `software` is its release. */
  writer: { name: 'java' | 'c++' | 'presto' | 'go' | 'trino' | 'cudf' | 'unknown'; version: number; software?: string }
  calendar: 'julian' | 'proleptic' | undefined
  metadata: ReadonlyMap<string, Uint8Array>
  stripes: readonly { offset: number; length: number; rows: number }[]
  /** About the most memory that reading every column takes, beside what `OrcBytes` itself holds. */
  memoryBytes: number
  /**
   * Yields the rows in order, and can be called again. Some damage shows only when a stripe or the file ends, so nothing
   * that is made from the batches may be committed before the last.
   */
  batches(options: ReadOptions): AsyncGenerator<OrcBatch>
}

export interface OrcBatch {
  rows: number
  /** By the type's id, with holes for those not read. A column's ancestors are always read. */
  columns: OrcColumn[]
}

/**
 * A run of one column, in memory of its own. As in the file, nulls take no room: the values are those of the entries that
 * are present, a struct's fields have an entry for each present struct, and a list's element has `total` entries.
 */
export type OrcColumn = Presence & ColumnValues

export interface Presence {
  entries: number
  /** For each entry, 1 for a value and 0 for a null. Undefined where none is null. */
  present: Uint8Array | undefined
  /** The entries that are not null. */
  count: number
}

export type ColumnValues =
  | { form: 'struct' }
  /** A list or a map. */
  | { form: 'repeated'; lengths: Int32Array; total: number }
  | { form: 'boolean'; values: Uint8Array }
  /** A byte, short or int, or a date as days from 1970. */
  | { form: 'int'; values: Int32Array }
  /** Two words for each value, the low one first. */
  | { form: 'long'; words: Int32Array }
  | { form: 'float'; values: Float32Array }
  | { form: 'double'; values: Float64Array }
  /** Unscaled at the type's scale, in two's complement with the lowest word first. `width` is 2 up to 18 digits. */
  | { form: 'decimal'; words: Int32Array; width: 2 | 4 }
  /** Seconds from 1970, rounded down, on the writer's wall clock or, for an instant, in UTC. Nanos are never negative. */
  | { form: 'timestamp'; seconds: Float64Array; nanos: Int32Array }
  /** A string, varchar, char (padded as stored) or binary. With `indexes`, `strings` is the stripe's one dictionary. */
  | { form: 'bytes'; strings: Strings; indexes: Int32Array | undefined }

/** String `i` lies from `offsets[i]` to `offsets[i + 1]`. */
export interface Strings {
  bytes: Uint8Array
  offsets: Int32Array
}
