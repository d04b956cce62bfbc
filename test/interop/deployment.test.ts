// Deployments over one another, with the real `cdk` command. test/infra/guard.test.ts has every kind of change.
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation'
import { GetItemCommand, ListTablesCommand } from '@aws-sdk/client-dynamodb'
import { GetBucketNotificationConfigurationCommand, ListBucketsCommand } from '@aws-sdk/client-s3'
import { afterAll, expect, test } from 'vitest'
import { releases } from '../compat/support/builds.ts'
import { deployStack } from './support/deploy.ts'
import { startMiniStack } from './support/services.ts'

const ministack = await startMiniStack()
afterAll(() => ministack.stop())

const buckets = async () => (await ministack.s3.send(new ListBucketsCommand({}))).Buckets.map(({ Name }) => Name)
const refusalOf = (deploying) => deploying.then(() => 'deployed', String)

async function stackStatus() {
  const client = new CloudFormationClient(ministack.clientConfig)
  return (await client.send(new DescribeStacksCommand({ StackName: 'Firn' }))).Stacks[0].StackStatus
}

async function recordIn(TableName) {
  const Key = { subject: { S: 'stack' }, kind: { S: 'deployment' } }
  const { Item } = await ministack.dynamodb.send(new GetItemCommand({ TableName, Key }))
  return Item && JSON.parse(Item.json.S)
}

test('a first deployment that fails at its last step leaves no bucket and no table', async () => {
  expect(await refusalOf(deployStack(ministack, { stateTable: 'missing' }))).toContain('The state table missing')
  expect(await stackStatus()).toBe('ROLLBACK_COMPLETE')
  expect((await buckets()).filter((name) => !name.startsWith('cdk-'))).toEqual([])
  expect((await ministack.dynamodb.send(new ListTablesCommand({}))).TableNames).toEqual([])
})

test("a release's forgotten flags, and then a change of bucket, stop a deployment until they are meant", async () => {
  await Promise.all(['lake', 'pond'].map(ministack.createBucket))
  const flags = { bucket: 'lake', prefix: 'wh', exclude: 'finance.*' }
  const { outputs } = await deployStack(ministack, flags, { root: releases[0].root })
  const before = await buckets()

  const forgotten = await refusalOf(deployStack(ministack, { 'firn.expiry.older-than': '1d' }))
  expect(forgotten).toContain('the warehouse changes from s3://lake/wh to s3://<a new, empty bucket>')
  expect(forgotten).toContain('exclude (finance.*) is left out')
  expect(await stackStatus()).toBe('UPDATE_ROLLBACK_COMPLETE')
  expect(forgotten).not.toMatch(/AWS::(S3::Bucket|DynamoDB::Table|Events::Rule) /)
  expect(await buckets()).toEqual(before)

  const file = { ...flags, exclude: ['finance.*'] }
  expect((await deployStack(ministack, {}, { file })).outputs).toEqual(outputs)
  const record = await recordIn(outputs.StateTable)
  expect(record).toMatchObject({
    deployment: { scope: { warehouse: 's3://lake/wh', exclude: ['finance.*'] } },
    stateMachineArn: outputs.StateMachine,
    concurrencyQuota: expect.any(Number),
  })

  const moved = { file: { ...file, bucket: 'pond' } }
  const refusal = await refusalOf(deployStack(ministack, {}, moved))
  expect(refusal).toContain('the warehouse changes from s3://lake/wh to s3://pond/wh')
  expect(await stackStatus()).toBe('UPDATE_ROLLBACK_COMPLETE')
  expect(await recordIn(outputs.StateTable)).toEqual(record)
  const events = () => ministack.s3.send(new GetBucketNotificationConfigurationCommand({ Bucket: 'pond' }))
  expect((await events()).EventBridgeConfiguration).toBeUndefined()

  const [, confirmChange] = /confirmChange=(\w+)/.exec(refusal)
  const stack = await deployStack(ministack, { confirmChange }, moved)
  expect(stack.outputs).toMatchObject({ Warehouse: 's3://pond/wh', StateTable: outputs.StateTable })
  expect((await events()).EventBridgeConfiguration).toBeDefined()

  await stack.destroy()
  expect(await recordIn(outputs.StateTable)).toBeUndefined()
  expect(await buckets()).toEqual(before)
}, 600_000)
