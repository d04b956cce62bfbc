import { createRequire } from 'node:module'
import { App, type AppProps, CfnOutput, Stack } from 'aws-cdk-lib'
import type { FirnCatalog } from './construct/catalog.ts'
import { Firn } from './construct/firn.ts'
import { OPTIONS_KEY } from './construct/guard.ts'
import { propsFrom } from './context.ts'
import { AppOptions } from './options.ts'

/** Creates an app with the feature flags that `cdk init` sets, so that the construct behaves as in a new app. */
export function createApp({ context, ...props }: AppProps = {}): App {
  const flags = createRequire(import.meta.url)('aws-cdk-lib/recommended-feature-flags.json')
  return new App({ ...props, context: { ...flags, ...context } })
}

/** Creates the repository's own stack: one `Firn`, configured by the settings file's options and by context. */
export function createStack(app: App, file: Record<string, unknown> = {}): Stack {
  const options = new AppOptions(app.node.getAllContext(), file)
  const stack = new Stack(app, 'Firn', {
    stackName: options.read('stackName', (name) => name),
    description: 'firn: maintenance for Apache Iceberg tables',
  })
  stack.node.setContext(OPTIONS_KEY, options.given)
  const props = propsFrom(stack, options)
  const firn = new Firn(stack, 'Firn', props)

  const output = (id: string, description: string, value: string) => new CfnOutput(stack, id, { description, value })
  const properties = Object.entries(writerProperties(firn, props.catalog)).map(([name, value]) => `${name}=${value}`)
  output('WriterProperties', 'The catalog properties to give Spark or Flink', properties.join(' '))
  output('Warehouse', 'Where the tables are', firn.warehouse)
  output('Bucket', 'Kept when the stack is deleted', firn.bucket.bucketName)
  if (firn.catalogTable) output('CatalogTable', 'Kept when the stack is deleted', firn.catalogTable.tableName)
  output('LockTable', 'Kept when the stack is deleted', firn.lockTable.tableName)
  output('StateTable', 'Kept when the stack is deleted', firn.stateTable.tableName)
  output('StateMachine', 'Each run of a table is one execution', firn.stateMachine.stateMachineArn)
  output('DeadLetterQueue', 'Evaluations that kept failing', firn.deadLetterQueue.queueUrl)
  if (firn.dashboard) output('Dashboard', 'Its name in CloudWatch', firn.dashboard.dashboardName)
  const [securityGroup] = firn.connections?.securityGroups ?? []
  if (securityGroup) output('SecurityGroup', "Let it reach the catalog's port", securityGroup.securityGroupId)
  return stack
}

function writerProperties(
  { warehouse, catalogTable, lockTable }: Firn,
  catalog: FirnCatalog | undefined,
): Record<string, string> {
  if (catalog?.type === 'rest')
    return { type: 'rest', uri: catalog.uri, ...(catalog.warehouse && { warehouse: catalog.warehouse }) }
  if (catalog?.type === 'hive') return { type: 'hive', uri: catalog.uri, warehouse }
  if (catalog?.type === 'glue') {
    return {
      'catalog-impl': 'org.apache.iceberg.aws.glue.GlueCatalog',
      ...(catalog.catalogId && { 'glue.id': catalog.catalogId }),
      warehouse,
    }
  }
  if (catalogTable) {
    return {
      'catalog-impl': 'org.apache.iceberg.aws.dynamodb.DynamoDbCatalog',
      'dynamodb.table-name': catalogTable.tableName,
      warehouse,
    }
  }
  return {
    'catalog-impl': 'org.apache.iceberg.hadoop.HadoopCatalog',
    'lock-impl': 'org.apache.iceberg.aws.dynamodb.DynamoDbLockManager',
    'lock.table': lockTable.tableName,
    warehouse,
  }
}
