// Deploys the repository's stack to MiniStack with the real CDK command line.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { GetItemCommand } from '@aws-sdk/client-dynamodb'
import { ListExecutionsCommand, SFNClient } from '@aws-sdk/client-sfn'
import { GetQueueAttributesCommand, SQSClient } from '@aws-sdk/client-sqs'
import { repoRoot, run } from './install.ts'
import { childEnv, region, scratchFolder } from './processes.ts'

const ACCOUNT = '000000000000'
/** CDK would wait an hour for a resource that never answers. */
const CDK_TIMEOUT_MS = 240_000

const bootstrapped = new WeakMap()

/**
 * Returns a function that runs the `cdk` command of the checkout at `root`, passing `context` with `-c`.
 * `file` is the settings file's content, as an object or as text. A failure throws the end of the command's output.
 */
export function cdkOn(ministack, context = {}, { root = repoRoot, file = undefined } = {}) {
  const folder = scratchFolder('cdk')
  const settingsFile = join(folder, 'firn.json')
  if (file) writeFileSync(settingsFile, typeof file === 'string' ? file : JSON.stringify(file))
  const flags = Object.entries({ ...context, ...(file && { settingsFile }) })
  return (...args) =>
    run(
      process.execPath,
      [
        join(root, 'node_modules/aws-cdk/bin/cdk'),
        ...args,
        ...flags.flatMap(([key, value]) => ['-c', `${key}=${value}`]),
        ...['--output', join(folder, 'cdk.out'), '--no-notices', '--no-version-reporting'],
      ],
      {
        cwd: root,
        timeout: CDK_TIMEOUT_MS,
        // CDK's own validation of the template takes seconds, and other tests have it.
        env: childEnv({
          ...ministack.env,
          CDK_HOME: folder,
          CDK_DISABLE_VERSION_CHECK: 'true',
          CDK_VALIDATION: 'false',
        }),
      },
    )
}

/**
 * Deploys the stack, over the one that is there if there is one. It takes the arguments of `cdkOn`.
 * The rules are enabled, as after a first deployment.
 */
export async function deployStack(ministack, context = {}, options = {}) {
  const cdk = cdkOn(ministack, context, options)
  if (!bootstrapped.has(ministack)) bootstrapped.set(ministack, cdk('bootstrap', `aws://${ACCOUNT}/${region}`))
  await bootstrapped.get(ministack)
  const outputsFile = join(scratchFolder('outputs'), 'outputs.json')
  await cdk('deploy', '--require-approval', 'never', '--outputs-file', outputsFile)
  const [outputs] = Object.values(JSON.parse(readFileSync(outputsFile, 'utf8')))

  async function eventBridge(action, input) {
    const response = await fetch(ministack.endpoint, {
      method: 'POST',
      headers: { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': `AWSEvents.${action}` },
      body: JSON.stringify(input),
    })
    if (!response.ok) throw new Error(`EventBridge ${action}: ${await response.text()}`)
    return response.json()
  }

  return {
    outputs,
    destroy: () => cdk('destroy', '--force'),

    /** Enables only the named rules, `write` or `schedule`. With none, nothing triggers the stack. */
    async enableOnly(...triggers) {
      const { Rules } = await eventBridge('ListRules', {})
      for (const { Name, ScheduleExpression } of Rules) {
        const wanted = triggers.includes(ScheduleExpression ? 'schedule' : 'write')
        await eventBridge(wanted ? 'EnableRule' : 'DisableRule', { Name })
      }
    },

    /** Returns what the stack has stored about a table. */
    async stateOf(table) {
      const Key = { subject: { S: table }, kind: { S: 'table' } }
      const { Item } = await ministack.dynamodb.send(new GetItemCommand({ TableName: outputs.StateTable, Key }))
      return JSON.parse(Item?.json.S ?? '{}')
    },

    /** Lists the executions of `db.table`. A small run is none. */
    async executions(table) {
      const command = new ListExecutionsCommand({ stateMachineArn: outputs.StateMachine })
      const { executions } = await new SFNClient(ministack.clientConfig).send(command)
      return executions.filter(({ name }) => name.startsWith(`${table.replaceAll('.', '-')}-`))
    },

    async deadLetterCount() {
      const command = new GetQueueAttributesCommand({ QueueUrl: outputs.DeadLetterQueue, AttributeNames: ['All'] })
      const client = new SQSClient({ ...ministack.clientConfig, useQueueUrlAsEndpoint: false })
      return Number((await client.send(command)).Attributes.ApproximateNumberOfMessages)
    },
  }
}
