import { describe, expect, test, vi } from 'vitest'
import { decodeMessage } from '../../../functions/support/decode.ts'
import { evaluate } from '../../../shared/workflow/evaluate/batch.ts'
import { scheduleEvaluations } from '../../../shared/workflow/evaluate/schedule.ts'
import { evaluateMessage } from '../../../shared/workflow/messages.ts'
import { createWorld, MINUTE } from './world.ts'

const metadataFile = (folder, version) => `${folder}/metadata/0000${version}-${crypto.randomUUID()}.metadata.json`
const outcomes = ({ evaluations }) => Object.fromEntries(evaluations.map(({ table, outcome }) => [table, outcome]))

describe('finding the table of a written file', () => {
  test('many events make one look, and the catalog is listed only the first time', async () => {
    const world = await createWorld()
    await world.createTable('db.t', 1, 's3a://lake/wh/named/otherwise')
    const listings = vi.spyOn(world.ports.catalog, 'listTables')
    const events = [0, 1, 1].map((version) => metadataFile('s3://lake/wh/named/otherwise', version))

    expect((await world.deliver(...events)).evaluations).toMatchObject([{ table: 'db.t', outcome: 'nothing' }])
    expect(outcomes(await world.deliver(events[0]))).toEqual({ 'db.t': 'unchanged' })
    expect(listings).toHaveBeenCalledTimes(1)
    expect([world.started, world.sent]).toEqual([[], []])
  })

  test("the schedule's look spares the first event its listing", async () => {
    const world = await createWorld()
    await world.createTable('db.t', 1)
    await world.look('db.t', 'schedule')
    const listings = vi.spyOn(world.ports.catalog, 'listTables')
    expect(outcomes(await world.deliver(metadataFile('s3://lake/wh/db.db/t', 1)))).toEqual({ 'db.t': 'unchanged' })
    expect(listings).not.toHaveBeenCalled()
  })

  test('metadata kept away from the table is found by its pointer', async () => {
    const world = await createWorld()
    await world.createTable('db.t', 0)
    const { catalog } = world.ports
    const { metadataLocation, metadataJson } = await catalog.load('db.t')
    await world.deliver(metadataLocation)
    const proposal = { metadataJson, metadataFolder: 's3://lake/wh/all-metadata', gzip: false }
    const moved = await catalog.commit('db.t', metadataLocation, proposal)
    expect(outcomes(await world.deliver(moved.metadataLocation))).toEqual({ 'db.t': 'nothing' })
  })

  test.each([
    ['a b=é', 'a+b%3D%C3%A9'],
    ['a+b%20c', 'a+b%20c'],
    ['100%', '100%'],
  ])('the folder %s is found from the key %s', async (folder, key) => {
    const world = await createWorld()
    await world.createTable('db.t', 0, `s3://lake/wh/${folder}`)
    const event = {
      source: 'aws.s3',
      detail: { bucket: { name: 'lake' }, object: { key: metadataFile(`wh/${key}`, 0) } },
    }
    expect(outcomes(await world.deliver(decodeMessage(JSON.stringify(event), [])))).toEqual({ 'db.t': 'nothing' })
  })

  test('an event that comes before its commit is queued again, once', async () => {
    const world = await createWorld()
    await world.createTable('db.t', 4)
    await world.deliver(metadataFile('s3://lake/wh/db.db/t', 5))
    const [again, ...others] = world.sent.splice(0)
    expect([again.delaySeconds, others]).toEqual([60, []])

    await world.deliver(again)
    expect(world.sent).toEqual([])
    await world.append('db.t', 1)
    expect(outcomes(await world.deliver(again))).toEqual({ 'db.t': 'started' })
  })

  test("an event that comes before its table's creation still finds it", async () => {
    const world = await createWorld()
    expect(outcomes(await world.deliver(metadataFile('s3://lake/wh/db.db/t', 0)))).toEqual({})
    await world.createTable('db.t', 5)
    world.passTime(MINUTE)
    expect(outcomes(await world.deliver(...world.sent))).toEqual({ 'db.t': 'started' })
  })

  test("an hour of another catalog's commits costs a few listings, and those outside the warehouse none", async () => {
    const world = await createWorld()
    const listings = vi.spyOn(world.ports.catalog, 'listTables')
    await world.deliver(metadataFile('s3://lake/wh-old/t', 1))
    expect(listings).not.toHaveBeenCalled()
    for (let minute = 0; minute < 60; minute++) {
      expect(await world.deliver(metadataFile('s3://lake/wh/foreign', 1))).toEqual({ evaluations: [], failures: [] })
      world.passTime(MINUTE)
    }
    expect(listings.mock.calls.length).toBeLessThan(10)
    expect(world.sent).toHaveLength(2)
  })

  test('a path-based table is named by the key, as the catalog lists it, and staging files are ignored', async () => {
    const world = await createWorld({ scope: { pathBased: true, exclude: ['db.skip'] } })
    for (const table of ['s3://lake/wh/db/t', 's3://lake/wh/db/skip']) await world.createTable(table, 5, table)
    const staging = `s3://lake/wh/db/t/metadata/${crypto.randomUUID()}.metadata.json`
    expect(outcomes(await world.deliver(staging, 's3://lake/wh/db/skip/metadata/v6.metadata.json'))).toEqual({})
    const result = await world.deliver('s3://lake/wh/db/t/metadata/v6.metadata.json')
    expect(outcomes(result)).toEqual({ 's3://lake/wh/db/t': 'started' })
    await scheduleEvaluations(world.ports)
    expect(world.sent).toEqual([evaluateMessage('s3://lake/wh/db/t', 'schedule')])
  })

  test('a warehouse can be one path-based table', async () => {
    const world = await createWorld({ scope: { pathBased: true } })
    await world.createTable('s3://lake/wh', 5, 's3://lake/wh')
    expect(outcomes(await world.deliver('s3://lake/wh/metadata/v6.metadata.json'))).toEqual({
      's3://lake/wh': 'started',
    })
  })
})

describe('a batch', () => {
  test('fails only the messages of the table that failed', async () => {
    const world = await createWorld()
    await world.createTable('db.good', 5)
    await world.createTable('db.bad', 1)
    const damaged = await world.ports.catalog.currentLocation('db.bad')
    await world.ports.store.write(damaged, new TextEncoder().encode('{'))
    const result = await world.deliver(
      evaluateMessage('db.bad', 'schedule'),
      evaluateMessage('db.good', 'write'),
      damaged,
    )
    expect(outcomes(result)).toEqual({ 'db.good': 'started' })
    expect(result.failures).toEqual([{ subject: 'db.bad', ids: ['0', '2'], reason: expect.stringContaining(damaged) }])
  })

  test('hands back the evaluations that it has no time for', async () => {
    const world = await createWorld()
    const messages = [{ id: 'late', message: evaluateMessage('db.t', 'write') }]
    expect(await evaluate(world.ports, { messages, deadlineMs: 0 })).toMatchObject({ failures: [{ ids: ['late'] }] })
  })

  test.each([
    ['{"version":2,"kind":"look","table":"db.t"}', /version 2/],
    ['{"version":1,"kind":"look"}', /neither a request to evaluate/],
    ['null', /no version/],
  ])('refuses the message %s', (body, reason) => {
    expect(() => decodeMessage(body, [])).toThrow(reason)
  })
})

test('the schedule queues a look at each included table', async () => {
  const world = await createWorld({ scope: { include: ['a.*', 'b.t'], exclude: ['*.tmp_*'] } })
  for (const table of ['a.t', 'a.tmp_1', 'ab.t', 'b.t', 'b.t2']) await world.createTable(table, 0)
  expect(await scheduleEvaluations(world.ports)).toEqual({ tables: 2 })
  expect(world.sent.map(({ table }) => table).sort()).toEqual(['a.t', 'b.t'])
  expect(await world.look('a.tmp_1')).toMatchObject({ outcome: 'left-alone' })
})
