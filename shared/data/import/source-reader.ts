// What an import asks of each format. A source file knows nothing of Iceberg, so its columns are matched by name.
import type { ObjectStore } from '../../base/object-store.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { Field } from '../../iceberg/schema.ts'
import type { TypeLimit } from '../../iceberg/schema-text.ts'
import type { Value } from '../../iceberg/values.ts'
import type { MergeInput, MergeResult, Sink } from '../../parquet/merge-types.ts'
import type { WrittenFile } from '../data-sink.ts'

export const SOURCE_FORMATS = ['csv', 'json', 'parquet', 'orc', 'avro'] as const
export type SourceFormat = (typeof SOURCE_FORMATS)[number]

export interface SourceFile {
  location: string
  size: number
  /** By field id, the values of the columns that the file's folders give. They beat any that the file has. */
  folderValues: ReadonlyMap<number, Value | undefined>
}

export type { TypeLimit }

export const replacedWarning = (column: string): string =>
  `The files have a column ${column} that their folders give too, and the table gets the folders' values.`

/** The columns that rows are read into. */
export interface Target {
  /** All the table's columns, with those that the folders give. */
  fields: Field[]
  /** By field id, at any depth. */
  limits: ReadonlyMap<number, TypeLimit>
  /** The user has listed the columns, so a file's others are left out with a warning. Otherwise they stop the import. */
  leavesOutOthers: boolean
}

export interface CsvOptions {
  separator?: string
  quote?: string
  escape?: string
  skipHeaderLines?: number
  nullValue?: string
}

export interface ReadOptions {
  store: ObjectStore
  csv: CsvOptions
  /** The zone of a time that states none, where the column holds instants. Default: UTC. */
  timeZone?: string
  /** The files are to be adopted, so types are inferred as Iceberg's own readers need them. */
  inPlace?: boolean
  /** Takes a sentence for the report. Repeats are dropped, so one that holds for many files names none. */
  warn(warning: string): void
  /** Is called as stored bytes are read, with their number. They add up to the files' sizes. */
  onProgress?(bytes: number): void
  signal?: AbortSignal
}

/** A file that cannot be imported exactly makes each of these throw a `FileError`. None is ever skipped. */
export interface SourceReader {
  /** Finds the columns that the files have between them, all optional. Their field ids mean nothing. */
  inferFields(files: SourceFile[]): Promise<Field[]>
  /** Writes all rows in order, as `parquetSchema(target.fields)`. */
  write(files: SourceFile[], target: Target, sink: Sink): Promise<MergeResult>
  /** Presents a file to the page engine, for a table whose partitions depend on the rows. */
  inputOf(file: SourceFile, target: Target): Promise<MergeInput>
  /** Describes a file for a manifest, once it is certain that readers will find its values through the name mapping. */
  adopt?(file: SourceFile, metadata: TableMetadata, target?: Target): Promise<WrittenFile>
}
