import type { Run, RunReport } from '../shared/workflow/run.ts'
import { finishStep } from '../shared/workflow/steps/finish.ts'
import { type CaughtError, describeCaught } from './support/decode.ts'
import { log, logged } from './support/log.ts'
import { publish } from './support/metrics.ts'
import { openQueuePorts } from './support/queue-ports.ts'
import { countStreaks } from './support/streaks.ts'

const ports = await openQueuePorts()

export const handler = logged('finish', finish)

async function finish({ run, error }: { run: Run; error?: CaughtError }): Promise<RunReport> {
  const report = await finishStep(ports, { run, stepFailure: error && describeCaught(error) })
  const { id, table, totals, housekeeping, failure } = report
  const failed = failure !== undefined
  const { filesWaiting = 0 } = run
  const streaks = await countStreaks(ports, table, { id, failed, filesWaiting })
  log(failed ? 'error' : 'info', 'run', { ...report, runId: id, filesWaiting, ...streaks })
  publish({
    FilesRemoved: totals.filesRemoved,
    FilesAdded: totals.filesAdded,
    BytesRewritten: totals.bytesRemoved,
    BytesDeleted: housekeeping?.bytesDeleted ?? 0,
    FilesWaiting: filesWaiting,
    FailuresInARow: streaks.failuresInARow,
    BacklogGrowthInARow: streaks.backlogGrowthInARow,
  })
  return report
}
