import { messageOf } from '../../base/errors.ts'
import { commitStep } from '../workflow/commit-step.ts'
import { finishStep } from '../workflow/finish-step.ts'
import { housekeepStep } from '../workflow/housekeep-step.ts'
import { planStep } from '../workflow/plan-step.ts'
import type { QueuePorts } from '../workflow/ports.ts'
import { rewriteStep } from '../workflow/rewrite-step.ts'
import { type RewriteOutcome, type Run, type RunReport, shorten } from '../workflow/run.ts'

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
