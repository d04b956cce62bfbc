// The writers that a commit to main would fail. Unattended runs wait for them, and a command warns. Pure.
import { MAIN_BRANCH, type TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import type { Hold } from '../expiry/holds.ts'
import { formatInstant } from '../periods/instant.ts'
import { recentCopyOnWrite } from './copy-on-write.ts'
import { type WriterPolicy, writerOptions } from './options.ts'
import { type Unpublished, unpublishedWork } from './unpublished.ts'

export interface WriterAtRisk {
  /** Why an unattended run does not commit. */
  reason: string
  /** What a command says as it goes on. */
  warning: string
}

function stillWaiting(metadata: TableMetadata, { publishWaitMs }: WriterPolicy, nowMs: number): Unpublished[] {
  return unpublishedWork(metadata).filter(({ sinceMs }) => Math.abs(nowMs - sinceMs) < publishWaitMs)
}

export function writersAtRisk(
  metadata: TableMetadata,
  branch: string,
  policy: WriterPolicy,
  nowMs: number,
): WriterAtRisk[] {
  if (branch !== MAIN_BRANCH) return []
  const { publishWaitMs, copyOnWriteWindowMs } = writerOptions
  const atRisk = stillWaiting(metadata, policy, nowMs).map(({ name, sinceMs }) => ({
    reason: `waiting for ${name} to be published, until ${formatInstant(sinceMs + policy.publishWaitMs)} at the latest (${publishWaitMs.property})`,
    warning: `${name} is waiting to be published, which can fail once main has moved`,
  }))
  if (!recentCopyOnWrite(metadata, policy.copyOnWriteWindowMs, nowMs)?.isAtWork) return atRisk
  const copyOnWrite = {
    reason: `waiting for a copy-on-write writer to pause, since a commit now could fail its next one (${copyOnWriteWindowMs.property})`,
    warning: 'a copy-on-write writer is at work, and its next commit can fail once main has moved',
  }
  return [...atRisk, copyOnWrite]
}

/** What unattended expiry keeps, so that work can be published and a writer is not lost from sight. */
export function historyOfWriters(metadata: TableMetadata, policy: WriterPolicy, nowMs: number): Hold[] {
  const copyOnWrite = recentCopyOnWrite(metadata, policy.copyOnWriteWindowMs, nowMs)
  return [
    ...stillWaiting(metadata, policy, nowMs).map(({ name, snapshots }) => ({
      reason: `${name}, which is waiting to be published`,
      snapshots,
    })),
    { reason: 'the recent commits of a copy-on-write writer', snapshots: copyOnWrite?.snapshots ?? [] },
  ]
}
