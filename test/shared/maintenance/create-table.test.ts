// What differs between the catalogs. The contract in adapters/contract has what they share.
import { DynamoDBClient, PutItemCommand } from '@aws-sdk/client-dynamodb'
import { describe, expect, onTestFinished, test } from 'vitest'
import { inAnyCase } from '../../../shared/adapters/any-case-catalog.ts'
import { DynamoDbCatalog } from '../../../shared/adapters/dynamodb/dynamodb-catalog.ts'
import { FileStore } from '../../../shared/adapters/files/file-store.ts'
import { GlueCatalog } from '../../../shared/adapters/glue/glue-catalog.ts'
import { HadoopCatalog } from '../../../shared/adapters/hadoop/hadoop-catalog.ts'
import { HiveCatalog } from '../../../shared/adapters/hive/hive-catalog.ts'
import { text, textMap } from '../../../shared/adapters/hive/wire.ts'
import { PointerCatalog } from '../../../shared/adapters/pointers/pointer-catalog.ts'
import { RestCatalog } from '../../../shared/adapters/rest/rest-catalog.ts'
import { openSqlCatalog } from '../../../shared/adapters/sql/open-sql.ts'
import { createTable, locationFor } from '../../../shared/iceberg/commit/create.ts'
import { parseSchemaText } from '../../../shared/iceberg/schema-text.ts'
import { loadTable } from '../../../shared/iceberg/table.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { startDynalite } from '../../support/dynalite.ts'
import { memoryPointers } from '../../support/memory-pointers.ts'
import { MemoryStore } from '../../support/memory-store.ts'
import { intercept, locationsIn, memoryPorts } from '../../support/ports.ts'
import { catalogSchema, sqliteFile } from '../../support/sql-schema.ts'
import { portsOn, secretOf } from '../adapters/contract/fixtures.ts'
import { tempFolder } from '../adapters/contract/support.ts'
import { startFakeGlue } from '../adapters/fake-glue.ts'
import { startFakeMetastore, thrown } from '../adapters/fake-metastore.ts'
import { restFailure, startFakeRest } from '../adapters/fake-rest.ts'

const definitionOf = (schema, partitionBy = []) => ({ fields: parseSchemaText(schema).fields, partitionBy })
const PLAIN = definitionOf('id int, dt string', ['dt'])

function portsWith(open, store = new MemoryStore()) {
  return { ...portsOn(store), catalog: open(portsOn(store)) }
}

async function createdAt(ports, name, location?) {
  expect(await createTable(ports, name, { ...PLAIN, location })).toBe('created')
  return (await loadTable(ports.catalog, name)).metadata.location
}

describe('the folder', () => {
  test("in Glue is the database's, or else the warehouse's", async () => {
    const { endpoint, databases, locations } = await startFakeGlue()
    const ports = portsWith((deps) => new GlueCatalog({ endpoint }, deps))
    await expect(createTable(ports, 'db.t', PLAIN)).rejects.toThrow(/no location for its namespace.*--location/)
    expect(databases.size).toBe(0)
    const withWarehouse = portsWith((deps) => new GlueCatalog({ endpoint, warehouse: 's3://w/' }, deps), ports.store)
    expect(await createdAt(withWarehouse, 'DB.T')).toBe('s3://w/db.db/t')
    locations.set('db', 's3://own/db/')
    expect(await createdAt(withWarehouse, 'db.u')).toBe('s3://own/db/u')
    await expect(locationFor(ports, 'db.`..`')).rejects.toThrow('cannot name a folder')
  })

  test('in Hive is chosen by the metastore for a new database', async () => {
    const { uri, databases } = await startFakeMetastore()
    const ports = portsWith((deps) => new HiveCatalog({ uri }, deps))
    expect(await locationFor(ports, 'db.t')).toBeUndefined()
    expect(databases.size).toBe(0)
    expect(await createdAt(ports, 'db.t')).toBe('s3://bucket/hive/db.db/t')
    expect(await locationFor(ports, 'db.u')).toBe('s3://bucket/hive/db.db/u')
  })

  test.each(['p.default_location', 'p.location'])("in DynamoDB is the namespace's %s", async (property) => {
    const { endpoint, stop } = await startDynalite()
    onTestFinished(stop)
    const ports = portsWith((deps) => new DynamoDbCatalog({ endpoint, table: 'tables', warehouse: 's3://w' }, deps))
    expect(await createdAt(ports, 'a.b.t')).toBe('s3://w/a.b.db/t')
    const Item = { identifier: { S: 'NAMESPACE' }, namespace: { S: 'db' }, [property]: { S: 's3://own' } }
    await new DynamoDBClient({ endpoint }).send(new PutItemCommand({ TableName: 'tables', Item }))
    expect(await createdAt(ports, 'db.t')).toBe('s3://own/t')
  })

  test("in SQL is the namespace's or the warehouse's, and a local one gets a scheme", async () => {
    const [folder, deps] = [tempFolder(), portsOn(new FileStore())]
    const { uri, query } = sqliteFile(folder, catalogSchema(1))
    await query(`INSERT INTO iceberg_namespace_properties VALUES ('main', 'db', 'location', '${folder}/own')`)
    const ports = { ...deps, catalog: inAnyCase(await openSqlCatalog({ uri, warehouse: folder }, deps)) }
    expect(await createdAt(ports, 'db.t')).toBe(`file://${folder}/own/t`)
    expect(await createdAt(ports, 'a.b.t')).toBe(`file://${folder}/a/b/t`)
    expect(await createTable(ports, 'DB.T', PLAIN)).toBe('exists')
    const misnamed = { ...deps, catalog: await openSqlCatalog({ uri, catalogName: 'mian', warehouse: folder }, deps) }
    await expect(createTable(misnamed, 'db.u', PLAIN)).rejects.toThrow('--catalog-name takes "main"')
  })

  test("in REST is the server's choice, and a server that makes none names --location", async () => {
    const store = new MemoryStore()
    const server = await startFakeRest(store)
    const ports = portsWith((deps) => new RestCatalog({ uri: server.endpoint, secret: secretOf() }, deps), store)
    expect(await locationFor(ports, 'db.t')).toBeUndefined()
    expect(await createdAt(ports, 'db.t')).toBe('s3://bucket/rest/db/t')
    server.warehouse = undefined
    await expect(createTable(ports, 'db.u', PLAIN)).rejects.toThrow('give its folder with --location')
  })

  test('of a path is the path, and on S3 it needs a lock', async () => {
    await expect(locationFor(memoryPorts(), 's3://lake/t', 's3://lake/u')).rejects.toThrow('--location has no use')
    const ports = portsWith((deps) => new HadoopCatalog({}, deps))
    await expect(createTable(ports, 's3://lake/t', PLAIN)).rejects.toThrow('--sole-writer')
    expect(await locationsIn(ports.store, 's3://lake')).toEqual([])
  })

  test("may hold markers, and an import's first files", async () => {
    const ports = memoryPorts()
    for (const path of ['_SUCCESS', '.DS_Store', `data/dt=1/import-${crypto.randomUUID()}-00001.parquet`])
      await ports.store.write(`s3://lake/t/${path}`, Buffer.from('x'))
    expect(await createdAt(ports, 's3://lake/t')).toBe('s3://lake/t')
  })
})

test("a Hive table's name is not taken over, in the metastore or in Glue", async () => {
  const [metastore, glue] = [await startFakeMetastore(), await startFakeGlue()]
  metastore.databases.set('db', new Map([['t', { 1: text('t'), 9: textMap({ EXTERNAL: 'TRUE' }) }]]))
  glue.databases.set('db', new Map([['t', { Name: 't', Parameters: { EXTERNAL: 'TRUE' }, VersionId: '0' }]]))
  for (const open of [
    (deps) => new HiveCatalog(metastore, deps),
    (deps) => new GlueCatalog({ endpoint: glue.endpoint }, deps),
  ]) {
    const ports = portsWith(open)
    await expect(locationFor(ports, 'db.t', 's3://b/t')).rejects.toThrow('a table of another name')
    await expect(createTable(ports, 'db.t', { ...PLAIN, location: 's3://b/t' })).rejects.toThrow('not an Iceberg table')
    expect(await locationsIn(ports.store, 's3://b')).toEqual([])
  }
})

describe("a namespace that the catalog's own database refuses to insert", () => {
  /** Each answers the request for a namespace with `fail`, after `before`. */
  const servers = {
    async Hive(before) {
      const server = await startFakeMetastore()
      const fail = (call) => call.reply(thrown(3, 'JDODataStoreException: duplicate key'))
      server.strike(
        (call) => call.name === 'create_database',
        (call) => before(() => call.deliver()).then(() => fail(call)),
      )
      return portsWith((deps) => new HiveCatalog(server, deps))
    },
    async REST(before) {
      const store = new MemoryStore()
      const server = await startFakeRest(store)
      const fail = restFailure(500, 'UncheckedSQLException', 'duplicate key')
      server.handle = (call) =>
        call.method === 'POST' && call.url.endsWith('/namespaces')
          ? before(() => server.serve({ ...call, reply() {} })).then(() => fail(call))
          : server.serve(call)
      return portsWith((deps) => new RestCatalog({ uri: server.endpoint, secret: secretOf() }, deps), store)
    },
  }

  test.each(Object.keys(servers))('is used in %s if a rival has just made it', async (name) => {
    const ports = await servers[name](async (make) => make())
    expect(await createdAt(ports, 'db.t', 's3://b/t')).toBe('s3://b/t')
  })

  test.each(Object.keys(servers))('is an error in %s if it is still missing', async (name) => {
    const ports = await servers[name](async () => {})
    await expect(createTable(ports, 'db.t', { ...PLAIN, location: 's3://b/t' })).rejects.toThrow('duplicate key')
  })
})

describe('a creation that is cut short', () => {
  function catalogWith(add) {
    const [ports, pointers] = [memoryPorts(), memoryPointers()]
    const open = (given) => ({ ...ports, catalog: new PointerCatalog(given, ports) })
    return { pointers, open, sound: open(pointers), faulty: open(intercept(pointers, { add })) }
  }
  const reset = () => Promise.reject(new Error('connection reset'))

  test('before the pointer is done again, and leaves nothing that stops orphan removal', async () => {
    const { sound, faulty } = catalogWith(reset)
    await expect(createTable(faulty, 'db.t', PLAIN)).rejects.toThrow('db.t: connection reset')
    await expect(createTable(sound, 'db.u', { ...PLAIN, location: 's3://lake/db/t' })).rejects.toThrow(
      "another table's",
    )
    expect(await createdAt(sound, 'db.t')).toBe('s3://lake/db/t')
    expect(await locationsIn(sound.store, 's3://lake')).toEqual([await sound.catalog.currentLocation('db.t')])
    await sound.store.write('s3://lake/db/t/data/stray.parquet', Buffer.from('x'))
    sound.clock.advance(4 * 86_400_000)
    expect((await removeOrphans(sound, { table: 'db.t' })).filesDeleted).toBe(1)
  })

  test("while a rival's is under way is cleared away by the rival", async () => {
    const { open, pointers, faulty } = catalogWith(reset)
    async function add(real, ...args) {
      await expect(createTable(faulty, 'db.t', PLAIN)).rejects.toThrow('connection reset')
      return real(...args)
    }
    const rival = open(intercept(pointers, { add }))
    await createdAt(rival, 'db.t')
    expect(await locationsIn(rival.store, 's3://lake')).toEqual([await rival.catalog.currentLocation('db.t')])
  })

  test('is not confused with a table that was made and renamed meanwhile', async () => {
    const { open, pointers, sound } = catalogWith(reset)
    async function add(real, ...args) {
      await createdAt(sound, 'db.t')
      await sound.catalog.register('db.renamed', await sound.catalog.currentLocation('db.t'))
      await pointers.remove('db.t')
      return real(...args)
    }
    await createTable(open(intercept(pointers, { add })), 'db.t', PLAIN)
    expect((await loadTable(sound.catalog, 'db.renamed')).metadata.location).toBe('s3://lake/db/t')
  })

  test.each([
    ['is lost', (real, ...args) => real(...args).then(reset)],
    ['is that of a retry', (real, ...args) => real(...args).then(() => false)],
  ])('is recognised when the reply %s', async (_, add) => {
    expect(await createdAt(catalogWith(add).faulty, 'db.t')).toBe('s3://lake/db/t')
  })

  test('is not confused with an empty table that was renamed', async () => {
    const { sound, pointers } = catalogWith(reset)
    await createdAt(sound, 'db.t')
    await sound.catalog.register('db.renamed', await sound.catalog.currentLocation('db.t'))
    await pointers.remove('db.t')
    await expect(createTable(sound, 'db.t', PLAIN)).rejects.toThrow('the folder of db.renamed')
    await sound.catalog.load('db.renamed')
  })

  test('by path, or in a REST catalog, has made a whole table if its reply is lost', async () => {
    const byPath = memoryPorts()
    const store = intercept(byPath.store, { writeIfAbsent: (real, ...args) => real(...args).then(reset) })
    const catalog = new HadoopCatalog({ soleWriter: true }, { ...byPath, store })
    expect(await createTable({ ...byPath, catalog }, 's3://lake/t', PLAIN)).toBe('exists')

    const server = await startFakeRest(byPath.store)
    const isCreation = (call) => call.method === 'POST' && call.url.endsWith('/tables')
    server.handle = (call) => server.serve(isCreation(call) ? { ...call, reply: call.reset } : call)
    const ports = portsWith((deps) => new RestCatalog({ uri: server.endpoint, secret: secretOf() }, deps), byPath.store)
    expect(await createTable(ports, 'db.t', PLAIN)).toBe('exists')
  })
})

const field = (name, kind = 'int') => ({ id: 7, name, required: false, type: { kind } })

test.each([
  [{ fields: [], partitionBy: [] }, 'at least one column'],
  [{ fields: [field('id'), field('ID')], partitionBy: [] }, '"id" and "ID" have one name'],
  [{ fields: [field('')], partitionBy: [] }, 'no name'],
  [{ fields: [field('at', 'timestamp_ns')], partitionBy: [] }, 'format version 2 lacks'],
  [definitionOf('id int', ['dt']), 'not among'],
  [definitionOf('id int', ['id', 'id']), 'named twice'],
  [definitionOf('ids array<int>', ['ids']), 'cannot partition'],
])('a definition that engines would refuse writes nothing: %#', async (definition, reason) => {
  const ports = memoryPorts()
  await expect(createTable(ports, 's3://lake/t', definition)).rejects.toThrow(reason)
  expect(await locationsIn(ports.store, 's3://lake')).toEqual([])
})
