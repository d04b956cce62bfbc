// The stack's daily limit on bytes rewritten, over all its tables. Days are in UTC.
import type { FileGroup } from '../../maintenance/compaction/types.ts'
import type { StepPorts } from '../ports.ts'
import { readRecord, updateRecord } from '../state/records.ts'

interface Spending {
  version: 1
  day: string
  bytes: number
}

const KEY = { subject: 'stack', kind: 'budget' }

function spentToday({ clock }: StepPorts, stored: Spending | undefined): Spending {
  const day = new Date(clock.now()).toISOString().slice(0, 10)
  return stored?.day === day ? stored : { version: 1, day, bytes: 0 }
}

/** Returns the groups up to the one that exhausts the budget, so that a group larger than the budget still runs. */
export async function withinBudget(ports: StepPorts, groups: FileGroup[]): Promise<FileGroup[]> {
  const { dailyBytes } = ports.deployment
  if (dailyBytes === undefined || groups.length === 0) return groups
  let left = dailyBytes - spentToday(ports, await readRecord<Spending>(ports, KEY)).bytes
  return groups.filter(({ bytes }) => {
    left -= bytes
    return left + bytes > 0
  })
}

/** Adds the groups to the day's total. A replayed plan counts twice, which errs towards spending less. */
export async function spend(ports: StepPorts, groups: FileGroup[]): Promise<void> {
  if (ports.deployment.dailyBytes === undefined || groups.length === 0) return
  await updateRecord<Spending>(ports, KEY, (stored) => {
    const today = spentToday(ports, stored)
    return { ...today, bytes: groups.reduce((sum, { bytes }) => sum + bytes, today.bytes) }
  })
}
