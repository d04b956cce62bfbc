import pMap from 'p-map'
import { joinLocation } from '../../base/location.ts'
import { expectVersion1 } from '../../base/versioned.ts'
import { loadTable, type Table } from '../../iceberg/table.ts'
import { pinForRun } from '../../maintenance/markers/snapshot-pin.ts'
import { unlessDropped } from '../dropped.ts'
import { spend } from '../due/budget.ts'
import { planDueCompaction } from '../due/compaction.ts'
import { findingsOf } from '../due/findings.ts'
import { pauseHold, windowHold } from '../holds.ts'
import { forTable, type StepPorts } from '../ports.ts'
import type { Round, Run } from '../run.ts'
import { renewLease } from '../state/lease.ts'
import { pauseNameOf } from '../state/pauses.ts'
import { roundFiles } from '../state/work-files.ts'

type Planned = { table: Table; plan: Awaited<ReturnType<typeof planDueCompaction>> }

/** Begins a round, or passes on the one that a small run began. */
export async function planStep(given: StepPorts, input: { run: Run; round?: Round }): Promise<Round> {
  const run = expectVersion1<Run>(input.run, "The execution's input")
  const ports = forTable(given, run.table)
  const state = await renewLease(ports, run)
  if (input.round) return input.round
  if (run.format === 'paimon') return { run, folder: '', groups: [], hasGroups: false }
  const plan = async (table: Table) => ({ table, plan: await planDueCompaction(ports, table, state) })
  return beginRound(ports, run, await unlessDropped(loadTable(ports.catalog, run.table).then(plan)))
}

/** Stores the best groups for the rewrites to pick up. `planned` is absent if the table was dropped. */
export async function beginRound(ports: StepPorts, earlier: Run, planned: Planned | undefined): Promise<Round> {
  const run: Run = { ...earlier, rounds: earlier.rounds + 1, progressed: false, workRemains: false }
  // Each attempt has its own folder, so that one that timed out but still runs cannot overwrite the plan in use.
  const folder = joinLocation(ports.deployment.workFolder, run.id, `${run.rounds}-${ports.random.uuid()}`)
  if (!planned) return { run: { ...run, tableGone: true }, folder, groups: [], hasGroups: false }

  const { table, plan } = planned
  const hold = (await pauseHold(ports, run.table)) ?? windowHold(ports, table.metadata.properties)
  if (hold) return { run: { ...run, stopped: hold.reason }, folder, groups: [], hasGroups: false }
  const { planContext: job, leftAlone, warnings } = plan
  const groups = plan.groups.slice(0, plan.roundSize)
  if (groups.length > 0 && job.base) await pinForRun(ports, table, job.base.snapshotId)
  const files = roundFiles(ports.store, folder)
  await spend(ports, groups)
  const sizes = groups.map((group) => ({ files: group.files.length, bytes: group.bytes }))
  await files.plan.write({ job, partitions: groups.map(pauseNameOf), sizes, leftAlone, warnings })
  await pMap(groups, (group, number) => files.group(number).write({ job, group }), { concurrency: 16 })
  const filesWaiting = plan.groups.slice(groups.length).reduce((sum, group) => sum + group.files.length, 0)
  const findings = findingsOf(ports, table, plan)
  return {
    run: { ...run, workRemains: plan.groups.length > groups.length, filesWaiting, findings },
    folder,
    groups: [...groups.keys()],
    hasGroups: groups.length > 0,
  }
}
