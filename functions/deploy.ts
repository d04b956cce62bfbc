// Serves the stack's custom resources. CloudFormation calls it during a deployment, and nothing else does.
import { setTimeout as sleep } from 'node:timers/promises'
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda'
import type { Context, CloudFormationCustomResourceEvent as ResourceEvent } from 'aws-lambda'
import { clientConfig } from '../shared/adapters/aws/client-config.ts'
import { FirnError, messageOf } from '../shared/base/errors.ts'
import { type DeclaredRecord, type RecordProperties, removeRecord, writeRecord } from './deployment/record.ts'
import { ANSWER_MS, respond } from './deployment/respond.ts'
import { log, logged } from './support/log.ts'

const options = clientConfig({}, 10_000)
const lambda = new LambdaClient({ ...options, maxAttempts: 2 })
const dynamoDb = new DynamoDBClient(options)

/** IAM takes some seconds to spread a new policy. */
const DENIED_WAITS_MS = [1000, 2000, 4000, 8000, 15_000]

export const handler = logged('deploy', async (event: ResourceEvent, context: Context) => {
  const finished = new AbortController()
  const tooLate = sleep(context.getRemainingTimeInMillis() - ANSWER_MS, undefined, finished).then(() => {
    throw new FirnError('AWS did not answer in time. Deploy again.')
  })
  const failure = await Promise.race([keepRecord(event), tooLate]).then(() => undefined, messageOf)
  finished.abort()
  log(failure ? 'error' : 'info', 'deploy', { resource: event.ResourceType, request: event.RequestType, failure })
  // A state table that has been deleted, say, must not keep a stack from being destroyed.
  await respond(event, physicalIdOf(event), event.RequestType === 'Delete' ? undefined : failure)
})

/** Another state table makes another resource, so CloudFormation has the record in the old one removed. */
function physicalIdOf(event: ResourceEvent): string {
  if (event.RequestType === 'Delete') return event.PhysicalResourceId
  return event.ResourceProperties.StateTable ?? event.LogicalResourceId
}

async function keepRecord(event: ResourceEvent): Promise<void> {
  const { StateTable: table, Record } = event.ResourceProperties as unknown as RecordProperties
  const place = { client: dynamoDb, table, owner: `${event.StackId} ${event.LogicalResourceId}` }
  if (event.RequestType === 'Delete') return removeRecord(place)
  const declared: DeclaredRecord = JSON.parse(Record)
  await onceAllowed(async () =>
    writeRecord(place, { ...declared, deployedMs: Date.now(), concurrencyQuota: await concurrencyQuota() }),
  )
}

async function concurrencyQuota(): Promise<number | undefined> {
  try {
    return (await lambda.send(new GetAccountSettingsCommand())).AccountLimit?.ConcurrentExecutions
  } catch (error) {
    log('info', 'quota-unknown', { reason: messageOf(error) })
    return undefined
  }
}

async function onceAllowed<T>(call: () => Promise<T>): Promise<T> {
  for (const waitMs of DENIED_WAITS_MS) {
    try {
      return await call()
    } catch (error) {
      if (!(error instanceof Error && error.name.startsWith('AccessDenied'))) throw error
      await sleep(waitMs)
    }
  }
  return call()
}
