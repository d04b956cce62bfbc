// Has iam-simulate, which knows each action's resources and condition keys from AWS's reference, judge the recorded calls.
import { policiesOf } from '../../infra/audit.ts'
import type { Need } from '../../infra/relay.ts'
import { requirePeer } from './install.ts'

const ACCOUNT = '123456789012'
export const STACK_ID = `arn:aws:cloudformation:us-east-1:${ACCOUNT}:stack/Firn/1`
const PSEUDO = { Partition: 'aws', Region: 'us-east-1', AccountId: ACCOUNT, StackId: STACK_ID }
const KINDS = { dynamodb: 'table/', states: 'stateMachine:', lambda: 'function:', logs: 'log-group:' }

/** No one may use a key unless its own policy says so. This one leaves that to the account's IAM policies. */
const DEFAULT_KEY_POLICY = {
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Principal: { AWS: `arn:aws:iam::${ACCOUNT}:root` }, Action: 'kms:*', Resource: '*' }],
}

/** The local stack puts a logical id in place of an ARN, and the relay records only an ARN's last part. */
function arnOf(action, name) {
  const [service] = action.split(':')
  if (name === '*' || name.startsWith('arn:')) return name
  if (service === 's3') return `arn:aws:s3:::${name}`
  return `arn:aws:${service}:${PSEUDO.Region}:${ACCOUNT}:${KINDS[service] ?? ''}${name}`
}

function withArns({ Statement, ...document }) {
  const statements = Statement.flatMap(({ Action, Resource, ...rest }) =>
    [Action]
      .flat()
      .map((each) => ({ ...rest, Action: each, Resource: [Resource].flat().map((name) => arnOf(each, name)) })),
  )
  return { ...document, Statement: statements }
}

/** Returns the calls that the template's policies do not allow. */
export async function deniedOf(resources, needs: Need[]): Promise<string[]> {
  const { runSimulation } = await requirePeer('@cloud-copilot/iam-simulate')
  const policies = JSON.parse(JSON.stringify(policiesOf(resources)).replace(/AWS::(\w+)/g, (_, key) => PSEUDO[key]))
  const made = needs.filter(({ potential }) => !potential)
  // Files whose names differ only in their ids and numbers get the same verdict.
  const kinds = new Map(made.map((need) => [JSON.stringify(need).replace(/[\da-f-]{8,}|\d+/g, '#'), need]))
  const denied = []
  for (const { who, action, resource, via, context = {} } of kinds.values()) {
    const arn = arnOf(action, resource).replace('??????', 'a1B2c3')
    const { overallResult, errors } = await runSimulation(
      {
        request: {
          principal: `arn:aws:iam::${ACCOUNT}:role/${who}`,
          action,
          resource: { resource: arn, accountId: ACCOUNT },
          // A service calls KMS in the region of the key.
          contextVariables: via ? { 'kms:ViaService': `${via}.${arn.split(':')[3]}.amazonaws.com` } : context,
        },
        identityPolicies: policies[who].map((document, i) => ({ name: String(i), policy: withArns(document) })),
        resourcePolicy: action.startsWith('kms:') ? DEFAULT_KEY_POLICY : undefined,
        serviceControlPolicies: [],
        resourceControlPolicies: [],
      },
      {},
    )
    if (overallResult !== 'Allowed') denied.push(`${who} ${action} ${arn}${errors ? ` ${JSON.stringify(errors)}` : ''}`)
  }
  return denied
}
