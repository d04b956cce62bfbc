// Manifest rewrites, tags, rollback and branches, checked by Spark and PyIceberg.
import { expect, test } from 'vitest'
import { runJob } from '../../shared/maintenance/job.ts'
import { tagsJob } from '../../shared/maintenance/tags/automatic.ts'
import { drivenClock } from '../support/ports.ts'
import { folderPorts } from '../support/run-firn.ts'
import { firn, pyiceberg, spark } from './support/index.ts'
import { expectSameReads } from './support/judges.ts'
import { EVERY_TRANSFORM_FILTERS, writeEveryTransform } from './tables/every-transform.ts'
import { expectOrders, ORDER_FILTERS, ORDER_ROW, writeOrders } from './tables/orders.ts'
import { appendRows } from './tables/sql.ts'

const DAY = 86_400_000
const catalog = await spark.hadoopCatalog()

async function create(name, write, options) {
  const table = `${catalog.name}.db.${name}`
  await write(table, options)
  return { table, folder: `${catalog.warehouse}/db/${name}` }
}

const refresh = (table) => spark.sql(`REFRESH TABLE ${table}`)
const refsOf = async (table) =>
  Object.fromEntries((await spark.sql(`SELECT * FROM ${table}.refs`)).map((ref) => [ref.name, ref]))

/** Reads every field of every live entry with Java, except its status. */
const entriesOf = async (table) =>
  (
    await spark.sql(`SELECT to_json(struct(snapshot_id, sequence_number, file_sequence_number, data_file)) AS entry
      FROM ${table}.entries WHERE status < 2`)
  )
    .map(({ entry }) => entry)
    .sort()

async function expectSameAfterRewrite({ table, folder }, filters) {
  const before = await entriesOf(table)
  const report = await expectSameReads(table, () => firn(['rewrite-manifests', folder]), { filters })
  expect(await entriesOf(table)).toEqual(before)
  expect(await spark.sql(`SELECT path FROM ${table}.manifests`)).toHaveLength(report.manifestsAdded)
  expect(await firn(['rewrite-manifests', folder])).toMatchObject({ outcome: 'nothing' })
  return report
}

test('rewritten v1 manifests prune by every transform as before', async () => {
  const created = await create('v1', writeEveryTransform, { sizes: [8, 8], properties: { 'format-version': 1 } })
  expect(await expectSameAfterRewrite(created, EVERY_TRANSFORM_FILTERS)).toMatchObject({
    manifestsRemoved: 2,
    manifestsAdded: 1,
  })
})

test.each([2, 3])('rewritten v%i manifests keep their deletes and row ids, and Spark writes on', async (version) => {
  const properties = { 'format-version': version, 'write.delete.mode': 'merge-on-read' }
  const created = await create(`v${version}`, writeOrders, { sizes: [40, 40], partitionedBy: 'country', properties })
  const { table } = created
  await spark.sql(`DELETE FROM ${table} WHERE id IN (2, 3)`, `DELETE FROM ${table} WHERE id IN (60, 61)`)
  const lineage = async () =>
    version === 3 && spark.sql(`SELECT id, _row_id, _last_updated_sequence_number FROM ${table} ORDER BY id`)
  const before = await lineage()
  expect(await expectSameAfterRewrite(created, ORDER_FILTERS.slice(0, 1))).toMatchObject({
    manifestsRemoved: 4,
    manifestsAdded: 2,
  })
  expect(await lineage()).toEqual(before)
  await spark.sql(`DELETE FROM ${table} WHERE id = 4`)
  expect((await spark.read(table, { where: 'id < 6' })).map(({ id }) => id)).toEqual([0, 1, 5])
})

test('Spark reads through our tags and after our rollback, and compacting a branch leaves main alone', async () => {
  const { table, folder } = await create('tagged', writeOrders, { sizes: [10, 10] })
  await firn(['tag', 'create', folder, 'before load', '--retain', '7d'])
  await refresh(table)
  await appendRows(table, ORDER_ROW, [10], 20)
  await spark.sql(`ALTER TABLE ${table} CREATE BRANCH side`, `ALTER TABLE ${table} CREATE TAG loaded RETAIN 3 DAYS`)
  await appendRows(`${table}.branch_side`, ORDER_ROW, [10], 30)

  const { main } = await refsOf(table)
  expect(await firn(['compact', folder, '--branch', 'side', '--rewrite-all'])).toMatchObject({
    filesRemoved: 4,
    filesAdded: 1,
  })
  await refresh(table)
  expect((await refsOf(table)).main).toEqual(main)
  await expectOrders(await spark.read(table), 30)
  await expectOrders(await spark.read(table, { versionAsOf: 'side' }), 40)

  await firn(['compact', folder, '--rewrite-all'])
  const { tags } = await firn(['tag', 'list', folder])
  expect(tags).toMatchObject([
    { name: 'before load', rows: 20 },
    { name: 'loaded', rows: 30, automatic: false },
  ])
  expect(Date.parse(tags[1].retainedUntil) - Date.parse(tags[1].committedAt)).toBe(3 * DAY)
  await expectOrders(await spark.read(table, { versionAsOf: 'before load' }), 20)

  expect(await firn(['rollback', folder, '--to', 'before load'])).toMatchObject({ snapshotsUndone: 2 })
  await firn(['tag', 'delete', folder, 'loaded'])
  await expectOrders(await spark.read(table), 20)
  await expectOrders(await pyiceberg.read(folder), 20)
  await appendRows(table, ORDER_ROW, [5], 20)
  await expectOrders(await spark.read(table), 25)
  expect(Object.keys(await refsOf(table)).sort()).toEqual(['before load', 'main', 'side'])
})

test('100 days of daily tags keep exactly the last 90', async () => {
  const properties = { 'tag.automatic-creation': 'process-time', 'tag.num-retained-max': 90 }
  const { table, folder } = await create('daily', writeOrders, { sizes: [10], properties })
  const [{ ms }] = await spark.sql(`SELECT unix_millis(committed_at) AS ms FROM ${table}.snapshots`)
  const day = (n) => new Date(ms + n * DAY).toISOString().slice(0, 10)
  const ports = await folderPorts(drivenClock(ms))
  for (let n = 0; n < 100; n++) {
    ports.clock.advance(DAY)
    await runJob(tagsJob, ports, { table: folder })
  }
  await refresh(table)
  expect(Object.keys(await refsOf(table)).sort()).toEqual([
    ...Array.from({ length: 90 }, (_, n) => day(10 + n)),
    'main',
  ])
  await expectOrders(await spark.read(table, { versionAsOf: day(10) }), 10)
})

test('an automatic tag is still known as one after Java has written and expired', async () => {
  const { table, folder } = await create('batch', writeOrders, {
    sizes: [10],
    properties: { 'tag.automatic-creation': 'batch' },
  })
  const { created } = await runJob(tagsJob, await folderPorts(), { table: folder })
  await refresh(table)
  await spark.sql(`INSERT OVERWRITE ${table} SELECT ${ORDER_ROW} FROM range(3)`)
  await spark.python('load_table(table).expireSnapshots().expireOlderThan(2 ** 62).commit()', { table })
  expect((await firn(['tag', 'list', folder])).tags).toMatchObject([{ ...created[0], automatic: true }])
  await expectOrders(await spark.read(table, { versionAsOf: created[0].name }), 10)
})
