import { isDamage } from '../../base/errors.ts'
import { rewriteGroup } from '../../maintenance/compaction/rewrite.ts'
import { openFiles } from '../dropped.ts'
import { pauseHold } from '../holds.ts'
import type { StepPorts } from '../ports.ts'
import { type RewriteOutcome, type Run, shorten } from '../run.ts'
import { renewLease } from '../state/lease.ts'
import { roundFiles } from '../state/work-files.ts'

export interface RewriteTask {
  run: Pick<Run, 'id' | 'table'>
  folder: string
  group: number
}

/** Rewrites one group. A failure that a retry cannot mend is returned, and any other is thrown. */
export async function rewriteStep(ports: StepPorts, { run, folder, group }: RewriteTask): Promise<RewriteOutcome> {
  await renewLease(ports, run)
  const files = roundFiles(ports.store, folder)
  if (await files.result(group).exists()) return { group }
  if (await pauseHold(ports, run.table)) return { group, isHeld: true }
  if (!(await openFiles(ports, run.table))) return { group, failure: `${run.table} has been dropped` }
  const planned = await files.group(group).read()
  // A rewrite may not delete data files, not even its own unfinished ones, so they are listed for housekeeping.
  const discards: string[] = []
  const discard = (locations: string[]) => discards.push(...locations)
  try {
    // Once only: every attempt at the commit must see the same outputs.
    await files.result(group).writeOnce(await rewriteGroup({ ...ports, discard }, planned.job, planned.group))
    return { group }
  } catch (error) {
    if (!isDamage(error)) throw error
    const badFile = planned.group.files.find(({ path }) => path === error.location)?.path
    return { group, failure: shorten(error.message), badFile }
  } finally {
    if (discards.length > 0) await files.discards(ports.random.uuid()).write(discards)
  }
}
