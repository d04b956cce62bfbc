// The handler of the custom resources, with as much of CloudFormation and Lambda as it asks.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { afterAll } from 'vitest'
import { pointAwsAtLoopback } from '../../infra/local/environment.ts'
import { startFaultServer } from '../shared/adapters/fault-server.ts'
import { startDynalite } from '../support/dynalite.ts'

export const STACK_ID = 'arn:aws:cloudformation:us-east-1:123456789012:stack/Firn/1'

const xml = (action, body) => `<${action}Response><${action}Result>${body}</${action}Result></${action}Response>`

export async function startCustomResources() {
  const [server, database] = await Promise.all([startFaultServer(), startDynalite()])
  afterAll(() => Promise.all([server.stop(), database.stop()]))
  pointAwsAtLoopback({ dynamoDb: database.endpoint, queueAndWorkflow: server.endpoint })
  process.env.POWERTOOLS_LOG_LEVEL = 'SILENT'
  const { handler } = await import('../../functions/deploy.ts')

  /** `live` gives the deployed resources by type, each named by its logical id. */
  const aws = { live: (_type) => [], status: 'UPDATE_IN_PROGRESS', fault: undefined }
  const deployed = (id) =>
    ['Lambda::Function', 'S3::Bucket', 'DynamoDB::Table']
      .flatMap((type) => aws.live(`AWS::${type}`))
      .find((each) => each.id === id)

  server.handle = (call) => {
    if (aws.fault?.(call)) return
    if (call.method === 'PUT') return call.reply(200)
    if (call.url.includes('account-settings')) return call.reply(200, '{"AccountLimit": {"ConcurrentExecutions": 10}}')
    const name = /functions\/(\w+)\/configuration/.exec(call.url)?.[1]
    if (name)
      return call.reply(200, JSON.stringify(deployed(name).properties, ['Environment', 'Variables', 'FIRN_CONFIG']))
    const { Action, LogicalResourceId: id } = Object.fromEntries(new URLSearchParams(String(call.body)))
    if (Action === 'DescribeStacks')
      return call.reply(200, xml(Action, `<Stacks><member><StackStatus>${aws.status}</StackStatus></member></Stacks>`))
    const detail = `<StackResourceDetail><PhysicalResourceId>${id}</PhysicalResourceId></StackResourceDetail>`
    if (deployed(id)) return call.reply(200, xml(Action, detail))
    const error = `<Code>ValidationError</Code><Message>Resource ${id} does not exist for stack Firn</Message>`
    call.reply(400, `<ErrorResponse><Error>${error}</Error></ErrorResponse>`)
  }

  /** Calls the handler as CloudFormation does, and returns its answer. */
  async function send(event, remainingMs = 120_000) {
    const ids = { StackId: STACK_ID, RequestId: 'r', LogicalResourceId: 'Id', PhysicalResourceId: 'p' }
    const context = { getRemainingTimeInMillis: () => remainingMs }
    await handler({ ...ids, ResponseURL: `${server.endpoint}/answer`, ...event }, context)
    const { body, headers } = server.calls.findLast(({ url }) => url === '/answer')
    return { ...JSON.parse(body), bytes: body.length, contentType: headers['content-type'] }
  }
  return { aws, send, dynamoDb: new DynamoDBClient({}) }
}
