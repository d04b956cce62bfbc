// The names of the doctor's scratch tables. Each holds the time at which it was made, so that any trace of one shows its age.
import type { Ports } from '../../base/ports.ts'

export const SCRATCH_NAMESPACE = 'firn_doctor'
/** It bounds a doctor's life, so that another can tell when a table has been abandoned. */
export const LONGEST_TIMEOUT_MS = 20 * 60_000

const SCRATCH_ID = /(?:^firn_doctor\.|\/firn_doctor\/)(check_[\da-f]{16})(?:$|\/)/

export function newScratchId({ clock, random }: Pick<Ports, 'clock' | 'random'>): string {
  const seconds = Math.floor(clock.now() / 1000)
  return `check_${seconds.toString(16).padStart(8, '0')}${random.uuid().slice(0, 8)}`
}

/** Returns the id in a scratch table's name, or in a location within its folder. */
export function scratchIdIn(nameOrLocation: string): string | undefined {
  return SCRATCH_ID.exec(nameOrLocation)?.[1]
}

export function madeAtMs(id: string): number {
  return Number.parseInt(id.slice('check_'.length, -8), 16) * 1000
}
