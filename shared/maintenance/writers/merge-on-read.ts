// A merge-on-read DELETE, UPDATE or MERGE fails if a file that it deletes from is rewritten while it runs. Any other
// commit only makes it retry, so firn need stay out of its partitions alone. Pure.
import { Content } from '../../iceberg/manifest/types.ts'
import type { Snapshot, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { ScannedPartition } from '../scan.ts'
import { writerOptions } from './options.ts'

export const MERGE_ON_READ_WAIT = `waiting for a merge-on-read writer to pause, since a rewrite now could fail its next commit (${writerOptions.mergeOnReadWindowMs.property})`

/** Flink deletes by position only from the files that it adds in the same commit. */
function deletesByPosition({ summary }: Snapshot): boolean {
  const isStatement = summary.get('operation') !== 'replace' && !summary.has('flink.job-id')
  return isStatement && Number(summary.get('added-position-deletes')) > 0
}

/** Those that got position deletes within the window, if two such commits came that close together. */
export function partitionsBeingDeletedFrom<File>(
  { snapshots }: TableMetadata,
  partitions: ScannedPartition<File>[],
  windowMs: number,
  nowMs: number,
): ScannedPartition<File>[] {
  const commits = [...snapshots.values()].filter(deletesByPosition).sort((a, b) => b.timestampMs - a.timestampMs)
  if (commits.length < 2 || commits[0].timestampMs - commits[1].timestampMs >= windowMs) return []
  const recent = new Set(
    commits.filter(({ timestampMs }) => Math.abs(nowMs - timestampMs) < windowMs).map(({ id }) => id),
  )
  return partitions.filter(({ deletes }) =>
    deletes.some(({ file, snapshotId }) => file.content === Content.positionDeletes && recent.has(snapshotId)),
  )
}
