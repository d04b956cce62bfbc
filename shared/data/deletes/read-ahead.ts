import { pMapIterable } from 'p-map'
import type { ObjectStore } from '../../base/object-store.ts'
import { readColumns } from '../../parquet/read-columns.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import type { RowSlice } from '../../parquet/slices.ts'
import { fileInput } from '../formats.ts'
import type { DeleteFile } from './delete-file.ts'

const SMALL_FILE_ROWS = 50_000
export const FILES_AT_ONCE = 16

/** Reads each file's rows, in order. Small files are read many at once, and large ones a slice at a time. */
export function readAhead(
  store: ObjectStore,
  files: readonly DeleteFile[],
  schemaOf: (file: DeleteFile) => SchemaNode[],
): AsyncIterable<{ file: DeleteFile; slices: AsyncIterable<RowSlice> | RowSlice[] }> {
  const begin = async (file: DeleteFile) => {
    // A column that is missing must not pass for nulls, which would delete the rows whose key is null.
    const all = readColumns({ ...fileInput(store, file), requiresAllColumns: true }, schemaOf(file))
    if (file.rows > SMALL_FILE_ROWS) return { file, slices: all }
    const slices: RowSlice[] = []
    for await (const slice of all) slices.push(slice)
    return { file, slices }
  }
  return pMapIterable(files, begin, { concurrency: FILES_AT_ONCE })
}
