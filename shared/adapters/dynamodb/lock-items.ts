import { DeleteItemCommand, type DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb'
import type { Clock } from '../../base/clock.ts'
import {
  createDynamoDbClient,
  createTable,
  dynamoDbError,
  metCondition,
  type TableOptions,
  type TableSchema,
} from './table.ts'

export interface Holder {
  ownerId: string
  /** Changes with every heartbeat. It is the only sign of life: the item holds no time. */
  version: string
  leaseMs: number
}

const SCHEMA: TableSchema = {
  KeySchema: [{ AttributeName: 'entityId', KeyType: 'HASH' }],
  AttributeDefinitions: [{ AttributeName: 'entityId', AttributeType: 'S' }],
}

/** The items of a lock table, laid out as Iceberg's `DynamoDbLockManager` has them. */
export class LockItems {
  readonly #client: DynamoDBClient
  readonly #table: string

  constructor(options: TableOptions) {
    this.#client = createDynamoDbClient(options)
    this.#table = options.table
  }

  createTable(clock: Clock): Promise<void> {
    return createTable(this.#client, this.#table, SCHEMA, clock)
  }

  async holderOf(id: string): Promise<Holder | undefined> {
    try {
      const input = { TableName: this.#table, Key: { entityId: { S: id } }, ConsistentRead: true }
      const { Item: item } = await this.#client.send(new GetItemCommand(input))
      if (!item) return undefined
      return {
        ownerId: item.ownerId?.S ?? '',
        version: item.version?.S ?? '',
        leaseMs: Number(item.leaseDurationMs?.N),
      }
    } catch (error) {
      throw dynamoDbError(this.#table, 'GetItem', error)
    }
  }

  /** Takes the lock if it is free, or `dead` has still not renewed it, or an attempt whose reply was lost got it. */
  take(id: string, holder: Holder, dead: Holder | undefined): Promise<boolean> {
    const condition = 'attribute_not_exists(entityId) OR ownerId = :owner'
    if (!dead) return this.#put(id, holder, condition)
    return this.#put(id, holder, `${condition} OR version = :dead`, { ':dead': { S: dead.version } })
  }

  renew(id: string, holder: Holder): Promise<boolean> {
    return this.#put(id, holder, 'ownerId = :owner')
  }

  async remove(id: string, ownerId: string): Promise<void> {
    await this.#client.send(
      new DeleteItemCommand({
        TableName: this.#table,
        Key: { entityId: { S: id } },
        ConditionExpression: 'ownerId = :owner',
        ExpressionAttributeValues: { ':owner': { S: ownerId } },
      }),
    )
  }

  async #put(id: string, holder: Holder, condition: string, values: Record<string, { S: string }> = {}) {
    const command = new PutItemCommand({
      TableName: this.#table,
      Item: {
        entityId: { S: id },
        ownerId: { S: holder.ownerId },
        version: { S: holder.version },
        leaseDurationMs: { N: String(holder.leaseMs) },
      },
      ConditionExpression: condition,
      ExpressionAttributeValues: { ':owner': { S: holder.ownerId }, ...values },
    })
    return metCondition(this.#client.send(command)).catch((error) => {
      throw dynamoDbError(this.#table, 'PutItem', error)
    })
  }
}
