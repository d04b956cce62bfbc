// Decides which of an input's statistics can be trusted. Where none can, the page is decoded for them.
import { viewOf } from '../../base/bytes.ts'
import type { Column } from '../column.ts'
import type { ChunkMetadata, StatedStatistics } from '../format/footer.ts'
import { type Bounds, compareBounds, isZero, type Statistics, withWideZeros } from '../statistics.ts'
import type { DataPage } from './chunk-reader.ts'

/**
 * Tells whether a writer's statistics are trusted. parquet-java has had ordered bounds and page indexes since 1.11.
 * Early Arrow C++ had faults in the statistics of decimals, dictionary arrays and nested nulls.
 */
function judgeWriter(createdBy: string): boolean {
  const [, name, major, minor] = /^(\S+) version (\d+)\.(\d+)/.exec(createdBy) ?? []
  if (name === 'parquet-mr' || name === 'parquet-java')
    return Number(major) > 1 || (major === '1' && Number(minor) >= 11)
  if (name === 'parquet-cpp-arrow') return Number(major) >= 13
  return name === 'firn' || name === 'iceberg-firn'
}

// It is asked for every chunk, and most files of a table have one writer.
let lastWriter = { createdBy: '', isTrusted: false }

export function isTrustedWriter(createdBy: string): boolean {
  if (createdBy !== lastWriter.createdBy) lastWriter = { createdBy, isTrusted: judgeWriter(createdBy) }
  return lastWriter.isTrusted
}

/** Tells whether a column's statistics are trusted. Arrow C++ omits null and empty lists from some null counts. */
export function isTrustedColumn(createdBy: string, { maxRepetition }: Column): boolean {
  return isTrustedWriter(createdBy) && (maxRepetition === 0 || !createdBy.startsWith('parquet-cpp'))
}

/** A chunk by a trusted writer, whose bounds follow the order of its type. */
export interface TrustedChunk {
  column: Column
  chunk: ChunkMetadata
  /** The caller knows that the column has no NaN in this file. */
  hasNoNans: boolean
  columnIndex(): StatedStatistics[]
}

/**
 * Returns a page's statistics without decoding it. Those of byte strings may be truncated, so they serve only where the
 * whole chunk goes to one place: narrowed to the chunk's own bounds, the pages' then add up to exactly those.
 */
export function statedStatistics(
  trusted: TrustedChunk,
  page: DataPage,
  isChunkKeptWhole: boolean,
): Statistics | undefined {
  const { column, chunk } = trusted
  const { order } = column
  const { entries } = page.header
  if (order === 'float' && !trusted.hasNoNans && chunk.statistics?.nanCount !== 0) return undefined
  const isOnlyPage = entries === chunk.entries
  const stated = isOnlyPage ? chunk.statistics : (page.header.statistics ?? trusted.columnIndex()[page.ordinal])
  const nulls = stated?.nullCount
  if (nulls === undefined || nulls < 0 || nulls > entries) return undefined
  if (nulls === entries || order === 'none') return { entries, nulls, nans: 0, bounds: undefined }

  const bounds = boundsOf(stated, column)
  // A stated zero stands for either sign, and a manifest's bound must have the true one.
  if (!bounds || (order === 'float' && (isZero(bounds.min) || isZero(bounds.max)))) return undefined
  if (!isOnlyPage && column.node.physicalType.endsWith('BYTE_ARRAY')) {
    const exact = isChunkKeptWhole ? boundsOf(chunk.statistics, column) : undefined
    if (!exact) return undefined
    if (compareBounds(order, bounds.min, exact.min) < 0) bounds.min = exact.min
    if (compareBounds(order, bounds.max, exact.max) > 0) bounds.max = exact.max
  }
  return { entries, nulls, nans: 0, bounds }
}

export function boundsOf(stated: StatedStatistics | undefined, { width, order }: Column): Bounds | undefined {
  if (!stated?.min || !stated.max || stated.isLoose) return undefined
  const { min, max } = stated
  if (width > 0 && (min.length !== width || max.length !== width)) return undefined
  if (order === 'float' && (isNotANumber(min) || isNotANumber(max))) return undefined
  const bounds = withWideZeros(order, { min, max })
  return compareBounds(order, bounds.min, bounds.max) <= 0 ? bounds : undefined
}

function isNotANumber(float: Uint8Array): boolean {
  return Number.isNaN(float.length === 4 ? viewOf(float).getFloat32(0, true) : viewOf(float).getFloat64(0, true))
}
