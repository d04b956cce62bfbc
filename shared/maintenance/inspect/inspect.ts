import type { Ports } from '../../base/ports.ts'
import { headOf, MAIN_BRANCH } from '../../iceberg/metadata/table-metadata.ts'
import { loadTable } from '../../iceberg/table.ts'
import { totalSize } from '../compaction/bin-pack.ts'
import { planTable } from '../compaction/plan.ts'
import type { CompactionRequest, LeftAlone } from '../compaction/types.ts'
import { type ScannedPartition, scanSnapshot } from '../scan.ts'

export interface FileTotals {
  dataFiles: number
  /** Below `min-file-size-bytes`. */
  smallFiles: number
  /** In the data files, so before any delete is applied. */
  rows: number
  bytes: number
  deleteFiles: number
}

/** What `firn inspect --json` prints. */
export interface Inspection extends FileTotals {
  table: string
  location: string
  metadataLocation: string
  formatVersion: number
  snapshotId: string | null
  snapshots: number
  manifests: number
  targetFileSizeBytes: number
  /** Most small files first. */
  partitions: (FileTotals & { partition: string; specId: number })[]
  /** What `firn compact` would do now. */
  compaction: { groups: number; files: number; bytes: number }
  leftAlone: LeftAlone[]
  warnings: string[]
}

function totalsOf(partitions: ScannedPartition<{ size: number; rows: number }>[], minFileSize: number): FileTotals {
  const files = partitions.flatMap((partition) => partition.files)
  return {
    dataFiles: files.length,
    smallFiles: files.filter(({ size }) => size < minFileSize).length,
    rows: files.reduce((sum, { rows }) => sum + rows, 0),
    bytes: totalSize(files),
    deleteFiles: partitions.reduce((sum, { deletes }) => sum + deletes.length, 0),
  }
}

export async function inspectTable(ports: Ports, request: CompactionRequest): Promise<Inspection> {
  const table = await loadTable(ports.catalog, request.table)
  const { metadata } = table
  const head = headOf(metadata, request.branch ?? MAIN_BRANCH)
  const { plan, policy, scan } = await planTable(ports, table, request)
  const { manifests, partitions } =
    scan ??
    (await scanSnapshot(ports.store, metadata, head, ({ file }) => ({ size: file.size, rows: file.recordCount })))
  const planned = plan.groups.flatMap(({ files }) => files)
  return {
    table: table.name,
    location: metadata.location,
    metadataLocation: table.metadataLocation,
    formatVersion: metadata.formatVersion,
    snapshotId: head ? String(head.id) : null,
    snapshots: metadata.snapshots.size,
    manifests: manifests.length,
    ...totalsOf(partitions, policy.minFileSize),
    targetFileSizeBytes: policy.targetFileSize,
    partitions: partitions
      .map((each) => ({ partition: each.label, specId: each.spec.id, ...totalsOf([each], policy.minFileSize) }))
      .sort((a, b) => b.smallFiles + b.deleteFiles - a.smallFiles - a.deleteFiles),
    compaction: { groups: plan.groups.length, files: planned.length, bytes: totalSize(planned) },
    leftAlone: plan.leftAlone,
    warnings: plan.warnings,
  }
}
