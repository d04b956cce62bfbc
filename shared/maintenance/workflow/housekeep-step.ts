import { holdLease } from './lease.ts'
import type { StepPorts } from './ports.ts'
import { roundFiles } from './round-files.ts'
import { MAX_ROUNDS, type Round, type Run, withFailures } from './run.ts'

/** Ends every round, with or without groups, and says whether another follows. Only this step deletes data files. */
export async function housekeepStep(ports: StepPorts, round: Round): Promise<{ run: Run; again: boolean }> {
  if (round.run.tableGone) return { run: round.run, again: false }
  await holdLease(ports, round.run)
  const run = withFailures(round.run, round.hasGroups ? await deleteUnusedOutputs(ports, round) : [])
  // Without progress the next plan would be the same.
  return { run, again: run.workRemains && run.progressed && run.rounds < MAX_ROUNDS }
}

async function deleteUnusedOutputs({ store }: StepPorts, { folder }: Round): Promise<string[]> {
  const files = roundFiles(store, folder)
  const { outcome, unusedOutputs } = await files.commit.read()
  if (outcome === 'unknown') return []
  const failures = await store.delete([...unusedOutputs, ...(await files.readAllDiscards())])
  return failures.map(({ location, reason }) => `${location}: this unused output could not be deleted: ${reason}`)
}
