import {
  CreateTableCommand,
  type CreateTableInput,
  DynamoDBClient,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb'
import type { ResourcesOfType } from './template.ts'

/** Creates the template's DynamoDB tables, whose properties are spelled as the API spells them. */
export async function createTables(resources: ResourcesOfType): Promise<void> {
  const client = new DynamoDBClient({})
  for (const { id: TableName, properties } of resources<CreateTableInput>('AWS::DynamoDB::Table')) {
    await client.send(new CreateTableCommand({ ...properties, TableName }))
    await waitUntilTableExists({ client, minDelay: 0.02, maxDelay: 0.1, maxWaitTime: 20 }, { TableName })
  }
  client.destroy()
}
