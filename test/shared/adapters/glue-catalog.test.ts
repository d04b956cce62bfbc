import { expect, it, onTestFinished } from 'vitest'
import { DynamoDbLock } from '../../../shared/adapters/dynamodb/dynamodb-lock.ts'
import { GlueCatalog } from '../../../shared/adapters/glue/glue-catalog.ts'
import { UnsupportedError } from '../../../shared/base/errors.ts'
import { startDynalite } from '../../support/dynalite.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { portsOn } from './contract/fixtures.ts'
import { collect, commitOnce, registerEmpty, steppedClock, writersOf } from './contract/support.ts'
import { glueFailure, startFakeGlue } from './fake-glue.ts'
import { closedEndpoint } from './fault-server.ts'

async function open(options = {}) {
  const glue = await startFakeGlue()
  const store = new MemoryStore()
  const catalog = new GlueCatalog({ endpoint: glue.endpoint, ...options }, portsOn(store))
  await registerEmpty({ catalog, store }, 'db.t')
  const failOn = (operation, fault) => {
    glue.handle = (call) => (call.operation === operation ? fault(call) : glue.serve(call))
  }
  return { glue, store, catalog, failOn, tables: glue.databases.get('db') }
}

it('changes nothing in the definition but the pointer, and sends the version that it read', async () => {
  const { glue, catalog, tables } = await open({ catalogId: '123456789012' })
  const registered = tables.get('t')
  expect(registered.StorageDescriptor.Columns).toEqual([{ Name: 'id', Type: 'bigint' }])
  const definition = {
    Name: 't',
    Description: 'Orders',
    Owner: 'sales',
    Retention: 3,
    LastAccessTime: 1700000000,
    TableType: 'EXTERNAL_TABLE',
    PartitionKeys: [],
    StorageDescriptor: {
      Location: 's3://bucket/t',
      AdditionalLocations: ['s3://bucket/more'],
      Columns: [{ Name: 'id', Type: 'bigint', Comment: 'key', Parameters: { 'iceberg.field.id': '1' } }],
    },
    Parameters: { ...registered.Parameters, table_type: 'iceberg', classification: 'parquet' },
  }
  tables.set('t', { ...definition, DatabaseName: 'db', VersionId: '7', CreateTime: 1, CreatedBy: 'me', CatalogId: '1' })
  const { metadataLocation } = await commitOnce(catalog, 'DB.T', 'ours')
  const pointer = {
    metadata_location: metadataLocation,
    previous_metadata_location: registered.Parameters.metadata_location,
  }
  expect(JSON.parse(glue.calls.at(-1).body)).toEqual({
    CatalogId: '123456789012',
    DatabaseName: 'db',
    VersionId: '7',
    SkipArchive: true,
    TableInput: { ...definition, Parameters: { ...definition.Parameters, ...pointer } },
  })
})

it.each([
  [500, 'InternalServiceException'],
  [400, 'OperationTimeoutException'],
])('recognises an update that was applied and answered with %i %s, and then with a conflict', async (status, type) => {
  const { glue, catalog, failOn } = await open()
  failOn('UpdateTable', (call) => {
    glue.handle = glue.serve
    glue.serve({ ...call, reply: () => glueFailure(status, type)(call) })
  })
  expect(await commitOnce(catalog, 'db.t', 'ours')).toMatchObject({ kind: 'landed' })
  expect(await writersOf(catalog, 'db.t')).toEqual(['ours'])
})

it('keeps the file of an update that something in between repeated, and so answered with a conflict', async () => {
  const { glue, catalog, failOn } = await open()
  failOn('UpdateTable', (call) => glue.serve({ ...call, reply: () => glue.serve(call) }))
  expect(await commitOnce(catalog, 'db.t', 'ours')).toMatchObject({ kind: 'landed' })
  expect(await writersOf(catalog, 'db.t')).toEqual(['ours'])
})

it('lists page after page, past other kinds of table and a database that is closed to it', async () => {
  const { glue, catalog, store, tables, failOn } = await open()
  const { Parameters } = tables.get('t')
  tables.set('csv', { Name: 'csv', VersionId: '0', Parameters: { classification: 'csv' } })
  tables.set('view', { Name: 'view', Parameters: { ...Parameters, table_type: 'ICEBERG-VIEW' } })
  tables.set('link', { Name: 'link', Parameters, TargetTable: { CatalogId: '1', DatabaseName: 'a', Name: 'b' } })
  for (const name of ['db.u', 'closed.t', 'last.t']) await registerEmpty({ catalog, store }, name)
  const deny = glueFailure(400, 'AccessDeniedException')
  failOn('GetTables', (call) => (String(call.body).includes('closed') ? deny(call) : glue.serve(call)))
  expect((await collect(catalog.listTables({ skipClosed: true }))).map(({ name }) => name)).toEqual([
    'db.t',
    'db.u',
    'last.t',
  ])
  await expect(collect(catalog.listTables())).rejects.toThrow('the Glue database closed: access denied')
  for (const name of ['db.csv', 'db.link']) await expect(catalog.load(name)).rejects.toBeInstanceOf(UnsupportedError)
  failOn('GetTables', deny)
  await expect(collect(catalog.listTables({ skipClosed: true }))).rejects.toThrow('allow glue:GetTables')
})

it("updates under the lock that Java's writers take, and keeps it while the update is in doubt", async () => {
  const dynalite = await startDynalite()
  onTestFinished(dynalite.stop)
  const lockOptions = { table: 'locks', endpoint: dynalite.endpoint, createTable: true }
  const javas = () => new DynamoDbLock({ ...lockOptions, acquireTimeoutMs: 2000 }, portsOn(undefined, steppedClock()))
  const isHeld = () =>
    javas()
      .acquire(['db.t'])
      .then(
        (lease) => lease.release().then(() => false),
        () => true,
      )
  const { glue, catalog, failOn } = await open({ lock: new DynamoDbLock(lockOptions, portsOn()) })
  let wasHeld = false
  failOn('UpdateTable', async (call) => {
    wasHeld = await isHeld()
    glue.serve(call)
  })
  await commitOnce(catalog, 'DB.T', 'ours')
  expect([wasHeld, await isHeld()]).toEqual([true, false])
  failOn('UpdateTable', (call) => call.reset())
  expect(await commitOnce(catalog, 'db.t', 'late')).toMatchObject({ kind: 'unknown' })
  expect(await isHeld()).toBe(true)
})

it('says in one line what to change', async () => {
  const { catalog, store, failOn } = await open()
  await expect(catalog.load('db.absent')).rejects.toThrow(
    /^db.absent: no such table .*check the name and the region.*$/,
  )
  failOn('UpdateTable', glueFailure(400, 'AccessDeniedException', 'not\nauthorized'))
  await expect(commitOnce(catalog, 'db.t', 'a')).rejects.toThrow(/^db.t: access denied.*allow glue:UpdateTable$/)
  failOn('GetTable', glueFailure(400, 'UnrecognizedClientException'))
  await expect(catalog.load('db.t')).rejects.toThrow(/^db.t: Glue does not accept the credentials.*AWS_PROFILE.*$/)
  const unreachable = new GlueCatalog({ endpoint: await closedEndpoint() }, portsOn(store))
  await expect(unreachable.load('db.t')).rejects.toThrow(
    /^db.t: cannot reach Glue at 127.0.0.1:\d+ .*check the network.*$/,
  )
})

it.each([
  [{ IsMaterializedView: true, ViewDefinition: { RefreshSeconds: 3600 } }, 'a materialized view'],
  [{ TableType: 'MATERIALIZED_VIEW' }, 'a materialized view'],
  [{ ViewDefinition: { IsProtected: true } }, 'a view'],
  [{ TableType: 'VIRTUAL_VIEW' }, 'a view'],
])('never updates a view (%j), and lists it as an owner of files', async (fields, kind) => {
  const { glue, store, catalog, tables } = await open()
  Object.assign(tables.get('t'), fields)
  const before = await collect(store.list('s3://bucket'))
  await expect(catalog.assertWritable('db.t')).rejects.toBeInstanceOf(UnsupportedError)
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow(`db.t is ${kind}, `)
  expect(glue.calls.map(({ operation }) => operation)).not.toContain('UpdateTable')
  expect(await collect(store.list('s3://bucket'))).toEqual(before)
  expect(await collect(catalog.listTables())).toMatchObject([{ name: 'db.t' }])
})

it('sends a denial by Lake Formation to Lake Formation, and not to IAM', async () => {
  const { catalog, failOn } = await open()
  const words = 'Insufficient Lake Formation permission(s): Required Alter on t'
  failOn('UpdateTable', glueFailure(400, 'AccessDeniedException', words))
  await expect(commitOnce(catalog, 'db.t', 'ours')).rejects.toThrow(/Alter on t\); in Lake Formation, grant .*ALTER/)
})
