import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { readTableLocations } from '../../../../shared/maintenance/cleanup/table-locations.ts'
import { compactTable } from '../../../../shared/maintenance/compaction/run.ts'
import { folderPorts } from '../../../support/run-firn.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { exists, expectOnlyReachable, expire, head, snapshotIds, withCatalog, withStore } from './support.ts'

async function compacted(options) {
  const table = await TestTable.create(options)
  const small = await table.appendMany(4)
  await compactTable(table.ports, { table: table.name, rewriteAll: true })
  return { table, small }
}

/** The table names a copy of a data file at `path`, and then no longer does. */
async function onceHeld(table, path) {
  const file = await table.dataFile(rowsWith([99]))
  await table.ports.store.write(path, await table.ports.store.read(file.path))
  await table.ports.store.delete([file.path])
  await table.commit([{ ...file, path }])
  await table.rewrite({ remove: [{ path }] })
}

test.each([1, 2])('a dry run changes nothing, and foretells the files and bytes of v%i', async (formatVersion) => {
  const { table } = await compacted({ formatVersion })
  const before = await table.objects()
  const sizes = await Promise.all(before.map((each) => table.ports.store.stat(each)))
  const overrides = { 'firn.expiry.keep-metadata-files': '2' }
  const planned = await expire(table, { dryRun: true, overrides })
  expect(await table.objects()).toEqual(before)
  expect(await expire(table, { overrides })).toEqual({
    ...planned,
    olderThan: expect.stringMatching(/^2026-01-01T00:00:00/),
    outcome: 'expired',
  })
  const after = await table.objects()
  const gone = sizes.filter(({ location }) => !after.includes(location))
  expect(planned.files.toSorted()).toEqual(gone.map(({ location }) => location))
  expect(planned.bytesDeleted).toBe(gone.reduce((sum, { size }) => sum + size, 0))
  expect(after.filter((each) => each.endsWith('.metadata.json'))).toHaveLength(3)
  await expectOnlyReachable(table)
  expect((await expire(table, { overrides })).outcome).toBe('nothing')
})

describe('a deletion that was cut short', () => {
  test.each([0, 1, 2, 3])('after %i requests is finished by the next run', async (requests) => {
    const { table } = await compacted()
    let made = 0
    const dying = withStore(table, {
      delete: (real, files) => (made++ < requests ? real(files) : Promise.reject(new Error('killed'))),
    })
    await expect(expire(table, { ports: dying })).rejects.toThrow('killed')
    await expire(table)
    await expectOnlyReachable(table)
    expect((await table.objects()).filter((each) => /-m\d+\.avro$/.test(each)).length).toBeLessThanOrEqual(2)
  })

  test('by a refused key fails, and spares the file if the table has taken it up again', async () => {
    const { table, small } = await compacted()
    const refused = small.slice(0, 2).map(({ path }) => path)
    const refusing = async (real, files) => [
      ...(await real(files.filter((each) => !refused.includes(each)))),
      ...files.filter((each) => refused.includes(each)).map((location) => ({ location, reason: 'denied' })),
    ]
    expect(await expire(table, { ports: withStore(table, { delete: refusing }) })).toMatchObject({
      outcome: 'failed',
      filesFailed: 2,
    })
    await table.commit([small[0]])
    await expire(table)
    expect([await exists(table, refused[0]), await exists(table, refused[1])]).toEqual([true, false])
    await expectOnlyReachable(table)
  })

  test('is not finished for another table in the same folder', async () => {
    const { table, small } = await compacted()
    await expect(
      expire(table, { ports: withStore(table, { delete: () => Promise.reject(new Error('killed')) }) }),
    ).rejects.toThrow()
    await table.ports.store.delete((await table.objects()).filter((each) => /metadata\.json$|hint/.test(each)))
    const successor = await TestTable.create({ ports: table.ports })
    expect((await expire(successor)).filesDeleted).toBe(0)
    expect(await exists(table, small[0].path)).toBe(true)
  })
})

describe('around the commit', () => {
  test('an unknown outcome deletes nothing, and a late landing is cleaned up after', async () => {
    const { table, small } = await compacted()
    let land = null
    const commit = async (real, ...args) => {
      land = () => real(...args)
      return { kind: 'unknown', reason: 'timed out' }
    }
    expect(await expire(table, { ports: withCatalog(table, { commit }) })).toMatchObject({
      outcome: 'unknown',
      filesDeleted: 0,
    })
    expect(await exists(table, small[0].path)).toBe(true)
    await land()
    expect(await expire(table)).toMatchObject({ outcome: 'expired', snapshotIds: [] })
    await expectOnlyReachable(table)
  })

  test('a tag that wins the race keeps its snapshot', async () => {
    const { table } = await compacted()
    const [first] = await snapshotIds(table)
    let tagged = null
    const commit = async (real, ...args) => {
      tagged ??= table.setRef('late', first, { type: 'tag' })
      await tagged
      return real(...args)
    }
    expect((await expire(table, { ports: withCatalog(table, { commit }) })).snapshotIds).toHaveLength(3)
    expect(await table.ids({ at: 'late' })).toEqual(range(0, 3))
    await expectOnlyReachable(table)
  })

  test('a server that keeps the snapshots keeps their files', async () => {
    const { table } = await compacted()
    const commit = async (_real, _table, metadataLocation) => ({ kind: 'landed', metadataLocation })
    expect((await expire(table, { ports: withCatalog(table, { commit }) })).filesDeleted).toBe(0)
  })

  test('nothing is deleted while a retained manifest cannot be read', async () => {
    const { table, small } = await compacted()
    await table.appendMany(1, { from: 100 })
    const retained = await table.snapshot()
    const read = (real, location) => (location === retained['manifest-list'] ? new Uint8Array(9) : real(location))
    const overrides = { 'firn.expiry.retain-last': '2' }
    await expect(expire(table, { ports: withStore(table, { read }), overrides })).rejects.toThrow(
      /stay until the next expiry.*damaged/,
    )
    expect(await exists(table, small[0].path)).toBe(true)
  })

  test('nothing expires while the oldest list that would stay cannot be read', async () => {
    const { table } = await compacted()
    const [list, before] = [(await table.snapshot())['manifest-list'], await table.objects()]
    const read = (real, location) => (location === list ? new Uint8Array(9) : real(location))
    await expect(expire(table, { ports: withStore(table, { read }) })).rejects.toThrow(`${list}: the file is damaged`)
    expect(await table.objects()).toEqual(before)
  })
})

describe('metadata is not authority', () => {
  test.each([
    ['s3://lake/imported/a.parquet', /outside the table's own/],
    ['s3://lake/db/events-2/data/a.parquet', /outside the table's own/],
    ['s3://lake/db/events/data/../../other/a.parquet', /"\.\."/],
    ['s3://lake/db/events/inner/data/a.parquet', /holds another table/],
    ['s3://lake/db/events/metadata/x.metadata.json.gz', /metadata file/],
  ])('%s is reported and stays', async (path, reason) => {
    const table = await TestTable.create()
    await TestTable.create({ ports: table.ports, location: 's3://lake/db/events/inner' })
    await table.append(rowsWith([1]))
    await onceHeld(table, path)
    expect((await expire(table)).leftAlone).toEqual([{ subject: path, reason: expect.stringMatching(reason) }])
    expect(await exists(table, path)).toBe(true)
  })

  test('a data path elsewhere needs the operator, and must be unshared', async () => {
    const properties = { 'write.data.path': 's3://lake/files' }
    const deleteScope = ({ ports }) => ({
      within: ['s3://lake'],
      pathBased: true,
      tableLocations: () => readTableLocations(ports.catalog),
    })
    const [unasked, shared, own] = await Promise.all(range(0, 3).map(() => compacted({ properties })))
    await TestTable.create({ ports: shared.table.ports, location: 's3://lake/db/other', properties })
    expect((await expire(unasked.table)).leftAlone[0].reason).toMatch(/where firn may delete/)
    expect((await expire(shared.table, { deleteScope: deleteScope(shared.table) })).leftAlone[0].reason).toMatch(
      /db\/other keeps/,
    )
    await expire(own.table, { deleteScope: deleteScope(own.table) })
    const left = await Promise.all([unasked, shared, own].map(({ table, small }) => exists(table, small[0].path)))
    expect(left).toEqual([true, true, false])
  })

  test('a live file is safe from another spelling of it', async () => {
    const table = await TestTable.create()
    const file = await table.append(rowsWith([1]))
    const other = { ...file, path: file.path.replace('s3://', 's3a://') }
    await table.rewrite({ remove: [file], add: [other] })
    await table.setRef('now', await head(table), { type: 'tag' })
    await expire(table)
    expect(await table.ids()).toEqual([1])
  })

  test('a link in a folder is not followed', async () => {
    const root = mkdtempSync(join(tmpdir(), 'firn-'))
    onTestFinished(() => rmSync(root, { recursive: true }))
    const table = await TestTable.create({ ports: await folderPorts(), location: join(root, 't') })
    await table.append(rowsWith([1]))
    mkdirSync(join(root, 'elsewhere'))
    symlinkSync(join(root, 'elsewhere'), join(root, 't/data/link'))
    await onceHeld(table, join(root, 't/data/link/a.parquet'))
    expect((await expire(table, { olderThan: '2999-01-01' })).leftAlone[0].reason).toMatch(/is a link/)
    expect(await exists(table, join(root, 'elsewhere/a.parquet'))).toBe(true)
  })
})
