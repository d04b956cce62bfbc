// An account that answers the doctor's questions on the wire, as AWS's API models have it. DynamoDB is dynalite.
import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb'
import { onTestFinished } from 'vitest'
import { DynamoDbRecordStore } from '../../../../shared/adapters/workflow/dynamodb-record-store.ts'
import { systemRandom } from '../../../../shared/base/random.ts'
import { VERSION } from '../../../../shared/base/version.ts'
import { STACK_RECORD } from '../../../../shared/workflow/state/stack-record.ts'
import { startDynalite } from '../../../support/dynalite.ts'
import { startFaultServer } from '../../adapters/fault-server.ts'

export const ACCOUNT = '123456789012'
export const STATE_TABLE = 'Firn-FirnStateTable0A1B2C3D-X'
export const arn = (service, resource, region = 'us-east-1') => `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`
export const roleOf = (name) => arn('iam', `role/${name}`, '')
const FUNCTIONS = ['schedule', 'evaluate', 'compact', 'plan', 'rewrite', 'commit', 'housekeep', 'finish']
const byName = (names, make) => Object.fromEntries(names.map((name) => [name, make(name)]))
const queueUrl = (name) => `https://sqs.us-east-1.amazonaws.com/${ACCOUNT}/${name}`
export const policy = (...Statement) => JSON.stringify({ Version: '2012-10-17', Statement })

function healthyAccount() {
  const writeRule = () => ({
    State: 'ENABLED',
    EventPattern: JSON.stringify({ detail: { bucket: { name: ['lake'] } } }),
    Targets: [{ Id: '0', Arn: arn('sqs', 'queue') }],
  })
  return {
    quota: { ConcurrentExecutions: 1000, UnreservedConcurrentExecutions: 1000 },
    bootstrap: '29',
    buckets: byName(['lake', 'work'], () => ({ region: 'us-east-1', events: true })),
    keys: {},
    rules: {
      write: writeRule(),
      burst: writeRule(),
      schedule: { State: 'ENABLED', Targets: [{ Id: '0', Arn: arn('lambda', 'function:schedule') }] },
    },
    queues: {
      queue: {
        QueueArn: arn('sqs', 'queue'),
        DelaySeconds: '60',
        RedrivePolicy: JSON.stringify({ deadLetterTargetArn: arn('sqs', 'dead'), maxReceiveCount: 6 }),
        Policy: policy({
          Effect: 'Allow',
          Principal: { Service: 'events.amazonaws.com' },
          Action: ['sqs:SendMessage'],
        }),
      },
      dead: { ApproximateNumberOfMessages: '0' },
    },
    mappings: [{ UUID: 'm-1', State: 'Enabled', FunctionArn: arn('lambda', 'function:evaluate') }],
    functions: byName(FUNCTIONS, (name) => ({
      Role: roleOf(name),
      State: 'Active',
      MemorySize: 3008,
      Environment: { Variables: name === 'evaluate' ? { FIRN_COMPACT_FUNCTION: 'compact' } : {} },
    })),
    stateMachine: { status: 'ACTIVE' },
    /** Returns the XML of one simulation's result, if it is not "allowed". */
    simulate: (_role, _action, _resource, _context) => undefined,
    /** Returns an error's status, code and message for a call that is to fail. */
    refuse: (_operation, _call) => undefined,
  }
}

function fail(status, code, message = code) {
  throw { status, code, message }
}

function s3(aws, call, url) {
  const bucket = aws.buckets[url.pathname.split('/')[1]] ?? fail(404, 'NoSuchBucket')
  if (call.method === 'HEAD') return call.reply(200, '', { 'x-amz-bucket-region': bucket.region })
  const has = (name) => url.searchParams.has(name)
  const wrap = (tag, inner = '') => call.reply(200, `<${tag}>${inner}</${tag}>`)
  if (has('notification')) return wrap('NotificationConfiguration', bucket.events ? '<EventBridgeConfiguration/>' : '')
  if (has('policy')) return call.reply(200, bucket.policy ?? fail(404, 'NoSuchBucketPolicy'))
  if (has('lifecycle'))
    return wrap('LifecycleConfiguration', bucket.lifecycle ?? fail(404, 'NoSuchLifecycleConfiguration'))
  if (has('list-type')) return wrap('ListBucketResult', '<IsTruncated>false</IsTruncated>')
  if (!has('encryption')) fail(403, 'AccessDenied')
  const how = bucket.key
    ? `<SSEAlgorithm>aws:kms</SSEAlgorithm><KMSMasterKeyID>${bucket.key}</KMSMasterKeyID>`
    : '<SSEAlgorithm>AES256</SSEAlgorithm>'
  const rule = `<Rule><ApplyServerSideEncryptionByDefault>${how}</ApplyServerSideEncryptionByDefault></Rule>`
  return wrap('ServerSideEncryptionConfiguration', rule)
}

function lambda(aws, { pathname }) {
  const [, , resource, name, part] = pathname.split('/').map(decodeURIComponent)
  if (resource === 'account-settings') return { AccountLimit: aws.quota }
  if (resource === 'event-source-mappings') return { EventSourceMappings: aws.mappings }
  if (!name) return { Functions: Object.values(aws.functions) }
  const found = aws.functions[name.split(':')[6]] ?? fail(404, 'ResourceNotFoundException')
  return part === 'concurrency' ? { ReservedConcurrentExecutions: found.reserved } : found
}

function query(aws, form) {
  const action = form.get('Action')
  const valuesOf = (pattern) => [...form].filter(([key]) => pattern.test(key)).map(([, value]) => value)
  const resultOf = (name) => {
    const call = [form.get('PolicySourceArn'), name, form.get('ResourceArns.member.1'), valuesOf(/ContextKeyValues/)]
    return `<member><EvalActionName>${name}</EvalActionName>${aws.simulate(...call) ?? '<EvalDecision>allowed</EvalDecision>'}</member>`
  }
  const inner =
    action === 'GetCallerIdentity'
      ? `<Arn>${arn('sts', 'assumed-role/Admin/jo@example.com', '')}</Arn>`
      : `<IsTruncated>false</IsTruncated><EvaluationResults>${valuesOf(/^ActionNames/)
          .map(resultOf)
          .join('')}</EvaluationResults>`
  return `<${action}Response><${action}Result>${inner}</${action}Result></${action}Response>`
}

const JSON_CALLS = {
  GetParameter: (aws) => ({ Parameter: { Value: aws.bootstrap ?? fail(400, 'ParameterNotFound') } }),
  DescribeKey: (aws, { KeyId }) => ({ KeyMetadata: aws.keys[KeyId] ?? fail(400, 'NotFoundException') }),
  GetKeyPolicy: (aws, { KeyId }) => ({ Policy: aws.keys[KeyId].Policy }),
  DescribeRule: (aws, { Name }) => aws.rules[Name] ?? fail(400, 'ResourceNotFoundException'),
  ListTargetsByRule: (aws, { Rule }) => ({ Targets: aws.rules[Rule].Targets }),
  GetQueueUrl: (aws, { QueueName }) => ({
    QueueUrl: aws.queues[QueueName] ? queueUrl(QueueName) : fail(400, 'QueueDoesNotExist'),
  }),
  GetQueueAttributes: (aws, { QueueUrl }) => ({
    Attributes: aws.queues[QueueUrl.split('/').at(-1)] ?? fail(400, 'QueueDoesNotExist'),
  }),
  DescribeStateMachine: (aws) => aws.stateMachine ?? fail(400, 'StateMachineDoesNotExist'),
}

function serve(aws, call) {
  const url = new URL(call.url, 'http://aws')
  const service = call.headers.authorization.split('/')[3]
  const form = new URLSearchParams(String(call.body))
  const isQuery = service === 'sts' || service === 'iam'
  try {
    const refusal = aws.refuse(`${service}:${(isQuery ? form.get('Action') : call.operation) ?? call.url}`, call)
    if (refusal) fail(...refusal)
    if (service === 'dynamodb') return call.pass()
    if (service === 's3') return s3(aws, call, url)
    if (isQuery) return call.reply(200, query(aws, form))
    const reply = service === 'lambda' ? lambda(aws, url) : JSON_CALLS[call.operation](aws, JSON.parse(call.body))
    call.reply(200, JSON.stringify(reply))
  } catch ({ status = 400, code, message }) {
    const xml = `<Error><Code>${code}</Code><Message>${message.replaceAll('&', '&amp;')}</Message></Error>`
    if (service === 's3') return call.reply(status, call.method === 'HEAD' ? '' : xml)
    if (isQuery) return call.reply(status, `<ErrorResponse>${xml}</ErrorResponse>`)
    call.reply(status, JSON.stringify({ __type: code, message }), { 'x-amzn-errortype': code })
  }
}

export async function startFakeAws() {
  const database = await startDynalite()
  const server = await startFaultServer(database.endpoint)
  onTestFinished(() => Promise.all([server.stop(), database.stop()]))
  const client = new DynamoDBClient({ endpoint: database.endpoint })
  const createTable = (TableName, ...keys) =>
    client.send(
      new CreateTableCommand({
        TableName,
        BillingMode: 'PAY_PER_REQUEST',
        AttributeDefinitions: keys.map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
        KeySchema: keys.map((AttributeName, i) => ({ AttributeName, KeyType: i === 0 ? 'HASH' : 'RANGE' })),
      }),
    )
  const records = new DynamoDbRecordStore(client, STATE_TABLE, systemRandom)
  const aws = {
    ...healthyAccount(),
    server,
    records,
    env: { AWS_ENDPOINT_URL: server.endpoint, AWS_ENDPOINT_URL_DYNAMODB: server.endpoint },
    stack: {
      version: 1,
      release: VERSION,
      deployment: {
        scope: { warehouse: 's3://lake/wh', pathBased: false, include: ['*'], exclude: [] },
        settings: {},
        workFolder: 's3://work/runs',
      },
      catalog: { type: 'dynamodb', table: 'catalog', lockTable: 'locks' },
      queueUrl: queueUrl('queue'),
      stateMachineArn: arn('states', 'stateMachine:runs'),
      functions: byName(FUNCTIONS, (name) => arn('lambda', `function:${name}`)),
      eventRules: byName(['write', 'burst', 'schedule'], (name) => name),
      maxConcurrency: 4,
      concurrencyQuota: 1000,
    },
    /** Tables that `deploy` leaves out. */
    lostTables: [],
    /** Creates the stack's tables, and stores `stack` if there is one. */
    async deploy() {
      const keys = { [STATE_TABLE]: ['subject', 'kind'], catalog: ['identifier', 'namespace'], locks: ['entityId'] }
      for (const name of Object.keys(keys).filter((each) => !aws.lostTables.includes(each))) {
        await createTable(name, ...keys[name])
        await waitUntilTableExists({ client, minDelay: 0.01, maxDelay: 0.1, maxWaitTime: 30 }, { TableName: name })
      }
      if (aws.stack) await records.put(STACK_RECORD, aws.stack, { keepUntilMs: Date.now() + 1e9 })
    },
  }
  server.handle = (call) => serve(aws, call)
  return aws
}
