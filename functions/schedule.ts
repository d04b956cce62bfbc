import { scheduleLooks } from '../shared/maintenance/workflow/schedule.ts'
import { readConfig } from './support/config.ts'
import { log } from './support/log.ts'
import { openQueuePorts } from './support/queue-ports.ts'

const ports = await openQueuePorts(readConfig())

export async function handler(): Promise<void> {
  log('info', 'schedule', await scheduleLooks(ports))
}
