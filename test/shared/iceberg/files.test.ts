// Where new files go, and what their manifest entries say.
import { describe, expect, test } from 'vitest'
import { contentLocation } from '../../../shared/iceberg/locations.ts'
import { parseMetadata } from '../../../shared/iceberg/metadata/table-metadata.ts'
import { fileMetrics, metricsModes } from '../../../shared/iceberg/metrics.ts'
import { describeFixture, loadFixture } from '../../fixtures/load.ts'
import { memoryPorts } from '../../support/ports.ts'
import { DEFAULT_FIELDS, TestTable } from '../../support/test-table.ts'

const metadataWith = async (options) => (await TestTable.create(options)).load()

describe('a new file', () => {
  const locate = async (properties, value = 'a/b c') => {
    const metadata = await metadataWith({ partitionBy: 'region', properties })
    return contentLocation(metadata, metadata.specs.get(0), [value], 'f.parquet')
  }
  const hash = '[01]{4}/[01]{4}/[01]{4}/[01]{8}'
  const objectStorage = { 'write.object-storage.enabled': 'true' }

  test.each([
    [{}, 's3://lake/db/events/data/region=a%2Fb\\+c/f.parquet'],
    [{ 'write.data.path': 's3a://other/x/' }, 's3a://other/x/region=a%2Fb\\+c/f.parquet'],
    [{ 'write.folder-storage.path': 's3://old' }, 's3://old/region=a%2Fb\\+c/f.parquet'],
    [objectStorage, `s3://lake/db/events/data/${hash}/region=a%2Fb\\+c/f.parquet`],
    [{ ...objectStorage, 'write.data.path': 's3://other' }, `s3://other/${hash}/db/events/region=a%2Fb\\+c/f.parquet`],
    [
      { ...objectStorage, 'write.object-storage.partitioned-paths': 'false' },
      `s3://lake/db/events/data/${hash}-f.parquet`,
    ],
  ])('under %o', async (properties, pattern) => expect(await locate(properties)).toMatch(new RegExp(`^${pattern}$`)))

  test('gets the hash folders that Java gave the same name', async () => {
    const { store, catalog } = memoryPorts()
    const { location } = await loadFixture('object-storage', store)
    const metadata = parseMetadata((await catalog.load(location)).metadataJson, location)
    for (const { 'file-path': path, partition } of describeFixture('object-storage').files) {
      expect(contentLocation(metadata, metadata.specs.get(0), partition, path.split('/').at(-1))).toBe(path)
    }
  })
})

describe('metrics', () => {
  const modesOf = (metadata) => [...metricsModes(metadata)].map(([, mode]) => mode.length ?? mode.kind)

  test("follow the table's modes, and a sort column always has bounds", async () => {
    const table = await TestTable.create({
      properties: { 'write.metadata.metrics.default': 'counts', 'write.metadata.metrics.column.note': 'Truncate(4)' },
    })
    expect(modesOf(await table.load())).toEqual(['counts', 'counts', 4])
    await table.edit((json) => {
      json['sort-orders'].push({
        'order-id': 1,
        fields: [{ 'source-id': 2, transform: 'identity', direction: 'asc', 'null-order': 'nulls-first' }],
      })
      json['default-sort-order-id'] = 1
    })
    expect(modesOf(await table.load())).toEqual(['counts', 16, 4])
    const limited = await metadataWith({ properties: { 'write.metadata.metrics.max-inferred-column-defaults': '2' } })
    expect(modesOf(limited)).toEqual([16, 16, 'none'])
  })

  async function boundsOf(type, value) {
    const metadata = await metadataWith({
      fields: [{ ...DEFAULT_FIELDS[0], type }],
      properties: { 'write.metadata.metrics.default': 'truncate(2)' },
    })
    const bytes = Buffer.from(value)
    const { lowerBounds, upperBounds } = fileMetrics(
      metricsModes(metadata),
      new Map([[1, { bytes: 1, valueCount: 1, nullCount: 0, lower: bytes, upper: bytes }]]),
    )
    return [lowerBounds.get(1), upperBounds.get(1)]
  }

  test.each([
    ['string', 'ab', 'ab', 'ab'],
    ['string', 'abc', 'ab', 'ac'],
    ['string', '😀😀😀', '😀😀', '😀😁'],
    ['string', 'a\ud7ffz', 'a\ud7ff', 'a\ue000'],
    ['string', 'a\u{10ffff}z', 'a\u{10ffff}', 'b'],
    ['string', '\u{10ffff}\u{10ffff}z', '\u{10ffff}\u{10ffff}', undefined],
    ['string', [0x61, 0xff], undefined, undefined],
    ['binary', [1, 255, 3], [1, 255], [2]],
    ['binary', [255, 255, 255], [255, 255], undefined],
    ['fixed[3]', [1, 2, 3], [1, 2, 3], [1, 2, 3]],
  ])('a truncated bound still covers the %s %j', async (type, value, lower, upper) => {
    expect(await boundsOf(type, value)).toEqual([lower, upper].map((bound) => bound && Buffer.from(bound)))
  })

  test('a range of UUIDs is left out, because Java orders them otherwise', async () => {
    const metadata = await metadataWith({ fields: [{ ...DEFAULT_FIELDS[0], type: 'uuid' }] })
    const facts = {
      bytes: 1,
      valueCount: 2,
      nullCount: 0,
      lower: Buffer.alloc(16, 0x10),
      upper: Buffer.alloc(16, 0xe0),
    }
    const { lowerBounds, upperBounds, nullValueCounts } = fileMetrics(metricsModes(metadata), new Map([[1, facts]]))
    expect([lowerBounds.get(1), upperBounds.get(1), nullValueCounts.get(1)]).toEqual([undefined, undefined, 0])
  })
})
