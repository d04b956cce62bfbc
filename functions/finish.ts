import { finishStep } from '../shared/maintenance/workflow/finish-step.ts'
import type { Run, RunReport } from '../shared/maintenance/workflow/run.ts'
import { readConfig } from './support/config.ts'
import { type CaughtError, describeCaught } from './support/decode.ts'
import { log } from './support/log.ts'
import { openQueuePorts } from './support/queue-ports.ts'

const ports = await openQueuePorts(readConfig())

export async function handler({ run, error }: { run: Run; error?: CaughtError }): Promise<RunReport> {
  const report = await finishStep(ports, { run, stepFailure: error && describeCaught(error) })
  log(report.failure === undefined ? 'info' : 'error', 'run', report)
  return report
}
