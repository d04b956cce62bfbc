// What the typed reader asks of Parquet, Avro and ORC. Each presents its files as Parquet.
import type { Allocate, ObjectStore } from '../../../base/object-store.ts'
import type { FileBytes } from '../../../parquet/read/input-file.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import type { SourceFile } from '../source-reader.ts'

/** What a file says of itself, without its rows being read. */
export interface Outline {
  /** With the file's own field ids. */
  fields: SchemaNode[]
  /** Absent where only the whole file tells. */
  rows?: number
  /** What its writer has noted in it. */
  keyValues?(): ReadonlyMap<string, string>
  splitOffsets?: number[]
  /** Present where the file is Parquet itself. */
  bytes?: FileBytes
}

/** Gives a file's fields the ids of the columns that they fill. */
export type Match = (fields: SchemaNode[]) => SchemaNode[]

export interface TypedFormat {
  name: 'parquet' | 'orc' | 'avro'
  /** With `inPlace`, types are those that Iceberg's readers take them for. */
  outline(store: ObjectStore, file: SourceFile, inPlace?: boolean): Promise<Outline>
  countRows?(store: ObjectStore, file: SourceFile): Promise<number>
  /** The result may lack the columns that `match` leaves out. */
  open(store: ObjectStore, file: SourceFile, allocate: Allocate | undefined, match: Match): Promise<FileBytes>
  heldBytes(size: number): number
}
