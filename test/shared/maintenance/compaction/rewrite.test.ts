import { createHash } from 'node:crypto'
import { parquetMetadata } from 'hyparquet'
import { describe, expect, test } from 'vitest'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { changesSince, damageNote } from '../expiry/support.ts'
import { compact } from './steps.ts'

const noise = (id) => createHash('sha512').update(`${id}`).digest('base64')
const noisyRows = (from, to) => range(from, to).map((id) => ({ id, region: 'eu', note: noise(id) }))
const footerOf = async (table, path) => parquetMetadata((await table.ports.store.read(path)).buffer)

describe('sizes', () => {
  test('the tail of a large file is kept when the target is just under its size', async () => {
    const table = await TestTable.create()
    const { size } = await table.append(noisyRows(0, 2000))
    await table.appendMany(2, { from: 2000 })
    const before = await table.rows()
    const flags = { 'target-file-size-bytes': size - 1000, 'max-file-size-bytes': size - 500 }
    expect((await compact(table, { flags, rewriteAll: true })).outcome).toBe('committed')
    expect(await table.rows()).toEqual(before)
  })

  test('an oversized file is split into files near the target, once', async () => {
    const table = await TestTable.create()
    const { size } = await table.append(noisyRows(0, 8000))
    const target = Math.round(size / 4)
    const flags = { 'target-file-size-bytes': target }
    await compact(table, { flags })
    const sizes = (await table.dataFiles()).map(({ file }) => Number(file.file_size_in_bytes) / target)
    expect(sizes).toHaveLength(4)
    for (const share of sizes) expect(Math.abs(share - 1)).toBeLessThan(0.25)
    expect(await table.ids()).toEqual(range(0, 8000))
    expect((await compact(table, { flags })).outcome).toBe('nothing')
  })

  test.each([
    ['28% of the target', (from) => noisyRows(from, from + 500)],
    ['highly compressible', (from) => rowsWith(range(from, from + 500))],
  ])('files that are %s are not rewritten for ever', async (_, rowsFrom) => {
    const table = await TestTable.create({ properties: { 'write.parquet.compression-codec': 'zstd' } })
    let size = 0
    for (const i of range(0, 4)) size = (await table.append(rowsFrom(i * 500))).size
    const flags = { 'target-file-size-bytes': Math.round(size / 0.28) }
    const outcomes = []
    for (const automatic of [false, true, false]) outcomes.push((await compact(table, { flags, automatic })).outcome)
    expect(outcomes).toEqual(['committed', 'nothing', 'nothing'])
    expect(await table.ids()).toEqual(range(0, 2000))
  })

  test("follow the table's row group size and codec, and split offsets name the row groups", async () => {
    const properties = { 'write.parquet.row-group-size-bytes': '100 KB', 'write.parquet.compression-codec': 'GZIP' }
    const table = await TestTable.create({ properties })
    for (const i of range(0, 12)) await table.append(noisyRows(i * 500, i * 500 + 500))
    await compact(table)
    const [{ path, file }] = await table.dataFiles()
    const chunks = (await footerOf(table, path)).row_groups.map(({ columns }) => columns[0].meta_data)
    expect(chunks.length).toBe(Math.round(Number(file.file_size_in_bytes) / 102_400))
    expect(chunks[0].codec).toBe('GZIP')
    expect(file.split_offsets).toEqual(chunks.map((chunk) => chunk.dictionary_page_offset ?? chunk.data_page_offset))
  })
})

describe('a table that names no codec', () => {
  const codecAfter = async (table) => {
    await table.edit((json) => delete json.properties['write.parquet.compression-codec'])
    await compact(table, { rewriteAll: true })
    return (await footerOf(table, (await table.dataFiles())[0].path)).row_groups[0].columns[0].meta_data.codec
  }

  test("keeps its files' own", async () => {
    const table = await TestTable.create()
    await table.appendMany(2)
    expect(await codecAfter(table)).toBe('SNAPPY')
    await table.setProperties({ 'write.parquet.compression-codec': 'zstd' })
    await compact(table, { rewriteAll: true })
    expect(await codecAfter(table)).toBe('ZSTD')
  })

  test('is told when its level does not suit the codec', async () => {
    const table = await TestTable.create({ properties: { 'write.parquet.compression-codec': 'gzip' } })
    await table.appendMany(2)
    await compact(table, { rewriteAll: true })
    await table.setProperties({ 'write.parquet.compression-level': '12' })
    await expect(codecAfter(table)).rejects.toThrow(
      'compression-level is "12", but it takes a level of at most 9 for gzip',
    )
  })
})

describe('a bad input file', () => {
  const harms = {
    missing: (store, path) => store.delete([path]),
    short: async (store, path) => store.write(path, (await store.read(path)).subarray(0, 200)),
    empty: (store, path) => store.write(path, new Uint8Array()),
    damaged: async (store, path) => store.write(path, (await store.read(path)).fill(0xff, 4, 40)),
  }

  async function harmedTable(harm) {
    const table = await TestTable.create({ partitionBy: 'region' })
    await table.appendMany(6)
    const { path } = (await table.appendMany(5, { region: 'us' }))[3]
    await harms[harm](table.ports.store, path)
    return { table, path }
  }

  test.each(Object.keys(harms))('that is %s is named, and the table stays as it was', async (harm) => {
    const { table, path } = await harmedTable(harm)
    const before = await table.objects()
    await expect(compact(table)).rejects.toThrow(path)
    expect(await changesSince(table, before)).toEqual({ added: [damageNote], gone: [] })
  })

  test('costs only its own group under partial progress', async () => {
    const { table, path } = await harmedTable('short')
    expect(await compact(table, { flags: { 'partial-progress.enabled': true } })).toMatchObject({
      outcome: 'failed',
      filesRemoved: 6,
      failures: [{ subject: 'region=us', reason: expect.stringContaining(path) }],
    })
    expect(await table.dataFiles()).toHaveLength(6)
  })
})

test('partial progress makes at most the commits that it may', async () => {
  const table = await TestTable.create({ partitionBy: 'region' })
  for (const i of range(0, 5)) await table.appendMany(2, { from: i * 6, region: `r${i}` })
  const flags = { 'min-input-files': 2, 'partial-progress.enabled': true, 'partial-progress.max-commits': 2 }
  expect((await compact(table, { flags })).snapshotIds).toHaveLength(2)
  expect(await table.dataFiles()).toHaveLength(5)
  expect(await table.ids()).toEqual(range(0, 30))
})
