import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { openCatalog } from '../../../../shared/adapters/open.ts'
import { runJob } from '../../../../shared/maintenance/job.ts'
import { removeOrphans } from '../../../../shared/maintenance/orphans/remove.ts'
import { tagsJob } from '../../../../shared/maintenance/tags/automatic.ts'
import { startDynalite } from '../../../support/dynalite.ts'
import { range, TestTable } from '../../../support/test-table.ts'
import { compact } from '../compaction/steps.ts'
import { DAY, expire } from './support.ts'

const sweep = (table) => removeOrphans(table.ports, { table: table.name })

describe('a table that was registered in a catalog', () => {
  async function registered() {
    const dynalite = await startDynalite()
    onTestFinished(() => dynalite.stop())
    vi.stubEnv('AWS_ENDPOINT_URL_DYNAMODB', dynalite.endpoint)
    const original = await TestTable.create()
    await original.appendMany(6)
    const catalog = await openCatalog({ type: 'dynamodb', table: 'iceberg' }, original.ports)
    await catalog.register('db.events', await original.ports.catalog.currentLocation(original.name))
    return { original, table: new TestTable({ ...original.ports, catalog }, 'db.events') }
  }

  test('loses nothing while its writer goes on without the catalog', async () => {
    const { original, table } = await registered()
    await original.appendMany(1, { from: 18 })
    await compact(table)
    table.ports.clock.advance(10 * DAY)
    const before = await table.objects()
    for (const job of [expire, sweep])
      await expect(job(table)).rejects.toThrow('v8.metadata.json has commits that db.events does not')
    expect(await table.objects()).toEqual(before)
  })

  test('is cleaned up as usual once its writers have moved, lost commits and a short log notwithstanding', async () => {
    const { table } = await registered()
    await table.setProperties({ 'write.metadata.previous-versions-max': '2' })
    await table.appendMany(4, { from: 18 })
    const { metadataLocation, metadataJson } = await table.ports.catalog.load(table.name)
    await table.ports.store.write(
      metadataLocation.replace(/.{4}\.metadata/, '0000.metadata'),
      Buffer.from(metadataJson),
    )
    await compact(table)
    table.ports.clock.advance(10 * DAY)
    expect((await expire(table)).snapshotIds).toHaveLength(10)
    expect((await sweep(table)).filesDeleted).toBeGreaterThan(0)
    expect(await table.ids()).toEqual(range(0, 30))
  })
})

test.each(['7', '3M'])(
  "an age of %s is refused, although Iceberg's own property takes milliseconds",
  async (olderThan) => {
    const table = await TestTable.create({ properties: { 'history.expire.max-snapshot-age-ms': '1' } })
    await table.appendMany(2)
    await expect(expire(table, { olderThan })).rejects.toThrow(`--older-than is "${olderThan}"`)
    expect((await expire(table, { overrides: { 'firn.expiry.older-than': undefined } })).snapshotIds).toHaveLength(1)
  },
)

test('snapshots that are owed an automatic tag stay until it is made', async () => {
  const table = await TestTable.create({ properties: { 'tag.automatic-creation': 'process-time' } })
  await table.appendMany(1)
  table.ports.clock.advance(DAY)
  await runJob(tagsJob, table.ports, { table: table.name })
  for (const day of range(1, 4)) {
    await table.appendMany(1, { from: day * 3 })
    table.ports.clock.advance(DAY)
  }
  await expire(table)
  expect((await runJob(tagsJob, table.ports, { table: table.name })).created).toHaveLength(3)
})

test('an encrypted table is refused by name', async () => {
  const table = await TestTable.create({ properties: { 'encryption.key-id': 'k' } })
  await table.appendMany(2)
  for (const job of [expire, sweep]) await expect(job(table)).rejects.toThrow(`${table.name}: the table is encrypted`)
})
