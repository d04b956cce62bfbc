// Deletes the files that a round wrote and the table does not use. A round that a hold or a failure stopped is cleared
// by a later run. Its outputs are never committed late: the policy may have changed, and orphan removal may want them.
import pMap from 'p-map'
import { messageOf, TableNotFoundError } from '../../base/errors.ts'
import { unlessMissing } from '../../base/object-store.ts'
import { commitCompaction } from '../../maintenance/compaction/commit.ts'
import type { Refusals } from '../../maintenance/compaction/replace-files.ts'
import { heldReasonOf } from '../holds.ts'
import type { StepPorts } from '../ports.ts'
import type { Round } from '../run.ts'
import { type TableState, updateTableState } from '../state/table-state.ts'
import { roundFiles } from '../state/work-files.ts'

/** Older ones are left to orphan removal. */
const MAX_STOPPED_ROUNDS = 10
const ABANDONED = { reason: 'its run was stopped', isWaiting: true } as const

export const hasOutputs = ({ hasGroups, isCommitted }: Partial<Round>): boolean => Boolean(hasGroups || isCommitted)

export function withStoppedRound(state: TableState, folder: string): TableState {
  return { ...state, stoppedRounds: [...new Set([...(state.stoppedRounds ?? []), folder])].slice(-MAX_STOPPED_ROUNDS) }
}

/** Returns the files that could not be deleted, each with the reason. */
export async function deleteUnusedOutputs({ store }: StepPorts, folder: string): Promise<string[]> {
  const files = roundFiles(store, folder)
  const { outcome, unusedOutputs } = await files.commit.read()
  if (outcome === 'unknown') return []
  const failures = await store.delete([...unusedOutputs, ...(await files.readAllDiscards())])
  return failures.map(({ location, reason }) => `${location}: this unused output could not be deleted: ${reason}`)
}

/**
 * Gives an outcome to a round that has none, by a commit that refuses every group. Returns false if the round's own
 * commit step got as far as accepting any, since nothing proves that a call of it will not yet land.
 */
async function abandon(ports: StepPorts, folder: string): Promise<boolean> {
  const files = roundFiles(ports.store, folder)
  const { job, partitions } = await files.plan.read()
  const refusals: Refusals = Object.fromEntries(partitions.map((_, group) => [group, ABANDONED]))
  await files.refusals.writeOnce(refusals)
  if (JSON.stringify(await files.refusals.read()) !== JSON.stringify(refusals)) return false
  const read = (group: number) => unlessMissing(files.result(group).read())
  const results = (await pMap(partitions.keys(), read, { concurrency: 16 })).flatMap((result) => result ?? [])
  // It can commit nothing, so a closed window need not stop it.
  const ungated = { ...ports, commitGate: undefined }
  await files.commit.write(await commitCompaction(ungated, job, results, { recordRefusals: async () => refusals }))
  return true
}

async function clearRound(ports: StepPorts, folder: string): Promise<string[]> {
  const files = roundFiles(ports.store, folder)
  // The work bucket may have expired the round.
  if (!(await files.plan.exists())) return []
  return (await files.commit.exists()) || (await abandon(ports, folder)) ? deleteUnusedOutputs(ports, folder) : []
}

/** Clears the table's stopped rounds, and returns the failures. Each is tried once, so a bad one fails only one run. */
export async function clearStoppedRounds(ports: StepPorts, table: string, { stoppedRounds = [] }: TableState) {
  const failures: string[] = []
  for (const folder of stoppedRounds) {
    try {
      failures.push(...(await clearRound(ports, folder)))
    } catch (error) {
      if (heldReasonOf(error) !== undefined || error instanceof TableNotFoundError) throw error
      failures.push(`The outputs of a stopped run are left to orphan removal: ${messageOf(error)}`)
    }
    await updateTableState(ports, table, (latest) => {
      const others = latest.stoppedRounds?.filter((each) => each !== folder)
      return { ...latest, stoppedRounds: others?.length ? others : undefined }
    })
  }
  return failures
}
