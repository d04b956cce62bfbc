// Stops a deployment that would change what the stack manages, unless that is confirmed. Everything else waits for it.
// It compares with the running functions' configuration, which every release has, and a failed deployment leaves as it was.
import {
  type CloudFormationClient,
  DescribeStackResourceCommand,
  DescribeStacksCommand,
} from '@aws-sdk/client-cloudformation'
import { GetFunctionConfigurationCommand, type LambdaClient } from '@aws-sdk/client-lambda'
import type { CloudFormationCustomResourceEvent as ResourceEvent } from 'aws-lambda'
import { FirnError, messageOf } from '../../shared/base/errors.ts'
import { parseConfig } from '../support/config-text.ts'
import { log } from '../support/log.ts'
import {
  confirmationOf,
  describeRefusal,
  type GivenOptions,
  type Managed,
  managedBy,
  movesBetween,
  omissions,
} from './changes.ts'
import { onceAllowed } from './once-allowed.ts'

export interface GuardProperties {
  /** A `Wanted` as JSON. */
  Wanted: string
  Confirmation?: string
}

export interface Wanted extends Omit<Managed, 'choices'> {
  /** The names of the choices that are given, even if as their defaults. */
  named: string[]
  options: GivenOptions
  /** The logical id of a function that has the configuration. */
  configured: string
  /** The logical id of each bucket and table that the template creates, by the text that stands for its name above. */
  created: Record<string, string>
}

interface Clients {
  cloudFormation: CloudFormationClient
  lambda: LambdaClient
}

export async function guard(clients: Clients, event: ResourceEvent): Promise<void> {
  if (event.RequestType === 'Delete') return
  const { Wanted, Confirmation } = event.ResourceProperties as unknown as GuardProperties
  let subject: string[] | undefined
  const changes = await onceAllowed(() => changesOf(clients, event)).catch((error) => {
    subject = [Wanted]
    return [`what the stack manages now is unknown, so anything may change: ${messageOf(error)}`]
  })
  if (changes.length === 0) return
  const confirmation = confirmationOf(event.StackId, subject ?? changes)
  log('info', 'changes', { changes, confirmed: Confirmation === confirmation })
  if (Confirmation === confirmation) return
  // A rollback looks like the opposite change, and refusing it would leave the stack stuck.
  if (event.RequestType === 'Update' && (await isRollingBack(clients, event.StackId))) return
  throw new FirnError(describeRefusal(changes, confirmation))
}

async function changesOf({ cloudFormation, lambda }: Clients, event: ResourceEvent): Promise<string[]> {
  const wantedIn = (properties: object): Wanted => JSON.parse((properties as GuardProperties).Wanted)
  const declared = wantedIn(event.ResourceProperties)
  const FunctionName = await nameInStack(cloudFormation, event.StackId, declared.configured)
  if (!FunctionName) return []
  const { Environment } = await lambda.send(new GetFunctionConfigurationCommand({ FunctionName }))
  const config = Environment?.Variables?.FIRN_CONFIG
  if (!config) throw new FirnError(`${FunctionName} shows no FIRN_CONFIG`)
  const live = managedBy(parseConfig(config))

  let json = JSON.stringify(declared)
  for (const [standIn, logicalId] of Object.entries(declared.created)) {
    json = json.replaceAll(standIn, (await nameInStack(cloudFormation, event.StackId, logicalId)) ?? standIn)
  }
  const wanted: Wanted = JSON.parse(json)
  const last = event.RequestType === 'Update' ? wantedIn(event.OldResourceProperties).options : undefined
  return [...movesBetween(live, wanted), ...omissions(live, wanted, last)]
}

/** Returns a resource's own name, or undefined if the stack does not have it yet. */
async function nameInStack(client: CloudFormationClient, StackName: string, LogicalResourceId: string) {
  try {
    const reply = await client.send(new DescribeStackResourceCommand({ StackName, LogicalResourceId }))
    const { ResourceStatus, PhysicalResourceId } = reply.StackResourceDetail ?? {}
    return ResourceStatus?.startsWith('DELETE') ? undefined : PhysicalResourceId || undefined
  } catch (error) {
    if (/does not exist/.test(messageOf(error))) return undefined
    throw error
  }
}

async function isRollingBack({ cloudFormation }: Clients, StackName: string): Promise<boolean> {
  const { Stacks = [] } = await cloudFormation.send(new DescribeStacksCommand({ StackName }))
  return Stacks[0]?.StackStatus === 'UPDATE_ROLLBACK_IN_PROGRESS'
}
