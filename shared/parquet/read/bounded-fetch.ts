// Long values lie together, so some rows of a chunk may take far more than their share of it.
import { sumOf } from '../sum.ts'
import type { ChunkReader } from './chunk-reader.ts'
import type { RowRange } from './row-range.ts'

/** A smaller chunk is not worth the wait, and its rows cannot overfill a row group by much. */
const LARGE_CHUNK_BYTES = 8 * 1024 * 1024
/** So many times their share of a chunk, rows are still taken to be even. */
const UNEVEN_RATIO = 1.25

/** Picks the readers of large chunks whose rows vary in size, where the range is only a part and has not been fetched. */
export function unevenReaders(readers: readonly ChunkReader[], { from, to }: RowRange): ChunkReader[] {
  return readers.filter((reader) => {
    const { chunk, column, rows } = reader.source
    const varies = column.width === 0 || column.maxRepetition > 0
    return varies && to - from < rows && chunk.length > LARGE_CHUNK_BYTES && !reader.has(to)
  })
}

/** Fetches no more of each chunk than about the range's share of it. Returns where the fetched rows end. */
export function fetchEvenShare(readers: readonly ChunkReader[], range: RowRange): Promise<number> {
  const share = ({ source }: ChunkReader) => (source.chunk.length * (range.to - range.from)) / source.rows
  return fetchWithin(readers, range, (reader) => share(reader) * UNEVEN_RATIO)
}

/** Fetches the range, or its first rows once they pass a reader's `mostBytes`. Returns where the fetched rows end. */
export async function fetchWithin(
  readers: readonly ChunkReader[],
  range: RowRange,
  mostBytes: (reader: ChunkReader) => number,
): Promise<number> {
  await Promise.all(readers.map((reader) => reader.fetch(range.to, () => holdsMore(reader, range, mostBytes(reader)))))
  return readers.reduce((to, reader) => fetchedEnd(reader, { from: range.from, to }), range.to)
}

/** Returns where the range's fetched rows end. */
function fetchedEnd(reader: ChunkReader, { from, to }: RowRange): number {
  if (reader.has(to)) return to
  let fetched = from
  for (let missing = to; missing - fetched > 1; ) {
    const middle = Math.floor((fetched + missing) / 2)
    if (reader.has(middle)) fetched = middle
    else missing = middle
  }
  return fetched
}

/** Tells whether the range's fetched rows already take more than `bytes`, as they are stored. */
function holdsMore(reader: ChunkReader, range: RowRange, bytes: number): boolean {
  const fetched = { from: range.from, to: fetchedEnd(reader, range) }
  return fetched.to > fetched.from && sumOf(reader.pagesIn(fetched), ({ body }) => body.length) > bytes
}
