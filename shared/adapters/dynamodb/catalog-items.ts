import {
  type AttributeValue,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  paginateScan,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb'
import type { TableListing } from '../../base/catalog.ts'
import { FirnError, TableNotFoundError, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import type { Pointer } from '../pointers/pointers.ts'
import { splitName } from '../table-name.ts'
import {
  createDynamoDbClient,
  createTable,
  dynamoDbError,
  isMissingTable,
  metCondition,
  type TableOptions,
  type TableSchema,
} from './table.ts'

type Item = Record<string, AttributeValue>

const LOCATION = 'p.metadata_location'
const PREVIOUS_LOCATION = 'p.previous_metadata_location'

const keySchema = (partition: string, sort: string): TableSchema['KeySchema'] => [
  { AttributeName: partition, KeyType: 'HASH' },
  { AttributeName: sort, KeyType: 'RANGE' },
]

const SCHEMA: TableSchema = {
  KeySchema: keySchema('identifier', 'namespace'),
  AttributeDefinitions: [
    { AttributeName: 'identifier', AttributeType: 'S' },
    { AttributeName: 'namespace', AttributeType: 'S' },
  ],
  GlobalSecondaryIndexes: [
    {
      IndexName: 'namespace-identifier',
      KeySchema: keySchema('namespace', 'identifier'),
      Projection: { ProjectionType: 'KEYS_ONLY' },
    },
  ],
}

/** The items of a catalog table, laid out as Iceberg's `DynamoDbCatalog` and PyIceberg have them. */
export class CatalogItems {
  readonly #client: DynamoDBClient
  /** A client without retries, since the caller must see how each attempt at a swap ended. */
  readonly #swapClient: DynamoDBClient
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  readonly table: string

  constructor(options: TableOptions, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#client = createDynamoDbClient(options)
    this.#swapClient = createDynamoDbClient(options, { maxAttempts: 1 })
    this.#ports = ports
    this.table = options.table
  }

  /** Lists with a scan, which gives every pointer in a few requests and finds tables whose namespace has no item. */
  async *list(): AsyncIterable<TableListing> {
    const input = {
      TableName: this.table,
      ConsistentRead: true,
      ProjectionExpression: 'identifier, #location',
      ExpressionAttributeNames: { '#location': LOCATION },
    }
    try {
      for await (const { Items = [] } of paginateScan({ client: this.#client }, input)) {
        for (const item of Items) {
          const name = item.identifier?.S
          const metadataLocation = item[LOCATION]?.S
          if (name && name !== 'NAMESPACE' && metadataLocation) yield { name, metadataLocation }
        }
      }
    } catch (error) {
      throw dynamoDbError(this.table, 'Scan', error)
    }
  }

  async pointerOf(name: string): Promise<Pointer> {
    const { Item: item } = await this.#client
      .send(new GetItemCommand({ TableName: this.table, Key: keyOf(name), ConsistentRead: true }))
      .catch((cause) => {
        const error = dynamoDbError(this.table, 'GetItem', cause)
        throw isMissingTable(cause) ? new TableNotFoundError(`${name}: ${error.message}`, { cause }) : error
      })
    if (!item) {
      throw new TableNotFoundError(
        `${name}: no such table in the DynamoDB catalog ${this.table}; check the name, or add it with firn register`,
      )
    }
    const location = item[LOCATION]?.S
    const version = item.v?.S
    if (!location || !version) {
      throw new UnsupportedError(`${name}: its item in ${this.table} lacks ${LOCATION} or v, so is no Iceberg table`)
    }
    return { location, previousLocation: item[PREVIOUS_LOCATION]?.S, version }
  }

  /** Returns the location of the table's namespace, under Java's name for it or PyIceberg's. */
  async namespaceLocation(name: string): Promise<string | undefined> {
    const Key = { ...keyOf(name), identifier: { S: 'NAMESPACE' } }
    const { Item: item } = await this.#client
      .send(new GetItemCommand({ TableName: this.table, Key, ConsistentRead: true }))
      .catch((cause) => {
        if (isMissingTable(cause)) return { Item: undefined }
        throw dynamoDbError(this.table, 'GetItem', cause)
      })
    return item?.['p.default_location']?.S || item?.['p.location']?.S
  }

  /** Makes one attempt, and throws the SDK's own error. Replacing `v` makes a Java writer in mid-commit lose. */
  async swap(name: string, from: Pointer, location: string): Promise<void> {
    await this.#swapClient.send(
      new UpdateItemCommand({
        TableName: this.table,
        Key: keyOf(name),
        ConditionExpression: 'v = :read',
        UpdateExpression: 'SET #location = :location, #previous = :previous, updated_at = :now, v = :next',
        ExpressionAttributeNames: { '#location': LOCATION, '#previous': PREVIOUS_LOCATION },
        ExpressionAttributeValues: {
          ':read': { S: from.version },
          ':location': { S: location },
          ':previous': { S: from.location },
          ':now': { N: String(this.#ports.clock.now()) },
          ':next': { S: this.#ports.random.uuid() },
        },
      }),
    )
  }

  /** Adds a table, and the DynamoDB table and the namespace if they are missing. Returns false if the name is taken. */
  async add(name: string, location: string): Promise<boolean> {
    const key = keyOf(name)
    const addNamespace = () => this.#putIfAbsent({ identifier: { S: 'NAMESPACE' }, namespace: key.namespace })
    try {
      await addNamespace()
    } catch (error) {
      if (!(error instanceof FirnError && isMissingTable(error.cause))) throw error
      await createTable(this.#client, this.table, SCHEMA, this.#ports.clock)
      await addNamespace()
    }
    return this.#putIfAbsent({ ...key, [LOCATION]: { S: location }, 'p.table_type': { S: 'ICEBERG' } })
  }

  async remove(name: string): Promise<void> {
    await this.#client.send(new DeleteItemCommand({ TableName: this.table, Key: keyOf(name) })).catch((error) => {
      throw dynamoDbError(this.table, 'DeleteItem', error)
    })
  }

  async #putIfAbsent(attributes: Item): Promise<boolean> {
    const now = { N: String(this.#ports.clock.now()) }
    const v = { S: this.#ports.random.uuid() }
    const command = new PutItemCommand({
      TableName: this.table,
      Item: { ...attributes, created_at: now, updated_at: now, v },
      // The second half lets a retry pass whose first attempt got through.
      ConditionExpression: 'attribute_not_exists(identifier) OR v = :v',
      ExpressionAttributeValues: { ':v': v },
    })
    return metCondition(this.#client.send(command)).catch((error) => {
      throw dynamoDbError(this.table, 'PutItem', error)
    })
  }
}

function keyOf(name: string): Item {
  return { identifier: { S: name }, namespace: { S: splitName(name).namespace.join('.') } }
}
