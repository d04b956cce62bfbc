// Runs `firn doctor` on a stack that has been deployed to MiniStack: first as it is, and then with faults planted in it.
import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { CreateTableCommand, DeleteTableCommand, paginateListTables, paginateScan } from '@aws-sdk/client-dynamodb'
import { DisableRuleCommand, EnableRuleCommand, EventBridgeClient } from '@aws-sdk/client-eventbridge'
import { DeleteRolePolicyCommand, IAMClient, PutRolePolicyCommand } from '@aws-sdk/client-iam'
import {
  DeleteFunctionConcurrencyCommand,
  GetFunctionConfigurationCommand,
  LambdaClient,
  ListEventSourceMappingsCommand,
  PutFunctionConcurrencyCommand,
  UpdateEventSourceMappingCommand,
} from '@aws-sdk/client-lambda'
import {
  DeleteBucketLifecycleCommand,
  GetBucketNotificationConfigurationCommand,
  ListBucketsCommand,
  PutBucketLifecycleConfigurationCommand,
  PutBucketNotificationConfigurationCommand,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3'
import { expect } from 'vitest'
import { DynamoDbRecordStore } from '../../../shared/adapters/workflow/dynamodb-record-store.ts'
import { warehousesOf } from '../../../shared/workflow/scope.ts'
import { readStackRecord } from '../../../shared/workflow/state/stack-record.ts'
import { tryFirn } from './firn.ts'
import { waitFor } from './processes.ts'

/** Longer than the stack's event delay and its `firn.compaction.max-wait`. */
const QUIET_MS = 12_000

/** Returns every object and every item, as sorted lines. */
async function contentsOf({ s3, dynamodb }) {
  const lines = []
  for (const { Name: Bucket } of (await s3.send(new ListBucketsCommand({}))).Buckets)
    for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, { Bucket }))
      lines.push(...Contents.map(({ Key, ETag }) => `${Bucket}/${Key} ${ETag}`))
  for await (const { TableNames } of paginateListTables({ client: dynamodb }, {}))
    for (const TableName of TableNames)
      for await (const { Items } of paginateScan({ client: dynamodb }, { TableName }))
        lines.push(TableName, ...Items.map((item) => `${TableName} ${JSON.stringify(item)}`))
  return lines.sort()
}

/** Returns the contents once they have stopped changing. A table that is compacted is looked at once more. */
function whenIdle(contents) {
  return waitFor('the stack to be idle', async () => {
    const before = await contents()
    await sleep(QUIET_MS)
    return isDeepStrictEqual(await contents(), before) && before
  })
}

/** Each fault is planted by a function that returns how to mend it. Its key is the check that must name it. */
function faultsIn(ministack, record) {
  const { s3, dynamodb, clientConfig } = ministack
  const [events, lambda, iam] = [EventBridgeClient, LambdaClient, IAMClient].map((Client) => new Client(clientConfig))
  const warehouse = warehousesOf(record.deployment.scope).at(-1)
  const Bucket = warehouse.split('/')[2]
  return {
    async [`bucket-events ${warehouse}`]() {
      const { $metadata: _, ...before } = await s3.send(new GetBucketNotificationConfigurationCommand({ Bucket }))
      const put = (NotificationConfiguration) =>
        s3.send(new PutBucketNotificationConfigurationCommand({ Bucket, NotificationConfiguration }))
      await put({})
      return () => put(before)
    },
    async [`lifecycle ${warehouse}`]() {
      const Rules = [{ ID: 'tidy', Status: 'Enabled', Filter: { Prefix: '' }, Expiration: { Days: 90 } }]
      await s3.send(new PutBucketLifecycleConfigurationCommand({ Bucket, LifecycleConfiguration: { Rules } }))
      return () => s3.send(new DeleteBucketLifecycleCommand({ Bucket }))
    },
    async 'lock-table'() {
      const TableName = record.catalog.lockTable
      await dynamodb.send(new DeleteTableCommand({ TableName }))
      const schema = {
        KeySchema: [{ AttributeName: 'entityId', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'entityId', AttributeType: 'S' }],
      }
      return () => dynamodb.send(new CreateTableCommand({ TableName, BillingMode: 'PAY_PER_REQUEST', ...schema }))
    },
    async 'rule write'() {
      const Name = record.eventRules.write
      await events.send(new DisableRuleCommand({ Name }))
      return () => events.send(new EnableRuleCommand({ Name }))
    },
    async 'queue-mapping'() {
      const listing = new ListEventSourceMappingsCommand({ FunctionName: record.functions.evaluate })
      const [{ UUID }] = (await lambda.send(listing)).EventSourceMappings
      await lambda.send(new UpdateEventSourceMappingCommand({ UUID, Enabled: false }))
      return () => lambda.send(new UpdateEventSourceMappingCommand({ UUID, Enabled: true }))
    },
    async 'function rewrite'() {
      const FunctionName = record.functions.rewrite
      await lambda.send(new PutFunctionConcurrencyCommand({ FunctionName, ReservedConcurrentExecutions: 0 }))
      return () => lambda.send(new DeleteFunctionConcurrencyCommand({ FunctionName }))
    },
    async 'rights housekeep'() {
      const { Role } = await lambda.send(
        new GetFunctionConfigurationCommand({ FunctionName: record.functions.housekeep }),
      )
      const name = { RoleName: Role.split('/').at(-1), PolicyName: 'no-deletes' }
      const Statement = [{ Effect: 'Deny', Action: 's3:DeleteObject', Resource: '*' }]
      await iam.send(
        new PutRolePolicyCommand({ ...name, PolicyDocument: JSON.stringify({ Version: '2012-10-17', Statement }) }),
      )
      return () => iam.send(new DeleteRolePolicyCommand(name))
    },
  }
}

/**
 * `stack` is what `deployStack` returned. It must not be paused, with its rules enabled, a short event delay and
 * no schedule due. Each fault is mended afterwards, except that the last warehouse's bucket loses its lifecycle rules.
 */
export async function checkDoctor(ministack, stack) {
  const stateTable = stack.outputs.StateTable
  const record = await readStackRecord(new DynamoDbRecordStore(ministack.dynamodb, stateTable))
  const warehouses = warehousesOf(record.deployment.scope)
  const faults = faultsIn(ministack, record)

  async function doctor(...flags) {
    const { code, stdout, stderr } = await tryFirn(
      ['doctor', '--json', '--state-table', stateTable, ...flags],
      ministack.env,
    )
    const { checks } = JSON.parse(stdout)
    const labelOf = ({ name, subject }) => (subject ? `${name} ${subject}` : name)
    const named = (status) => checks.filter((check) => check.status === status).map(labelOf)
    return { code, named, output: stdout + stderr }
  }
  async function doctorWith(planted, ...flags) {
    const mends = await Promise.all(planted.map((name) => faults[name]()))
    return doctor(...flags).finally(() => Promise.all(mends.map((mend) => mend())))
  }
  // The stack reuses its slots for runs, so a slot of a run that has ended may go.
  const contents = async () =>
    (await contentsOf(ministack)).filter((line) => !/"slots"/.test(line) || /firn_doctor/.test(line))

  const before = await whenIdle(contents)
  const healthy = await doctor()
  expect([healthy.code, ...['failed', 'warning', 'skipped'].flatMap(healthy.named)], healthy.output).toEqual([0])
  const trials = warehouses.flatMap((warehouse) => [`scratch-events ${warehouse}`, `scratch-compaction ${warehouse}`])
  expect(healthy.named('ok')).toEqual(expect.arrayContaining([...trials, `scratch-execution ${warehouses[0]}`]))
  expect(await contents()).toEqual(before)

  const broken = await doctorWith(Object.keys(faults))
  expect([broken.code, ...broken.named('failed').sort()], broken.output).toEqual([1, ...Object.keys(faults).sort()])
  expect(broken.named('skipped')).toContain('scratch-compaction')

  // Without events, the stack still compacts the scratch tables when it is asked to.
  const deaf = await doctorWith(['rule write'], '--timeout', '25s')
  expect(deaf.named('failed'), deaf.output).toEqual([
    'rule write',
    ...warehouses.map((each) => `scratch-events ${each}`),
  ])
  expect(deaf.named('ok')).toEqual(expect.arrayContaining(warehouses.map((each) => `scratch-compaction ${each}`)))
  expect(await contents()).toEqual(before)
}
