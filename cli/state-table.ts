import { systemRandom } from '../shared/base/random.ts'
import type { RecordStore } from '../shared/base/record-store.ts'

/** The records of a deployed stack. The AWS SDK is loaded only here, so that a command on a folder never pays for it. */
export async function openStateTable(table: string, region: string | undefined): Promise<RecordStore> {
  const { createDynamoDbClient, dynamoDbError } = await import('../shared/adapters/dynamodb/table.ts')
  const { DynamoDbRecordStore } = await import('../shared/adapters/workflow/dynamodb-record-store.ts')
  const records = new DynamoDbRecordStore(createDynamoDbClient({ region }), table, systemRandom)
  const explained = <T>(action: string, call: Promise<T>): Promise<T> =>
    call.catch((error) => Promise.reject(dynamoDbError(table, action, error)))
  return {
    get: (key) => explained('GetItem', records.get(key)),
    put: (key, value, options) => explained('PutItem', records.put(key, value, options)),
    delete: (key, revision) => explained('DeleteItem', records.delete(key, revision)),
  }
}
