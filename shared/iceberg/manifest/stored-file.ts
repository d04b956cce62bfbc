import { specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { restoreTuple, type StoredTuple, storeTuple } from '../partition.ts'
import { MetricMap } from './metric-map.ts'
import type { ContentFile, FileMetrics } from './types.ts'

const COUNTS = ['columnSizes', 'valueCounts', 'nullValueCounts', 'nanValueCounts'] as const
const BOUNDS = ['lowerBounds', 'upperBounds'] as const

/** A new file as JSON, on its way from the step that wrote it to the step that commits it. Bounds are base64. */
export type StoredFile = Omit<ContentFile, keyof FileMetrics | 'partition' | 'keyMetadata'> & {
  partition: StoredTuple
  counts: { [name in (typeof COUNTS)[number]]?: [number, number][] }
  bounds: { [name in (typeof BOUNDS)[number]]?: [number, string][] }
}

export function storeFile(metadata: TableMetadata, file: ContentFile): StoredFile {
  const { columnSizes, valueCounts, nullValueCounts, nanValueCounts, lowerBounds, upperBounds, ...plain } = file
  const partition = storeTuple(specOf(metadata, file.specId), file.partition)
  const stored: StoredFile = { ...plain, partition, counts: {}, bounds: {} }
  for (const name of COUNTS) stored.counts[name] = file[name]?.entries()
  for (const name of BOUNDS) {
    stored.bounds[name] = file[name]?.entries().map(([id, bytes]) => [id, Buffer.from(bytes).toString('base64')])
  }
  return stored
}

export function restoreFile(metadata: TableMetadata, { counts, bounds, ...plain }: StoredFile): ContentFile {
  const file: ContentFile = { ...plain, partition: restoreTuple(specOf(metadata, plain.specId), plain.partition) }
  for (const name of COUNTS) file[name] = counts[name] && MetricMap.ofCounts(counts[name])
  for (const name of BOUNDS) {
    file[name] = bounds[name] && MetricMap.ofBounds(bounds[name].map(([id, text]) => [id, Buffer.from(text, 'base64')]))
  }
  return file
}
