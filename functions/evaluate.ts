import { LambdaClient } from '@aws-sdk/client-lambda'
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda'
import { lambdaInvocations } from '../shared/adapters/workflow/lambda-invocations.ts'
import { messageOf } from '../shared/base/errors.ts'
import { describeHistory } from '../shared/maintenance/inspect/history-cost.ts'
import { type Batch, type BatchResult, evaluate } from '../shared/workflow/evaluate/batch.ts'
import { config } from './support/config.ts'
import { decodeMessage } from './support/decode.ts'
import { log, logged } from './support/log.ts'
import { publish } from './support/metrics.ts'
import { openRunPorts } from './support/run-ports.ts'
import { CLIENT_OPTIONS } from './support/step-ports.ts'

const compact = process.env.FIRN_COMPACT_FUNCTION
// An execution takes the place of a call that fails, so few attempts will do.
const smallRuns = compact
  ? lambdaInvocations(new LambdaClient({ ...CLIENT_OPTIONS, maxAttempts: 2 }), compact)
  : undefined
const ports = { ...(await openRunPorts()), smallRuns }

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
  for (const { history, ...evaluation } of result.evaluations) {
    // A stream waits after nearly every commit, and a line for each would be billed.
    const isRoutine = evaluation.outcome === 'waiting' || (evaluation.outcome === 'deferred' && evaluation.isRepeat)
    if (!isRoutine) log('info', 'look', evaluation)
    if (history) log('info', 'history', { table: evaluation.table, ...describeHistory(history) })
  }
  for (const { subject, reason } of failures) log('error', 'look-failed', { subject, reason })
  publish({ Looks: result.evaluations.length, LooksFailed: failures.length })
  const failedIds = new Set(failures.flatMap(({ ids }) => ids))
  return { batchItemFailures: [...failedIds].map((itemIdentifier) => ({ itemIdentifier })) }
}
