// Work that failed or achieved nothing would be planned again at the very next event. A pause keeps it out of plans.

export interface Pause {
  /** Absent where the whole table is paused. */
  partition?: string
  reason: string
  /** Setbacks in a row. Each doubles the pause. */
  count: number
  untilMs: number
}

export interface Failure extends Pick<Pause, 'partition' | 'reason'> {
  /** A writer got there first, which is routine. */
  isLostRace?: boolean
}

const FIRST_PAUSE_MS = 5 * 60_000
/** Each costs a rewrite, so a partition that loses more than this in a row is paused after all. */
const PROMPT_RETRIES = 3
const LONGEST_PAUSE_MS = 6 * 60 * 60_000
/** Keeps the record well inside DynamoDB's 400 KB. With more partitions in trouble than this, the table is. */
const MAX_PAUSES = 200

/** Examining large files often finds nothing to do, which must not keep the partition's small files waiting. */
export function pauseNameOf({ partition, purpose }: { partition: string; purpose: string }): string {
  return purpose === 'settle' ? `${partition} (deletes)` : partition
}

/** The pause in force on a partition, or, with none named, on the whole table. */
export function activePause(pauses: readonly Pause[] | undefined, nowMs: number, partition?: string) {
  return pauses?.find((pause) => pause.partition === partition && pause.untilMs > nowMs)
}

/** A pause that is in force stays as it is, so a replayed step does not count twice. */
export function pausedAfter(pauses: readonly Pause[] | undefined, setbacks: readonly Failure[], nowMs: number) {
  const remembered = (pauses ?? []).filter((pause) => pause.untilMs + 4 * LONGEST_PAUSE_MS > nowMs)
  const byPartition = new Map(remembered.map((pause) => [pause.partition, pause]))
  // A partition can have several groups, and they count as one.
  for (const setback of new Map(setbacks.map((each) => [each.partition, each])).values()) {
    const fits = byPartition.size < MAX_PAUSES || byPartition.has(setback.partition)
    const partition = fits ? setback.partition : undefined
    const earlier = byPartition.get(partition)
    if (earlier && earlier.untilMs > nowMs) continue
    const count = (earlier?.count ?? 0) + 1
    const doublings = count - 1 - (setback.isLostRace ? PROMPT_RETRIES : 0)
    // The next step's clock may be behind this one's.
    const untilMs =
      doublings < 0 ? nowMs - FIRST_PAUSE_MS : nowMs + Math.min(FIRST_PAUSE_MS * 2 ** doublings, LONGEST_PAUSE_MS)
    byPartition.set(partition, { partition, reason: setback.reason, count, untilMs })
  }
  return [...byPartition.values()]
}

/** Forgets the setbacks of partitions that have since succeeded. `undefined` stands for the whole table. */
export function withSuccesses(pauses: readonly Pause[] | undefined, partitions: readonly (string | undefined)[]) {
  return (pauses ?? []).filter((pause) => !partitions.includes(pause.partition))
}
