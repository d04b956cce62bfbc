import { cpSync, mkdirSync, readdirSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { expect, test } from 'vitest'
import { flink } from './support/flink.ts'
import { firn, pyiceberg, scratchFolder, spark, waitFor } from './support/index.ts'
import { reachableFiles } from './tables/reachable.ts'

const HINT = 'metadata/version-hint.text'

/** Without Hadoop's checksums. */
function filesIn(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.name.endsWith('.crc'))
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort()
}

function plant(folder, path) {
  mkdirSync(dirname(join(folder, path)), { recursive: true })
  writeFileSync(join(folder, path), 'stray')
}

/** Metadata holds absolute paths, so the two copies of the table take turns in the same folder. */
async function twins(folder, table, bySpark, byFirn) {
  const copy = join(scratchFolder('twin'), 't')
  cpSync(folder, copy, { recursive: true, preserveTimestamps: true })
  await bySpark()
  const afterSpark = filesIn(folder)
  rmSync(folder, { recursive: true })
  renameSync(copy, folder)
  // A catalog that has seen Spark's version of the table would look for it.
  const { name } = await spark.hadoopCatalog({ warehouse: dirname(dirname(folder)) })
  return { afterSpark, report: await byFirn(), afterFirn: filesIn(folder), table: table.replace(/^\w+/, name) }
}

test.each([2, 3])(
  "expiry and orphan removal leave the files that Spark's procedures leave, in v%i",
  async (version) => {
    const { name, warehouse } = await spark.hadoopCatalog()
    const [t, folder] = [`${name}.db.t`, `${warehouse.replace(/^file:\/*/, '/')}/db/t`]
    const insert = (from, to = t) =>
      `insert into ${to} select id, concat('p ', id % 2) from range(${from}, ${from + 10}, 1, 1)`
    await spark.sql(
      `create table ${t} (id long, part string) using iceberg partitioned by (part) tblproperties
      ('format-version' = '${version}', 'write.delete.mode' = 'merge-on-read', 'write.metadata.previous-versions-max' = '4')`,
      insert(0),
      `alter table ${t} create tag first`,
      insert(10),
      `call ${name}.system.compute_table_stats('db.t')`,
      `delete from ${t} where id in (1, 12)`,
      `alter table ${t} create branch side with snapshot retention 2 snapshots`,
      insert(100, `${t}.branch_side`),
      insert(110, `${t}.branch_side`),
      `delete from ${t}.branch_side where id >= 100 and id < 110`,
      `delete from ${t}.branch_side where id = 3`,
      insert(20),
      `delete from ${t} where id in (2, 23)`,
      `call ${name}.system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))`,
      `delete from ${t} where id = 4`,
      `call ${name}.system.compute_table_stats('db.t')`,
    )
    const read = (table) => Promise.all(['main', 'first', 'side'].map((ref) => spark.read(table, { versionAsOf: ref })))
    const rows = await read(t)
    const before = filesIn(folder)

    const now = new Date().toISOString()
    const expiry = await twins(
      folder,
      t,
      () => spark.sql(`call ${name}.system.expire_snapshots('db.t', timestamp '${now}')`),
      () => firn(['expire', folder, '--older-than', now]),
    )
    expect(expiry.afterFirn).toEqual(expiry.afterSpark)
    const gone = before.filter((file) => !expiry.afterFirn.includes(file))
    expect(expiry.report.filesDeleted).toBe(gone.length)
    for (const kind of ['.parquet', '.avro', '.stats'])
      expect(gone.filter((file) => file.endsWith(kind))).not.toEqual([])

    const strays = ['data/part=p+0/stray.parquet', 'data/stray', `metadata/${crypto.randomUUID()}-m0.avro`]
    for (const path of [...strays, 'data/_SUCCESS', 'notes.txt']) plant(folder, path)
    const old = new Date(Date.now() - 4 * 86_400_000)
    for (const file of filesIn(folder)) utimesSync(join(folder, file), old, old)
    plant(folder, 'data/young.parquet')
    const orphans = await twins(
      folder,
      expiry.table,
      () => spark.sql(`call ${expiry.table.split('.')[0]}.system.remove_orphan_files('db.t')`),
      () => firn(['remove-orphans', folder]),
    )
    expect(orphans.afterFirn).toEqual([...orphans.afterSpark, 'notes.txt'].sort())
    expect(orphans.report.leftAlone).toEqual([
      { subject: `${folder}/notes.txt`, reason: expect.stringMatching(/neither/) },
    ])
    const spared = [HINT, 'data/_SUCCESS', 'data/young.parquet', 'notes.txt']
    expect(orphans.afterFirn).toEqual([...(await reachableFiles(orphans.table)), ...spared].sort())
    expect(await read(orphans.table)).toEqual(rows)
    expect(await pyiceberg.read(folder)).toEqual(rows[0])
  },
)

test('after the five-minute recipe only reachable files remain, and Flink restores with no duplicate', async () => {
  const { name, warehouse } = await spark.hadoopCatalog()
  const folder = `${warehouse.replace(/^file:\/*/, '/')}/db/t`
  await flink.createTable(`${name}.db.t`, { upsert: false })
  const job = { catalog: { warehouse }, tables: [{ name: 'db.t' }], upsert: false }
  const first = await flink.start(job)
  await waitFor('eight commits', () => filesIn(folder).includes('metadata/v9.metadata.json'))
  const restoreFrom = await first.crash()

  // The recipe's five minutes, shortened. Later commits put the checkpoint well behind the head.
  const recipe = ['--target-file-size-bytes', '128MB', '--older-than', '1ms', '--keep-metadata-files', '5']
  await firn(['compact', folder, '--rewrite-all'])
  await firn(['compact', folder, '--rewrite-all'])
  const { tables } = await firn(['maintain', folder, ...recipe, '--orphans-older-than', '1ms', '--allow-recent'])
  expect(tables[0].expiry.snapshotIds.length).toBeGreaterThanOrEqual(7)
  expect(tables[0].expiry.kept).toContainEqual({
    reason: expect.stringMatching(/checkpoint of Flink job/),
    snapshots: 2,
  })

  const table = `${(await spark.hadoopCatalog({ warehouse })).name}.db.t`
  const staged = tables[0].orphans.leftAlone.map(({ subject }) => relative(folder, subject))
  for (const { reason } of tables[0].orphans.leftAlone) expect(reason).toMatch(/Flink/)
  expect(filesIn(folder)).toEqual([...(await reachableFiles(table)), HINT, ...staged].sort())
  expect(filesIn(folder).filter((file) => file.endsWith('.metadata.json'))).toHaveLength(6)

  const model = await (await flink.start({ ...job, restoreFrom })).finish()
  await spark.sql(`refresh table ${table}`)
  expect(await spark.read(table)).toEqual(model)

  await firn([
    'maintain',
    folder,
    ...recipe,
    '--checkpoint-retention',
    '0',
    '--orphans-older-than',
    '1ms',
    '--allow-recent',
  ])
  expect(await pyiceberg.read(folder)).toEqual(model)
})
