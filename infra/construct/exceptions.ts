// Where the construct departs from cdk-nag's AwsSolutions rules, and why. An app that runs them needs no list of its own.
import { Stack, Validations } from 'aws-cdk-lib'
import type { IConstruct } from 'constructs'

const REASONS = {
  IAM4: "CDK's own handler for bucket notifications has the managed policy for writing its log.",
  IAM5: 'No action has a wildcard. Resources have one for the files below a prefix, the tables of a catalog and the like.',
  S1: "Access logs would outgrow the tables, and are the owner's choice: pass a bucket that has them, or use CloudTrail.",
  DDB3: 'Locks expire, and state is rebuilt from the tables. A restored copy would bring back leases that have ended.',
  SF1: 'A standard workflow keeps 90 days of history, and every step logs. Log delivery would need a grant on "*".',
  SF2: 'A run\'s history has the time of each step. Tracing would need a grant on "*".',
  L1: 'The handlers are tested on this runtime, and move to a later one with a release of firn.',
}

export function except(scope: IConstruct, ...rules: (keyof typeof REASONS)[]): void {
  for (const rule of rules) Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason: REASONS[rule] })
}

/** Excepts CDK's handler for bucket notifications, which lies at the top of the stack, outside the construct. */
export function exceptNotificationsHandler(scope: IConstruct): void {
  const handler = Stack.of(scope).node.children.find(({ node }) => node.id.startsWith('BucketNotificationsHandler'))
  if (handler) except(handler, 'IAM4')
}
