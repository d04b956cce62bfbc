import fc from 'fast-check'
import { RoaringBitmap32 } from 'roaring-wasm'
import { describe, expect, test } from 'vitest'
import { RowSet } from '../../../../shared/base/row-set.ts'
import { encodePuffin, readDeletionVector } from '../../../../shared/iceberg/deletes/deletion-vector.ts'
import { loadFixture } from '../../../fixtures/load.ts'
import { intercept, memoryPorts } from '../../../support/ports.ts'
import { DEFAULT_FIELDS, encodeVector, range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, plan } from '../../maintenance/compaction/steps.ts'
import { changesSince, damageNote } from '../../maintenance/expiry/support.ts'
import { deleteIds, LARGE, positionsFor, SOLE, upsert, without } from './support.ts'

describe('an equality delete', () => {
  const bytes = (size, fill) => new Uint8Array(size).fill(fill)
  test.each([
    ['date', 20000, 20001],
    ['timestamp', 1767225600000001n, 1767225600000002n],
    ['long', 2n ** 62n, 2n ** 62n + 1n],
    ['decimal(9, 2)', 1234, -1234],
    ['decimal(18, 2)', 123456789012345678n, 123456789012345679n],
    ['uuid', bytes(16, 0xf0), bytes(16, 0x0f)],
    ['binary', Uint8Array.of(0xff), Uint8Array.of(0xff, 0)],
    ['string', '', 'a longer key 😀'],
    ['boolean', true, false],
    ['double', 0, -0],
    ['double', Number.NaN, 1],
    ['int', null, 0],
  ])('matches exactly the key that it names: %s %s', async (type, key, other) => {
    const fields = [{ id: 1, name: 'key', required: false, type }, DEFAULT_FIELDS[2]]
    const table = await TestTable.create({ fields })
    const options = { keys: ['key'], metrics: false }
    await table.commit([
      await table.dataFile([{ key, note: 'old' }], options),
      await table.dataFile([{ key: other, note: 'other' }], options),
    ])
    for (const note of ['newer', 'newest']) {
      await table.commit([
        await table.dataFile([{ key, note }], options),
        await table.equalityDeleteFile([{ key }], options),
      ])
    }
    await compact(table)
    expect(await table.deleteFiles()).toEqual([])
    expect((await table.rows()).map(({ note }) => note).sort()).toEqual(['newest', 'other'])
  })

  test('with several columns tells apart values that would run together, and nulls from empty text', async () => {
    const table = await TestTable.create()
    const pairs = [
      ['ab', 'c'],
      ['a', 'bc'],
      ['', null],
      [null, ''],
      [null, null],
    ]
    const rows = pairs.map(([region, note], id) => ({ id, region, note }))
    await table.append(rows)
    await table.commit([await table.equalityDeleteFile([rows[0], rows[3]], { keys: ['note', 'region'] })])
    await deleteIds(table, [4])
    await compact(table)
    expect([await table.ids(), await table.deleteFiles()]).toEqual([[1, 2], []])
  })

  test('reaches only its own partition, unless its spec has none', async () => {
    const table = await TestTable.create({ partitionBy: 'region' })
    for (const region of ['eu', 'us']) await table.append(rowsWith([1, 2, 3], region))
    await deleteIds(table, [1])
    await deleteIds(table, [2], { specId: await table.repartition() })
    await compact(table)
    expect((await table.rows()).map(({ id, region }) => `${region}${id}`)).toEqual(['us1', 'eu3', 'us3'])
    expect(await table.deleteFiles()).toEqual([])
  })

  test('that its bounds rule out is read once, to check them', async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    const far = await deleteIds(table, [500])
    await deleteIds(table, [1])
    const read = []
    const store = intercept(table.ports.store, { read: (real, location) => read.push(location) && real(location) })
    await compact(table, { ports: { ...table.ports, store } })
    expect(read.filter((location) => location === far.path)).toHaveLength(1)
    expect([await table.ids(), await table.deleteFiles()]).toEqual([[0, 2, 3, 4, 5], []])
  })

  test('with more keys than memory is applied in several passes', async () => {
    const table = await TestTable.create()
    for (const round of range(0, 6))
      await upsert(table, rowsWith(range(round * 1000, round * 1000 + 3000), 'eu', `round ${round}`))
    const [{ path }] = (await plan(table)).groups[0].files
    const before = await table.rows()
    let reads = 0
    const store = intercept(table.ports.store, {
      read(real, location) {
        reads += Number(location === path)
        return real(location)
      },
    })
    await compact(table, { ports: { ...table.ports, store }, flags: { 'delete-memory-bytes': '64KB' } })
    expect(reads).toBeGreaterThan(2)
    expect(await table.rows()).toEqual(before)
    expect(await table.deleteFiles()).toEqual([])
  })

  test('that lacks its key column keeps its files as they are, and does not pass for a delete of nulls', async () => {
    const table = await TestTable.create()
    await table.append([{ id: 1, region: null }])
    const file = await deleteIds(table, [1], { equalityIds: [2] })
    expect(await compact(table)).toMatchObject({
      outcome: 'nothing',
      leftAlone: [{ reason: expect.stringContaining(file.path) }],
    })
  })
})

describe('position deletes', () => {
  test('apply to files of their own commit, and to each file that they name', async () => {
    const table = await TestTable.create()
    const [a, b] = [await table.dataFile(rowsWith([0, 1, 2])), await table.dataFile(rowsWith([3, 4, 5]))]
    await table.commit([a, b, await table.positionDeleteFile([a, [0, 99]], [b, [2]])])
    await table.commit([await table.positionDeleteFile([a, [0, 1]])])
    expect(await compact(table)).toMatchObject({ deleteFilesRemoved: 2, rowsPurged: 3 })
    expect(await table.ids()).toEqual([2, 3, 4])
  })

  test.each([2, 3])('that delete every row leave no file, on v%i', async (formatVersion) => {
    const table = await TestTable.create({ formatVersion })
    const file = await table.append(rowsWith([0, 1]))
    await table.commit(await positionsFor(table, [file, [0, 1]]))
    expect(await compact(table)).toMatchObject({ outcome: 'committed', filesAdded: 0 })
    expect([await table.dataFiles(), await table.deleteFiles()]).toEqual([[], []])
  })

  test('are ignored where a vector applies', async () => {
    const table = await TestTable.create()
    const file = await table.append(rowsWith([0, 1, 2]))
    const other = await table.append(rowsWith([3, 4]))
    await table.commit([await table.positionDeleteFile([file, [0]], [other, [0]])])
    await table.upgrade(3)
    await table.commit(await table.deletionVectors([file, [1]]))
    await compact(table)
    expect([await table.ids(), await table.deleteFiles()]).toEqual([[0, 2, 4], []])
  })

  test('leave the pages with no deleted row to be spliced', async () => {
    const properties = { 'write.parquet.page-row-limit': '2000', 'write.parquet.dict-size-bytes': '1' }
    const table = await TestTable.create({ properties, fields: [DEFAULT_FIELDS[0]] })
    await table.append(rowsWith(range(0, 20_000)))
    await compact(table, { rewriteAll: true })
    const [{ path }] = await table.dataFiles()
    await table.commit([await table.positionDeleteFile([{ path, specId: 0, partition: [] }, [4500]])])
    // The writer's first page of 1,000 rows was spliced, so the file has eleven.
    expect((await compact(table)).pages).toEqual({ spliced: 10, remapped: 0, recoded: 1 })
    expect(await table.ids()).toEqual(without(range(0, 20_000), 4500))
  })

  test('in a format that firn cannot read keep their data files as they are', async () => {
    const table = await TestTable.create()
    const [first] = await table.appendMany(6)
    await table.commit([{ ...(await table.positionDeleteFile([first, [0]])), format: 'LANCE' }])
    expect(await compact(table)).toMatchObject({
      filesRemoved: 5,
      deleteFilesRemoved: 0,
      leftAlone: [
        { subject: first.path, reason: expect.stringContaining('a delete file that applies to it is LANCE') },
      ],
    })
  })

  test.each([2, 3])('that are damaged are named, and nothing changes, on v%i', async (formatVersion) => {
    const table = await TestTable.create({ formatVersion })
    const [deletes] = await positionsFor(table, [await table.append(rowsWith([0, 1])), [1]])
    await table.commit([deletes])
    await table.ports.store.write(deletes.path, (await table.ports.store.read(deletes.path)).fill(7, -8, -4))
    const before = await table.objects()
    await expect(compact(table)).rejects.toThrow(`${deletes.path}: the file is damaged`)
    expect(await changesSince(table, before)).toEqual({ added: [damageNote], gone: [] })
  })
})

test('deletion vectors agree with CRoaring in both directions, for sparse, dense and run containers', () => {
  const stretch = fc.tuple(fc.nat(400_000), fc.nat(20_000), fc.constantFrom(1, 2, 997))
  const property = fc.property(fc.array(stretch, { minLength: 1, maxLength: 5 }), (stretches) => {
    const all = stretches.flatMap(([from, length, step]) =>
      range(0, Math.ceil((length + 1) / step)).map((i) => from + i * step),
    )
    const positions = [...new Set(all)].sort((a, b) => a - b)
    const rows = new RowSet(500_000)
    readDeletionVector('v.puffin', encodeVector(positions), positions.length, rows)
    expect([...rows.positions()].join()).toBe(positions.join())
    const { bytes, ranges } = encodePuffin([{ dataFile: 'f', rows }])
    const bitmap = bytes.subarray(ranges[0].offset + 20, ranges[0].offset + ranges[0].length - 4)
    expect(RoaringBitmap32.deserialize(bitmap, true).toArray().join()).toBe(positions.join())
  })
  fc.assert(property, { seed: 5, numRuns: 30 })
})

test.each(['position-deletes', 'deletion-vectors'])("Spark's table %s keeps the rows that Spark saw", async (name) => {
  const ports = memoryPorts()
  const { location, rows } = await loadFixture(name, ports.store)
  const table = new TestTable(ports, location)
  const lineage = name === 'deletion-vectors'
  const before = await table.rows({ lineage })
  await compact(table, { flags: { verify: 'full' } })
  expect([(await table.dataFiles()).length, await table.deleteFiles()]).toEqual([2, []])
  const after = await table.rows({ lineage })
  expect(after).toEqual(before)
  const essentials = (all) =>
    all.map((row) => [row.id, row.customer, row._row_id, row._last_updated_sequence_number].join()).sort()
  expect(essentials(after)).toEqual(essentials(rows))
})

test.each(range(0, 24))('random writes, deletes and compactions agree with a model (seed %i)', async (seed) => {
  const ports = memoryPorts({ seed })
  const below = (limit) => Math.floor(ports.random.fraction() * limit)
  const formatVersion = 2 + (seed % 2)
  const table = await TestTable.create({
    ports,
    formatVersion,
    partitionBy: 'region',
    properties: seed % 4 < 2 ? SOLE : {},
  })
  const global = await table.repartition()
  await table.edit((json) => Object.assign(json, { 'default-spec-id': 0 }))
  const model = new Map()
  const write = (rows) => {
    for (const row of rows) model.set(`${row.region} ${row.id}`, row)
  }
  for (const step of range(0, 14)) {
    const region = ['eu', 'us'][below(2)]
    const from = below(600)
    const ids = range(from, from + (below(4) === 0 ? 700 : 1 + below(20)))
    const action = below(6)
    if (action < 2) {
      await upsert(table, rowsWith(ids, region, `step ${step}`))
      write(rowsWith(ids, region, `step ${step}`))
    } else if (action === 2) {
      // A key written twice in one checkpoint: the first row is deleted by position.
      const rows = [...rowsWith(ids.slice(0, 1), region, 'replaced'), ...rowsWith(ids, region, `step ${step}`)]
      const data = await table.dataFile(rows)
      await table.commit([data, await table.equalityDeleteFile(rows), ...(await positionsFor(table, [data, [0]]))])
      write(rows)
    } else if (action === 3) {
      await deleteIds(table, ids.slice(0, 9), { specId: global })
      for (const id of ids.slice(0, 9)) for (const each of ['eu', 'us']) model.delete(`${each} ${id}`)
    } else {
      const before = await table.rows({ lineage: true })
      const request = { flags: LARGE, where: action === 4 ? `region = '${region}'` : undefined }
      await compact(table, request)
      expect(await table.rows({ lineage: true })).toEqual(before)
      expect((await compact(table, request)).outcome).toBe('nothing')
    }
  }
  await compact(table, { rewriteAll: true })
  expect(await table.deleteFiles()).toEqual([])
  expect((await table.rows()).map((row) => JSON.stringify(row)).sort()).toEqual(
    [...model.values()].map((row) => JSON.stringify(row)).sort(),
  )
})
