/** Why a table is looked at. Work that falls due with time alone is the schedule's. */
export type Trigger = 'write' | 'schedule'

/** "Look at this table." */
export interface EvaluateMessage {
  version: 1
  kind: 'look'
  table: string
  trigger: Trigger
}

/** "A metadata file was written here." It may never be committed. */
export interface WriteMessage {
  version: 1
  kind: 'write'
  location: string
  /** Sent again, because the first came before its commit. */
  repeated?: boolean
}

export type Message = EvaluateMessage | WriteMessage

export function evaluateMessage(table: string, trigger: Trigger): EvaluateMessage {
  return { version: 1, kind: 'look', table, trigger }
}

/** A scheduled look does all that a write's does, so it stands for both. */
export function mergeTriggers(trigger: Trigger, other: Trigger | undefined): Trigger {
  return other === 'schedule' ? other : trigger
}
