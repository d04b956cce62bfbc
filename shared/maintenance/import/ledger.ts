// The ledger says which source files a table has. It lives outside the snapshots, so compaction and expiry do not
// touch it, and a table property points to it, so it changes in the same commit as the rows. Pure.
import { headOf, MAIN_BRANCH, type TableMetadata, walkAncestors } from '../../iceberg/metadata/table-metadata.ts'
import { sumOf } from '../../parquet/sum.ts'
import type { Stamp } from './list-source.ts'

/** The source files that one snapshot added. */
export interface LedgerCommit {
  snapshotId: string
  sequenceNumber: number
  timestampMs: number
  files: [key: string, size: number, modifiedMs: number | null][]
}

/** One file of the ledger. */
export interface Segment {
  location: string
  commits: LedgerCommit[]
}

export interface Ledger {
  /** Oldest first. The table points to the last. */
  segments: Segment[]
  /** The snapshots that were known to be rolled back when the last segment was written. */
  undone: string[]
}

export const EMPTY_LEDGER: Ledger = { segments: [], undone: [] }

const commitsOf = ({ segments }: Ledger): LedgerCommit[] => segments.flatMap(({ commits }) => commits)
const filesIn = (commits: LedgerCommit[]): number => sumOf(commits, ({ files }) => files.length)

/**
 * Finds the commits that a rollback has taken off main. That needs proof: main's history reaches back past the commit
 * and lacks it. A commit that has merely expired stands, or its rows would be added twice.
 */
export function undoneCommits(ledger: Ledger, metadata: TableMetadata): Set<string> {
  const onMain = new Set<string>()
  let oldest = headOf(metadata, MAIN_BRANCH)
  for (const snapshot of walkAncestors(metadata, oldest)) {
    // A cherry-pick names the snapshot that it repeats.
    onMain.add(String(snapshot.id)).add(snapshot.summary.get('source-snapshot-id') ?? '')
    oldest = snapshot
  }
  const known = new Set(ledger.undone)
  const isPassed = ({ snapshotId, sequenceNumber, timestampMs }: LedgerCommit): boolean => {
    if (!oldest) return false
    if (sequenceNumber > 0) return oldest.sequenceNumber < sequenceNumber
    // Version 1 orders snapshots only by their writers' clocks, which may differ.
    const isOlder = oldest.sequenceNumber === 0 && oldest.timestampMs < timestampMs
    return isOlder && metadata.snapshots.has(BigInt(snapshotId)) && String(oldest.parentId) !== snapshotId
  }
  const isUndone = (commit: LedgerCommit): boolean =>
    !onMain.has(commit.snapshotId) && (known.has(commit.snapshotId) || isPassed(commit))
  return new Set(
    commitsOf(ledger)
      .filter(isUndone)
      .map(({ snapshotId }) => snapshotId),
  )
}

/** Returns the source files whose rows the table has been given, by key. */
export function importedFiles(ledger: Ledger, undone: ReadonlySet<string>): Map<string, Stamp> {
  const imported = new Map<string, Stamp>()
  for (const { snapshotId, files } of commitsOf(ledger)) {
    if (undone.has(snapshotId)) continue
    for (const [key, size, modifiedMs] of files) imported.set(key, { size, modifiedMs: modifiedMs ?? undefined })
  }
  return imported
}

/**
 * Adds a commit as a new segment, which takes in each segment before it that is at most twice as large. So a ledger of
 * n files has about log n segments, and each entry is written again about as often.
 */
export function withCommit(segments: Segment[], commit: LedgerCommit, location: string): Segment[] {
  const kept = [...segments]
  let commits = [commit]
  for (let last = kept.at(-1); last && filesIn(last.commits) <= 2 * filesIn(commits); last = kept.at(-1)) {
    commits = last.commits.concat(commits)
    kept.pop()
  }
  return [...kept, { location, commits }]
}
