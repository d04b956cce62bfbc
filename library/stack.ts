// Reaches a deployed stack, through its state table.
import { FirnError, UsageError } from '../shared/base/errors.ts'
import type { Queue } from '../shared/base/queue.ts'
import { systemRandom } from '../shared/base/random.ts'
import type { ListableRecords } from '../shared/base/record-store.ts'

/** Opens a deployed stack's records. The AWS SDK is loaded here, so that a command on a folder never pays for it. */
export async function openStateTable(table: string, region: string | undefined): Promise<ListableRecords> {
  const { createDynamoDbClient, dynamoDbError } = await import('../shared/adapters/dynamodb/table.ts')
  const { DynamoDbRecordStore } = await import('../shared/adapters/workflow/dynamodb-record-store.ts')
  const records = new DynamoDbRecordStore(createDynamoDbClient({ region }), table, systemRandom)
  const explained = <T>(action: string, call: Promise<T>): Promise<T> =>
    call.catch((error) => Promise.reject(dynamoDbError(table, action, error)))
  return {
    get: (key) => explained('GetItem', records.get(key)),
    list: (kind) => explained('Scan', records.list(kind)),
    put: (key, value, options) => explained('PutItem', records.put(key, value, options)),
    delete: (key, revision) => explained('DeleteItem', records.delete(key, revision)),
  }
}

/** CloudFormation names the construct's table `<stack>-<path>StateTable<hash>-<suffix>`. */
const STATE_TABLE_NAME = /StateTable[0-9A-F]{8}-/

/** Finds the region's only state table, if it has any. */
export async function soleStateTable(region: string | undefined): Promise<string | undefined> {
  const { listTableNames } = await import('../shared/adapters/dynamodb/table.ts')
  const names = (await listTableNames({ region })).filter((name) => STATE_TABLE_NAME.test(name))
  if (names.length > 1) throw new UsageError(`choose a stack with --state-table, one of: ${names.join(', ')}`)
  return names[0]
}

export async function findStateTable(region: string | undefined): Promise<string> {
  const name = await soleStateTable(region)
  if (name !== undefined) return name
  throw new FirnError("no stack of firn was found in this region; check --region, or give the stack's --state-table")
}

export async function openQueue(url: string, region: string | undefined): Promise<Queue> {
  const { connectQueue } = await import('../shared/adapters/workflow/sqs-queue.ts')
  return connectQueue(url, { region })
}
