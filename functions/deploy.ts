// Serves the stack's custom resources. CloudFormation calls it during a deployment, and nothing else does.
import { setTimeout as sleep } from 'node:timers/promises'
import { CloudFormationClient } from '@aws-sdk/client-cloudformation'
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda'
import type { Context, CloudFormationCustomResourceEvent as ResourceEvent } from 'aws-lambda'
import { clientConfig } from '../shared/adapters/aws/client-config.ts'
import { FirnError, messageOf } from '../shared/base/errors.ts'
import { guard } from './deployment/guard.ts'
import { onceAllowed } from './deployment/once-allowed.ts'
import { type DeclaredRecord, type RecordProperties, removeRecord, writeRecord } from './deployment/record.ts'
import { GUARD_TYPE } from './deployment/resources.ts'
import { ANSWER_MS, respond } from './deployment/respond.ts'
import { log, logged } from './support/log.ts'

const options = clientConfig({}, 10_000)
const lambda = new LambdaClient(options)
const cloudFormation = new CloudFormationClient(options)
const dynamoDb = new DynamoDBClient(options)

/** The record is worth more than the quota in it. */
const QUOTA_MS = 10_000

export const handler = logged('deploy', async (event: ResourceEvent, context: Context) => {
  const finished = new AbortController()
  const tooLate = sleep(context.getRemainingTimeInMillis() - ANSWER_MS, undefined, finished).then(() => {
    throw new FirnError('AWS did not answer in time. Deploy again.')
  })
  const work = event.ResourceType === GUARD_TYPE ? guard({ cloudFormation, lambda }, event) : keepRecord(event)
  const failure = await Promise.race([work, tooLate]).then(() => undefined, messageOf)
  finished.abort()
  log(failure ? 'error' : 'info', 'deploy', { resource: event.ResourceType, request: event.RequestType, failure })
  // A state table that has been deleted, say, must not keep a stack from being destroyed.
  await respond(event, physicalIdOf(event, failure), event.RequestType === 'Delete' ? undefined : failure)
})

/** Another state table makes another resource, so CloudFormation has the record in the old one removed. */
function physicalIdOf(event: ResourceEvent, failure: string | undefined): string {
  if (event.RequestType === 'Delete' || (event.RequestType === 'Update' && failure)) return event.PhysicalResourceId
  return event.ResourceProperties.StateTable ?? event.LogicalResourceId
}

async function keepRecord(event: ResourceEvent): Promise<void> {
  const { StateTable: table, Record } = event.ResourceProperties as unknown as RecordProperties
  const place = { client: dynamoDb, table, owner: `${event.StackId} ${event.LogicalResourceId}` }
  if (event.RequestType === 'Delete') return removeRecord({ ...place, table: event.PhysicalResourceId })
  const declared: DeclaredRecord = JSON.parse(Record)
  await onceAllowed(async () =>
    writeRecord(place, { ...declared, deployedMs: Date.now(), concurrencyQuota: await concurrencyQuota() }),
  ).catch((cause) => {
    throw new FirnError(`The state table ${table} did not take the stack's record: ${messageOf(cause)}`, { cause })
  })
}

async function concurrencyQuota(): Promise<number | undefined> {
  try {
    const reply = await lambda.send(new GetAccountSettingsCommand(), { abortSignal: AbortSignal.timeout(QUOTA_MS) })
    return reply.AccountLimit?.ConcurrentExecutions
  } catch (error) {
    log('info', 'quota-unknown', { reason: messageOf(error) })
    return undefined
  }
}
