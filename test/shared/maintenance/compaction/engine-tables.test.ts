// Tables that Spark and PyIceberg wrote: DuckDB judges the rows, and Java's recorded view the manifests.
import { describe, expect, test } from 'vitest'
import { ManifestReader } from '../../../../shared/iceberg/manifest/reader.ts'
import { isLive } from '../../../../shared/iceberg/manifest/types.ts'
import { headOf } from '../../../../shared/iceberg/metadata/table-metadata.ts'
import { partitionPath } from '../../../../shared/iceberg/partition.ts'
import { openFixture as open, rowsByPartition } from './fixture-tables.ts'
import { compact } from './steps.ts'

async function liveEntries(table) {
  const metadata = await table.load()
  const reader = new ManifestReader(table.ports.store, metadata)
  const manifests = await reader.manifests(headOf(metadata, 'main'))
  return (await Promise.all(manifests.map((manifest) => reader.entries(manifest)))).flat().filter(isLive)
}

function metricsAsJava(file) {
  const spell = (map) =>
    map &&
    Object.fromEntries(
      map
        .entries()
        .map(([id, value]) => [
          id,
          typeof value === 'number' ? value : Buffer.from(value).toString('hex').toUpperCase(),
        ]),
    )
  return [file.valueCounts, file.nullValueCounts, file.nanValueCounts, file.lowerBounds, file.upperBounds].map(
    (map) => spell(map) ?? {},
  )
}

const javaMetrics = (file) =>
  ['value-counts', 'null-value-counts', 'nan-value-counts', 'lower-bounds', 'upper-bounds'].map(
    (key) => file[key] ?? {},
  )

describe.each(['spark-v2', 'spark-v1', 'partitioned', 'object-storage', 'pyiceberg'])('%s', (name) => {
  test('has the same rows in the same partitions after compaction, and a second run commits nothing', async () => {
    const { table, fixture } = await open(name)
    const filters = ['true', 'id > 20 AND id % 3 = 0', 'id = 2']
    const before = await Promise.all(filters.map((where) => rowsByPartition(table, where)))
    expect(before[0].length).toBeGreaterThan(0)
    expect(await compact(table, { flags: { verify: 'full' } })).toMatchObject({
      filesRemoved: fixture.files.length,
      leftAlone: [],
    })
    expect(await Promise.all(filters.map((where) => rowsByPartition(table, where)))).toEqual(before)
    expect((await compact(table)).outcome).toBe('nothing')
  })
})

test.each(['spark-v2', 'spark-v1', 'partitioned', 'pyiceberg', 'position-deletes', 'deletion-vectors', 'evolved'])(
  'the manifests of %s read as Java reads them',
  async (name) => {
    const { table, fixture } = await open(name)
    const ours = (await liveEntries(table)).map(({ file, dataSequenceNumber, fileSequenceNumber }) => [
      [file.path, file.contentOffset, file.specId, file.recordCount, file.size, file.firstRowId],
      [dataSequenceNumber, fileSequenceNumber, metricsAsJava(file)],
    ])
    const javas = fixture.files.map((file) => [
      ['file-path', 'content-offset', 'spec-id', 'record-count', 'file-size-in-bytes', 'first-row-id'].map(
        (key) => file[key],
      ),
      [file['data-sequence-number'], file['file-sequence-number'], javaMetrics(file)],
    ])
    expect(ours.sort()).toEqual(javas.sort())
  },
)

test('partition folders are spelled as Java spells them, for every transform', async () => {
  const { table } = await open('partitioned')
  const { specs, location } = await table.load()
  for (const { file } of await liveEntries(table)) {
    expect(file.path.replace(/\/[^/]+$/, '')).toBe(
      `${location}/data/${partitionPath(specs.get(file.specId), file.partition)}`,
    )
  }
})

test("the metrics of an output are those of Spark's own rewrite", async () => {
  const { table, fixture } = await open('spark-v2')
  await compact(table)
  const [{ file }] = await liveEntries(table)
  const expected = javaMetrics(fixture.filesAfterSparkRewrite[0])
  // But for the bounds of UUIDs, with which Spark hides rows from its own filters.
  const uuid = (await table.load()).schema.fields.find(({ type }) => type.kind === 'uuid')
  for (const bounds of expected.slice(3)) delete bounds[uuid.id]
  // And for an upper bound beside NaNs, which does the same.
  for (const [id, nans] of Object.entries(expected[2])) if (nans > 0) delete expected[4][id]
  expect(Object.values(expected[2]).some((nans) => nans > 0)).toBe(true)
  expect(metricsAsJava(file)).toEqual(expected)
})

test('everything else in the metadata stays as it was, digit for digit', async () => {
  const { table } = await open('spark-v2')
  const unknown = '"x-vendor":{"id":-9223372036854775807,"ratio":1.0,"zero":-0.0,"__proto__":"kept"}'
  const { catalog, store } = table.ports
  const base = await catalog.load(table.name)
  await store.write(base.metadataLocation, Buffer.from(base.metadataJson.replace('{', `{${unknown},`)))
  const before = await table.json()
  table.ports.clock.advance(before['last-updated-ms'])
  await compact(table)
  expect((await catalog.load(table.name)).metadataJson).toContain(unknown)
  const after = await table.json()
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]),
  )
  expect(changed.sort()).toEqual([
    'current-snapshot-id',
    'last-sequence-number',
    'last-updated-ms',
    'metadata-log',
    'refs',
    'snapshot-log',
    'snapshots',
  ])
  expect(after.snapshots.slice(0, -1)).toEqual(before.snapshots)
})

describe('a bad metadata file is named, and nothing is written', () => {
  const files = {
    manifest: async (table) => (await table.entries())[2].manifest.manifest_path,
    'manifest list': async (table) => (await table.snapshot())['manifest-list'],
    'metadata file': (table) => table.ports.catalog.currentLocation(table.name),
  }
  test.each(Object.keys(files))('a %s cut at any length', async (kind) => {
    const { table, fixture } = await open('spark-v1')
    const path = await files[kind](table)
    const whole = await table.ports.store.read(path)
    const endOfHeader = Buffer.from(whole).indexOf(whole.subarray(-16)) + 16
    for (const length of [0, 3, 100, endOfHeader, endOfHeader + 20, whole.length - 17, whole.length - 1].filter(
      (n) => n < whole.length,
    )) {
      await table.ports.store.write(path, whole.subarray(0, length))
      await expect(compact(table), `${length} bytes`).rejects.toThrow(`${path}: the file is damaged`)
    }
    await table.ports.store.write(path, whole)
    expect(await table.objects()).toEqual(fixture.objects.toSorted())
  })
})
