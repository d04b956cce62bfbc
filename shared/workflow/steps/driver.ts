import { messageOf } from '../../base/errors.ts'
import type { QueuePorts } from '../ports.ts'
import { type RewriteOutcome, type Run, type RunReport, shorten } from '../run.ts'
import { commitStep } from './commit.ts'
import { finishStep } from './finish.ts'
import { housekeepStep } from './housekeep.ts'
import { planStep } from './plan.ts'
import { rewriteStep } from './rewrite.ts'

/** Takes a run through the steps as the state machine does. Once `signal` aborts, it commits what it has and ends. */
export async function playRun(ports: QueuePorts, started: Run, signal: AbortSignal): Promise<RunReport> {
  let run = started
  try {
    for (let again = true; again; ) {
      let round = await planStep(ports, { run })
      const rewrites: RewriteOutcome[] = []
      for (const group of round.groups) {
        const failed = (error: unknown) => ({ group, failure: shorten(messageOf(error)) })
        rewrites.push(await rewriteStep(ports, { ...round, group }).catch(failed))
        if (signal.aborted) break
      }
      if (round.hasGroups) round = await commitStep(ports, { ...round, rewrites })
      run = signal.aborted ? { ...round.run, workRemains: false } : round.run
      ;({ run, again } = await housekeepStep(ports, { ...round, run }))
    }
  } catch (error) {
    return finishStep(ports, { run, stepFailure: messageOf(error) })
  }
  return finishStep(ports, { run })
}
