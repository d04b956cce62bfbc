// The resource that writes the stack's record, from which the commands learn what is deployed.
import { CustomResource, Stack } from 'aws-cdk-lib'
import type { ITable } from 'aws-cdk-lib/aws-dynamodb'
import { Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam'
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda'
import type { Construct } from 'constructs'
import type { DeclaredRecord, RecordProperties } from '../../functions/deployment/record.ts'
import { RECORD_TYPE } from '../../functions/deployment/resources.ts'
import { STACK_RECORD } from '../../shared/workflow/state/stack-record.ts'
import { except } from './exceptions.ts'
import { RESOURCE_TIMEOUT } from './functions.ts'
import { keyStatements } from './grants.ts'

/** The context whose value tells one deployment from the next. Without it, the record is written only when it changes. */
export const DEPLOYMENT_KEY = 'firn:deployment'

export function createRecord(
  scope: Construct,
  { deploy, stateTable, keyArns }: { deploy: LambdaFunction; stateTable: ITable; keyArns: string[] },
  record: DeclaredRecord,
): void {
  const stack = Stack.of(scope)
  const onlyTheRecord = { 'dynamodb:LeadingKeys': [STACK_RECORD.subject] }
  const statements = [
    new PolicyStatement({
      actions: ['dynamodb:PutItem'],
      resources: [stateTable.tableArn],
      conditions: { 'ForAllValues:StringEquals': onlyTheRecord },
    }),
    // After a change of state table, the record is removed from one that the template no longer names.
    new PolicyStatement({
      actions: ['dynamodb:DeleteItem'],
      resources: [stack.formatArn({ service: 'dynamodb', resource: 'table/*' })],
      conditions: {
        'ForAllValues:StringEquals': { ...onlyTheRecord, 'dynamodb:Attributes': ['subject', 'kind', 'writtenBy'] },
      },
    }),
    ...keyStatements(['dynamodb:PutItem'], keyArns),
  ]
  // Apart from the role's own policy, so that the function itself does not depend on the table.
  const policy = new Policy(scope, 'RecordPolicy', { statements, roles: deploy.role && [deploy.role] })
  except(policy, 'IAM5')
  const properties: RecordProperties = { StateTable: stateTable.tableName, Record: stack.toJsonString(record) }
  new CustomResource(scope, 'Record', {
    resourceType: RECORD_TYPE,
    serviceToken: deploy.functionArn,
    serviceTimeout: RESOURCE_TIMEOUT,
    properties: { ...properties, Deployment: scope.node.tryGetContext(DEPLOYMENT_KEY) },
  }).node.addDependency(policy)
}
