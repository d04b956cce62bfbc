// Computes the figures of an inspection from one scan. Pure.
import { Content, type ManifestEntry } from '../../iceberg/manifest/types.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { ScannedPartition } from '../../iceberg/scan.ts'
import { totalSize } from '../compaction/bin-pack.ts'

type Partition = ScannedPartition<{ size: number; rows: number }>

export interface FileTotals {
  dataFiles: number
  /** Below `min-file-size-bytes`. */
  smallFiles: number
  /** In the data files, so before any delete is applied. */
  rows: number
  bytes: number
  deleteFiles: number
}

export function totalsOf(partitions: Partition[], minFileSize: number): FileTotals {
  const files = partitions.flatMap((partition) => partition.files)
  return {
    dataFiles: files.length,
    smallFiles: files.filter(({ size }) => size < minFileSize).length,
    rows: files.reduce((sum, { rows }) => sum + rows, 0),
    bytes: totalSize(files),
    deleteFiles: partitions.reduce((sum, { deletes }) => sum + deletes.length, 0),
  }
}

export interface SizeBucket {
  fromBytes: number
  /** Exclusive. Null for the last bucket. */
  toBytes: number | null
  /** Against the policy's `min-file-size-bytes` and `max-file-size-bytes`. */
  fit: 'small' | 'good' | 'large'
  files: number
  bytes: number
}

const EDGES = [16, 64, 256, 1024, 4096, 16_384, 65_536, 262_144].map((kb) => kb * 1024)

/** Buckets files by size. The policy's limits are edges too, so that no bucket mixes small files with good ones. */
export function sizeHistogram(
  partitions: Partition[],
  { minFileSize, maxFileSize }: { minFileSize: number; maxFileSize: number },
): SizeBucket[] {
  const starts = [...new Set([0, ...EDGES.filter((edge) => edge < minFileSize), minFileSize, maxFileSize + 1])]
  const buckets = starts.map(
    (fromBytes, i): SizeBucket => ({
      fromBytes,
      toBytes: starts[i + 1] ?? null,
      fit: fromBytes < minFileSize ? 'small' : fromBytes > maxFileSize ? 'large' : 'good',
      files: 0,
      bytes: 0,
    }),
  )
  for (const { size } of partitions.flatMap(({ files }) => files)) {
    const bucket = buckets.findLast(({ fromBytes }) => fromBytes <= size) ?? buckets[0]
    bucket.files++
    bucket.bytes += size
  }
  return buckets
}

export type DeleteTotals = Record<
  'position' | 'equality' | 'vectors',
  { files: number; records: number; bytes: number }
>

function kindOf({ file }: ManifestEntry): keyof DeleteTotals {
  if (file.content === Content.equalityDeletes) return 'equality'
  return file.contentOffset === undefined ? 'position' : 'vectors'
}

export function deleteTotals(partitions: Partition[]): DeleteTotals {
  const none = () => ({ files: 0, records: 0, bytes: 0 })
  const totals = { position: none(), equality: none(), vectors: none() }
  for (const entry of partitions.flatMap(({ deletes }) => deletes)) {
    const total = totals[kindOf(entry)]
    total.files++
    total.records += entry.file.recordCount
    // Vectors share their Puffin file.
    total.bytes += entry.file.contentSize ?? entry.file.size
  }
  return totals
}

export interface History {
  /** ISO times. Null for a table with no snapshot. */
  oldest: string | null
  newest: string | null
  /** Snapshots by their operation. */
  operations: Record<string, number>
  branches: number
  tags: number
}

export function historyOf({ snapshots, refs }: TableMetadata): History {
  const times = [...snapshots.values()].map(({ timestampMs }) => timestampMs).sort((a, b) => a - b)
  const [oldest, newest] = [times.at(0), times.at(-1)].map((ms) => (ms === undefined ? null : new Date(ms).toJSON()))
  const operations = new Map<string, number>()
  for (const { summary } of snapshots.values()) {
    const operation = summary.get('operation') ?? 'unknown'
    operations.set(operation, (operations.get(operation) ?? 0) + 1)
  }
  const tags = [...refs.values()].filter(({ type }) => type === 'tag').length
  return { oldest, newest, operations: Object.fromEntries(operations), branches: refs.size - tags, tags }
}
