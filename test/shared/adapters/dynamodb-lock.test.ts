import { randomUUID } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { DynamoDB } from '@aws-sdk/client-dynamodb'
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest'
import { DynamoDbLock } from '../../../shared/adapters/dynamodb/dynamodb-lock.ts'
import { systemRandom } from '../../../shared/base/random.ts'
import { type Dynalite, startDynalite } from '../../support/dynalite.ts'
import { impatientClock, steppedClock } from './contract/support.ts'
import { dynamoDbFailure, type FaultServer, startFaultServer } from './fault-server.ts'

const isPut = (call) => call.operation === 'PutItem'
const patiently = { timeout: 30_000, interval: 20 }
let dynalite: Dynalite
let proxy: FaultServer
let client: DynamoDB
let TableName: string

const open = (options = {}, clock = impatientClock) =>
  new DynamoDbLock(
    { table: TableName, endpoint: proxy.endpoint, createTable: true, ...options },
    { clock, random: systemRandom },
  )
const items = async () => (await client.scan({ TableName })).Items
const javaHolds = (id, leaseMs = 15_000) =>
  client.putItem({
    TableName,
    Item: {
      entityId: { S: id },
      ownerId: { S: 'java' },
      version: { S: randomUUID() },
      leaseDurationMs: { N: String(leaseMs) },
    },
  })

beforeAll(async () => {
  dynalite = await startDynalite()
  proxy = await startFaultServer(dynalite.endpoint)
  client = new DynamoDB({ endpoint: dynalite.endpoint })
})
afterAll(() => Promise.all([proxy.stop(), dynalite.stop()]))
beforeEach(async () => {
  proxy.heal()
  TableName = randomUUID()
  await open().assertUsable()
})

it("writes Java's four attributes, and removes them on release", async () => {
  const lease = await open().acquire(['id'])
  const text = { S: expect.any(String) }
  expect(await items()).toEqual([
    { entityId: { S: 'id' }, ownerId: text, version: text, leaseDurationMs: { N: '15000' } },
  ])
  expect(lease.signal().aborted).toBe(false)
  await lease.release()
  expect(await items()).toEqual([])
})

it('admits one holder at a time, in whatever order each names the ids', async () => {
  const lock = open()
  const log = []
  const hold = async (_, index) => {
    const lease = await lock.acquire(index % 2 ? ['a', 'b'] : ['b', 'a'])
    log.push('in')
    await setTimeout(5)
    log.push('out')
    await lease.release()
  }
  await Promise.all(Array.from({ length: 6 }, hold))
  expect(log.join(' ')).toBe(Array(6).fill('in out').join(' '))
})

it("takes over from a dead holder after that holder's lease, once for all ids", async () => {
  for (const id of ['a', 'b', 'c']) await javaHolds(id, 20_000)
  const clock = steppedClock()
  const lease = await open({}, clock).acquire(['a', 'b', 'c'])
  expect(clock.nowMs).toBe(20_000)
  await lease.release()
  expect(await items()).toEqual([])
})

it('does not take over if the holder shows life at the last moment', async () => {
  await javaHolds('id', 2000)
  proxy.strike(isPut, (call) => javaHolds('id').then(call.pass))
  await expect(open({ acquireTimeoutMs: 5000 }, steppedClock()).acquire(['id'])).rejects.toThrow('held by java')
})

it('waits for a live holder, gives up naming it, and lets go of the rest', async () => {
  await javaHolds('b', 3000)
  const clock = steppedClock(() => javaHolds('b', 3000))
  const acquiring = open({ acquireTimeoutMs: 10_000 }, clock).acquire(['a', 'b'])
  await expect(acquiring).rejects.toThrow(/the lock on b .* is still held by java after 10 s/)
  expect((await items()).map(({ entityId }) => entityId.S)).toEqual(['b'])
})

it('notices an early release', async () => {
  await javaHolds('id')
  const clock = steppedClock(() => client.deleteItem({ TableName, Key: { entityId: { S: 'id' } } }))
  await (await open({}, clock).acquire(['id'])).release()
  expect(clock.nowMs).toBe(1000)
})

it('holds a lock whose put was not answered', async () => {
  proxy.strike(isPut, (call) => call.deliver().then(call.reset))
  const clock = steppedClock()
  await (await open({}, clock).acquire(['id'])).release()
  expect(clock.nowMs).toBe(0)
})

it('extends the lease with each heartbeat', async () => {
  const clock = steppedClock()
  const lease = await open({ leaseMs: 2000 }, clock).acquire(['id'])
  const [{ version }] = await items()
  clock.nowMs = 1000
  await expect.poll(() => proxy.calls.filter(isPut).length, patiently).toBeGreaterThan(2)
  expect((await items())[0].version).not.toEqual(version)
  clock.nowMs = 2500
  expect(lease.signal().aborted).toBe(false)
  await lease.release()
})

it('knows at once after a freeze that the lease is over', async () => {
  const clock = steppedClock()
  const lease = await open({}, clock).acquire(['id'])
  clock.nowMs = 14_000
  expect(lease.signal().aborted).toBe(true)
  await lease.release()
})

it('aborts a write in progress when heartbeats stop getting through', async () => {
  const lease = await open({ leaseMs: 300 }).acquire(['id'])
  const signal = lease.signal()
  proxy.strike(isPut, dynamoDbFailure(400, 'AccessDeniedException'), Number.POSITIVE_INFINITY)
  await expect.poll(() => signal.aborted, patiently).toBe(true)
  await lease.release()
})

it('neither renews nor releases a lock that another has taken over', async () => {
  const lease = await open({ leaseMs: 1000 }, steppedClock()).acquire(['id'])
  await javaHolds('id')
  await expect.poll(() => lease.signal().aborted, patiently).toBe(true)
  await lease.release()
  expect(await items()).toMatchObject([{ ownerId: { S: 'java' } }])
})
