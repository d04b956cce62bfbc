// DuckDB is the judge: it hashes and probes with code of its own.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { parquetMetadata } from 'hyparquet'
import { afterAll, describe, expect, test } from 'vitest'
import { columnSettings } from '../../../shared/data/column-settings.ts'
import { range, TestTable } from '../../support/test-table.ts'
import { compact } from '../maintenance/compaction/steps.ts'
import { appendInFiles, shuffled } from './order/support.ts'

const folder = mkdtempSync(join(tmpdir(), 'firn-bloom-'))
const duckdb = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect()
const query = async (sql) => (await duckdb.runAndReadAll(sql)).getRowsJS()
afterAll(() => rmSync(folder, { recursive: true }))

const FIELDS = [
  { id: 1, name: 'id', required: true, type: 'int' },
  { id: 2, name: 'big', required: false, type: 'long' },
  { id: 3, name: 'text', required: false, type: 'string' },
  { id: 4, name: 'kind', required: false, type: 'string' },
  { id: 5, name: 'score', required: false, type: 'double' },
]
const ROWS = 3000
// The text takes every length up to three stripes of the hash.
const rowOf = (id) => ({
  id,
  big: BigInt(id) * 2n ** 40n - 7n,
  text: `${id}`.padEnd(Math.floor(id / 2) % 101, 'x'),
  kind: id % 10 === 0 ? null : `kind ${id % 14}`,
  score: id === 0 ? -0 : id / 8,
})
const bloom = (suffix) => `write.parquet.bloom-filter-${suffix}`
const enabled = (...names) => Object.fromEntries(names.map((name) => [bloom(`enabled.column.${name}`), 'TRUE']))

let files = 0

/** Compacts the even ids, and gives the one output as a file. */
async function compacted(properties, { again = false, ...flags } = {}) {
  const table = await TestTable.create({ fields: FIELDS, properties })
  await appendInFiles(
    table,
    shuffled(range(0, ROWS)).map((i) => rowOf(i * 2)),
    5,
  )
  const first = await compact(table, { flags })
  const report = again ? await compact(table, { rewriteAll: true }) : first
  const bytes = await table.ports.store.read((await table.dataFiles())[0].path)
  const path = join(folder, `${files++}.parquet`)
  writeFileSync(path, bytes)
  const groups = parquetMetadata(bytes.buffer).row_groups
  // Without the header, which takes less than a block.
  const sizes = groups[0].columns.map(({ meta_data }) => (meta_data.bloom_filter_length ?? 0) & ~31)
  return { path, report, groups, sizes }
}

const literal = (value) => (typeof value === 'string' ? `'${value}'` : `${value}`)

/** For each value, the row groups that DuckDB cannot rule out. */
async function candidates(path, column, values) {
  const probes = values.map(
    (value) =>
      `(SELECT list(row_group_id::INT) FILTER (NOT bloom_filter_excludes) FROM parquet_bloom_probe('${path}', '${column}', ${literal(value)}))`,
  )
  return (await query(`SELECT ${probes.join(', ')}`))[0].map((groups) => groups ?? [])
}

describe.each([
  ['a merge that splices', { 'write.parquet.page-row-limit': '200' }, { again: true }],
  ['a sort into v2 pages', { 'write.parquet.page-version': 'v2' }, { 'sort-order': 'kind' }],
])('after %s', (_, properties, flags) => {
  test('DuckDB finds present keys, and skips the row groups that lack them', async () => {
    const { path, groups, report } = await compacted(
      { ...enabled('ID', 'big', 'text', 'kind', 'score'), ...properties, 'write.parquet.row-group-size-bytes': '20KB' },
      flags,
    )
    expect(groups.length).toBeGreaterThan(2)
    expect(report.pages.spliced > 0).toBe('again' in flags)
    const stored = (await query(`SELECT id FROM '${path}'`)).flat()
    const groupOf = groups.flatMap(({ num_rows }, group) => Array(Number(num_rows)).fill(group))
    for (const [column, count] of Object.entries({ id: 20, big: 20, text: 101, kind: 4, score: 20 })) {
      const ids = range(1, count + 1).map((i) => i * 2)
      const found = await candidates(
        path,
        column,
        ids.map((id) => rowOf(id)[column]),
      )
      for (const [i, id] of ids.entries()) expect(found[i], `${column} of ${id}`).toContain(groupOf[stored.indexOf(id)])
      const absent = await candidates(
        path,
        column,
        range(0, 20).map((i) => rowOf(i * 2 + 1)[column]),
      )
      expect(absent.flat().length / 20 / groups.length, column).toBeLessThan(0.05)
    }
    expect(await query(`SELECT id FROM '${path}' WHERE score = 0`)).toEqual([[0]])
    expect((await candidates(path, 'score', [0]))[0]).toContain(groupOf[stored.indexOf(0)])
  })
})

describe('settings', () => {
  test('a filter is sized by the distinct values that it has or is told of, the rate and the limit', async () => {
    const { sizes } = await compacted({
      ...enabled('id', 'big', 'text', 'kind'),
      [bloom('enabled.column.score')]: 'false',
      [bloom('fpp.column.big')]: '1e-4',
      [bloom('ndv.column.text')]: '1000000',
      [bloom('max-bytes')]: '100KB',
      'write.parquet.dict-size-bytes': '1',
    })
    expect(sizes).toEqual([4096, 16_384, 65_536, 32, 0])
  })

  test('nested columns go by their full and their short names, and a name that fits none is a warning', async () => {
    const item = { type: 'struct', fields: [{ id: 3, name: 'sku', required: false, type: 'string' }] }
    const fields = [
      { id: 1, name: 'items', required: false, type: { type: 'list', 'element-id': 2, element: item } },
      {
        id: 4,
        name: 'tags',
        required: false,
        type: { type: 'map', 'key-id': 5, key: 'string', 'value-id': 6, value: 'boolean' },
      },
    ]
    const table = await TestTable.create({ fields, properties: enabled('items.sku', 'tags.key', 'tags.value', 'gone') })
    expect([...columnSettings(await table.load()).bloomFilters.keys()]).toEqual([3, 5])
    expect((await compact(table)).warnings).toEqual([
      expect.stringContaining('there is no column "gone"'),
      expect.stringContaining('a boolean has no bloom filter'),
    ])
  })

  test('a bad rate gets a warning that names the property', async () => {
    const table = await TestTable.create({ properties: { ...enabled('id'), [bloom('fpp.column.id')]: '1' } })
    expect((await compact(table)).warnings).toEqual([expect.stringMatching(/fpp.column.id is "1" and has no effect/)])
  })
})
