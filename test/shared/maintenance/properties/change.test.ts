import { expect, test } from 'vitest'
import { UsageError } from '../../../../shared/base/errors.ts'
import { changeProperties } from '../../../../shared/maintenance/properties/change.ts'
import { intercept } from '../../../support/ports.ts'
import { TestTable } from '../../../support/test-table.ts'

const change = (table, wanted, { ports = table.ports, ...more } = {}) =>
  changeProperties(ports, { table: table.name, wanted: new Map(Object.entries(wanted)), pathBased: true, ...more })
const [MIN, TARGET] = ['min', 'target'].map((which) => `firn.compaction.${which}-file-size-bytes`)

test.each([
  [{ [TARGET]: 'big' }, 'takes a size'],
  [{ 'firn.expiry.older-than': '7' }, 'a length of time'],
  [{ 'firn.window': '25:00-26:00' }, 'hours'],
  [{ 'tag.automatic-creation': 'daily' }, 'one of none'],
  [{ 'firn.expiry.olderthan': '3d' }, 'the nearest is firn.expiry.older-than'],
  [{ 'FIRN.enabled': 'true' }, 'the nearest is firn.enabled'],
  [{ [MIN]: '100MB', [TARGET]: '64MB' }, 'must be above min-file-size-bytes'],
  [{ [MIN]: '100MB', 'write.target-file-size-bytes': '1000' }, 'must be above min-file-size-bytes'],
  [{ 'firn.orphans.older-than': '23h' }, 'under a day'],
  [{ 'tag.automatic-creation': 'process-time', 'tag.creation-delay': '2d' }, 'shorter than the period'],
  [{ 'firn.compaction.sort-order': 'regoin' }, 'no column "regoin"'],
  [{ 'firn.expiry.keep-from': 'no-such-tag' }, 'no snapshot or tag'],
  [{ 'write.target-file-size-bytes': '128MB' }, 'give 134217728'],
  [{ 'history.expire.max-snapshot-age-ms': '1d' }, 'give 86400000'],
  [{ 'history.expire.max-ref-age-ms': '-1' }, 'plain number'],
  [{ 'write.parquet.row-group-size-bytes': '4294967296' }, 'to 2147483647'],
  [{ 'write.parquet.compression-codec': 'zip' }, 'one of zstd'],
  [{ 'write.parquet.compression-codec': 'zstd ' }, 'no space'],
  [{ 'write.parquet.compression-codec': 'gzip', 'write.parquet.compression-level': '15' }, 'at most 9'],
  [{ 'write.delete.parquet.page-version': 'v3' }, 'write.delete.parquet.page-version is "v3"'],
  [{ 'write.avro.compression-codec': 'lz4' }, 'one of gzip'],
  [{ 'write.metadata.metrics.default': 'truncate(0)' }, 'truncate(N)'],
  [{ 'write.metadata.metrics.column.nope': 'full' }, 'no column "nope"'],
  [{ 'write.metadata.compression-codec': 'zstd' }, 'none, gzip'],
  [{ 'schema.name-mapping.default': '{' }, 'JSON list'],
  [{ 'gc.enabled': 'yes' }, 'true or false'],
  [{ 'write.metadata.path': 's3://lake/elsewhere' }, 'path-based'],
  [{ 'format-version': '3' }, 'reserved'],
  [{ 'Current-Snapshot-Id': '1' }, 'firn rollback'],
  [{ metadata_location: 's3://lake/x' }, 'reserved'],
  [{ 'encryption.key-id': 'k' }, 'reserved'],
  [{ '': 'x' }, 'cannot name a property'],
])('refuses %j, and commits nothing', async (wanted, message) => {
  const table = await TestTable.create()
  const before = await table.objects()
  const error = await change(table, { innocent: 'x', ...wanted }).catch((thrown) => thrown)
  expect([error instanceof UsageError, error.message]).toEqual([true, expect.stringContaining(message)])
  expect(await table.objects()).toEqual(before)
})

test('mends one bad value among others, which neither block it nor hide a new one', async () => {
  const bad = {
    [TARGET]: 'big',
    'write.parquet.page-version': 'v9',
    'firn.enabeld': 'false',
    'commit.retry.num-retries': 'x',
  }
  const table = await TestTable.create({ properties: bad })
  await expect(change(table, { 'write.parquet.page-version': 'v8' })).rejects.toThrow(UsageError)
  await expect(change(table, { [MIN]: '1TB' })).rejects.toThrow('must be above')
  const { outcome, warnings } = await change(table, { [TARGET]: '64MB', 'firn.enabeld': null })
  expect([outcome, warnings]).toEqual([
    'committed',
    [expect.stringContaining('"v9"'), expect.stringContaining('num-retries')],
  ])
  expect((await table.json()).properties).toMatchObject({ [TARGET]: '64MB', 'write.parquet.page-version': 'v9' })
})

test('refuses a removal that leaves the rest invalid', async () => {
  const table = await TestTable.create()
  await change(table, { 'firn.orphans.older-than': '1h', 'firn.orphans.allow-recent': 'true' })
  await expect(change(table, { 'firn.orphans.allow-recent': null })).rejects.toThrow('under a day')
})

test('judges the change again after losing a race, and keeps what the winner set', async () => {
  const table = await TestTable.create()
  const racing = (properties) => {
    let rival = () => table.setProperties(properties)
    const commit = async (real, ...args) => {
      await rival()
      rival = async () => {}
      return real(...args)
    }
    return { ports: { ...table.ports, catalog: intercept(table.ports.catalog, { commit }) } }
  }
  await expect(change(table, { [TARGET]: '64MB' }, racing({ [MIN]: '100MB' }))).rejects.toThrow('must be above')
  await change(table, { [TARGET]: '1GB' }, racing({ theirs: 'x' }))
  expect((await table.json()).properties).toMatchObject({ [TARGET]: '1GB', [MIN]: '100MB', theirs: 'x' })
})

test('a dry run and a repeat commit nothing, and a name near a setting gets a warning', async () => {
  const table = await TestTable.create({ properties: { a: '1' } })
  const before = await table.objects()
  expect(await change(table, { a: '2', 'tag.automatic-creaton': 'batch' }, { dryRun: true })).toMatchObject({
    outcome: 'planned',
    changes: [{ property: 'a', from: '1', to: '2' }, { from: null }],
    warnings: [expect.stringContaining('the nearest is tag.automatic-creation')],
  })
  expect(await change(table, { a: '1', b: null })).toMatchObject({ outcome: 'nothing', unchanged: ['a', 'b'] })
  expect(await table.objects()).toEqual(before)
})

test('the commit that stops the deletion of old metadata deletes none', async () => {
  const cleaning = 'write.metadata.delete-after-commit.enabled'
  const table = await TestTable.create({
    properties: { [cleaning]: 'true', 'write.metadata.previous-versions-max': '1' },
  })
  await table.appendMany(3)
  const before = await table.objects()
  await change(table, { [cleaning]: 'false' })
  expect(await table.objects()).toEqual(expect.arrayContaining(before))
})

test('warns when the catalog takes the commit and drops the property', async () => {
  const table = await TestTable.create()
  const catalog = intercept(table.ports.catalog, { commit: async () => ({ kind: 'landed', metadataLocation: 'x' }) })
  const { warnings } = await change(table, { a: '1' }, { ports: { ...table.ports, catalog } })
  expect(warnings).toEqual([expect.stringContaining('a is not set after the commit')])
})
