import { SFNClient } from '@aws-sdk/client-sfn'
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda'
import { StepFunctionsExecutions } from '../shared/adapters/workflow/step-functions-executions.ts'
import { messageOf } from '../shared/base/errors.ts'
import { type Batch, type BatchResult, evaluate } from '../shared/workflow/evaluate/batch.ts'
import { config, readVariable } from './support/config.ts'
import { decodeMessage } from './support/decode.ts'
import { log, logged } from './support/log.ts'
import { publish } from './support/metrics.ts'
import { openQueuePorts } from './support/queue-ports.ts'
import { CLIENT_OPTIONS } from './support/step-ports.ts'

const executions = new StepFunctionsExecutions(new SFNClient(CLIENT_OPTIONS), readVariable('FIRN_STATE_MACHINE'))
const ports = { ...(await openQueuePorts()), executions }

/** The share of the function's time in which evaluations may begin. */
const TIME_FOR_EVALUATIONS = 0.75

export const handler = logged('evaluate', evaluateBatch)

async function evaluateBatch(event: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const messages: Batch['messages'] = []
  const unreadable: BatchResult['failures'] = []
  for (const { messageId: id, body } of event.Records) {
    try {
      messages.push({ id, message: decodeMessage(body, config.buckets) })
    } catch (error) {
      unreadable.push({ ids: [id], subject: `message ${id}`, reason: messageOf(error) })
    }
  }

  const deadlineMs = ports.clock.now() + context.getRemainingTimeInMillis() * TIME_FOR_EVALUATIONS
  const result = await evaluate(ports, { messages, deadlineMs })

  const failures = [...unreadable, ...result.failures]
  for (const evaluation of result.evaluations) log('info', 'look', evaluation)
  for (const { subject, reason } of failures) log('error', 'look-failed', { subject, reason })
  publish({ Looks: result.evaluations.length, LooksFailed: failures.length })
  const failedIds = new Set(failures.flatMap(({ ids }) => ids))
  return { batchItemFailures: [...failedIds].map((itemIdentifier) => ({ itemIdentifier })) }
}
