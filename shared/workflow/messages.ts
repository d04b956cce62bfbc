/** Why a table is evaluated. Only the schedule finds work that falls due with time alone. */
export type Trigger = 'write' | 'schedule'

/** Asks for a table to be evaluated. */
export interface EvaluateMessage {
  version: 1
  kind: 'look'
  table: string
  trigger: Trigger
  /** The end of the wait for which this message was queued. It is queued again while that wait lasts. */
  wakeUpMs?: number
  /** The size of a large manifest that a writer has added. */
  manifestBytes?: number
  /** Set by the schedule for a table that is not Iceberg's. The table's state keeps it for later evaluations. */
  format?: 'paimon'
}

export type EvaluationRequest = Omit<EvaluateMessage, 'version' | 'kind'>

/** Writers give this ending to the manifest of a commit's new files. From this size, it may hold a burst of them. */
export const LARGE_MANIFEST = { suffix: '-m0.avro', bytes: 16 * 1024 }

/** Says that a metadata file, or a large manifest, was written. It may never be committed. */
export interface WriteMessage {
  version: 1
  kind: 'write'
  location: string
  /** Present for a manifest. */
  manifestBytes?: number
  /** Sent again, because the first came before its commit. */
  repeated?: boolean
}

export type Message = EvaluateMessage | WriteMessage

export function evaluateMessage(table: string, trigger: Trigger): EvaluateMessage {
  return { version: 1, kind: 'look', table, trigger }
}

/** Picks one trigger for two. A scheduled evaluation does all that a write's does, so it wins. */
export function mergeTriggers(trigger: Trigger, other: Trigger | undefined): Trigger {
  return other === 'schedule' ? other : trigger
}

/** Returns one request that does all that two for the same table ask. */
export function mergeRequests(request: EvaluationRequest, other: EvaluationRequest | undefined): EvaluationRequest {
  const greater = (key: 'wakeUpMs' | 'manifestBytes') => Math.max(request[key] ?? 0, other?.[key] ?? 0) || undefined
  const trigger = mergeTriggers(request.trigger, other?.trigger)
  const format = request.format ?? other?.format
  return {
    table: request.table,
    trigger,
    format,
    wakeUpMs: greater('wakeUpMs'),
    manifestBytes: greater('manifestBytes'),
  }
}
