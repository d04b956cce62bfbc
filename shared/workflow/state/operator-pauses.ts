// The pauses of `firn pause`, in one record for the whole stack. `pauses.ts` has those that follow a failure.
import { isMeant, type Scope } from '../scope.ts'
import { type RecordPorts, readRecord, updateRecord } from './records.ts'

export interface OperatorPause {
  /** A pattern over `db.table`, or a location with all that is below it. */
  pattern: string
  /** Patterns that have been resumed since. */
  except?: string[]
  sinceMs: number
  /** Absent where only `firn resume` ends it. */
  untilMs?: number
}

interface PausesRecord {
  version: 1
  pauses: OperatorPause[]
}

const KEY = { subject: 'stack', kind: 'pauses' }

function inForce(record: PausesRecord | undefined, nowMs: number): OperatorPause[] {
  return (record?.pauses ?? []).filter(({ untilMs = Number.POSITIVE_INFINITY }) => untilMs > nowMs)
}

export async function readPauses(ports: RecordPorts): Promise<OperatorPause[]> {
  return inForce(await readRecord<PausesRecord>(ports, KEY), ports.clock.now())
}

/** Changes the pauses that are in force, and returns the result. The record must outlast a pause that has no end. */
export async function updatePauses(ports: RecordPorts, change: (pauses: OperatorPause[]) => OperatorPause[]) {
  const next = (record?: PausesRecord): PausesRecord => ({
    version: 1,
    pauses: change(inForce(record, ports.clock.now())),
  })
  return inForce(await updateRecord(ports, KEY, next, { keepForEver: true }), ports.clock.now())
}

/** Returns the pause that holds a table longest, if any does. */
export function pauseOn(pauses: readonly OperatorPause[], scope: Scope, table: string): OperatorPause | undefined {
  const endOf = ({ untilMs }: OperatorPause): number => untilMs ?? Number.MAX_SAFE_INTEGER
  const matches = (pattern: string): boolean => isMeant(scope, pattern, table)
  return pauses
    .filter(({ pattern, except = [] }) => matches(pattern) && !except.some(matches))
    .sort((a, b) => endOf(b) - endOf(a))[0]
}
