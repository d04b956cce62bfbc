import type { ObjectStore } from '../../base/object-store.ts'
import type { Properties } from '../../iceberg/properties.ts'
import type { MergeOutput } from '../../parquet/merge-types.ts'
import { storedFile } from '../../parquet/outputs.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import type { RowSlice } from '../../parquet/slices.ts'
import { writeColumns } from '../../parquet/write-columns.ts'
import type { WrittenFile } from '../data-sink.ts'
import { codecOf, inputCodec } from '../parquet-codec.ts'
import { writeSettings } from '../parquet-settings.ts'
import type { RecordedFile } from '../recorded-file.ts'

export interface NewDeleteFile {
  location: string
  /** Its key-value metadata. */
  header: Record<string, string>
  schema: SchemaNode[]
  /** Files that its readers can read, oldest first. */
  peers: Omit<RecordedFile, 'rows'>[]
  slices: Iterable<RowSlice> | AsyncIterable<RowSlice>
}

/** Writes a Parquet delete file with the table's settings for those, and reads all of it back. It has no metrics yet. */
export async function writeDeleteFile(
  store: ObjectStore,
  properties: Properties,
  { location, header, schema, peers, slices }: NewDeleteFile,
): Promise<{ file: WrittenFile; output: MergeOutput }> {
  const forDeletes = [...properties]
    .filter(([name]) => name.startsWith('write.delete.parquet.'))
    .map(([name, value]) => [name.replace('write.delete.', 'write.'), value] as const)
  const own = new Map([...properties, ...forDeletes])
  // Only `lz4` is worth a look at another file, since not every reader takes both of its framings.
  const input = codecOf(own) === codecOf(own, 'LZ4') ? undefined : await inputCodec(store, own, peers)
  const settings = writeSettings(own, header, input)
  const output = await writeColumns({ begin: () => storedFile(store, location), schema, settings, slices })
  const { rowCount: recordCount, size, rowGroupOffsets: splitOffsets } = output
  return { file: { path: location, format: 'PARQUET', recordCount, size, splitOffsets }, output }
}
