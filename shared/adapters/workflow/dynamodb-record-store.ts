import {
  type AttributeValue,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  paginateScan,
} from '@aws-sdk/client-dynamodb'
import { FirnError } from '../../base/errors.ts'
import type { Random } from '../../base/random.ts'
import type { ListableRecords, RecordKey, StoredRecord } from '../../base/record-store.ts'
import { metCondition } from '../dynamodb/table.ts'

/** Items are keyed by `subject` and `kind`, and hold `json`, `revision` and the time-to-live attribute `expiresAt`. */
export class DynamoDbRecordStore implements ListableRecords {
  readonly #client: DynamoDBClient
  readonly #table: string
  readonly #random: Random

  constructor(client: DynamoDBClient, table: string, random: Random) {
    this.#client = client
    this.#table = table
    this.#random = random
  }

  async get(key: RecordKey): Promise<StoredRecord | undefined> {
    const { Item } = await this.#client.send(
      new GetItemCommand({ TableName: this.#table, Key: attributesOf(key), ConsistentRead: true }),
    )
    if (!Item) return undefined
    const json = Item.json?.S
    const revision = Item.revision?.S
    if (json === undefined || revision === undefined) {
      throw new FirnError(`${this.#table}: the ${key.kind} item of ${key.subject} is not one of firn's. Delete it.`)
    }
    return { value: JSON.parse(json), revision }
  }

  /** Scans the whole table, so it is for the commands and the schedule, and not for a table's evaluation. */
  async list(kind: string): Promise<{ subject: string; value: unknown }[]> {
    const found = []
    for await (const { Items = [] } of paginateScan(
      { client: this.#client },
      { TableName: this.#table, ConsistentRead: true },
    )) {
      for (const item of Items) {
        const [subject, json] = [item.subject?.S, item.json?.S]
        if (subject === undefined) throw new FirnError(`${this.#table} is not a state table of firn's.`)
        if (item.kind?.S === kind && json !== undefined) found.push({ subject, value: JSON.parse(json) })
      }
    }
    return found
  }

  put(key: RecordKey, value: unknown, options: { revision: string | undefined; keepUntilMs: number }) {
    const Item = {
      ...attributesOf(key),
      json: { S: JSON.stringify(value) },
      revision: { S: this.#random.uuid() },
      expiresAt: { N: String(Math.ceil(options.keepUntilMs / 1000)) },
    }
    return metCondition(
      this.#client.send(new PutItemCommand({ TableName: this.#table, Item, ...stillAt(options.revision) })),
    )
  }

  delete(key: RecordKey, revision: string): Promise<boolean> {
    return metCondition(
      this.#client.send(
        new DeleteItemCommand({ TableName: this.#table, Key: attributesOf(key), ...stillAt(revision) }),
      ),
    )
  }
}

function attributesOf({ subject, kind }: RecordKey): Record<string, AttributeValue> {
  return { subject: { S: subject }, kind: { S: kind } }
}

function stillAt(revision: string | undefined) {
  const ExpressionAttributeNames = { '#revision': 'revision' }
  if (revision === undefined)
    return { ConditionExpression: 'attribute_not_exists(#revision)', ExpressionAttributeNames }
  return {
    ConditionExpression: '#revision = :revision',
    ExpressionAttributeNames,
    ExpressionAttributeValues: { ':revision': { S: revision } },
  }
}
