import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, describe } from 'vitest'
import { DynamoDbCatalog } from '../../../../shared/adapters/dynamodb/dynamodb-catalog.ts'
import { DynamoDbLock } from '../../../../shared/adapters/dynamodb/dynamodb-lock.ts'
import { FileStore } from '../../../../shared/adapters/files/file-store.ts'
import { HadoopCatalog } from '../../../../shared/adapters/hadoop/hadoop-catalog.ts'
import { systemRandom } from '../../../../shared/base/random.ts'
import { type Dynalite, startDynalite } from '../../../support/dynalite.ts'
import { MemoryStore } from '../../../support/memory-store.ts'
import { startFakeGlue } from '../fake-glue.ts'
import { startFakeMetastore } from '../fake-metastore.ts'
import { startFakeRest } from '../fake-rest.ts'
import { dynamoDbFailure, type FaultServer, startFaultServer } from '../fault-server.ts'
import { type CatalogFixture, catalogContract } from './catalog-contract.ts'
import { glueFixture, hiveFixture, restFixture, swapFaults } from './fixtures.ts'
import { impatientClock, interceptOnce, steppedClock, tempFolder } from './support.ts'

const ports = { clock: impatientClock, random: systemRandom }
let dynalite: Dynalite
let proxy: FaultServer

beforeAll(async () => {
  dynalite = await startDynalite()
  proxy = await startFaultServer(dynalite.endpoint)
})
afterAll(() => Promise.all([proxy.stop(), dynalite.stop()]))

const openLock = (clock = impatientClock) =>
  new DynamoDbLock({ table: 'locks', endpoint: dynalite.endpoint, createTable: true }, { ...ports, clock })

async function dynamoDb(lock?): Promise<CatalogFixture> {
  proxy.heal()
  const store = new MemoryStore()
  const table = randomUUID()
  return {
    catalog: new DynamoDbCatalog({ table, endpoint: proxy.endpoint, lock }, { store, ...ports }),
    rival: new DynamoDbCatalog({ table, endpoint: dynalite.endpoint }, { store, ...ports }),
    store,
    warehouse: 's3://bucket/warehouse',
    nameOf: (namespace, name) => `${namespace}.${name}`,
    ...swapFaults(proxy, (call) => call.operation === 'UpdateItem', dynamoDbFailure(400, 'ThrottlingException')),
  }
}

async function pathBased(store, warehouse, locked = false): Promise<CatalogFixture> {
  const open = (clock) => new HadoopCatalog({ warehouse, lock: locked ? openLock(clock) : undefined }, { store, clock })
  return {
    catalog: open(impatientClock),
    // So that it need not sit out an abandoned lease.
    rival: open(steppedClock()),
    store,
    warehouse,
    nameOf: (namespace, name) => `${warehouse}/${namespace}/${name}`,
    loseReply: (meanwhile) =>
      interceptOnce(store, 'writeIfAbsent', async (put) => {
        await put()
        await meanwhile()
        throw new Error('connection reset')
      }),
    delaySwaps() {
      let delayed: unknown[]
      const original = store.writeIfAbsent
      store.writeIfAbsent = async (location, bytes) => {
        store.writeIfAbsent = original
        delayed = [location, bytes]
        throw new Error('timed out')
      }
      return () => store.writeIfAbsent(...delayed)
    },
  }
}

describe('the DynamoDB catalog', () => catalogContract(() => dynamoDb()))
describe('the DynamoDB catalog with a lock', () => catalogContract(() => dynamoDb(openLock()), { isVariant: true }))
describe('path-based tables in a folder', () =>
  catalogContract(() => pathBased(new FileStore(), tempFolder()), { isPathBased: true, isVariant: true }))
describe('path-based tables in an object store, with a lock', () =>
  catalogContract(() => pathBased(new MemoryStore(), `s3://bucket/${randomUUID()}`, true), { isPathBased: true }))

const inMemory = () => ({ store: new MemoryStore(), warehouse: 's3://bucket/warehouse' })

describe('Glue', () => catalogContract(async () => glueFixture((await startFakeGlue()).endpoint, inMemory())))
describe('a REST catalog', () =>
  catalogContract(
    async () => {
      const files = inMemory()
      return restFixture((await startFakeRest(files.store)).endpoint, files)
    },
    { takesUpdates: true },
  ))
describe('a Hive metastore', () =>
  catalogContract(async () => hiveFixture((await startFakeMetastore()).uri, inMemory(), { lock: true })))
