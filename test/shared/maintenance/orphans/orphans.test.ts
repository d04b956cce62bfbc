import { describe, expect, test } from 'vitest'
import { ManifestReader } from '../../../../shared/iceberg/manifest/reader.ts'
import { loadTable } from '../../../../shared/iceberg/table.ts'
import { withSnapshotPin } from '../../../../shared/maintenance/markers/snapshot-pin.ts'
import { removeOrphans } from '../../../../shared/maintenance/orphans/remove.ts'
import { rowsWith, TestTable } from '../../../support/test-table.ts'
import { DAY, exists, head, withStore } from '../expiry/support.ts'

const FOLDER = 's3://lake/db/events'
const STRAY = `${FOLDER}/data/stray.parquet`
const RECENT = { 'firn.orphans.older-than': '0', 'firn.orphans.allow-recent': 'true' }

const plant = (table, location, text = 'x') => table.ports.store.write(location, Buffer.from(text))

async function withStray(options) {
  const table = await TestTable.create(options)
  await table.append(rowsWith([0]))
  await plant(table, STRAY)
  return table
}

function sweep(table, { ports = table.ports, afterMs = 4 * DAY, ...request } = {}) {
  table.ports.clock.advance(afterMs)
  return removeOrphans(ports, { table: table.name, deleteScope: { pathBased: true }, ...request })
}

async function manifestsOf(table) {
  const metadata = await table.load()
  return new ManifestReader(table.ports.store, metadata).manifests(metadata.snapshots.get(BigInt(await head(table))))
}

test('three days by default, under a day only with the override, and never in a dry run', async () => {
  const table = await withStray()
  expect(await sweep(table, { afterMs: 2 * DAY })).toMatchObject({ outcome: 'nothing', filesTooYoung: 1 })
  await expect(sweep(table, { afterMs: 0, overrides: { 'firn.orphans.older-than': '23h' } })).rejects.toThrow(
    /--allow-recent/,
  )
  expect(await sweep(table, { dryRun: true })).toMatchObject({ outcome: 'planned', files: [STRAY], bytesDeleted: 1 })
  expect(await exists(table, STRAY)).toBe(true)
  expect((await sweep(table)).outcome).toBe('removed')
  expect(await exists(table, STRAY)).toBe(false)
})

test('no spelling of a path makes a live file an orphan', async () => {
  const table = await withStray()
  const file = await table.dataFile(rowsWith([1]))
  await table.commit([file])
  const spellings = [
    ['s3a', 'a.parquet', 'a.parquet'],
    ['s3n', 'x//b.parquet', 'x//b.parquet'],
    ['s3', 'p=a%2Fb+c/c.parquet', 'p=a%2Fb+c/c.parquet'],
    ['s3a', 'y//d.parquet', 'y/d.parquet'],
    ['s3', 'e%20f.parquet', 'e f.parquet'],
  ]
  for (const [scheme, named, stored] of spellings) {
    await plant(table, `${FOLDER}/data/${stored}`)
    await table.commit([{ ...file, path: `${scheme}://lake/db/events/data/${named}` }])
  }
  expect(await sweep(table)).toMatchObject({ files: [STRAY], filesLeftAlone: 2 })
})

test('no kind of live file is an orphan', async () => {
  const table = await TestTable.create()
  const [a, b] = await table.appendMany(2)
  await table.commit([await table.equalityDeleteFile(rowsWith([1])), await table.positionDeleteFile([a, [0]])])
  await table.upgrade(3)
  await table.commit(await table.deletionVectors([b, [0]]))
  await table.append(rowsWith([9]), { branch: 'staged' })
  const id = BigInt(await head(table))
  await table.edit((json) => {
    delete json.refs.staged
    for (const key of ['statistics', 'partition-statistics']) {
      json[key] = [{ 'snapshot-id': id, 'statistics-path': `${FOLDER}/metadata/${key}.stats` }]
    }
  })
  for (const name of ['statistics.stats', 'partition-statistics.stats'])
    await plant(table, `${FOLDER}/metadata/${name}`)
  expect(await sweep(table)).toMatchObject({
    outcome: 'nothing',
    filesLeftAlone: 0,
    filesListed: (await table.objects()).length,
  })
})

test('a fresh file, one of unknown age and one committed during the listing all stay', async () => {
  const table = await withStray()
  const [timeless, slow] = [await table.dataFile(rowsWith([1])), await table.dataFile(rowsWith([2]))]
  table.ports.clock.advance(4 * DAY)
  const fresh = await table.dataFile(rowsWith([3]))
  async function* list(real, folder, options) {
    for await (const file of real(folder, options))
      yield file.location === timeless.path ? { ...file, modifiedMs: undefined } : file
    if (folder === FOLDER) await table.commit([slow])
  }
  expect((await sweep(table, { afterMs: 0, ports: withStore(table, { list }) })).files).toEqual([STRAY])
  await table.commit([timeless, fresh])
  expect(await table.ids()).toEqual([0, 1, 2, 3])
})

test("Flink's pending manifests stay, and so do their files", async () => {
  const table = await withStray()
  const other = await TestTable.create({ ports: table.ports, location: 's3://lake/db/other' })
  const pending = await table.dataFile(rowsWith([1]))
  await other.commit([pending])
  const staged = `${FOLDER}/metadata/${'a'.repeat(32)}-${'b'.repeat(32)}-00000-0-7-00003.avro`
  await table.ports.store.write(staged, await table.ports.store.read((await manifestsOf(other))[0].path))
  const { files, leftAlone } = await sweep(table)
  expect([files, leftAlone.map(({ subject }) => subject)]).toEqual([[STRAY], [pending.path, staged]])
})

test('the outputs of a running rewrite stay, whatever the age', async () => {
  const table = await withStray()
  table.ports.clock.advance(DAY)
  await withSnapshotPin(table.ports, await loadTable(table.ports.catalog, table.name), 'main', async () => {
    await table.dataFile(rowsWith([1]))
    expect((await sweep(table, { afterMs: 5000, overrides: RECENT })).files).toEqual([STRAY])
  })
})

test("hidden files, nested tables and other folders stay, and an underscore's partition does not", async () => {
  const table = await withStray()
  const inner = await TestTable.create({ ports: table.ports, location: `${FOLDER}/data/inner` })
  await inner.append(rowsWith([1]))
  for (const path of ['data/_SUCCESS', 'data/.tmp/a', 'exports/a.csv', 'data/_p=1/a'])
    await plant(table, `${FOLDER}/${path}`)
  expect((await sweep(table)).files).toEqual([`${FOLDER}/data/_p=1/a`, STRAY])
  expect(await inner.ids()).toEqual([1])
})

describe('any doubt stops the run before it deletes', () => {
  const catalogName = (version) => `${FOLDER}/metadata/${version}-0a1b2c3d-0000.metadata.json`
  test.each([
    ['an unreadable manifest', async (table) => plant(table, (await manifestsOf(table))[0].path), /damaged/],
    [
      'a missing manifest',
      async (table) => table.ports.store.delete([(await manifestsOf(table))[0].path]),
      /not exist/,
    ],
    [
      'an unknown authority',
      async (table) =>
        table.commit([{ ...(await table.dataFile(rowsWith([1]))), path: 's3://alias/db/events/data/a' }]),
      /another scheme or authority/,
    ],
    ["another table's metadata", (table) => plant(table, catalogName('10000'), '{"table-uuid": "x"}'), /another table/],
    ['versions far ahead', (table) => plant(table, `${FOLDER}/metadata/v9.metadata.json`), /beyond a gap/],
    [
      'a damaged Flink manifest',
      (table) => plant(table, `${FOLDER}/metadata/${'a'.repeat(32)}-00000-0-1-00001.avro`),
      /damaged/,
    ],
    ['gc.enabled=false', (table) => table.setProperties({ 'gc.enabled': 'false' }), /gc\.enabled/],
  ])('%s', async (_, spoil, message) => {
    const table = await withStray()
    await spoil(table)
    await expect(sweep(table)).rejects.toThrow(message)
    expect(await exists(table, STRAY)).toBe(true)
  })
})

test('in the metadata folder only the kinds of file that Iceberg writes go, and the others are reported', async () => {
  const table = await withStray()
  const id = table.ports.random.uuid()
  const icebergs = [`${id}-m3.avro`, `${id}-clustered-m0.avro`, `optimized-m-${id}.avro`, `snap-12-1-${id}.avro`]
  icebergs.push(`12-${id}.stats`, `20260101_120000_00007_abcde-${id}.stats`, `partition-stats-12-${id}.parquet`)
  const others = ['dremio-partitionStatsMetadata-12.json', `dremio-partitionStats-0-${id}.avro`, `index/${id}-m0.avro`]
  const locations = (names) => names.map((name) => `${FOLDER}/metadata/${name}`).sort()
  for (const location of locations([...icebergs, ...others])) await plant(table, location)
  const { files, leftAlone } = await sweep(table)
  expect(files).toEqual([STRAY, ...locations(icebergs)])
  expect(leftAlone).toEqual(
    locations(others).map((subject) => ({ subject, reason: expect.stringContaining("another engine's") })),
  )
})
