// Removes the namespace that registering the scratch table made. Nothing else in firn removes one.
import { DeleteItemCommand, GetItemCommand, paginateScan } from '@aws-sdk/client-dynamodb'
import { DeleteDatabaseCommand, GetDatabaseCommand, GetTablesCommand, GlueClient } from '@aws-sdk/client-glue'
import type { Namespaces } from '../../base/account.ts'
import type { Ports } from '../../base/ports.ts'
import { clientConfig } from '../aws/client-config.ts'
import { createDynamoDbClient } from '../dynamodb/table.ts'
import { failureOf, Metastore } from '../hive/metastore.ts'
import { bool, itemsOf, text, textOf } from '../hive/wire.ts'
import type { CatalogConfig } from '../open.ts'
import { RestClient } from '../rest/rest-client.ts'
import { secretInEnvironment, secretInSecretsManager } from '../rest/secrets.ts'
import { ask, askIfThere } from './ask.ts'

type Config<Type> = Extract<CatalogConfig, { type: Type }>
type Deps = Pick<Ports, 'clock' | 'random'>

function inDynamoDb({ table: TableName, region }: Config<'dynamodb'>): Namespaces {
  const client = createDynamoDbClient({ region })
  const itemOf = (name: string) => ({ TableName, Key: { identifier: { S: 'NAMESPACE' }, namespace: { S: name } } })
  return {
    async has(name) {
      const call = client.send(new GetItemCommand({ ...itemOf(name), ConsistentRead: true }))
      return (await ask('dynamodb:GetItem', call)).Item !== undefined
    },
    async removeIfEmpty(name) {
      // The index by namespace may lag behind the table.
      const scan = {
        TableName,
        ConsistentRead: true,
        FilterExpression: 'begins_with(identifier, :start)',
        ExpressionAttributeValues: { ':start': { S: `${name}.` } },
      }
      for await (const { Count } of paginateScan({ client }, scan)) if (Count) return
      await ask('dynamodb:DeleteItem', client.send(new DeleteItemCommand(itemOf(name))))
    },
  }
}

function inGlue({ catalogId: CatalogId, region }: Config<'glue'>): Namespaces {
  const client = new GlueClient(clientConfig({ region }, 10_000))
  const absent = 'EntityNotFoundException'
  return {
    async has(Name) {
      const call = client.send(new GetDatabaseCommand({ CatalogId, Name }))
      return (await askIfThere('glue:GetDatabase', call, absent)) !== undefined
    },
    async removeIfEmpty(Name) {
      // Glue would delete the database's tables with it.
      const listing = client.send(new GetTablesCommand({ CatalogId, DatabaseName: Name }))
      const page = await askIfThere('glue:GetTables', listing, absent)
      if (!page || page.TableList?.length || page.NextToken) return
      await askIfThere('glue:DeleteDatabase', client.send(new DeleteDatabaseCommand({ CatalogId, Name })), absent)
    },
  }
}

function inRest(config: Config<'rest'>, deps: Deps): Namespaces {
  const { secretId, region } = config
  const client = new RestClient(config, secretId ? secretInSecretsManager(secretId, region) : secretInEnvironment, deps)
  return {
    has: async (name) => (await client.call(`namespaces/${name}`)).status !== 404,
    async removeIfEmpty(name) {
      const answer = await client.call(`namespaces/${name}`, { method: 'DELETE' })
      // Older servers say "not empty" with 400.
      const isInUse = answer.status === 409 || /NotEmpty|not empty/i.test(answer.text)
      if (!isInUse && ![200, 204, 404].includes(answer.status))
        throw client.failure(answer, `remove the namespace ${name}`)
    },
  }
}

function inHive({ uri, user }: Config<'hive'>, deps: Deps): Namespaces {
  const metastore = new Metastore(uri, user ?? (process.env.HADOOP_USER_NAME || 'firn'), deps)
  const throws = { noSuchDatabase: 1, notEmpty: 2 }
  return {
    has: async (name) =>
      itemsOf(await metastore.call('get_all_databases', {}))
        .map(textOf)
        .includes(name),
    async removeIfEmpty(name) {
      const [deleteData, cascade] = [bool(false), bool(false)]
      await metastore.call('drop_database', { 1: text(name), 2: deleteData, 3: cascade }).catch((error) => {
        if (!Object.values(throws).some((number) => number === failureOf(error))) throw error
      })
    },
  }
}

/** Gives undefined for path-based tables, whose namespaces are only folders. */
export function openNamespaces(config: CatalogConfig, deps: Deps): Namespaces | undefined {
  if (config.type === 'dynamodb') return inDynamoDb(config)
  if (config.type === 'glue') return inGlue(config)
  if (config.type === 'rest') return inRest(config, deps)
  return config.type === 'hive' ? inHive(config, deps) : undefined
}
