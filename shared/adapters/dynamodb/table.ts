import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DescribeTableCommand,
  DynamoDBClient,
  paginateListTables,
} from '@aws-sdk/client-dynamodb'
import type { Clock } from '../../base/clock.ts'
import { FirnError } from '../../base/errors.ts'
import { type Connection, clientConfig } from '../aws/client-config.ts'
import { errorName, explainFailure } from '../aws/failures.ts'

export interface TableOptions extends Connection {
  table: string
}

export type TableSchema = Omit<CreateTableCommandInput, 'TableName' | 'BillingMode'>

const IDLE_TIMEOUT_MS = 5000
const CREATION_TIMEOUT_MS = 120_000
const CREATION_POLL_MS = 250

export const isConditionFailure = (error: unknown): boolean => errorName(error) === 'ConditionalCheckFailedException'
export const isMissingTable = (error: unknown): boolean => errorName(error) === 'ResourceNotFoundException'

/** Awaits a conditional write, and tells whether its condition held. */
export async function metCondition(write: Promise<unknown>): Promise<boolean> {
  try {
    await write
    return true
  } catch (error) {
    if (isConditionFailure(error)) return false
    throw error
  }
}

export function createDynamoDbClient(connection: Connection, overrides: { maxAttempts?: number } = {}): DynamoDBClient {
  return new DynamoDBClient({ ...clientConfig(connection, IDLE_TIMEOUT_MS), ...overrides })
}

/** Explains a failure. `action` is the DynamoDB call that failed, such as `GetItem`. */
export function dynamoDbError(table: string, action: string, cause: unknown): FirnError {
  if (cause instanceof FirnError) return cause
  return new FirnError(`DynamoDB table ${table}: ${problemOf(action, cause)}`, { cause })
}

export async function listTableNames(connection: Connection): Promise<string[]> {
  const names: string[] = []
  try {
    for await (const { TableNames = [] } of paginateListTables({ client: createDynamoDbClient(connection) }, {})) {
      names.push(...TableNames)
    }
  } catch (cause) {
    throw new FirnError(explainFailure(cause, 'DynamoDB', 'dynamodb:ListTables'), { cause })
  }
  return names
}

function problemOf(action: string, error: unknown): string {
  if (isMissingTable(error)) return 'it does not exist; check its name and the region (AWS_REGION)'
  const problem = explainFailure(error, 'DynamoDB', `dynamodb:${action}`)
  return errorName(error) === 'ValidationException' ? `${problem}; check that it is the right table` : problem
}

/** Creates the table, pay-per-request, unless another writer just has, and waits until it can be used. */
export async function createTable(client: DynamoDBClient, table: string, schema: TableSchema, clock: Clock) {
  try {
    await client.send(new CreateTableCommand({ ...schema, TableName: table, BillingMode: 'PAY_PER_REQUEST' }))
  } catch (error) {
    if (errorName(error) !== 'ResourceInUseException') throw dynamoDbError(table, 'CreateTable', error)
  }
  const deadline = clock.now() + CREATION_TIMEOUT_MS
  while (clock.now() < deadline) {
    try {
      const { Table } = await client.send(new DescribeTableCommand({ TableName: table }))
      if (Table?.TableStatus === 'ACTIVE') return
    } catch (error) {
      // A new table can take a moment to show.
      if (!isMissingTable(error)) throw dynamoDbError(table, 'DescribeTable', error)
    }
    await clock.sleep(CREATION_POLL_MS)
  }
  throw new FirnError(`DynamoDB table ${table}: it is still being created; try again in a minute`)
}
