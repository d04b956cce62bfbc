// Cuts a row group into ranges by what they decode to, for the readers that take the same rows of every column.
import { mostSizeOfPage, statedSize, widthUnder } from './decoded-size.ts'
import { blameColumn, type InputChunk } from './input.ts'
import { fetchWithin } from './read/bounded-fetch.ts'
import type { ChunkReader, DataPage } from './read/chunk-reader.ts'
import { keptRows, type RowRange } from './read/row-range.ts'
import { RowSizes } from './row-sizes.ts'
import { sumOf } from './sum.ts'

export interface StepLimits {
  rows: number
  /** With dictionaries expanded. Only a step of one row may be larger. */
  bytes: number
}

/** Steps aim at this share of their limit by the average row, so that ordinary rows need not be measured one by one. */
const AIM = 0.5

/** Yields all of a row group's rows in ranges, each already fetched. */
export async function* stepsIn(chunks: InputChunk[], rows: number, limits: StepLimits): AsyncGenerator<RowRange> {
  const opened = chunks.flatMap(({ open }) => open ?? [])
  const readers = opened.map(({ reader }) => reader)
  const storedBytes = sumOf(opened, ({ chunk }) => Math.max(chunk.length, chunk.uncompressedBytes))
  // Fetching for one step at a time would take a request for every few pages.
  const rowsAhead = Math.ceil((limits.bytes * AIM * rows) / storedBytes)
  for (let from = 0; from < rows; ) {
    let to = Math.min(from + limits.rows, from + rowsAhead, rows)
    if (!readers.every((reader) => reader.has(to))) {
      const ahead = { from, to: Math.min(from + rowsAhead, rows) }
      to = Math.min(to, await fetchWithin(readers, ahead, () => limits.bytes))
    }
    to = from + fittingRows(chunks, { from, to }, limits.bytes)
    yield { from, to }
    from = to
  }
}

/** Counts the range's first rows that fit. It looks no closer than it must: at the footer, at pages, and then at rows. */
function fittingRows(chunks: InputChunk[], range: RowRange, bytes: number): number {
  const rows = range.to - range.from
  if (sumOf(chunks, (chunk) => statedSize(chunk, range, false) ?? Number.POSITIVE_INFINITY) <= bytes) return rows
  const measure = (isClose: boolean): number => {
    const sizes = new RowSizes(0)
    for (const chunk of chunks) {
      try {
        addSizes(sizes, chunk, range, isClose)
      } catch (cause) {
        throw blameColumn(chunk.plan, cause)
      }
    }
    return sizes.step(rows, bytes).rows
  }
  return measure(false) === rows ? rows : measure(true)
}

/**
 * Charges each page to its first row, for the most that it could hold. If `isClose`, the first page's rows are measured
 * instead. A reader keeps one decoded page, so measuring any other would have both decoded twice.
 */
function addSizes(sizes: RowSizes, { open, plan }: InputChunk, range: RowRange, isClose: boolean): void {
  const width = widthUnder(plan)
  if (!open || (width > 0 && plan.target.maxRepetition === 0)) {
    sizes.addToEach(width)
    return
  }
  const { reader } = open
  for (const [i, page] of reader.pagesIn(range).entries()) {
    const firstRow = Math.max(0, page.firstRow - (page.beginsMidRow ? 1 : 0) - range.from)
    if (isClose && i === 0) sizes.addBatch(keptRows(range, page, reader.decode(page)), width, 0)
    else sizes.addTo(firstRow, mostSizeOf(reader, page, width))
  }
}

/** A page may serve many steps, and one of shared prefixes is decompressed to be measured. */
const mostSizes = new WeakMap<DataPage, number>()

function mostSizeOf(reader: ChunkReader, page: DataPage, width: number): number {
  const size = mostSizes.get(page) ?? mostSizeOfPage(reader, page, width)
  mostSizes.set(page, size)
  return size
}
