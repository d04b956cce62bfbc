import { SQSClient } from '@aws-sdk/client-sqs'
import { SqsQueue } from '../../shared/adapters/workflow/sqs-queue.ts'
import type { QueuePorts } from '../../shared/workflow/ports.ts'
import { config } from './config.ts'
import { CLIENT_OPTIONS, openStepPorts } from './step-ports.ts'

export async function openQueuePorts(): Promise<QueuePorts> {
  const client = new SQSClient({ ...CLIENT_OPTIONS, useQueueUrlAsEndpoint: false })
  return { ...(await openStepPorts()), queue: new SqsQueue(client, config.queueUrl) }
}
