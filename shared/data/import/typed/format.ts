// What the typed reader asks of Parquet, Avro and ORC. Each presents its files as Parquet.
import type { Allocate, ObjectStore } from '../../../base/object-store.ts'
import type { FileBytes } from '../../../parquet/read/input-file.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import type { SourceFile } from '../source-reader.ts'

/** What a file says of itself, without its rows being read. */
export interface Outline {
  /** In the standard layout, with the file's own field ids. */
  fields: SchemaNode[]
  /** Absent where only the whole file tells. */
  rows?: number
}

export interface TypedFormat {
  outline(store: ObjectStore, file: SourceFile): Promise<Outline>
  countRows?(store: ObjectStore, file: SourceFile): Promise<number>
  open(store: ObjectStore, file: SourceFile, allocate?: Allocate): Promise<FileBytes>
  heldBytes(size: number): number
}
