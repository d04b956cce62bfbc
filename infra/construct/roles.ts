import { Stack } from 'aws-cdk-lib'
import { Effect, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import type { ILogGroup } from 'aws-cdk-lib/aws-logs'
import type { Construct } from 'constructs'
import { except } from './exceptions.ts'

/** Lambda itself makes these calls, with the function's role, and accepts no narrower resource than `*`. */
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
]

/** Creates a function's role without Lambda's managed policies, which let a function write to every log in the account. */
export function createFunctionRole(scope: Construct, id: string, logGroup: ILogGroup, isInVpc: boolean): Role {
  const role = new Role(scope, `${id}ServiceRole`, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') })
  except(role, 'IAM5')
  role.addToPolicy(
    new PolicyStatement({ actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [logGroup.logGroupArn] }),
  )
  if (isInVpc) {
    const network = { actions: NETWORK_ACTIONS, resources: ['*'] }
    const fromOwnCode = { 'lambda:SourceFunctionArn': `arn:${Stack.of(scope).partition}:lambda:*:*:function:*` }
    role.addToPolicy(new PolicyStatement(network))
    role.addToPolicy(new PolicyStatement({ ...network, effect: Effect.DENY, conditions: { ArnLike: fromOwnCode } }))
  }
  return role
}
