import { pMapIterable } from 'p-map'
import type { RowSlice } from '../../parquet/slices.ts'
import type { DeleteFile } from './delete-file.ts'

const SMALL_FILE_ROWS = 50_000
const FILES_AT_ONCE = 16

/** Each file's rows, in order. Small files are read many at once, and large ones a slice at a time. */
export function readAhead(
  files: readonly DeleteFile[],
  read: (file: DeleteFile) => AsyncIterable<RowSlice>,
): AsyncIterable<{ file: DeleteFile; slices: AsyncIterable<RowSlice> | RowSlice[] }> {
  const begin = async (file: DeleteFile) => {
    if (file.rows > SMALL_FILE_ROWS) return { file, slices: read(file) }
    const slices: RowSlice[] = []
    for await (const slice of read(file)) slices.push(slice)
    return { file, slices }
  }
  return pMapIterable(files, begin, { concurrency: FILES_AT_ONCE })
}
