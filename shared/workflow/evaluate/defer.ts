// Puts an evaluation off while a hold lasts, and sees to it that the table is evaluated when the hold ends.
import { settingsDigest } from '../digests.ts'
import { isWaiting, paceIn } from '../due/pace.ts'
import { type Hold, pauseHold } from '../holds.ts'
import { type EvaluationRequest, mergeTriggers } from '../messages.ts'
import type { QueuePorts } from '../ports.ts'
import { capacityHold } from '../state/run-slots.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'
import { queueWakeUp } from './wait.ts'

/** `isRepeat` is set where the last evaluation was put off for the same cause. */
export type Deferred = { outcome: 'deferred'; isRepeat?: true } & Hold

/** Returns what still holds a table that was put off, as far as that is known without reading the table. */
export async function lastingHold(ports: QueuePorts, table: string, state: TableState, metadataLocation?: string) {
  const { deferred } = state
  if (!deferred) return undefined
  const nowMs = ports.clock.now()
  const pause = await pauseHold(ports, table)
  if (pause) return pause
  if (deferred.cause === 'capacity') return capacityHold(ports)
  if (deferred.cause !== 'window' || nowMs >= (deferred.untilMs ?? 0) || !metadataLocation) return undefined
  // Any commit may have changed the window, but a busy table is read only at its pace.
  const pace = paceIn(ports, state)
  const isUnread = deferred.metadataLocation === metadataLocation || (pace && isWaiting(pace, metadataLocation, nowMs))
  return isUnread && deferred.settings === settingsDigest(ports) ? deferred : undefined
}

/** Records the hold, and what the evaluation owes. One message at a time is queued for the hold's end. */
export async function defer(
  ports: QueuePorts,
  { table, trigger, wakeUpMs }: EvaluationRequest,
  { deferred: earlier }: TableState,
  hold: Hold & { metadataLocation?: string },
): Promise<Deferred> {
  const nowMs = ports.clock.now()
  const { cause, reason, metadataLocation } = hold
  const goesOn = earlier?.cause === cause
  const keepsTurn = goesOn && cause === 'capacity' && (earlier.untilMs ?? 0) > nowMs
  const untilMs = keepsTurn ? earlier.untilMs : hold.untilMs
  if (untilMs !== undefined && (untilMs !== earlier?.untilMs || untilMs === wakeUpMs))
    await queueWakeUp(ports, table, untilMs)
  const sinceMs = goesOn ? earlier.sinceMs : nowMs
  const deferred = { cause, reason, untilMs, sinceMs, metadataLocation, settings: settingsDigest(ports) }
  await updateTableState(ports, table, (state) => {
    const owedLook = mergeTriggers(trigger, state.owedLook)
    const isRecorded = owedLook === state.owedLook && JSON.stringify(state.deferred) === JSON.stringify(deferred)
    return isRecorded ? state : { ...state, owedLook, deferred }
  })
  return { outcome: 'deferred', cause, reason, untilMs, isRepeat: goesOn || undefined }
}
