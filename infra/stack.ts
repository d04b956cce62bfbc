import { type App, CfnOutput, Stack } from 'aws-cdk-lib'
import { Firn } from './construct/firn.ts'
import { propsFromContext } from './context.ts'

/** The repository's own stack: one `Firn`, configured by context. */
export function createStack(app: App): Stack {
  const stack = new Stack(app, 'Firn', {
    stackName: app.node.tryGetContext('stackName'),
    description: 'firn: maintenance for Apache Iceberg tables',
  })
  const firn = new Firn(stack, 'Firn', propsFromContext(stack))

  const output = (id: string, description: string, value: string) => new CfnOutput(stack, id, { description, value })
  const properties = Object.entries(writerProperties(firn)).map(([name, value]) => `${name}=${value}`)
  output('WriterProperties', 'The catalog properties to give Spark or Flink', properties.join(' '))
  output('Warehouse', 'Where the tables are', firn.warehouse)
  output('Bucket', 'Kept when the stack is deleted', firn.bucket.bucketName)
  if (firn.catalogTable) output('CatalogTable', 'Kept when the stack is deleted', firn.catalogTable.tableName)
  output('LockTable', 'Kept when the stack is deleted', firn.lockTable.tableName)
  output('StateTable', 'Kept when the stack is deleted', firn.stateTable.tableName)
  output('StateMachine', 'Each run of a table is one execution', firn.stateMachine.stateMachineArn)
  output('DeadLetterQueue', 'Looks that kept failing', firn.deadLetterQueue.queueUrl)
  return stack
}

function writerProperties({ warehouse, catalogTable, lockTable }: Firn): Record<string, string> {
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
