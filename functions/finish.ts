import type { Round, Run, RunReport } from '../shared/workflow/run.ts'
import { finishStep } from '../shared/workflow/steps/finish.ts'
import { type CaughtError, describeCaught } from './support/decode.ts'
import { logged } from './support/log.ts'
import { openQueuePorts } from './support/queue-ports.ts'
import { reportRun } from './support/report-run.ts'

const ports = await openQueuePorts()

export const handler = logged('finish', finish)

async function finish({
  run,
  error,
  ...round
}: Partial<Round> & { run: Run; error?: CaughtError }): Promise<RunReport> {
  const report = await finishStep(ports, { run, round, stepFailure: error && describeCaught(error) })
  await reportRun(ports, run, report)
  return report
}
