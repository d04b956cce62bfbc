// What a release's command left on tables: its commits, its markers, and its catalog and lock items.
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { CreateTableCommand, DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { scratchFolder } from '../interop/support/processes.ts'
import { type Dynalite, startDynalite } from '../support/dynalite.ts'
import { readTable } from '../support/peer-reader.ts'
import { folderPorts } from '../support/run-firn.ts'
import { range, rowsWith, TestTable } from '../support/test-table.ts'
import { releases, today } from './support/builds.ts'
import { expectKept, shapeOf } from './support/shapes.ts'

const EXPIRE_ALL = ['--older-than', '0s']

async function tableWith(files, options) {
  const table = await TestTable.create({ ports: await folderPorts(), location: join(scratchFolder(), 't'), ...options })
  return Object.assign(table, { written: await table.appendMany(files) })
}

async function markersOf(table) {
  const locations = (await table.objects()).filter((location) => /\/_firn-[^/]*\.json$/.test(location))
  return Promise.all(locations.map(async (location) => JSON.parse(await readFile(location, 'utf8'))))
}

async function kill(build, args, killAt) {
  expect((await build.firn(args, { killAt })).code).toBe('SIGKILL')
}

describe.each(releases)('what $name left', (release) => {
  /** Runs the scenario with the release as `old`, then with today's build, which must store every key that it did. */
  const upgradeTest = (title, scenario) =>
    test(title, async () => expectKept(shapeOf(await scenario(release)), shapeOf(await scenario(today))))

  upgradeTest('a table that it compacted, tagged and expired is maintained further', async (old) => {
    const properties = { 'tag.automatic-creation': 'batch', 'tag.batch.customized-name': 'latest' }
    const table = await tableWith(6, { partitionBy: 'region', properties })
    await table.commit([await table.equalityDeleteFile(rowsWith([0]))])
    await old.json('tag', 'create', table.name, 'kept', '--retain', '30d')
    await table.appendMany(2, { from: 18 })
    await old.json('rewrite-manifests', table.name, '--rewrite-all')
    await old.json('maintain', table.name, ...EXPIRE_ALL)
    const stored = await table.json()
    expect(await table.dataFiles()).toHaveLength(1)

    expect(await today.json('tag', 'list', table.name)).toMatchObject(await old.json('tag', 'list', table.name))
    expect(await today.json('compact', table.name)).toMatchObject({ outcome: 'nothing' })
    await table.appendMany(5, { from: 24 })
    await today.json('maintain', table.name, ...EXPIRE_ALL, '--orphans-older-than', '0s', '--allow-recent')
    expect((await table.dataFiles()).length).toBeLessThanOrEqual(2)
    expect(await table.ids()).toEqual(range(1, 39))
    expect(await table.ids({ at: 'latest' })).toEqual(range(1, 39))
    await today.json('rollback', table.name, '--to', 'kept')
    expect(await table.ids()).toEqual(range(1, 18))
    return stored
  })

  upgradeTest('its automatic tags are still known as automatic, and a tag of a user is not', async (old) => {
    const properties = { 'tag.automatic-creation': 'watermark', 'tag.num-retained-max': '1' }
    const table = await tableWith(0, { properties })
    const write = async (day) =>
      table.append(rowsWith([day]), { summary: { watermark: String(Date.UTC(2026, 0, day, 1)) } })
    const tags = async () => Object.keys((await table.json()).refs).sort()
    await write(2)
    await old.json('tag', 'create', table.name, '2025-06-01')
    await old.json('maintain', table.name)
    const stored = await table.json()
    expect(await tags()).toEqual(['2025-06-01', '2026-01-01', 'main'])

    await write(3)
    await today.json('maintain', table.name)
    expect(await tags()).toEqual(['2025-06-01', '2026-01-02', 'main'])
    return stored
  })

  upgradeTest('the marker of an interrupted expiry has its files deleted', async (old) => {
    const table = await tableWith(5)
    await old.json('compact', table.name)
    await kill(old, ['expire', table.name, ...EXPIRE_ALL], '^delete .*\\.parquet$')
    const markers = await markersOf(table)
    const inputsLeft = () => table.written.filter(({ path }) => existsSync(path))
    expect(markers).toMatchObject([{ kind: 'expiry' }])
    expect((await table.json()).snapshots).toHaveLength(1)
    expect(inputsLeft()).toHaveLength(5)

    await today.json('expire', table.name)
    expect(inputsLeft()).toEqual([])
    expect(await markersOf(table)).toEqual([])
    expect(await table.ids()).toEqual(range(0, 15))
    return markers
  })

  upgradeTest('the marker of a running rewrite keeps the history since its snapshot', async (old) => {
    const table = await tableWith(5)
    await kill(old, ['compact', table.name], '^create .*\\.parquet$')
    const markers = await markersOf(table)
    expect(markers).toMatchObject([{ kind: 'rewrite' }])

    await table.appendMany(2, { from: 15 })
    const { snapshots } = await table.json()
    await today.json('expire', table.name, ...EXPIRE_ALL)
    expect((await table.json()).snapshots).toEqual(snapshots.slice(4))
    return markers
  })

  describe('in DynamoDB', () => {
    let dynamoDb: Dynalite
    let client: DynamoDBClient
    const itemsOf = async (TableName) => (await client.send(new ScanCommand({ TableName }))).Items
    beforeAll(async () => {
      dynamoDb = await startDynalite()
      vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', dynamoDb.endpoint)
      client = new DynamoDBClient({})
    })
    afterAll(() => dynamoDb.stop())

    upgradeTest('a table that it registered and committed to is listed and committed to', async (old) => {
      const { name, ports } = await tableWith(5)
      const catalog = ['--catalog', `dynamodb:catalog-${old.name}`]
      await old.json('register', 'db.events', await ports.catalog.currentLocation(name), ...catalog)
      await old.json('tag', 'create', 'db.events', 'before', ...catalog)
      const items = await itemsOf(`catalog-${old.name}`)

      const { tables } = await today.json('maintain', 'db.*', ...catalog)
      expect(tables).toMatchObject([{ table: 'db.events', compaction: { filesRemoved: 5 } }])
      const pointer = (await itemsOf(`catalog-${old.name}`)).find(({ identifier }) => identifier.S === 'db.events')
      for (const at of ['main', 'before'])
        expect(await readTable(ports.store, pointer['p.metadata_location'].S, { at })).toHaveLength(15)
      return items
    })

    test('the lock of a command that died is waited out, and taken over', async () => {
      const TableName = `locks-${release.name}`
      const KeySchema = [{ AttributeName: 'entityId', KeyType: 'HASH' }]
      const AttributeDefinitions = [{ AttributeName: 'entityId', AttributeType: 'S' }]
      const BillingMode = 'PAY_PER_REQUEST'
      await client.send(new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode }))
      const table = await tableWith(1)
      const tag = ['tag', 'create', table.name, 'locked', '--lock-table', TableName]
      await kill(release, tag, '^create .*/v\\d+\\.metadata\\.json$')
      const [{ leaseDurationMs }] = await itemsOf(TableName)

      const startedMs = Date.now()
      await today.json(...tag)
      expect(Date.now() - startedMs).toBeGreaterThanOrEqual(Number(leaseDurationMs.N))
      expect(await itemsOf(TableName)).toEqual([])
      expect(await table.ids({ at: 'locked' })).toEqual(range(0, 3))
    })
  })
})
