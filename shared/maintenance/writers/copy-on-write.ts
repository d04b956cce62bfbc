// Copy-on-write writers replace the data files that they read, and fail if firn has replaced those first.
import {
  ancestorsOf,
  headOf,
  MAIN_BRANCH,
  type Snapshot,
  type TableMetadata,
} from '../../iceberg/metadata/table-metadata.ts'

/** PyIceberg makes one delete into a snapshot of whole files and, at once, another of files that it rewrote. */
const ONE_TRANSACTION_MS = 60_000

function isCopyOnWrite({ summary }: Snapshot): boolean {
  const count = (key: string): number => Number(summary.get(key) ?? 0)
  // Overwriting partitions reads no file.
  if (!(count('deleted-data-files') > 0) || count('added-delete-files') > 0 || summary.has('replace-partitions'))
    return false
  // Iceberg Java deletes whole files by a filter, which it applies afresh on each attempt.
  const operation = summary.get('operation')
  return operation === 'overwrite' || (operation === 'delete' && !summary.has('iceberg-version'))
}

function isOneTransaction(later: Snapshot, earlier: Snapshot): boolean {
  return (
    later.parentId === earlier.id &&
    later.summary.get('operation') === 'overwrite' &&
    earlier.summary.get('operation') === 'delete' &&
    later.timestampMs - earlier.timestampMs < ONE_TRANSACTION_MS
  )
}

/**
 * Undefined unless main had a copy-on-write commit within the window. A writer is at work if another came as shortly
 * before that one. `snapshots` is the history that shows it.
 */
export function recentCopyOnWrite(
  metadata: TableMetadata,
  windowMs: number,
  nowMs: number,
): { isAtWork: boolean; snapshots: Snapshot[] } | undefined {
  const history = ancestorsOf(metadata, headOf(metadata, MAIN_BRANCH))
  const [last, ...earlier] = history.filter(isCopyOnWrite)
  // A writer's clock can be ahead.
  if (!last || Math.abs(nowMs - last.timestampMs) >= windowMs) return undefined
  const previous = earlier.find((snapshot) => !isOneTransaction(last, snapshot))
  const isAtWork = previous !== undefined && last.timestampMs - previous.timestampMs < windowMs
  return { isAtWork, snapshots: history.slice(0, history.indexOf(isAtWork ? previous : last) + 1) }
}
