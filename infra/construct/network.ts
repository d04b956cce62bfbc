import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2'
import type { FunctionProps } from 'aws-cdk-lib/aws-lambda'
import type { Construct } from 'constructs'
import type { ResolvedProps } from './props.ts'

export type Placement = Pick<FunctionProps, 'vpc' | 'vpcSubnets' | 'securityGroups'>

/** Places the functions in the VPC. They share their security groups, so that one rule lets them all reach the catalog. */
export function createNetwork(
  scope: Construct,
  { vpc, vpcSubnets, securityGroups }: ResolvedProps,
): { placement: Placement; connections: Connections | undefined } {
  if (!vpc) {
    if (vpcSubnets || securityGroups) throw new Error('vpcSubnets and securityGroups have no use without vpc.')
    return { placement: {}, connections: undefined }
  }
  const groups = securityGroups?.length
    ? [...securityGroups]
    : [new SecurityGroup(scope, 'SecurityGroup', { vpc, description: 'The functions of firn' })]
  return {
    placement: { vpc, vpcSubnets, securityGroups: groups },
    connections: new Connections({ securityGroups: groups }),
  }
}
