// Iceberg's own table properties, at the values that Java takes, ignores or refuses.
import { describe, expect, test } from 'vitest'
import { writeSettings } from '../../../shared/data/parquet-settings.ts'
import { commitSettings } from '../../../shared/iceberg/commit/commit-loop.ts'
import { metricsModes } from '../../../shared/iceberg/metrics.ts'
import { expireSnapshots } from '../../../shared/maintenance/expiry/expire.ts'
import { inspectTable } from '../../../shared/maintenance/inspect/inspect.ts'
import { maintainTable } from '../../../shared/maintenance/maintain.ts'
import { createTag } from '../../../shared/maintenance/tags/tags.ts'
import { expiryPolicy } from '../../../shared/policy/expiry.ts'
import { TestTable } from '../../support/test-table.ts'
import { manifestEntryOf, rewritten } from '../data/support.ts'
import { compact, plan } from '../maintenance/compaction/steps.ts'

const HUGE = String(2 ** 31 - 1)
const prefixed = (prefix, properties) =>
  Object.fromEntries(Object.entries(properties).map(([key, value]) => [prefix + key, value]))
const parquet = (properties) => prefixed('write.parquet.', properties)
const asMap = (properties) => new Map(Object.entries(properties))

/** The properties are set last, since the test's own writer follows some of them. */
async function tableWith(properties, size = 50) {
  const table = await TestTable.create()
  await table.appendMany(5, { size })
  await table.setProperties(properties)
  return table
}

describe('write.parquet', () => {
  test.each([
    [{ 'page-version': 'PARQUET_1_0' }, { pageVersion: 1 }],
    [{ 'page-version': 'PARQUET_2_0' }, { pageVersion: 2 }],
    [
      { 'compression-codec': 'ZsTd', 'compression-level': '99' },
      { codec: 'ZSTD', compressionLevel: 22 },
    ],
    [{ 'compression-codec': 'zstd', 'compression-level': '-5' }, { compressionLevel: -5 }],
    [{ 'compression-codec': 'brotli', 'compression-level': '12' }, { compressionLevel: 11 }],
    [{ 'compression-codec': 'snappy', 'compression-level': 'high' }, { compressionLevel: undefined }],
    [{ 'compression-level': 'BEST_COMPRESSION' }, { codec: 'GZIP', compressionLevel: 9 }],
    [{ 'compression-codec': 'lzo' }, { codec: 'ZSTD' }],
    [
      { 'row-group-size-bytes': '+0100', 'page-size-bytes': ' 1 MB ' },
      { rowGroupBytes: 100, pageBytes: 2 ** 20 },
    ],
    [
      { 'page-row-limit': HUGE, 'dict-size-bytes': HUGE },
      { pageRowLimit: 2 ** 24, dictionaryBytes: 2 ** 28 },
    ],
  ])('%j', (properties, settings) => {
    expect(writeSettings(asMap(parquet(properties)), {}, 'ZSTD')).toMatchObject(settings)
  })

  const SIZES = ['row-group-size-bytes', 'page-size-bytes', 'page-row-limit', 'dict-size-bytes']
  test.each(SIZES.flatMap((name) => ['1', HUGE].map((value) => [name, value])))(
    '%s of %s keeps the rows',
    async (name, value) => {
      const table = await tableWith(parquet({ [name]: value }))
      const before = await table.rows()
      await rewritten(table, { verify: 'independent' })
      expect(await table.rows()).toEqual(before)
    },
  )

  test.each([
    [{}, [100, 100, 50]],
    [{ 'row-group-check-min-record-count': '200' }, [200, 50]],
  ])('row groups of one byte have the least number of rows: %j', async (least, rows) => {
    const footer = await rewritten(await tableWith(parquet({ 'row-group-size-bytes': '1', ...least })))
    expect(footer.row_groups.map(({ num_rows }) => Number(num_rows))).toEqual(rows)
  })

  test('and so have pages', async () => {
    const footer = await rewritten(await tableWith(parquet({ 'page-size-bytes': '1' })))
    expect(footer.row_groups[0].columns[0].meta_data.encoding_stats).toMatchObject([{ count: 3 }])
  })

  test.each([
    [{}, [true, true]],
    [parquet({ 'dict-encoding-enabled.column.note': 'no' }), [true, false]],
    [
      { 'parquet.enable.dictionary': 'false', ...parquet({ 'dict-encoding-enabled.column.note': 'TRUE' }) },
      [false, true],
    ],
  ])('dictionaries under %j', async (properties, expected) => {
    const { columns } = (await rewritten(await tableWith(properties))).row_groups[0]
    expect(columns.slice(1).map(({ meta_data }) => meta_data.dictionary_page_offset !== undefined)).toEqual(expected)
  })

  test('a column without statistics has none in the footer, the index or the manifest', async () => {
    const table = await tableWith(parquet({ 'stats-enabled.column.region': 'false' }))
    const { columns } = (await rewritten(table)).row_groups[0]
    expect(columns.map((column) => [!!column.meta_data.statistics, !!column.column_index_offset])).toEqual([
      [true, true],
      [false, false],
      [true, true],
    ])
    const { columnSizes, nullValueCounts, lowerBounds } = await manifestEntryOf(table)
    const ids = [columnSizes, nullValueCounts, lowerBounds].map((metric) => metric.entries().map(([id]) => id))
    expect(ids).toEqual([
      [1, 2, 3],
      [1, 3],
      [1, 3],
    ])
  })
})

test.each([
  [{ default: 'truncate(0)' }, [16, 16, 16]],
  [{ default: 'TRUNCATE(04)' }, [4, 4, 4]],
  [{ default: ' none' }, [16, 16, 16]],
  [{ default: 'truncate(2147483648)' }, [16, 16, 16]],
  [{ default: 'Counts', 'column.id': '', 'column.note': 'Full' }, ['counts', 'counts', Infinity]],
  [{ 'max-inferred-column-defaults': '-1' }, [16, 16, 16]],
  [{ 'max-inferred-column-defaults': '0' }, ['none', 'none', 'none']],
  [{ 'max-inferred-column-defaults': '2', 'column.id': 'some' }, ['none', 16, 'none']],
  [{ 'max-inferred-column-defaults': '1', default: 'some' }, [16, 16, 16]],
])('write.metadata.metrics %j', async (properties, modes) => {
  const table = await TestTable.create({ properties: prefixed('write.metadata.metrics.', properties) })
  expect([...metricsModes(await table.load()).values()].map(({ kind, length }) => length ?? kind)).toEqual(modes)
})

test.each([
  [
    { 'previous-versions-max': '-3', 'delete-after-commit.enabled': 'TRUE' },
    { previousVersionsMax: 1, deletesOldVersions: true },
  ],
  [{ 'previous-versions-max': 'all', 'delete-after-commit.enabled': 'true' }, { deletesOldVersions: false }],
  [{ 'delete-after-commit.enabled': 'true ' }, { deletesOldVersions: false }],
  [{ 'compression-codec': 'GZIP' }, { gzip: true }],
])('write.metadata %j', (properties, settings) => {
  expect(commitSettings({ properties: asMap(prefixed('write.metadata.', properties)) })).toMatchObject(settings)
})

test.each([
  [{ 'min-snapshots-to-keep': '0' }, { retainLast: 1 }],
  [{ 'min-snapshots-to-keep': '-1' }, { retainLast: 1 }],
  [{ 'max-snapshot-age-ms': '+5' }, { olderThan: { ageMs: 5 } }],
  [{ 'max-ref-age-ms': '0' }, { maxRefAgeMs: 0 }],
  [{ 'max-ref-age-ms': '9223372036854775807' }, { maxRefAgeMs: Number.MAX_SAFE_INTEGER }],
])('history.expire %j', (properties, policy) => {
  expect(expiryPolicy(asMap(prefixed('history.expire.', properties)), {})).toMatchObject(policy)
})

test.each([
  ['write.target-file-size-bytes', '0'],
  ['write.metadata.compression-codec', 'zstd'],
  ['write.metadata.previous-versions-max', ''],
  ['write.metadata.metrics.default', 'truncate(0)'],
  ['write.parquet.compression-codec', 'lzo'],
  ['write.parquet.stats-enabled.column.gone', 'false'],
  ['commit.retry.num-retries', 'many'],
  ['commit.manifest.target-size-bytes', '-1'],
])('%s of "%s" stops nothing, and gets a warning', async (name, value) => {
  const table = await tableWith({ [name]: value }, 1)
  expect(await compact(table)).toMatchObject({ filesAdded: 1, warnings: [expect.stringContaining(name)] })
})

test.each([
  { 'write.object-storage.enabled': 'yes', 'write.data.path': '' },
  { 'write.format.default': 'AVRO', 'write.avro.compression-codec': 'Snappy', 'write.avro.compression-level': 'x' },
  { 'write.format.default': 'avro', 'write.parquet.page-size-bytes': '0', 'commit.retry.min-wait-ms': '-1' },
])('%j stops nothing', async (properties) => {
  const table = await tableWith(properties, 1)
  expect(await compact(table)).toMatchObject({ filesAdded: 1, warnings: [] })
  expect((await table.dataFiles())[0].path).toMatch(/^s3:\/\/lake\/db\/events\/data\/[^/]+$/)
})

describe('a value that cannot be followed', () => {
  const inspect = (table) => inspectTable(table.ports, { table: table.name })
  const expire = (table) => expireSnapshots(table.ports, { table: table.name })

  test.each([
    ['write.parquet.row-group-size-bytes', '0'],
    ['write.parquet.compression-codec', 'best'],
    ['schema.name-mapping.default', '{'],
  ])('stops only compaction: %s of "%s"', async (name, value) => {
    const table = await tableWith({ [name]: value, 'history.expire.max-snapshot-age-ms': '0' }, 1)
    await expect(compact(table)).rejects.toThrow(name)
    for (const { leftAlone } of [await inspect(table), await plan(table, { automatic: true })])
      expect(leftAlone).toEqual([{ subject: table.name, reason: expect.stringContaining(name) }])
    await table.ports.clock.sleep(1000)
    expect((await expire(table)).snapshotIds).toHaveLength(4)
  })

  test.each([
    ['history.expire.max-snapshot-age-ms', '-1'],
    ['history.expire.max-ref-age-ms', '-1'],
    ['history.expire.min-snapshots-to-keep', 'all'],
    ['gc.enabled', 'yes'],
  ])('stops only expiry: %s of "%s"', async (name, value) => {
    const table = await tableWith({ [name]: value }, 1)
    await expect(expire(table)).rejects.toThrow(name)
    expect((await inspect(table)).reclaimable.notes).toEqual([expect.stringContaining(name)])
    expect((await createTag(table.ports, { table: table.name, name: 'kept' })).outcome).toBe('committed')
    const report = await maintainTable(table.ports, { table: table.name })
    expect(report).toMatchObject({ outcome: 'done', compaction: { filesAdded: 1 } })
  })
})
