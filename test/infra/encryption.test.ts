// A stack whose buckets demand encryption headers.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { expect, onTestFinished, test } from 'vitest'
import { startLocalStack } from '../../infra/local/local-stack.ts'
import { createApp, createStack } from '../../infra/stack.ts'
import { DynamoDbRecordStore } from '../../shared/adapters/workflow/dynamodb-record-store.ts'
import { appendSampleBatch, createSampleTable } from '../../shared/workflow/doctor/sample-writer.ts'
import { readStackRecord } from '../../shared/workflow/state/stack-record.ts'
import { tempFolder } from '../shared/adapters/contract/support.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { grantsOf } from './audit.ts'
import { startRelay } from './relay.ts'

const [KEY, OTHER] = ['one', 'other'].map((id) => `arn:aws:kms:us-east-1:123456789012:key/${id}`)

test("each function's writes ask for the encryption of their location, and it may use the keys", async () => {
  const folder = tempFolder()
  const relay = await startRelay(folder)
  const proxy = await startFaultServer(relay.endpoint)
  const logs = []
  const context = {
    eventDelaySeconds: '0',
    smallRuns: false,
    'firn.compaction.min-input-files': '2',
    dataLocations: 's3://far/data',
    sseType: 'kms',
    sseKey: KEY,
    sseByLocation: { 's3://far': { sseType: 'dsse-kms', sseKey: OTHER } },
  }
  const onLog = (line) => logs.push(JSON.parse(line))
  const stack = await startLocalStack({ folder, relay: proxy.endpoint, context, onLog })
  onTestFinished(() => stack.stop().then(proxy.stop).then(relay.stop))
  await createSampleTable(stack.ports, 'db.t', `${stack.warehouse}/db/t`, { 'write.data.path': 's3://far/data/t' })
  for (const batch of [1, 2]) await appendSampleBatch(stack.ports, 'db.t', batch)
  await stack.settled()
  expect(logs.findLast(({ event }) => event === 'run')).toMatchObject({ totals: { commits: 1 } })

  const puts = proxy.calls.filter(
    ({ method, headers }) => method === 'PUT' && !headers.authorization.includes('=local/'),
  )
  const asked = puts.map(({ url, headers }) => {
    const sse = ['', '-aws-kms-key-id'].flatMap((end) => headers[`x-amz-server-side-encryption${end}`] ?? [])
    return [`s3://${url.split('/')[1]}`, ...sse].join(' ')
  })
  const workBucket = stack.config.deployment.workFolder.replace('/runs', '')
  expect(new Set(asked)).toEqual(
    new Set([`${stack.warehouse} aws:kms ${KEY}`, `s3://far aws:kms:dsse ${OTHER}`, workBucket]),
  )
  const encrypters = grantsOf(stack.resources).filter(({ action }) => action === 'kms:GenerateDataKey')
  for (const resource of [KEY, OTHER])
    expect(encrypters).toContainEqual(expect.objectContaining({ who: 'rewrite', resource }))
  const records = new DynamoDbRecordStore(new DynamoDBClient({}), stack.config.stateTable, stack.ports.random)
  expect((await readStackRecord(records)).encryption).toEqual(stack.config.encryption)
})

test.each([
  [{ sseType: 'aes' }, /sseType is "aes", but it takes s3, kms, dsse-kms or none/],
  [{ sseKey: KEY }, /sseKey is a KMS key, so it needs sseType kms/],
  [{ sseType: 'kms', sseKey: KEY.replace('key/', 'alias/') }, /Give the key's own ARN/],
  [{ sseByLocation: 's3://lake' }, /sseByLocation takes an object in JSON/],
  [{ sseByLocation: { 's3://lake': { type: 's3' } } }, /sseByLocation takes an object in JSON/],
  [{ sseByLocation: { 's3://lake': {} } }, /s3:\/\/lake in sseByLocation has no sseType/],
  [{ sseByLocation: { 's3://lake': { sseType: 'custom' } } }, /sseType of s3:\/\/lake .*SSE-C/],
  [{ sseByLocation: { 's3://lak': { sseType: 's3' } } }, /s3:\/\/lak in sseByLocation is in no warehouse/],
  [{ sseByLocation: { 's3://lake/a': { sseType: 's3' }, 's3a://lake/a/': { sseType: 'none' } } }, /twice/],
])('refuses %j', (context, message) => {
  const app = createApp({ context: { bucket: 'lake', ...context, 'aws:cdk:disable-asset-staging': true } })
  expect(() => createStack(app)).toThrow(message)
})
