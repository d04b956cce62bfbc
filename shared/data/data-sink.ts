import type { ObjectStore } from '../base/object-store.ts'
import type { ContentFile } from '../iceberg/manifest/types.ts'
import type { TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import type { MergeResult, Sink } from '../parquet/merge-types.ts'
import type { SchemaNode } from '../parquet/schema.ts'
import type { RecordedFile } from './recorded-file.ts'

export type WrittenFile = Omit<ContentFile, 'content' | 'specId' | 'partition'>

/** The data files to write for one partition. */
export interface Destination extends Pick<Sink, 'fileBytes' | 'verify'> {
  store: ObjectStore
  metadata: TableMetadata
  schema: SchemaNode[]
  /** The files that are being rewritten, oldest first. */
  inputs: RecordedFile[]
  /** The key-value metadata of each file. */
  header: Record<string, string>
  nextLocation(): string
  /** The largest row group that fits in memory, whatever the table asks for. */
  maxRowGroupBytes?: number
}

/** Turns what the page engine writes into data files of one format. */
export interface DataSink extends Sink {
  finish(result: MergeResult): Promise<Pick<MergeResult, 'pages'> & { files: WrittenFile[] }>
  /** Aborts any file that the sink itself has open. */
  abort?(): Promise<void>
}
