import { randomUUID } from 'node:crypto'
import { DynamoDB } from '@aws-sdk/client-dynamodb'
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest'
import { DynamoDbCatalog } from '../../../shared/adapters/dynamodb/dynamodb-catalog.ts'
import { UsageError } from '../../../shared/base/errors.ts'
import { systemRandom } from '../../../shared/base/random.ts'
import { type Dynalite, startDynalite } from '../../support/dynalite.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import {
  bytesOf,
  collect,
  commitOnce,
  firstMetadata,
  impatientClock,
  interceptOnce,
  namesIn,
  writersOf,
} from './contract/support.ts'
import { closedEndpoint, dynamoDbFailure, type FaultServer, startFaultServer } from './fault-server.ts'

const TABLE = 'a.b.events'
const FOLDER = 's3://bucket/events/metadata'
const FIRST = `${FOLDER}/00041-0f0e0d0c-0b0a-4908-8706-050403020100.metadata.json`
const Key = { identifier: { S: TABLE }, namespace: { S: 'a.b' } }
const ALWAYS = Number.POSITIVE_INFINITY
const isSwap = (call) => call.operation === 'UpdateItem'
const throttle = dynamoDbFailure(400, 'ProvisionedThroughputExceededException')
let dynalite: Dynalite
let proxy: FaultServer
let client: DynamoDB
let store: MemoryStore
let TableName: string
let catalog: DynamoDbCatalog
let rival: DynamoDbCatalog

const open = (endpoint, table = TableName) =>
  new DynamoDbCatalog({ table, endpoint }, { store, clock: impatientClock, random: systemRandom })
const item = async (key = Key) => (await client.getItem({ TableName, Key: key })).Item

beforeAll(async () => {
  dynalite = await startDynalite()
  proxy = await startFaultServer(dynalite.endpoint)
  client = new DynamoDB({ endpoint: dynalite.endpoint })
})
afterAll(() => Promise.all([proxy.stop(), dynalite.stop()]))
beforeEach(async () => {
  proxy.heal()
  store = new MemoryStore()
  TableName = randomUUID()
  catalog = open(proxy.endpoint)
  rival = open(dynalite.endpoint)
  await store.write(FIRST, bytesOf(firstMetadata('s3://bucket/events')))
  await catalog.register(TABLE, FIRST)
})

it("registers a table with Java's items, which Java finds through its index", async () => {
  const stamps = { v: { S: expect.any(String) }, created_at: { N: expect.any(String) }, updated_at: expect.anything() }
  const properties = { 'p.metadata_location': { S: FIRST }, 'p.table_type': { S: 'ICEBERG' } }
  const namespace = { ...Key, identifier: { S: 'NAMESPACE' } }
  expect(await item()).toEqual({ ...Key, ...stamps, ...properties })
  expect(await item(namespace)).toEqual({ ...namespace, ...stamps })
  const { Items } = await client.query({
    TableName,
    IndexName: 'namespace-identifier',
    KeyConditionExpression: 'namespace = :ns',
    ExpressionAttributeValues: { ':ns': Key.namespace },
  })
  expect(Items).toEqual([namespace, Key])
})

it("changes only the pointer, the time and v of PyIceberg's item", async () => {
  const before = { ...(await item()), 'p.previous_metadata_location': { S: '' }, 'p.owner': { S: 'someone' } }
  await client.putItem({ TableName, Item: before })
  const { metadataLocation } = await commitOnce(catalog, TABLE, 'ours')
  expect(metadataLocation).toMatch(new RegExp(`^${FOLDER}/00042-[0-9a-f-]{36}\\.metadata\\.json$`))
  const after = await item()
  const pointer = { 'p.metadata_location': { S: metadataLocation }, 'p.previous_metadata_location': { S: FIRST } }
  expect(after).toEqual({ ...before, ...pointer, v: after.v, updated_at: after.updated_at })
  expect(after.v).not.toEqual(before.v)
})

it('removes the metadata file of an attempt that lost at the swap', async () => {
  proxy.strike(isSwap, (call) => commitOnce(rival, TABLE, 'rival').then(call.pass))
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'lost' })
  expect(await namesIn(store, FOLDER)).toHaveLength(2)
  expect(await writersOf(catalog, TABLE)).toEqual(['rival'])
})

it('knows from the log that an unanswered swap lost', async () => {
  proxy.strike(isSwap, async (call) => {
    for (const writer of ['one', 'two']) await commitOnce(rival, TABLE, writer)
    call.reset()
  })
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'lost' })
  expect(await namesIn(store, FOLDER)).toHaveLength(3)
})

it('recognises a swap that was applied and answered with a server error', async () => {
  proxy.strike(isSwap, (call) => call.deliver().then(() => dynamoDbFailure(500, 'InternalServerError')(call)))
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'landed' })
  expect(await writersOf(catalog, TABLE)).toEqual(['ours'])
})

it('deletes nothing when the log no longer reaches back to an unanswered swap', async () => {
  proxy.strike(isSwap, async (call) => {
    await call.deliver()
    for (const writer of ['one', 'two']) await commitOnce(rival, TABLE, writer, { logSize: 1 })
    call.reset()
  })
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'unknown' })
  expect(await namesIn(store, FOLDER)).toHaveLength(4)
})

it('deletes nothing when the status cannot be checked', async () => {
  proxy.strike(isSwap, async (call) => {
    await call.deliver()
    proxy.handle = dynamoDbFailure(400, 'ExpiredTokenException')
    call.reset()
  })
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'unknown' })
  expect(await writersOf(rival, TABLE)).toEqual(['ours'])
})

it('outlasts throttling, and fails cleanly if it does not end', async () => {
  proxy.strike(isSwap, throttle, 3)
  expect(await commitOnce(catalog, TABLE, 'first')).toMatchObject({ kind: 'landed' })
  proxy.strike(isSwap, throttle, ALWAYS)
  await expect(commitOnce(catalog, TABLE, 'second')).rejects.toThrow('keeps throttling')
  expect(await namesIn(store, FOLDER)).toHaveLength(2)
})

it('does not bring back a table that was dropped during the commit', async () => {
  proxy.strike(isSwap, (call) => client.deleteItem({ TableName, Key }).then(call.pass))
  expect(await commitOnce(catalog, TABLE, 'ours')).toMatchObject({ kind: 'lost' })
  expect(await item()).toBeUndefined()
})

it('follows the pointer when the file that it named has just been deleted', async () => {
  interceptOnce(store, 'read', async (read) => {
    await commitOnce(rival, TABLE, 'rival')
    await store.delete([FIRST])
    return read()
  })
  expect(await writersOf(catalog, TABLE)).toEqual(['rival'])
})

it('does not take its own registration for a taken name', async () => {
  const isTablePut = (call) => call.body.includes('db.other')
  proxy.strike(isTablePut, (call) => call.deliver().then(call.reset))
  await catalog.register('db.other', FIRST)
  expect(await catalog.currentLocation('db.other')).toBe(FIRST)
})

it('says what to change', async () => {
  await expect(catalog.load('events')).rejects.toBeInstanceOf(UsageError)
  await expect(collect(open(proxy.endpoint, 'typo').listTables())).rejects.toThrow('table typo: it does not exist')
  await expect(open(await closedEndpoint()).load(TABLE)).rejects.toThrow('cannot reach DynamoDB at 127.0.0.1:')
  proxy.strike(isSwap, dynamoDbFailure(400, 'AccessDeniedException', 'not\nauthorized'))
  await expect(commitOnce(catalog, TABLE, 'ours')).rejects.toThrow(/^.*access denied.*allow dynamodb:UpdateItem$/)
  proxy.handle = dynamoDbFailure(400, 'UnrecognizedClientException')
  await expect(catalog.load(TABLE)).rejects.toThrow('does not accept the credentials')
})
