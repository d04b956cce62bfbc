// Reads the resources of a deployed stack.
import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { DescribeRuleCommand, EventBridgeClient, ListTargetsByRuleCommand } from '@aws-sdk/client-eventbridge'
import {
  GetFunctionConcurrencyCommand,
  GetFunctionConfigurationCommand,
  LambdaClient,
  ListEventSourceMappingsCommand,
} from '@aws-sdk/client-lambda'
import { DescribeStateMachineCommand, SFNClient } from '@aws-sdk/client-sfn'
import { GetQueueAttributesCommand, GetQueueUrlCommand, SQSClient } from '@aws-sdk/client-sqs'
import type { Account } from '../../base/account.ts'
import type { clientConfig } from '../aws/client-config.ts'
import { ask, askIfThere } from './ask.ts'

type Resources = Pick<
  Account,
  'eventRule' | 'queue' | 'messageCount' | 'mappings' | 'function' | 'stateMachineStatus' | 'tableStatus'
>

const NOT_FOUND = 'ResourceNotFoundException'
const NO_QUEUE = ['QueueDoesNotExist', 'AWS.SimpleQueueService.NonExistentQueue']

export function readStackResources(config: ReturnType<typeof clientConfig>): Resources {
  const events = new EventBridgeClient(config)
  const lambda = new LambdaClient(config)
  const sqs = new SQSClient({ ...config, useQueueUrlAsEndpoint: false })

  async function attributesOf(QueueUrl: string) {
    const call = sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }))
    return (await askIfThere('sqs:GetQueueAttributes', call, ...NO_QUEUE))?.Attributes
  }

  return {
    async eventRule(Name) {
      const rule = await askIfThere('events:DescribeRule', events.send(new DescribeRuleCommand({ Name })), NOT_FOUND)
      if (!rule) return undefined
      const call = events.send(new ListTargetsByRuleCommand({ Rule: Name }))
      const { Targets = [] } = await ask('events:ListTargetsByRule', call)
      return {
        isEnabled: rule.State !== 'DISABLED',
        buckets: JSON.parse(rule.EventPattern || '{}').detail?.bucket?.name,
        targets: Targets.flatMap(({ Arn }) => Arn ?? []),
      }
    },
    async queue(url) {
      const attributes = await attributesOf(url)
      if (!attributes) return undefined
      const { QueueArn: arn = '', DelaySeconds = 0, RedrivePolicy, Policy: policy } = attributes
      const deadLetterArn = JSON.parse(RedrivePolicy || '{}').deadLetterTargetArn
      return { arn, delaySeconds: Number(DelaySeconds), deadLetterArn, policy }
    },
    async messageCount(queueArn) {
      const call = sqs.send(new GetQueueUrlCommand({ QueueName: queueArn.split(':')[5] }))
      const url = (await askIfThere('sqs:GetQueueUrl', call, ...NO_QUEUE))?.QueueUrl
      const attributes = url === undefined ? undefined : await attributesOf(url)
      return attributes && Number(attributes.ApproximateNumberOfMessages)
    },
    async mappings(EventSourceArn) {
      const call = lambda.send(new ListEventSourceMappingsCommand({ EventSourceArn }))
      const { EventSourceMappings = [] } = await ask('lambda:ListEventSourceMappings', call)
      return EventSourceMappings.map(({ UUID = '', FunctionArn = '', State = '', MaximumBatchingWindowInSeconds }) => ({
        id: UUID,
        functionArn: FunctionArn,
        state: State,
        windowSeconds: MaximumBatchingWindowInSeconds ?? 0,
      }))
    },
    async function(FunctionName) {
      const call = lambda.send(new GetFunctionConfigurationCommand({ FunctionName }))
      const found = await askIfThere('lambda:GetFunctionConfiguration', call, NOT_FOUND)
      if (!found) return undefined
      const reserved = lambda.send(new GetFunctionConcurrencyCommand({ FunctionName }))
      return {
        role: found.Role ?? '',
        failure: found.State === 'Failed' ? (found.StateReason ?? 'its state is Failed') : undefined,
        memoryMb: found.MemorySize ?? 0,
        reservedConcurrency: (await ask('lambda:GetFunctionConcurrency', reserved)).ReservedConcurrentExecutions,
        isInVpc: Boolean(found.VpcConfig?.SubnetIds?.length),
        variables: Object.keys(found.Environment?.Variables ?? {}),
      }
    },
    async stateMachineStatus(stateMachineArn) {
      const call = new SFNClient(config).send(new DescribeStateMachineCommand({ stateMachineArn }))
      const machine = await askIfThere('states:DescribeStateMachine', call, 'StateMachineDoesNotExist')
      return machine && (machine.status ?? 'ACTIVE')
    },
    async tableStatus(TableName) {
      const call = new DynamoDBClient(config).send(new DescribeTableCommand({ TableName }))
      return (await askIfThere('dynamodb:DescribeTable', call, NOT_FOUND))?.Table?.TableStatus
    },
  }
}
