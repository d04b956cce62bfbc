// Makes a pause exact. A step announces each commit or deletion, and only then reads the pauses. `firn pause` stores
// its pause, and only then reads the announcements. So either the step sees the pause, or the command waits for it.

import { overriding } from '../../base/overriding.ts'
import type { RecordKey } from '../../base/record-store.ts'
import { pauseHold, throwIfHeld, windowHold } from '../holds.ts'
import type { StepPorts } from '../ports.ts'
import { updateRecord } from './records.ts'

/** A table's changes that are under way: when each has certainly ended, by a random id. */
export interface Changes {
  version: 1
  untilMs: Record<string, number>
}

/** Longer than a function can live, so that it covers one that dies without withdrawing its announcement. */
const CHANGE_MS = 16 * 60_000
/** A commit whose reply was lost may still be on its way. */
const IN_DOUBT_MS = 2 * 60_000

export const changesKey = (table: string): RecordKey => ({ subject: table, kind: 'changes' })

async function announce(ports: StepPorts, table: string, id: string, forMs: number): Promise<void> {
  const nowMs = ports.clock.now()
  await updateRecord<Changes>(ports, changesKey(table), (stored) => {
    const all = Object.entries({ ...stored?.untilMs, [id]: nowMs + forMs })
    return { version: 1, untilMs: Object.fromEntries(all.filter(([, untilMs]) => untilMs > nowMs)) }
  })
}

/** Makes a change unless the table is paused, in which case it throws a `HeldError`. */
export async function unlessPaused<T>(
  ports: StepPorts,
  table: string,
  change: () => Promise<T>,
  isInDoubt = (_result: T): boolean => false,
): Promise<T> {
  const id = ports.random.uuid()
  await announce(ports, table, id, CHANGE_MS)
  let staysMs = 0
  try {
    throwIfHeld(await pauseHold(ports, table))
    const result = await change()
    if (isInDoubt(result)) staysMs = IN_DOUBT_MS
    return result
  } finally {
    // The change has happened, so this must not fail it. An announcement that stays runs out.
    await announce(ports, table, id, staysMs).catch(() => {})
  }
}

/** Returns ports that neither commit nor delete while the table is paused, and commit only within its window. */
export function fenced<Ports extends StepPorts>(ports: Ports, table: string): Ports {
  const { store } = ports
  const gatedDelete: typeof store.delete = async (locations) =>
    locations.length === 0 ? [] : unlessPaused(ports, table, () => store.delete(locations))
  return {
    ...ports,
    store: overriding(store, { delete: gatedDelete }),
    commitGate: {
      check: (properties) => throwIfHeld(windowHold(ports, properties)),
      during: (attempt) =>
        unlessPaused(
          ports,
          table,
          () => attempt(store),
          ({ kind }) => kind === 'unknown',
        ),
    },
  }
}
