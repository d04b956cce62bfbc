// Everything here is plain JSON, because the stack stores it between steps. 64-bit numbers are decimal text.
import type { PageCounts } from '../../parquet/merge-types.ts'

export interface CompactionRequest {
  table: string
  /** The stack's settings, by property name. Table properties beat them. */
  settings?: Record<string, string>
  /** A command's flags, by property name. They beat table properties. */
  overrides?: Record<string, string>
  /** Unattended: the table can opt out, and groups are sized for one Lambda. */
  automatic?: boolean
}

/** What every group of one run shares. */
export interface CompactionJob {
  version: 1
  table: string
  /** Fixed before the first attempt, so that a replayed commit finds itself. */
  snapshotId: string
}

/** The work of one rewrite: files of one partition. */
export interface FileGroup {
  /** For people: `day=2026-01-01/country=cn`, or empty. */
  partition: string
  bytes: number
  files: unknown[]
}

export interface LeftAlone {
  /** A file, a partition or the table. */
  subject: string
  reason: string
}

export interface CompactionPlan {
  job: CompactionJob
  /** Best gain first. Empty when there is nothing to do. */
  groups: FileGroup[]
  leftAlone: LeftAlone[]
  warnings: string[]
}

export interface GroupResult {
  version: 1
  leftAlone: LeftAlone[]
  pages: PageCounts
}

export interface CompactionCommit {
  /** `nothing`: no group had anything to commit. `conflict`: others changed the inputs of every group. */
  outcome: 'committed' | 'nothing' | 'conflict' | 'unknown'
  reason?: string
  filesRemoved: number
  filesAdded: number
  bytesRemoved: number
  bytesAdded: number
  /** Groups that were not committed, with the reason. */
  dropped: LeftAlone[]
  /** Outputs that no snapshot has or ever will have. The caller deletes them. */
  unusedOutputs: string[]
}
