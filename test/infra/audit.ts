// Compares the permissions that the functions needed with those that the template grants.
import { basename } from 'node:path'
import type { ResourcesOfType } from '../../infra/local/template.ts'
import { matchesPattern } from '../../shared/workflow/scope.ts'
import type { Need } from './relay.ts'

const lastPart = (arn) => arn.replace(/^arn:AWS::Partition:\w+:(AWS::Region)?:(AWS::AccountId)?:/, '')
const textOf = ({ who, action, resource, via }: Need) =>
  [who, action, resource.replace(/^Firn(\w+)[0-9A-F]{8}/, '$1'), ...(via ? ['via', via] : [])].join(' ')

/** Returns the policies of each handler's role, by the handler's name. CDK moves part of a large one into managed ones. */
export function policiesOf(resources: ResourcesOfType) {
  const policies = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'].flatMap((type) => resources(type))
  const handlers = resources('AWS::Lambda::Function').filter(({ assetPath }) => assetPath)
  return Object.fromEntries(
    handlers.map(({ assetPath, properties: { Role } }) => [
      basename(assetPath),
      policies.flatMap(({ properties }) => (properties.Roles.includes(Role) ? properties.PolicyDocument : [])),
    ]),
  )
}

/** One for each function of the workflow, action and resource. A function has whatever its role's policies say. */
export function grantsOf(resources: ResourcesOfType): Need[] {
  const { deploy: _, ...policies } = policiesOf(resources)
  return Object.entries(policies).flatMap(([who, documents]) =>
    documents
      .flatMap(({ Statement }) => Statement)
      .flatMap(({ Action, Resource, Condition }) => {
        const via = Condition?.StringLike['kms:ViaService'].split('.')[0]
        return [Action]
          .flat()
          .flatMap((action) => [Resource].flat().map((arn) => ({ who, action, resource: lastPart(arn), via })))
      }),
  )
}

/** What S3 and DynamoDB ask of KMS, if everything is under this key. */
export function withKey(needs: Need[], key: string): Need[] {
  return needs.flatMap((need) => {
    const via = need.action.split(':')[0]
    const also = (action) => [need, { ...need, action, resource: key, via }]
    if (need.action === 's3:PutObject') return also('kms:GenerateDataKey')
    return need.action === 's3:GetObject' || via === 'dynamodb' ? also('kms:Decrypt') : [need]
  })
}

const covers = (grant: Need, need: Need) =>
  grant.who === need.who &&
  grant.action === need.action &&
  grant.via === need.via &&
  matchesPattern(grant.resource, need.resource)

export function audit(grants: Need[], needs: Need[]) {
  const gaps = needs.filter((need) => !need.potential && !grants.some((grant) => covers(grant, need)))
  const unused = grants.filter((grant) => !needs.some((need) => covers(grant, need)))
  return { gaps: [...new Set(gaps.map(textOf))], unused: unused.map(textOf) }
}
