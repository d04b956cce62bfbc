import { pMapIterable } from 'p-map'
import { bufferSize } from '../../base/buffers.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import { readColumns } from '../../parquet/read-columns.ts'
import type { SchemaNode } from '../../parquet/schema.ts'
import type { RowSlice } from '../../parquet/slices.ts'
import { fileInput } from '../formats.ts'
import type { DeleteFile } from './delete-file.ts'

const SMALL_FILE_BYTES = 8 * 1024 * 1024
export const FILES_AT_ONCE = 16

/**
 * Reads each file's rows, in order. Small files are fetched many at once. None is decoded before its turn, since a few
 * kilobytes can hold gigabytes of keys.
 */
export function readAhead(
  store: ObjectStore,
  files: readonly DeleteFile[],
  schemaOf: (file: DeleteFile) => SchemaNode[],
): AsyncIterable<{ file: DeleteFile; slices: AsyncIterable<RowSlice> }> {
  const begin = async (file: DeleteFile) => {
    // A column that is missing must not pass for nulls, which would delete the rows whose key is null.
    const input = { ...fileInput(store, file), requiresAllColumns: true }
    const opening = input.heldBytes <= bufferSize(SMALL_FILE_BYTES) ? input.open() : undefined
    // A failure is reported when its file's turn comes.
    await opening?.catch(() => {})
    return { file, slices: readColumns({ ...input, open: () => opening ?? input.open() }, schemaOf(file)) }
  }
  return pMapIterable(files, begin, { concurrency: FILES_AT_ONCE })
}
