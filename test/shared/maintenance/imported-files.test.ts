import { mkdirSync, symlinkSync, utimesSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { readTableLocations } from '../../../shared/maintenance/cleanup/table-locations.ts'
import { compactTable } from '../../../shared/maintenance/compaction/run.ts'
import { removeOrphans } from '../../../shared/maintenance/orphans/remove.ts'
import { changeProperties } from '../../../shared/maintenance/properties/change.ts'
import {
  ADOPTED_FOLDERS,
  LEDGER,
  SOURCE_FOLDERS,
  withAdoptedFolder,
  withSourceFolder,
} from '../../../shared/policy/import.ts'
import { propertyWarnings } from '../../../shared/policy/policy.ts'
import { folderPorts } from '../../support/run-firn.ts'
import { rowsWith, TestTable } from '../../support/test-table.ts'
import { tempFolder } from '../adapters/contract/support.ts'
import { DAY, exists, expire } from './expiry/support.ts'

const HOME = 's3://lake/db/events'
const OWNS = 'firn.import.owns-files'
const EVERYWHERE = { within: ['s3://lake'], pathBased: true }

const plant = (table, location) => table.ports.store.write(location, Buffer.from('x'))

/** A table that has adopted two files of a folder, and compacted them. */
async function adopting(folder, { recorded = folder, properties = {} } = {}) {
  const table = await TestTable.create({ properties: { ...withAdoptedFolder(new Map(), recorded), ...properties } })
  const adopted = [`${folder}/dt=1/000000_0`, `${folder}/dt=1/000001_0`]
  for (const [i, path] of adopted.entries()) {
    const file = await table.dataFile(rowsWith([i]))
    await table.ports.store.write(path, await table.ports.store.read(file.path))
    await table.ports.store.delete([file.path])
    await table.commit([{ ...file, path }])
  }
  const rows = await table.rows()
  await compactTable(table.ports, { table: table.name, rewriteAll: true })
  expect(await table.rows()).toEqual(rows)
  expect((await table.dataFiles()).map(({ path }) => path)).toEqual([expect.stringMatching(/events\/data\/[^/]+$/)])
  return { table, adopted }
}

function sweep(table, deleteScope = EVERYWHERE) {
  table.ports.clock.advance(4 * DAY)
  return removeOrphans(table.ports, { table: table.name, deleteScope })
}

const spared = (files, reason) => files.map((subject) => ({ subject, reason: expect.stringMatching(reason) }))
const bySubject = ({ leftAlone }) => leftAlone.toSorted((a, b) => a.subject.localeCompare(b.subject))

describe('adopted files', () => {
  test.each([
    ['s3://lake/hive/events', 's3://lake/hive/events'],
    [`${HOME}/data/hive`, `${HOME}/data/hive`],
    [`${HOME}/data/hive`, 's3a://lake/db/events/data/hive/'],
    ['s3n://lake/db/events/data/hive', `${HOME}/data/hive`],
  ])('in %s, recorded as %s, outlive expiry and orphan removal in any scope', async (folder, recorded) => {
    const { table, adopted } = await adopting(folder, { recorded })
    const report = await expire(table, { deleteScope: EVERYWHERE })
    expect(bySubject(report)).toEqual(spared(adopted, /adopted in place.*firn.import.owns-files/))
    expect(report.filesDeleted).toBeGreaterThan(0)
    await plant(table, `${HOME}/data/stray.parquet`)
    expect((await sweep(table)).files).toEqual([`${HOME}/data/stray.parquet`])
    for (const path of adopted) expect(await exists(table, path)).toBe(true)
  })

  test.each(['s3://lake/hive/events', `${HOME}/data/hive`])(
    'in %s expire once the table owns them, but not their neighbours',
    async (folder) => {
      const properties = { [OWNS]: 'true', ...withSourceFolder(new Map(), folder) }
      const { table, adopted } = await adopting(folder, { properties })
      await plant(table, `${folder}/dt=2/000000_0`)
      expect((await expire(table, { deleteScope: EVERYWHERE })).leftAlone).toEqual([])
      for (const path of adopted) expect(await exists(table, path)).toBe(false)
      expect((await sweep(table)).filesDeleted).toBe(0)
      expect(await exists(table, `${folder}/dt=2/000000_0`)).toBe(true)
    },
  )

  test("stay outside the operator's scope, whatever the table says", async () => {
    const { table, adopted } = await adopting('s3://lake/hive/events', { properties: { [OWNS]: 'true' } })
    expect(bySubject(await expire(table))).toEqual(spared(adopted, /the table owns it.*--delete-within/))
  })

  test('stay while another table has adopted their folder too', async () => {
    const { table, adopted } = await adopting('s3://lake/hive/events', { properties: { [OWNS]: 'true' } })
    const properties = withAdoptedFolder(new Map(), 's3://lake/hive/events')
    await TestTable.create({ ports: table.ports, location: 's3://lake/db/twin', properties })
    const deleteScope = { ...EVERYWHERE, tableLocations: () => readTableLocations(table.ports.catalog) }
    expect(bySubject(await expire(table, { deleteScope }))).toEqual(spared(adopted, /db\/twin keeps files/))
  })

  test.each([ADOPTED_FOLDERS, SOURCE_FOLDERS, OWNS])('nothing expires while %s cannot be read', async (name) => {
    const { table } = await adopting(`${HOME}/data/hive`)
    await table.setProperties({ [name]: 's3://lake/hive' })
    const before = await table.objects()
    await expect(expire(table)).rejects.toThrow(`the table property ${name} is`)
    await expect(sweep(table)).rejects.toThrow(`the table property ${name} is`)
    expect(await table.objects()).toEqual(before)
  })
})

test('orphan removal keeps the files of a folder that was copied, and the ledger', async () => {
  const table = await TestTable.create({
    properties: { [OWNS]: 'true', ...withSourceFolder(new Map(), `${HOME}/data/in`) },
  })
  const orphan = `${HOME}/data/inner/import-${crypto.randomUUID()}-00001.parquet`
  const ledger = `${HOME}/metadata/_imported/${crypto.randomUUID()}-m0.avro`
  for (const path of [`${HOME}/data/in/a.csv`, orphan, ledger]) await plant(table, path)
  const report = await sweep(table)
  expect(report).toMatchObject({ files: [orphan], leftAlone: spared([`${HOME}/data/in/a.csv`], /copied from/) })
  expect(await exists(table, ledger)).toBe(true)
})

test('a source is known through a symbolic link', async () => {
  const root = tempFolder()
  const ports = await folderPorts()
  const properties = withSourceFolder(new Map(), `${root}/landing`)
  const table = await TestTable.create({ ports, location: `${root}/events`, properties })
  mkdirSync(`${root}/events/data/in`, { recursive: true })
  symlinkSync(`${root}/events/data/in`, `${root}/landing`)
  await plant(table, `${root}/landing/a.csv`)
  utimesSync(`${root}/landing/a.csv`, 1000, 1000)
  const report = await removeOrphans(ports, { table: table.name, deleteScope: { pathBased: true } })
  expect(report.leftAlone).toEqual(spared([`${root}/events/data/in/a.csv`], /copied from/))
})

test('a folder is recorded once, and takes the place of those inside it', () => {
  const properties = new Map(Object.entries(withAdoptedFolder(new Map(), 's3a://b/t/dt=1, "x"/')))
  expect(withAdoptedFolder(properties, 's3://b/t/dt=1, "x"/hour=2')).toEqual({})
  expect(withAdoptedFolder(properties, 's3://b/t')).toEqual({ [ADOPTED_FOLDERS]: '["s3://b/t"]' })
  expect(JSON.parse(withAdoptedFolder(properties, 'file:/t')[ADOPTED_FOLDERS])).toEqual(['s3://b/t/dt=1, "x"', '/t'])
})

describe('firn set and unset', () => {
  const KEPT = { [ADOPTED_FOLDERS]: '["s3://b/a"]', [SOURCE_FOLDERS]: '["s3://b/s"]', [LEDGER]: 's3://b/ledger' }
  async function change(wanted) {
    const table = await TestTable.create({ properties: KEPT })
    return changeProperties(table.ports, {
      table: table.name,
      wanted: new Map(Object.entries(wanted)),
      pathBased: true,
    })
  }

  test('know the properties', () => expect(propertyWarnings(new Map(Object.entries(KEPT)))).toEqual([]))

  test.each([
    [{ [ADOPTED_FOLDERS]: null }, 'must keep s3://b/a'],
    [{ [ADOPTED_FOLDERS]: '["s3://b/other"]' }, 'must keep s3://b/a'],
    [{ [SOURCE_FOLDERS]: 's3://b/s' }, 'a JSON list of folders'],
    [{ [ADOPTED_FOLDERS]: '["s3://b/a", "relative"]' }, 'a JSON list of folders'],
    [{ [LEDGER]: 'ledger' }, 'full location'],
    [{ 'firn.import.own-files': 'true' }, `the nearest is ${OWNS}`],
  ])('refuse %j', (wanted, reason) => expect(change(wanted)).rejects.toThrow(reason))

  test.each([
    [{ [ADOPTED_FOLDERS]: '["s3://b/a", "s3://b/more"]' }, []],
    [{ [LEDGER]: null }, ['adds every file of its source again']],
    [{ [LEDGER]: 's3://moved/ledger' }, ['any file that this ledger lacks']],
    [{ [SOURCE_FOLDERS]: null }, ['no longer protects the files in s3://b/s']],
    [{ [OWNS]: 'true' }, ["may now delete the table's files in s3://b/a"]],
  ])('take %j', async (wanted, warnings) => {
    expect(await change(wanted)).toMatchObject({
      outcome: 'committed',
      warnings: warnings.map((each) => expect.stringContaining(each)),
    })
  })
})
