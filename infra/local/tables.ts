import {
  CreateTableCommand,
  type CreateTableInput,
  DynamoDBClient,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb'
import { type RecordProperties, writeRecord } from '../../functions/deployment/record.ts'
import { RECORD_TYPE } from '../../functions/deployment/resources.ts'
import type { FunctionConfig } from '../../functions/support/config.ts'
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

/** Writes the record that the template declares, with the locations that the local functions have. */
export async function writeStackRecord(
  resources: ResourcesOfType,
  { deployment, catalog }: FunctionConfig,
  concurrencyQuota: number,
): Promise<void> {
  const [{ id: owner, properties }] = resources<RecordProperties>(RECORD_TYPE)
  const record = { ...JSON.parse(properties.Record), deployment, catalog, deployedMs: Date.now(), concurrencyQuota }
  const client = new DynamoDBClient({})
  await writeRecord({ client, table: properties.StateTable, owner }, record)
  client.destroy()
}
