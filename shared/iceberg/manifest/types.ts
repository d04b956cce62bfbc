import type { PartitionTuple } from '../partition.ts'
import type { Schema } from '../schema.ts'
import type { MetricMap } from './metric-map.ts'

export const Content = { data: 0, positionDeletes: 1, equalityDeletes: 2 } as const
export const ManifestContent = { data: 0, deletes: 1 } as const
export const Status = { existing: 0, added: 1, deleted: 2 } as const

export interface FileMetrics {
  columnSizes?: MetricMap<number>
  valueCounts?: MetricMap<number>
  nullValueCounts?: MetricMap<number>
  nanValueCounts?: MetricMap<number>
  lowerBounds?: MetricMap<Uint8Array>
  upperBounds?: MetricMap<Uint8Array>
}

/** A data file, a delete file or one deletion vector. */
export interface ContentFile extends FileMetrics {
  /** One of `Content`. */
  content: number
  path: string
  /** The file format, in any letter case. */
  format: string
  specId: number
  partition: PartitionTuple
  recordCount: number
  size: number
  keyMetadata?: Uint8Array
  splitOffsets?: number[]
  equalityIds?: number[]
  sortOrderId?: number
  firstRowId?: number
  referencedDataFile?: string
  contentOffset?: number
  contentSize?: number
}

/** An entry as it is stored: what is absent is inherited from the manifest list. */
export interface StoredEntry {
  /** One of `Status`. */
  status: number
  snapshotId?: bigint
  dataSequenceNumber?: number
  fileSequenceNumber?: number
  /** The schema for its manifest's header, where the current one would misdescribe the file. */
  schema?: Schema
  file: ContentFile
}

/** An entry with everything inherited filled in. Only early v2 writers left no file sequence number. */
export interface ManifestEntry extends StoredEntry {
  snapshotId: bigint
  dataSequenceNumber: number
}

export interface PartitionSummary {
  containsNull: boolean
  containsNan?: boolean
  lowerBound?: Uint8Array
  upperBound?: Uint8Array
}

/** A row of a manifest list. Only v1 may lack the counts. */
export interface ManifestFile {
  path: string
  length: number
  specId: number
  /** One of `ManifestContent`. */
  content: number
  sequenceNumber: number
  minSequenceNumber: number
  addedSnapshotId?: bigint
  addedFiles?: number
  existingFiles?: number
  deletedFiles?: number
  addedRows?: number
  existingRows?: number
  deletedRows?: number
  partitions?: PartitionSummary[]
  keyMetadata?: Uint8Array
  firstRowId?: number
}

export function isLive(entry: StoredEntry): boolean {
  return entry.status !== Status.deleted
}

/** Goes by the manifest list's counts, which can be wrong. Read the manifest before removing anything on a no. */
export function mayHaveLiveFiles(manifest: ManifestFile): boolean {
  return manifest.addedFiles !== 0 || manifest.existingFiles !== 0
}

export function isDeletionVector(file: ContentFile): boolean {
  return file.content === Content.positionDeletes && file.format.toLowerCase() === 'puffin'
}

/** Identifies an entry's file. One Puffin file can hold many deletion vectors, so its path is not enough. */
export function fileKey({ path, contentOffset }: Pick<ContentFile, 'path' | 'contentOffset'>): string {
  return contentOffset === undefined ? path : `${path}\0${contentOffset}`
}
