// Finds the snapshot that each period's tag belongs on, for each mode of automatic tags.

import { parseInstant } from '../../base/instant.ts'
import {
  ancestorsOf,
  headOf,
  MAIN_BRANCH,
  type Snapshot,
  type TableMetadata,
} from '../../iceberg/metadata/table-metadata.ts'
import { Timeline } from '../../iceberg/metadata/timeline.ts'
import { closedPeriods, closingTime, lastClosedPeriod, periodAt, periodName } from '../../policy/periods.ts'
import type { TagPolicy } from '../../policy/tags.ts'

/** The most periods that are filled in. Every tag makes each later metadata file larger. */
const MAX_FILLED = 1000
const WATERMARK_KEYS = ['watermark', 'kafka.connect.valid-through-ts']
/** A watermark far ahead of its commit is a mistake, or the end of a stream. Its tags would push out the real ones. */
const MAX_WATERMARK_LEAD_MS = 86_400_000

export interface Candidate {
  name: string
  period: number
  /** Undefined where it has expired. */
  snapshot: Snapshot | undefined
  /** When the tag became due, which is where its retention starts however late it is made. */
  dueMs: number
}

export interface Candidates {
  candidates: Candidate[]
  warnings: string[]
}

function mainOldestFirst(metadata: TableMetadata): Snapshot[] {
  return ancestorsOf(metadata, headOf(metadata, MAIN_BRANCH)).reverse()
}

/** Picks the snapshot that was current when each period closed. */
function byProcessTime(
  metadata: TableMetadata,
  { schedule }: TagPolicy,
  newest: number | undefined,
  nowMs: number,
): Candidate[] {
  const timeline = new Timeline(metadata)
  if (timeline.startMs === undefined) return []
  return closedPeriods(schedule, newest ?? lastClosedPeriod(schedule, timeline.startMs), nowMs, MAX_FILLED).map(
    (period) => {
      const dueMs = closingTime(schedule, period)
      return { name: periodName(schedule, period), period, snapshot: timeline.at(dueMs - 1), dueMs }
    },
  )
}

function watermarkOf({ summary, timestampMs }: Snapshot, keys: string[]): number | undefined {
  const text = keys.map((key) => summary.get(key)).find((value) => value !== undefined) ?? ''
  const watermark = /^\d+$/.test(text) ? Number(text) : parseInstant(text)
  return watermark && watermark <= timestampMs + MAX_WATERMARK_LEAD_MS ? watermark : undefined
}

/** Picks the first snapshot whose watermark reached each period's close. */
function byWatermark(
  metadata: TableMetadata,
  { schedule, watermarkKey }: TagPolicy,
  newest: number | undefined,
): Candidates {
  const keys = watermarkKey === undefined ? WATERMARK_KEYS : [watermarkKey]
  const history = mainOldestFirst(metadata)
  const marked = history.flatMap((snapshot) => {
    const watermark = watermarkOf(snapshot, keys)
    return watermark === undefined ? [] : [{ snapshot, watermark }]
  })
  if (marked.length === 0) {
    const warning =
      `no snapshot has a watermark, so no tag is made: the writer must put ${keys.join(' or ')} in its snapshot ` +
      'summaries, as epoch milliseconds or an ISO time that is at most a day ahead'
    return { candidates: [], warnings: history.some(isWrite) ? [warning] : [] }
  }
  // Periods before this one were closed by snapshots that have expired, or before the table began.
  const first = lastClosedPeriod(schedule, marked[0].watermark)
  const highest = marked.reduce((max, { watermark }) => Math.max(max, watermark), 0)
  const candidates = closedPeriods(schedule, newest ?? first - schedule.lengthMs, highest, MAX_FILLED).map((period) => {
    const closesMs = closingTime(schedule, period)
    const snapshot = period < first ? undefined : marked.find(({ watermark }) => watermark >= closesMs)?.snapshot
    return { name: periodName(schedule, period), period, snapshot, dueMs: snapshot?.timestampMs ?? closesMs }
  })
  return { candidates, warnings: [] }
}

function isWrite({ summary }: Snapshot): boolean {
  return summary.get('operation') !== 'replace'
}

/** Picks each day's last write. */
function byBatch(metadata: TableMetadata, { schedule, batchName }: TagPolicy, newest: number | undefined): Candidate[] {
  const writes = mainOldestFirst(metadata).filter(isWrite)
  const byName = new Map<string, Candidate>()
  for (const snapshot of batchName === undefined ? writes : writes.slice(-1)) {
    const period = periodAt(schedule, snapshot.timestampMs)
    const name = batchName ?? periodName(schedule, period)
    if (period >= (newest ?? period)) byName.set(name, { name, period, snapshot, dueMs: snapshot.timestampMs })
  }
  return [...byName.values()].slice(-MAX_FILLED)
}

/** Returns the candidates, oldest first. `newest` is the period of the table's latest automatic tag. */
export function candidatesOf(
  metadata: TableMetadata,
  policy: TagPolicy,
  newest: number | undefined,
  nowMs: number,
): Candidates {
  if (policy.mode === 'watermark') return byWatermark(metadata, policy, newest)
  const candidates =
    policy.mode === 'batch' ? byBatch(metadata, policy, newest) : byProcessTime(metadata, policy, newest, nowMs)
  return { candidates, warnings: [] }
}
