// Caps the runs over all tables, so that a small concurrency quota makes tables wait and throttles no step. A slot is
// never given back: it is free once its run no longer holds the table's lease, however that run ended.
import type { Hold } from '../holds.ts'
import type { StepPorts } from '../ports.ts'
import type { Run } from '../run.ts'
import { leaseHolder } from './lease.ts'
import { readRecord, updateRecord } from './records.ts'
import { readStackRecord, runLimitOf } from './stack-record.ts'
import { readTableState } from './table-state.ts'

type Slot = Pick<Run, 'id' | 'table'>

interface Slots {
  version: 1
  taken: Slot[]
}

const KEY = { subject: 'stack', kind: 'slots' }
/** Each costs a read, so of more slots than this a random stretch is checked. */
const SLOTS_CHECKED = 16
/** Waiting tables try again at different times, so that a free slot is soon taken. */
const RETRY_MS = { least: 5000, spread: 40_000 }

async function limitOf(ports: StepPorts): Promise<number | undefined> {
  if (ports.deployment.maxRuns !== undefined) return ports.deployment.maxRuns
  const stack = await readStackRecord(ports.records)
  return stack && runLimitOf(stack)
}

/** Returns the ids of runs that have ended, if every slot seems taken. */
async function endedRuns(ports: StepPorts, taken: Slot[], limit: number): Promise<Set<string>> {
  if (taken.length < limit) return new Set()
  const from = Math.floor(ports.random.fraction() * taken.length)
  const checked = [...taken.slice(from), ...taken.slice(0, from)].slice(0, SLOTS_CHECKED)
  const states = await Promise.all(checked.map(({ table }) => readTableState(ports, table)))
  return new Set(checked.filter(({ id }, i) => leaseHolder(states[i], ports.clock.now()) !== id).map(({ id }) => id))
}

/** Takes a slot for a run that holds its table's lease, or says why it must wait. With no run, it only checks. */
export async function capacityHold(ports: StepPorts, run?: Slot): Promise<Hold | undefined> {
  const limit = await limitOf(ports)
  if (limit === undefined) return undefined
  const { taken = [] } = (await readRecord<Slots>(ports, KEY)) ?? {}
  const ended = await endedRuns(ports, taken, limit)
  if (taken.length - ended.size < limit) {
    if (!run) return undefined
    const hasSlot = (slots?: Slots): boolean => slots?.taken.some(({ id }) => id === run.id) ?? false
    const slots = await updateRecord<Slots>(ports, KEY, (latest) => {
      const running = (latest?.taken ?? []).filter(({ id }) => !ended.has(id))
      if (hasSlot(latest) || running.length >= limit) return latest
      return { version: 1, taken: [...running, { id: run.id, table: run.table }] }
    })
    if (hasSlot(slots)) return undefined
  }
  const untilMs = ports.clock.now() + RETRY_MS.least + Math.floor(ports.random.fraction() * RETRY_MS.spread)
  return { cause: 'capacity', reason: `the stack's limit on runs at once, ${limit}, is reached`, untilMs }
}

/** Removes a table's name from the slots, once it has no run. */
export async function forgetSlots(ports: StepPorts, table: string): Promise<void> {
  await updateRecord<Slots>(ports, KEY, (slots) => {
    const taken = slots?.taken.filter((slot) => slot.table !== table) ?? []
    if (taken.length === slots?.taken.length) return slots
    return taken.length > 0 ? { version: 1, taken } : undefined
  })
}
