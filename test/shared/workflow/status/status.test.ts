import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import { expect, onTestFinished, test, vi } from 'vitest'
import { describeStatus } from '../../../../cli/output/status.ts'
import { connectStack } from '../../../../library/index.ts'
import { DynamoDbRecordStore } from '../../../../shared/adapters/workflow/dynamodb-record-store.ts'
import { STACK_RECORD } from '../../../../shared/workflow/state/stack-record.ts'
import { isNamed, readTableRecords, statusOf } from '../../../../shared/workflow/status/status.ts'
import { finishStep } from '../../../../shared/workflow/steps/finish.ts'
import { runFirn } from '../../../support/run-firn.ts'
import { TestTable } from '../../../support/test-table.ts'
import { createWorld } from '../world.ts'

async function statusIn({ ports }) {
  return (await readTableRecords(ports.records)).map((record) => statusOf(record, ports.clock.now()))
}

test('the last five runs are kept, newest first, and a replayed finish counts once', async () => {
  const world = await createWorld()
  await world.createTable('db.t', 5)
  const first = await world.startRun('db.t')
  expect(await statusIn(world)).toMatchObject([{ state: 'running', runId: first.id, runs: [] }])
  const { run } = await world.playRound(first)
  for (const id of [run.id, 'b', 'c', 'd', 'e', 'f', 'f']) await finishStep(world.ports, { run: { ...run, id } })

  const tables = await statusIn(world)
  expect(tables[0].runs.map(({ id }) => id)).toEqual(['f', 'e', 'd', 'c', 'b'])
  expect(describeStatus({ tables, pauses: [] }, world.ports.clock.now()).join('\n')).toMatch(
    /db\.t: idle.*compacted \d+ files/s,
  )
})

test('a table that is skipped, out of reach, damaged or only observed shows why', async () => {
  const world = await createWorld()
  const { ports } = world
  for (const name of ['db.damaged', 'db.off', 'db.seen']) await world.createTable(name, 5)
  await world.createTable('db.outside', 0, 's3://elsewhere/t')
  await new TestTable(ports, 'db.off').setProperties({ 'firn.enabled': 'false' })
  await ports.store.write((await new TestTable(ports, 'db.damaged').snapshot())['manifest-list'], Buffer.from('x'))
  ports.deployment.observeOnly = true
  await expect(world.look('db.damaged')).rejects.toThrow('damaged')
  for (const name of ['db.off', 'db.outside', 'db.seen']) await world.look(name)

  const skipped = (text) => [{ reason: expect.stringContaining(text) }]
  expect(await statusIn(world)).toMatchObject([
    { state: 'failing', skipped: skipped('damaged') },
    { state: 'left-alone', needsAttention: false, skipped: skipped('turned off') },
    { state: 'left-alone', skipped: skipped('is outside s3://lake/wh') },
    { state: 'observed', lastLook: { observed: { files: expect.any(Number) } }, skipped: [] },
  ])
})

test('a busy table shows until when it waits, and what its history costs', async () => {
  const world = await createWorld({ settings: { 'firn.compaction.max-wait': '1h' } })
  await world.createTable('db.t', 10)
  const { run } = await world.playRound(await world.startRun('db.t'))
  await finishStep(world.ports, { run })
  const [record] = await readTableRecords(world.ports.records)
  const { pace, history } = record.state
  const textAt = (nowMs) => describeStatus({ tables: [statusOf(record, nowMs)], pauses: [] }, nowMs).join('\n')
  expect(history.snapshots).toBeGreaterThanOrEqual(10)
  expect(textAt(pace.untilMs)).toMatch(/History .* a month.*set firn\.expiry\.older-than/s)
  expect(textAt(pace.untilMs)).not.toMatch(/Waiting|WARNING/)

  const waiting = { until: new Date(pace.untilMs).toISOString() }
  expect(statusOf(record, pace.untilMs - 1)).toMatchObject({ state: 'idle', waiting })
  Object.assign(history, { metadataBytes: 21 * 2 ** 20, replacedBytes: 100 * 2 ** 30 })
  expect(textAt(pace.untilMs - 300_000)).toMatch(
    /Waiting .* another 5 min.*\$2\.30 a month.*WARNING .* over the 20 MB/s,
  )
})

test('a record of an earlier release is read, and a path-based table answers to each of its names', () => {
  const state = { version: 1, lastLook: { atMs: 0, metadataLocation: 'm', found: 'nothing' } }
  expect(statusOf({ table: 'db.t', state }, 1)).toMatchObject({
    state: 'idle',
    runs: [],
    skipped: [],
    waiting: null,
    historyCost: null,
  })
  const names = ['db.t', 'db.*', 's3a://lake/wh/db/t/', 'b.t', 's3://lake/wh/db']
  expect(names.map((name) => isNamed('s3://lake/wh/db/t', name))).toEqual([true, true, true, false, false])
})

test('firn status finds the stack, shows a pause, and with --run-now ends it and queues a look', async () => {
  const batches = []
  const sqs = createServer(async (request, response) => {
    batches.push(await json(request))
    response.end('{}')
  }).listen(0, '127.0.0.1')
  await once(sqs, 'listening')
  onTestFinished(() => sqs.close())
  const endpoint = `http://127.0.0.1:${sqs.address().port}`
  vi.stubEnv('AWS_ENDPOINT_URL_SQS', endpoint)

  const TableName = 'Firn-FirnStateTable0A1B2C3D-XYZ'
  const client = new DynamoDBClient({})
  const keys = Object.entries({ subject: 'HASH', kind: 'RANGE' })
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: keys.map(([AttributeName]) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: keys.map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
    }),
  )
  const world = await createWorld()
  world.ports.records = new DynamoDbRecordStore(client, TableName, world.ports.random)
  world.ports.queue.address = `${endpoint}/000000000000/looks`
  await world.createTable('db.t', 5)
  await finishStep(world.ports, { run: await world.startRun('db.t'), stepFailure: 'access denied' })
  expect(await world.look('db.t')).toMatchObject({ outcome: 'paused' })

  const asked = await runFirn(['status', 'db.t', '--run-now'])
  expect(asked.stdout).toMatch(
    /db\.t: paused.*FAILED: access denied.*Paused +for another 5 min.*asked for an evaluation/s,
  )
  expect(batches).toMatchObject([{ QueueUrl: world.ports.queue.address, Entries: [{ DelaySeconds: 0 }] }])
  const { evaluations } = await world.deliver(JSON.parse(batches[0].Entries[0].MessageBody))
  expect(evaluations).toMatchObject([{ table: 'db.t', outcome: 'started' }])

  const unknown = await runFirn(['status', 'db.other', '--state-table', TableName])
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('has not evaluated such a table') })
})

test('the commands and the library take patterns as people write them, and --check exits with 3 for a pause', async () => {
  const world = await createWorld({ scope: { pathBased: true } })
  const { records, deployment } = world.ports
  await records.put(
    STACK_RECORD,
    { version: 1, deployment, schedule: 'rate(1 hour)' },
    { keepUntilMs: Date.now() + 60_000 },
  )
  const tables = ['raw', 'hr', 'logs'].map((database) => `s3://lake/wh/${database}/t`)
  for (const table of tables) await world.createTable(table, 1, table).then(() => world.look(table))
  const firn = (...args) => runFirn([...args, '--state-table', world.stateTable])
  expect(await firn('status', '--check')).toMatchObject({ code: 0, stdout: expect.stringContaining('3 idle') })

  const stack = await connectStack({ stateTable: world.stateTable })
  expect((await stack.pause('s3://lake/wh/raw, s3a://lake/wh/hr/', { dryRun: true })).tables).toEqual([
    tables[1],
    tables[0],
  ])
  expect(await firn('pause', 'HR', '--for', '2h')).toMatchObject({ code: 0, stderr: '' })
  expect((await firn('status', '--check')).code).toBe(3)
  expect((await firn('status', '--check', '--exclude', 'hr')).code).toBe(0)
  for (const args of [[''], ['--for', '2'], ['--for', '0s']]) expect((await firn('pause', ...args)).code).toBe(2)
  await expect(stack.pause({ for: '2h' })).rejects.toThrow('the pattern is a string')
  await expect(stack.status(undefined, { exclude: 'hr' })).rejects.toThrow('array of strings')
})
