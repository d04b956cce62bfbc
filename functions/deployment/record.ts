// Keeps the stack's record in the state table for as long as the stack lives.
import { randomUUID } from 'node:crypto'
import { DeleteItemCommand, type DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb'
import { metCondition } from '../../shared/adapters/dynamodb/table.ts'
import { STACK_RECORD, type StackRecord } from '../../shared/workflow/state/stack-record.ts'

/** The part of the record that the template knows. */
export type DeclaredRecord = Omit<StackRecord, 'deployedMs' | 'concurrencyQuota'>

export interface RecordProperties {
  StateTable: string
  /** A `DeclaredRecord` as JSON, since CloudFormation would turn its numbers into text. */
  Record: string
}

export interface RecordPlace {
  client: DynamoDBClient
  table: string
  /** The resource that wrote the record. A later stack may take the table over. */
  owner: string
}

const Key = { subject: { S: STACK_RECORD.subject }, kind: { S: STACK_RECORD.kind } }

/** Writes the item as `DynamoDbRecordStore` reads it. It has no `expiresAt`, so it never expires. */
export async function writeRecord({ client, table, owner }: RecordPlace, record: StackRecord): Promise<void> {
  const Item = { ...Key, json: { S: JSON.stringify(record) }, revision: { S: randomUUID() }, writtenBy: { S: owner } }
  await client.send(new PutItemCommand({ TableName: table, Item }))
}

/** Removes the record, unless another stack has written its own since. */
export async function removeRecord({ client, table, owner }: RecordPlace): Promise<void> {
  const ours = { ConditionExpression: 'writtenBy = :owner', ExpressionAttributeValues: { ':owner': { S: owner } } }
  await metCondition(client.send(new DeleteItemCommand({ TableName: table, Key, ...ours })))
}
