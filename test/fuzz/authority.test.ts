// A table's metadata is input, not authority. test/expiry and test/orphans have the rules of those two jobs.
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { catalogVersionOf } from '../../shared/adapters/metadata-file.ts'
import { PointerCatalog } from '../../shared/adapters/pointers/pointer-catalog.ts'
import { maintainTable } from '../../shared/maintenance/maintain.ts'
import { createTag, deleteTag, listTags } from '../../shared/maintenance/tags/tags.ts'
import { DAY, exists } from '../shared/maintenance/expiry/support.ts'
import { memoryPointers } from '../support/memory-pointers.ts'
import { locationsIn, memoryPorts } from '../support/ports.ts'
import { rowsWith, TestTable } from '../support/test-table.ts'

const DELETES_OLD_VERSIONS = {
  'write.metadata.delete-after-commit.enabled': 'true',
  'write.metadata.previous-versions-max': '1',
}
const UUID = '04718263-5b1e-4c7a-9d55-0123456789ab'

/** A catalog that only holds pointers. */
function catalogPorts() {
  const ports = memoryPorts()
  return { ...ports, catalog: new PointerCatalog(memoryPointers(), ports) }
}

/** Makes the next commit drop `location` from the metadata log. */
async function commitWithLogged(table, location, properties = {}) {
  await table.appendMany(1)
  await table.edit((json) => {
    json['metadata-log'].unshift({ 'timestamp-ms': 1, 'metadata-file': location })
    Object.assign(json.properties, DELETES_OLD_VERSIONS, properties)
  })
  await createTag(table.ports, { table: table.name, name: 'tag' })
}

describe('a commit that deletes old metadata files', () => {
  test('does not follow write.metadata.path out of the table', async () => {
    const table = await TestTable.create({ ports: catalogPorts(), name: 'db.events' })
    const victim = `s3://other/db/t/metadata/00001-${UUID}.metadata.json`
    await table.ports.store.write(victim, Buffer.from('{}'))
    await table.appendMany(1)
    // In place, as if by hand, so that the catalog still points into the table's own folder.
    const location = await table.ports.catalog.currentLocation(table.name)
    const text = String(Buffer.from(await table.ports.store.read(location)))
    const properties = JSON.stringify({ ...DELETES_OLD_VERSIONS, 'write.metadata.path': 's3://other/db/t/metadata' })
    const edited = text
      .replace(/"properties":\{.*?\}/, `"properties":${properties}`)
      .replace(/"metadata-file":".*?"/, `"metadata-file":"${victim}"`)
    await table.ports.store.write(location, Buffer.from(edited))
    await createTag(table.ports, { table: table.name, name: 'tag' })
    expect(await exists(table, victim)).toBe(true)
  })

  test.each([Buffer.from, gzipSync])("spares another table's in the same folder", async (encode) => {
    const table = await TestTable.create({ ports: catalogPorts(), name: 'db.events' })
    const victim = `s3://lake/db/events/metadata/00001-${UUID}.metadata.json`
    await table.ports.store.write(victim, encode(JSON.stringify({ 'table-uuid': UUID })))
    await commitWithLogged(table, victim)
    expect((await table.objects()).filter((each) => each.endsWith('.metadata.json'))).toHaveLength(3)
    expect(await exists(table, victim)).toBe(true)
  })

  test('spares the version that it has just written', async () => {
    const table = await TestTable.create()
    await commitWithLogged(table, `${table.name}/metadata/v4.metadata.json`)
    expect(await table.ports.catalog.currentLocation(table.name)).toMatch(/\/v4\.metadata\.json$/)
    expect(await table.ids({ at: 'tag' })).toEqual([0, 1, 2])
  })
})

test("Java's temporary metadata file is not taken for a catalog's", () => {
  expect(catalogVersionOf(`/t/metadata/${UUID}.metadata.json`)).toBeUndefined()
  for (const suffix of ['.metadata.json', '.gz.metadata.json', '.metadata.json.gz'])
    expect(catalogVersionOf(`/t/metadata/00012-${UUID}${suffix}`)).toBe(12)
})

const HOSTILE = [
  '..',
  '../../other',
  '/',
  'a/b\\c',
  '%2E%2E%2F',
  '_hidden',
  "x' OR '1'='1",
  '\n\x1b[2J',
  '$&',
  '__proto__',
]

test('partition names and values stay text in every path', async () => {
  const fields = [
    { id: 1, name: 'id', required: true, type: 'int' },
    { id: 2, name: '../region', required: false, type: 'string' },
  ]
  const properties = { 'firn.expiry.older-than': '0', 'firn.orphans.enabled': 'true' }
  const table = await TestTable.create({ fields, partitionBy: '../region', properties })
  for (const id of [1, 2])
    await table.commit(await Promise.all(HOSTILE.map((value) => table.dataFile([{ id, '../region': value }]))))
  const rows = await table.rows()
  table.ports.clock.advance(5 * DAY)
  const overrides = { 'firn.compaction.min-input-files': '2' }
  const report = await maintainTable(table.ports, { table: table.name, overrides })

  expect(report).toMatchObject({ outcome: 'done', compaction: { filesAdded: HOSTILE.length } })
  expect(await table.rows()).toEqual(rows)
  const files = (await locationsIn(table.ports.store, 's3://lake')).filter((each) => each.endsWith('.parquet'))
  expect(files).toHaveLength(HOSTILE.length)
  for (const file of files)
    expect(file).toMatch(/^s3:\/\/lake\/db\/events\/data\/\.\.%2Fregion=[\w%.+]+\/[\w-]+\.parquet$/)
})

test.each(['constructor', 'toJSON', '"}'])('a tag may be named %s', async (name) => {
  const table = await TestTable.create()
  await table.append(rowsWith([1]))
  await createTag(table.ports, { table: table.name, name })
  await table.append(rowsWith([2]))
  expect((await listTags(table.ports, table.name)).tags.map((tag) => tag.name)).toEqual([name])
  expect(await table.ids({ at: name })).toEqual([1])
  await deleteTag(table.ports, { table: table.name, name })
  expect(Object.keys((await table.json()).refs)).toEqual(['main'])
})
