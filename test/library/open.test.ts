import { expect, it, onTestFinished, vi } from 'vitest'
import { openConnection } from '../../library/open.ts'
import { FileStore } from '../../shared/adapters/files/file-store.ts'
import { UsageError } from '../../shared/base/errors.ts'
import { commitOnce, registerEmpty, tempFolder, writersOf } from '../shared/adapters/contract/support.ts'
import { startFakeGlue } from '../shared/adapters/fake-glue.ts'
import { startFakeMetastore } from '../shared/adapters/fake-metastore.ts'
import { startFakeRest } from '../shared/adapters/fake-rest.ts'
import { startDynalite } from '../support/dynalite.ts'
import { runFirn } from '../support/run-firn.ts'

function atEndpoint(server, catalog) {
  vi.stubEnv('AWS_ENDPOINT_URL', server.endpoint)
  onTestFinished(() => server.stop().then(() => void vi.unstubAllEnvs()))
  return catalog
}

const SERVERS = {
  DynamoDB: async () => atEndpoint(await startDynalite(), 'dynamodb'),
  Glue: async () => atEndpoint(await startFakeGlue(), 'glue'),
  REST: async () => (await startFakeRest(new FileStore())).endpoint,
  Hive: async () => (await startFakeMetastore()).uri,
}

it.each(Object.keys(SERVERS))('takes a name in any letter case: %s', async (kind) => {
  const flags = { catalog: await SERVERS[kind]() }
  const ports = await openConnection(flags)
  await registerEmpty(ports, 'Sales.Orders', {}, tempFolder())
  expect(await commitOnce(ports.catalog, 'SALES.orders', 'a')).toMatchObject({ kind: 'landed' })
  expect(await writersOf((await openConnection(flags)).catalog, 'Sales.Orders')).toEqual(['a'])
  await expect(registerEmpty(ports, 'sales.orders', {}, tempFolder())).rejects.toThrow('already has a table')
})

it.each(['Glue', 'REST', 'Hive'])(
  "loads the catalog's library in the built command, with no warning: %s",
  async (kind) => {
    const { code, stderr } = await runFirn(['inspect', 'db.absent', '--catalog', await SERVERS[kind]()])
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^firn: db.absent: no such table[^\n]*\n$/)])
  },
)

it('does not guess between names that differ only in case', async () => {
  const rest = await startFakeRest(new FileStore())
  const ports = await openConnection({ catalog: rest.endpoint })
  await registerEmpty(ports, 'db.Ab', {}, tempFolder())
  const tables = rest.namespaces.get('db')
  tables.set('aB', tables.get('Ab'))
  await expect(ports.catalog.load('db.ab')).rejects.toThrow('write it as db.Ab or db.aB')
  await ports.catalog.load('db.aB')
  tables.delete('aB')
  await expect(ports.catalog.load('db.aB')).rejects.toThrow('no such table')
})

it.each([
  [{ catalog: 'hive' }, 'it takes dynamodb[:TABLE], glue[:ACCOUNT]'],
  [{ catalog: 'https://me:hunter2@127.0.0.1' }, /^--catalog must have no user, password or query in it$/],
  [{ catalog: 'thrift://127.0.0.1:99999' }, 'is written thrift://host:port'],
  [{ catalog: 'http://127.0.0.1', catalogHeader: ['x'] }, 'takes name=value'],
  [{ catalog: 'http://127.0.0.1', lockTable: 'locks' }, '--lock-table has no use with a rest catalog'],
  [{ hiveLock: false }, '--no-hive-lock has no use without --catalog'],
])('refuses %j', async (flags, message) => {
  await expect(openConnection(flags)).rejects.toThrow(message)
  await expect(openConnection(flags)).rejects.toBeInstanceOf(UsageError)
})
