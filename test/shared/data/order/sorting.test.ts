import { mkdtemp, readdir, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parquetMetadata } from 'hyparquet'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { diskSpill } from '../../../../shared/adapters/files/disk-spill.ts'
import { UsageError } from '../../../../shared/base/errors.ts'
import { HeldColumn } from '../../../../shared/parquet/sort/held-column.ts'
import { ChunkWriter } from '../../../../shared/parquet/write/chunk-writer.ts'
import { intercept } from '../../../support/ports.ts'
import { range, rowsWith, TestTable } from '../../../support/test-table.ts'
import { compact, prepare } from '../../maintenance/compaction/steps.ts'
import { appendInFiles, setSortOrder, shuffled, storedFiles } from './support.ts'

const rowOf = (id) => ({ id, region: id % 4 === 0 ? null : `r${id % 3}`, note: `note ${id}` })
const storedIds = async (table) => (await storedFiles(table)).flatMap(({ rows }) => rows.map(({ id }) => id))
const orderIds = async (table) => (await table.dataFiles()).map(({ file }) => file.sort_order_id)

async function shuffledTable(rows = 60, options = {}) {
  const table = await TestTable.create(options)
  const files = await appendInFiles(table, shuffled(range(0, rows)).map(rowOf), 6)
  return Object.assign(table, { files })
}

afterEach(() => vi.restoreAllMocks())

describe('which order', () => {
  test("the table's order is followed with its transforms, directions and null orders, once", async () => {
    const table = await shuffledTable()
    await setSortOrder(table, [2, 'identity', 'desc', 'nulls-first'], [1, 'truncate[20]', 'desc'], [1])
    const before = await table.rows()
    await compact(table)
    const rank = ({ id, region }) => [null, 'r2', 'r1', 'r0'].indexOf(region) * 1000 - Math.floor(id / 20) * 100 + id
    expect((await storedFiles(table))[0].rows).toEqual(before.toSorted((a, b) => rank(a) - rank(b)))
    expect(await orderIds(table)).toEqual([7])
    expect((await compact(table)).outcome).toBe('nothing')
  })

  test.each([
    ['ID, note', 7, range(0, 60)],
    ['id desc', 0, range(0, 60).reverse()],
    ['id nulls last', 0, range(0, 60)],
  ])('--sort-order "%s" is recorded as order %d', async (order, id, ids) => {
    const table = await shuffledTable()
    await setSortOrder(table, [1])
    await compact(table, { flags: { 'sort-order': order } })
    expect([await storedIds(table), await orderIds(table)]).toEqual([ids, [id]])
  })

  test('binpack keeps the order of the rows, and claims none', async () => {
    const table = await shuffledTable()
    await setSortOrder(table, [1])
    await compact(table, { flags: { strategy: 'binpack' } })
    expect([await storedIds(table), await orderIds(table)]).toEqual([shuffled(range(0, 60)), [0]])
  })

  test("DLC's sorted keys count as an order that the metadata lacks", async () => {
    const table = await shuffledTable(60, { properties: { 'dlc.ao.data.govern.sorted.keys': 'id,note' } })
    await compact(table)
    expect([await storedIds(table), await orderIds(table)]).toEqual([range(0, 60), [0]])
  })

  test('a DLC key that no longer names a column gives a warning', async () => {
    const table = await shuffledTable(60, { properties: { 'dlc.ao.data.govern.sorted.keys': 'renamed' } })
    expect(await compact(table)).toMatchObject({
      outcome: 'committed',
      warnings: [expect.stringContaining('merged unsorted')],
    })
  })

  test("a table's order that cannot be followed gives a warning and unsorted files", async () => {
    const table = await shuffledTable()
    await setSortOrder(table, [1, 'hilbert'])
    expect((await compact(table)).warnings).toEqual([expect.stringContaining('"hilbert" is unknown')])
    expect(await orderIds(table)).toEqual([0])
  })

  test.each([
    [{ 'sort-order': 'idd' }, /no column "idd".*id, region, note/],
    [{ 'sort-order': 'days(note)' }, /day does not apply to the column note/],
    [{ 'sort-order': 'id up' }, /--sort-order is "id up", but it takes/],
    [{ 'sort-order': 'id', strategy: 'binpack' }, /needs --strategy sort/],
    [{ strategy: 'sort' }, /needs --sort-order/],
  ])('%j is a usage error', async (flags, message) => {
    const error = await compact(await shuffledTable(), { flags }).catch((thrown) => thrown)
    expect(error).toBeInstanceOf(UsageError)
    expect(error.message).toMatch(message)
  })
})

describe('inputs that are in order', () => {
  async function compactRuns(...runs) {
    const table = await TestTable.create({ properties: { 'write.parquet.page-row-limit': '400' } })
    await setSortOrder(table, [1])
    for (const ids of runs) await table.append(ids.map(rowOf))
    const { pages } = await compact(table, { rewriteAll: true })
    expect(await storedIds(table)).toEqual(runs.flat().sort((a, b) => a - b))
    expect(await orderIds(table)).toEqual([7])
    return pages.spliced + pages.remapped
  }

  test('are lined up and not decoded, also where they share a key', async () => {
    expect(await compactRuns(range(600, 900), range(0, 301), range(300, 600))).toBeGreaterThan(0)
  })

  test('are sorted if two overlap, or if one has a row out of place', async () => {
    expect(await compactRuns(range(600, 900), range(0, 302), range(300, 600))).toBe(0)
    expect(await compactRuns(range(0, 300), range(300, 600), [...range(600, 898), 899, 898])).toBe(0)
  })
})

describe('a group larger than memory', () => {
  const flags = { 'sort-order': 'region, id desc', 'sort-memory-bytes': '20KB' }

  async function spilling(table, replacements = {}) {
    const folder = await mkdtemp(join(tmpdir(), 'firn-spill-test-'))
    onTestFinished(() => rm(folder, { recursive: true }))
    const calls = { append: 0, close: 0 }
    const counted = (name) => (real, bytes) => {
      calls[name]++
      return real(bytes)
    }
    const spies = { append: counted('append'), close: counted('close'), ...replacements }
    const spill = { create: async () => intercept(await diskSpill(folder).create(), spies) }
    return { folder, calls, ports: { ...table.ports, spill } }
  }

  test('spills, with deletes applied and row lineage kept, and leaves nothing on disk', async () => {
    const table = await shuffledTable(3000, { formatVersion: 3 })
    await table.commit(await table.deletionVectors([table.files[0], [0, 7, 499]], [table.files[3], range(0, 500)]))
    await table.commit([await table.equalityDeleteFile(rowsWith(range(100, 200)))])
    const before = await table.rows({ lineage: true })
    const { ports, calls, folder } = await spilling(table)
    await compact(table, { ports, flags: { ...flags, verify: 'full' } })
    expect(await table.rows({ lineage: true })).toEqual(before)
    const expected = before.toSorted((a, b) => (a.region ?? '').localeCompare(b.region ?? '') || b.id - a.id)
    expect(await storedIds(table)).toEqual(expected.map(({ id }) => id))
    expect(calls.append).toBeGreaterThan(20)
    expect([calls.close, await readdir(folder), await table.deleteFiles()]).toEqual([1, [], []])
  })

  test('fails and leaves nothing where the disk returns other bytes or has no room', async () => {
    const table = await shuffledTable(3000)
    const objects = await table.objects()
    let reads = 0
    const read = async (real, ...args) => (await real(...args)).map((byte) => byte ^ Number(reads++ === 20_000))
    const { ports, folder } = await spilling(table, { read })
    await expect(compact(table, { ports, flags })).rejects.toThrow('came back changed')
    const missing = { ...table.ports, spill: diskSpill(join(folder, 'absent')) }
    await expect(compact(table, { ports: missing, flags })).rejects.toThrow(/could not spill to .*absent.*TMPDIR/)
    expect(await table.objects()).toEqual(objects)
  })
})

test('columns with too many values to store each once are sorted, whether plain or in dictionaries', async () => {
  const table = await TestTable.create()
  const count = 90_000
  const markerOf = (i) => (i % 50 > 2 ? null : `${Math.floor(i / 50)}`.padEnd(3000, '.'))
  const given = range(0, count).map((i) => ({ id: (i * 7919) % count, note: markerOf(i) }))
  await appendInFiles(table, given, 10)
  await compact(table, { flags: { 'sort-order': 'id' } })
  const [{ rows }] = await storedFiles(table)
  expect(rows.length).toBe(count)
  expect(given.find(({ id, note }) => rows[id].id !== id || rows[id].note !== note)).toBeUndefined()
})

describe('verification', () => {
  test('catches a column whose rows arrive in another order than the rest', async () => {
    const table = await shuffledTable(600)
    const { gather } = HeldColumn.prototype
    vi.spyOn(HeldColumn.prototype, 'gather').mockImplementation(function (rows, expanded) {
      return gather.call(this, this.shape.width === 0 ? rows.toReversed() : rows, expanded)
    })
    await expect(compact(table, { flags: { 'sort-order': 'id' } })).rejects.toThrow('a sorted row differs')
  })

  test('catches pages that hold other values than they were given', async () => {
    const table = await shuffledTable(600)
    const { append } = ChunkWriter.prototype
    vi.spyOn(ChunkWriter.prototype, 'append').mockImplementation(function (batch) {
      append.call(this, { ...batch, indexes: batch.indexes?.toReversed() })
    })
    await expect(compact(table, { flags: { 'sort-order': 'id' } })).rejects.toThrow('differ from the input')
  })
})

test('an equality delete during a sort reaches the sorted file', async () => {
  const table = await shuffledTable()
  const sorting = await prepare(table, { flags: { 'sort-order': 'zorder(id, region)' } })
  await table.commit([await table.equalityDeleteFile(rowsWith([0]))])
  expect((await sorting.commit()).outcome).toBe('committed')
  expect(await table.ids()).toEqual(range(1, 60))
})

describe('the share of row groups that a filter reads', () => {
  const fields = [
    { id: 1, name: 'x', required: true, type: 'int' },
    { id: 2, name: 'url', required: true, type: 'string' },
  ]
  const urlOf = (n) => `https://example.com/a/long/shared/prefix/${1000 + n}`

  async function sharesAfter(order) {
    const table = await TestTable.create({ fields, properties: { 'write.parquet.row-group-size-bytes': '400' } })
    // The values of x are skewed, and those of url differ only at their ends.
    const rows = range(0, 10_000).map((i) => ({ x: (i % 100) ** 4, url: urlOf(Math.floor(i / 100)) }))
    await appendInFiles(table, shuffled(rows), 5)
    await compact(table, { flags: { 'sort-order': order } })
    const groups = parquetMetadata((await table.ports.store.read((await table.dataFiles())[0].path)).buffer).row_groups
    return [37 ** 4, urlOf(37)].map((value, i) => {
      const bounds = groups.map(({ columns }) => columns[i].meta_data.statistics)
      return (
        bounds.filter(({ min_value, max_value }) => min_value <= value && value <= max_value).length / groups.length
      )
    })
  }

  test('is a tenth or less on the sort key', async () => {
    const [x, url] = await sharesAfter('x')
    expect(x).toBeLessThanOrEqual(0.1)
    expect(url).toBeGreaterThan(0.8)
  })

  test('is small on each column of a Z-order, whatever its values are like', async () => {
    for (const share of await sharesAfter('zorder(x, url)')) expect(share).toBeLessThan(0.35)
  })
})
