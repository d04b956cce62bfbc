// The stack's record, and the answers that CloudFormation gets.
import { ScanCommand } from '@aws-sdk/client-dynamodb'
import { beforeEach, expect, test } from 'vitest'
import { ANSWER_MS } from '../../functions/deployment/respond.ts'
import { createTables } from '../../infra/local/tables.ts'
import { synthesize } from '../../infra/local/template.ts'
import { DynamoDbRecordStore } from '../../shared/adapters/workflow/dynamodb-record-store.ts'
import { systemRandom } from '../../shared/base/random.ts'
import { readStackRecord } from '../../shared/workflow/state/stack-record.ts'
import { scratchFolder } from '../interop/support/processes.ts'
import { startCustomResources } from './custom-resources.ts'

const { aws, send, dynamoDb } = await startCustomResources()
const resources = synthesize({ maxRuns: 3, schedule: 'rate(5 minutes)' }, scratchFolder('record'))
await createTables(resources)
const [{ properties }] = resources('Custom::FirnRecord')
const stored = () => readStackRecord(new DynamoDbRecordStore(dynamoDb, properties.StateTable, systemRandom))
const request = (RequestType, event = {}, remainingMs = undefined) =>
  send(
    {
      RequestType,
      ResourceType: 'Custom::FirnRecord',
      ResourceProperties: properties,
      PhysicalResourceId: properties.StateTable,
      ...event,
    },
    remainingMs,
  )
beforeEach(() => {
  aws.fault = undefined
})

test('a deployment writes the record for good, and a destroy removes it', async () => {
  const answer = await request('Create')
  expect(answer).toMatchObject({ Status: 'SUCCESS', PhysicalResourceId: properties.StateTable, contentType: undefined })
  expect(await stored()).toMatchObject({
    deployment: { maxRuns: 3 },
    deployedMs: expect.closeTo(Date.now(), -5),
    concurrencyQuota: 10,
    schedule: 'rate(5 minutes)',
    functions: { evaluate: expect.stringContaining('FirnEvaluate') },
    eventRules: { burst: expect.stringContaining('FirnBurstRule') },
  })
  const { Items } = await dynamoDb.send(new ScanCommand({ TableName: properties.StateTable }))
  expect(Items.map(({ expiresAt }) => expiresAt)).toEqual([undefined])
  await request('Delete')
  expect(await stored()).toBeUndefined()
})

test("an old stack's destroy leaves the record of the stack that took the table over", async () => {
  await request('Create')
  await request('Create', { StackId: 'later' })
  expect(await request('Delete')).toMatchObject({ Status: 'SUCCESS' })
  expect(await stored()).toBeDefined()
})

test('a quota that cannot be read is left out', async () => {
  aws.fault = (call) => call.url.includes('account-settings') && !call.reply(403, '{}')
  expect(await request('Update')).toMatchObject({ Status: 'SUCCESS' })
  expect(await stored()).not.toHaveProperty('concurrencyQuota')
})

test('a missing table fails a deployment, and does not hold up a destroy', async () => {
  const event = { ResourceProperties: { ...properties, StateTable: 'gone' } }
  expect(await request('Create', event)).toMatchObject({ Status: 'FAILED', Reason: expect.stringContaining('gone') })
  expect(await request('Update', event)).toMatchObject({ Status: 'FAILED', PhysicalResourceId: properties.StateTable })
  expect(await request('Delete', { ...event, PhysicalResourceId: 'gone' })).toMatchObject({ Status: 'SUCCESS' })
})

test('CloudFormation is answered when AWS is silent, and again if it drops the answer', async () => {
  let answers = 0
  aws.fault = (call) => call.url.includes('account-settings') || (call.method === 'PUT' && !answers++ && !call.reset())
  const answer = await request('Update', {}, ANSWER_MS + 100)
  expect([answer, answers]).toMatchObject([{ Status: 'FAILED', Reason: expect.stringContaining('in time') }, 2])
})
