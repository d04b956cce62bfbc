// Tables that no job may change, named through a catalog so that no path gives them away.

import { describe, expect, test } from 'vitest'
import { RestCatalog } from '../../../shared/adapters/rest/rest-catalog.ts'
import { secretInEnvironment } from '../../../shared/adapters/rest/secrets.ts'
import { s3Error } from '../../../shared/adapters/s3/client.ts'
import { messageOf } from '../../../shared/base/errors.ts'
import { compactTable } from '../../../shared/maintenance/compaction/run.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { maintainTable } from '../../../shared/maintenance/maintain.ts'
import { rewriteManifests } from '../../../shared/maintenance/manifests/rewrite.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { rollbackTable } from '../../../shared/maintenance/rollback/rollback.ts'
import { createTag } from '../../../shared/maintenance/tags/tags.ts'
import { intercept, locationsIn, memoryPorts } from '../../support/ports.ts'
import { TestTable } from '../../support/test-table.ts'
import { startFakeRest } from '../adapters/fake-rest.ts'
import { DAY, exists, snapshotIds } from './expiry/support.ts'

const FOLDER = 's3://lake/db.db/t'
const plant = (table, path) => table.ports.store.write(path, Buffer.from('{}'))

async function inRestCatalog(table) {
  const { store, clock } = table.ports
  const rest = await startFakeRest(store)
  const catalog = new RestCatalog({ uri: rest.endpoint, secret: secretInEnvironment }, table.ports)
  await catalog.register(
    'db.t',
    (await locationsIn(store, `${table.name}/metadata`)).findLast((path) => path.endsWith('.json')),
  )
  clock.advance(10 * DAY)
  return { ports: { ...table.ports, catalog }, tables: rest.namespaces.get('db') }
}

describe.each([
  ['Paimon', (table) => plant(table, `${FOLDER}/schema/schema-0`)],
  [
    'Paimon',
    async (table) => {
      await plant(table, `${FOLDER}/schema/schema-0`)
      const moved = JSON.stringify({ ...(await table.json()), location: 's3://lake/elsewhere' })
      await table.ports.store.write(
        `${table.name}/metadata/v7.metadata.json`,
        Buffer.from(moved.replace(/(snapshot-id":)"(\d+)"/g, '$1$2')),
      )
    },
    's3://lake/iceberg/db/t',
  ],
  ['Delta Lake', (table) => plant(table, `${FOLDER}/_delta_log/00000000000000000000.json`)],
  ['Hudi', (table) => plant(table, `${FOLDER}/.hoodie/hoodie.properties`)],
  ['XTable', (table) => table.setProperties({ XTABLE_METADATA: '{}' })],
  ['encrypted', (table) => table.setProperties({ 'encryption.key-id': 'k' })],
  ['encrypted', (table) => table.edit((json) => Object.assign(json, { 'encryption-keys': [{ 'key-id': 'k' }] }))],
])('a table that is %s (%#)', (cause, mark, location = FOLDER) => {
  test('is changed by no job, and each says why', async () => {
    const table = await TestTable.create({ ports: memoryPorts(), location })
    await table.appendMany(5)
    await plant(table, `${location}/data/stray.parquet`)
    const [first] = await snapshotIds(table)
    await mark(table)
    const { ports } = await inRestCatalog(table)
    const before = await locationsIn(ports.store, 's3://lake')
    const overrides = { 'firn.expiry.older-than': '0s', 'firn.orphans.older-than': '3d' }
    const request = { table: 'db.t', overrides, name: 'tag', target: { name: first } }
    for (const job of [
      compactTable,
      rewriteManifests,
      expireSnapshots,
      removeOrphans,
      createTag,
      rollbackTable,
      maintainTable,
    ]) {
      expect(await job(ports, request).then(JSON.stringify, messageOf), job.name).toContain(cause)
      expect(await locationsIn(ports.store, 's3://lake'), job.name).toEqual(before)
    }
  })
})

test('keys that allow no listing still maintain a table', async () => {
  const table = await TestTable.create()
  await table.appendMany(5)
  const { ports } = await inRestCatalog(table)
  const refuse = (_, folder) => {
    throw s3Error('list', folder, Object.assign(new Error('Access Denied'), { name: 'AccessDenied' }))
  }
  const store = intercept(ports.store, { list: refuse, listFolders: refuse })
  expect(await maintainTable({ ...ports, store }, { table: 'db.t' })).toMatchObject({
    outcome: 'done',
    compaction: { outcome: 'committed' },
  })
})

describe("a REST server's reply that is not the file", () => {
  async function withReply(change) {
    const table = await TestTable.create()
    await table.appendMany(2)
    const ids = await snapshotIds(table)
    const statistics = ids.map((id) => `${table.name}/metadata/${id}-${table.ports.random.uuid()}.stats`)
    for (const path of statistics) await plant(table, path)
    await table.edit((json) => {
      json.statistics = ids.slice(1).map((id) => ({ 'snapshot-id': BigInt(id), 'statistics-path': statistics[1] }))
    })
    const { ports, tables } = await inRestCatalog(table)
    tables.set('t', { ...tables.get('t'), metadata: change(tables.get('t').metadata) })
    return { table, ports, statistics }
  }

  test('makes no orphan of statistics or of logged versions', async () => {
    const likeGlue = ({ statistics, ...rest }) => ({ ...rest, 'metadata-log': [], 'statistics-files': statistics })
    const { ports, statistics } = await withReply(likeGlue)
    expect((await removeOrphans(ports, { table: 'db.t' })).files).toEqual([statistics[0]])
  })

  test('stops both jobs if it has a snapshot that the file lacks', async () => {
    const withMore = (json) => ({ ...json, snapshots: [...json.snapshots, { ...json.snapshots[0], 'snapshot-id': 7 }] })
    const { table, ports, statistics } = await withReply(withMore)
    for (const job of [removeOrphans, expireSnapshots])
      await expect(job(ports, { table: 'db.t' })).rejects.toThrow('the catalog has snapshot 7')
    expect(await exists(table, statistics[0])).toBe(true)
  })
})
