// What keeps work that is due from being done now: an operator's pause, the table's window, or the limit on runs.
import { FirnError } from '../base/errors.ts'
import type { Properties } from '../iceberg/properties.ts'
import { resolveOptions } from '../policy/option.ts'
import { tableOptions } from '../policy/table.ts'
import { nextOpening } from '../policy/window.ts'
import { layersOf, type StepPorts } from './ports.ts'
import { pauseOn, readPauses } from './state/operator-pauses.ts'

export interface Hold {
  cause: 'pause' | 'window' | 'capacity'
  reason: string
  /** When to try again. Absent for a pause that has no end. */
  untilMs?: number
}

/** A commit or a deletion was not begun, because of a hold. */
export class HeldError extends FirnError {
  override name = 'HeldError'
}

/** Returns the hold's reason if one caused the error, however a job has wrapped it. */
export function heldReasonOf(error: unknown): string | undefined {
  if (error instanceof HeldError) return error.message
  return error instanceof Error ? heldReasonOf(error.cause) : undefined
}

export function throwIfHeld(hold: Hold | undefined): void {
  if (hold) throw new HeldError(hold.reason)
}

export async function pauseHold(ports: StepPorts, table: string): Promise<Hold | undefined> {
  const pause = pauseOn(await readPauses(ports), ports.deployment.scope, table)
  return pause && { cause: 'pause', reason: `${pause.pattern} is paused`, untilMs: pause.untilMs }
}

export function windowHold(ports: StepPorts, properties: Properties): Hold | undefined {
  const { window } = resolveOptions({ window: tableOptions.window }, properties, layersOf(ports))
  const untilMs = nextOpening(window, ports.clock.now())
  return untilMs === undefined ? undefined : { cause: 'window', reason: `firn.window is ${window.text}`, untilMs }
}
