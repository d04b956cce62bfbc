// Partitions whose path a store would refuse.
import { expect, test } from 'vitest'
import { contentLocation } from '../../../shared/iceberg/locations.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { range, rowsWith, TestTable } from '../../support/test-table.ts'
import { setSpec } from '../data/order/support.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { DAY } from '../maintenance/expiry/support.ts'

const DATA = 's3://lake/db/events/data'
const LONG = '語'.repeat(40)
const HASHED = { 'write.object-storage.enabled': 'true' }

/** Locates a file in a table that is partitioned by one column for each value. */
async function locate(values, { type = 'string', properties } = {}) {
  const fields = values.map((_, i) => ({ id: i + 1, name: `c${i}`, required: false, type }))
  const table = await TestTable.create({ fields, properties })
  await setSpec(table, ...fields.map(({ id }) => [id, 'identity']))
  const metadata = await table.load()
  return contentLocation(metadata, metadata.specs.get(1), values, 'f.parquet')
}

function expectStorable(location) {
  expect(Buffer.byteLength(location)).toBeLessThan(1024)
  expect(location.split('/').filter((name) => Buffer.byteLength(name) > 255)).toEqual([])
}

test('a name of 255 bytes stays, and a longer one is shortened alone, and no longer claims a value', async () => {
  expect(await locate(['x'.repeat(252)])).toBe(`${DATA}/p0=${'x'.repeat(252)}/f.parquet`)
  expect(await locate(['eu', 'x'.repeat(253), 'z'])).toMatch(/data\/p0=eu\/[0-9a-f]{16}-p1-x+\/p2=z\/f.parquet$/)
})

test.each([
  ['text that grows when it is escaped', [LONG]],
  ['a value of a megabyte', ['é'.repeat(500_000)]],
  ['binary', [new Uint8Array(300).fill(0xff)], { type: 'binary' }],
  ['values that each fit', range(0, 5).map(() => 'x'.repeat(240))],
  ['many fields', range(0, 200).map(String)],
  ['many long values', range(0, 40).map(() => LONG)],
  ['hashed folders', range(0, 4).map(() => 'x'.repeat(240)), { properties: HASHED }],
  ['hashed folders elsewhere', [LONG], { properties: { ...HASHED, 'write.data.path': 's3://other' } }],
  ['a deep data folder', [LONG], { properties: { 'write.data.path': `s3://b${`/${'é'.repeat(120)}`.repeat(4)}` } }],
])('the path fits with %s', async (_, values, options) => {
  const location = await locate(values, options)
  expectStorable(location)
  expect(decodeURIComponent(location)).toMatch(/\/f\.parquet$/)
})

test('values that differ only at the end get their own folders, cut between characters', async () => {
  const values = range(0, 9).flatMap((shift) => ['a', 'b'].map((end) => 'x'.repeat(shift) + LONG + end))
  const locations = await Promise.all(values.map((value) => locate([value])))
  expect(new Set(locations).size).toBe(values.length)
  for (const location of locations) expect(decodeURIComponent(location)).toMatch(/-p0-x*語+\/f\.parquet$/)
})

test.each([2, 3])(
  'a v%i table is compacted, and orphans are found, under a long hidden name',
  async (formatVersion) => {
    const name = `_${'n'.repeat(300)}`
    const table = await TestTable.create({ formatVersion, partitionBy: 'region' })
    await table.edit((json) => Object.assign(json['partition-specs'][0].fields[0], { name }))
    for (const id of range(0, 5)) await table.append(rowsWith([id, id + 5], LONG))
    await table.commit([await table.equalityDeleteFile(rowsWith([0], LONG))])
    await compact(table)
    const [{ path }, ...others] = await table.dataFiles()
    expectStorable(path)
    expect(others).toEqual([])

    const stray = path.replace(/[^/]+$/, 'stray.parquet')
    await table.ports.store.write(stray, Buffer.of(1))
    table.ports.clock.advance(4 * DAY)
    const swept = await removeOrphans(table.ports, { table: table.name, deleteScope: { pathBased: true } })
    expect(swept.files).toEqual([stray])
    expect((await table.ids()).sort()).toEqual(range(1, 10))
  },
)
