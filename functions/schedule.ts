import { scheduleEvaluations } from '../shared/workflow/evaluate/schedule.ts'
import { log, logged } from './support/log.ts'
import { publish } from './support/metrics.ts'
import { openQueuePorts } from './support/queue-ports.ts'

const ports = await openQueuePorts()

export const handler = logged('schedule', async () => {
  const result = await scheduleEvaluations(ports)
  log('info', 'schedule', result)
  publish({ Tables: result.tables })
})
