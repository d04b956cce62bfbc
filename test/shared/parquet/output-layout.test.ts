import { readFileSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { columnsOf } from '../../../shared/parquet/column.ts'
import { isDictionaryEncoding } from '../../../shared/parquet/format/constants.ts'
import { BoundaryOrder } from '../../../shared/parquet/format/page-index.ts'
import { FileBytes } from '../../../shared/parquet/read/input-file.ts'
import { statedStatistics } from '../../../shared/parquet/read/stated-statistics.ts'
import { buildColumnIndex } from '../../../shared/parquet/write/column-index.ts'
import { DICTIONARY, EVENTS, events, Harness, startDuckDb, TRUSTED } from './support/harness.ts'
import { double, int, seeded } from './support/model.ts'

const duckdb = await startDuckDb()

function writeMany(bench: Harness, files: number, rows: number, layout = {}) {
  return Promise.all(Array.from({ length: files }, (_, i) => bench.write(EVENTS, events(i * rows, rows), layout)))
}

test('tiny files become full pages of one row group, at one request each', async () => {
  const bench = new Harness()
  const inputs = await writeMany(bench, 250, 10)
  const [read, readRange] = [vi.spyOn(bench.store, 'read'), vi.spyOn(bench.store, 'readRange')]
  const onProgress = vi.fn()
  const { outputs } = await bench.merge(EVENTS, inputs, {
    pageRowLimit: 1000,
    onProgress,
    keyValueMetadata: { origin: 'test' },
  })
  expect([read.mock.calls.length, readRange.mock.calls.length, onProgress.mock.calls.length]).toEqual([250, 1, 250])
  const groups = await bench.chunksOf(outputs[0].location)
  expect(groups.map((chunks) => chunks.map(({ pages }) => pages.map(({ rows }) => rows)))).toEqual([
    [
      [1000, 1000, 500],
      [1000, 1000, 500],
    ],
  ])

  const source = duckdb.source([await bench.store.read(outputs[0].location)])
  const from = (table: string) => source.replace('read_parquet', table)
  expect(await duckdb.query(`SELECT field_id::INT FROM ${from('parquet_schema')} OFFSET 1`)).toEqual([[1], [2]])
  expect(await duckdb.query(`SELECT key::VARCHAR, value::VARCHAR FROM ${from('parquet_kv_metadata')}`)).toEqual([
    ['origin', 'test'],
  ])
  expect(
    await duckdb.query(
      `SELECT encodings, stats_min_value, stats_max_value, stats_null_count::INT FROM ${from('parquet_metadata')}`,
    ),
  ).toEqual([
    ['RLE, PLAIN', '0', '2499', 0],
    ['RLE, PLAIN_DICTIONARY', 'label 0', 'label 6', 250],
  ])
})

test('large pages are spliced, and dictionaries that differ are remapped', async () => {
  const bench = new Harness()
  const encodingOf = ({ name }) => ({ dictionaryPages: name === 'label' ? Infinity : 0, encoding: 0 })
  // Files 0 and 7 meet the labels in the same order.
  const { pages } = await bench.merge(EVENTS, await writeMany(bench, 8, 500, { ...TRUSTED, encodingOf }), {
    pageRowLimit: 1000,
  })
  expect(pages).toEqual({ spliced: 8 + 2, remapped: 6, recoded: 0 })
})

test.each([
  ['have nothing in common are spliced', 8, { spliced: 16, remapped: 0, recoded: 0 }],
  ['compress much better together are recoded, from the second on', 1, { spliced: 9, remapped: 0, recoded: 7 }],
])('half-sized pages that %s', async (_, kinds, expected) => {
  const bench = new Harness()
  const rng = seeded(1)
  const labels = Array.from({ length: kinds }, () => Array.from({ length: 500 }, () => rng.bytes(20)))
  const write = (_, file) => {
    const rows = labels[file % kinds].map((label) => ({ 1: rng.bytes(8), 2: label }))
    return bench.write(EVENTS, rows, { codec: 'ZSTD' })
  }
  const inputs = await Promise.all(Array.from({ length: 8 }, write))
  const { pages } = await bench.merge(EVENTS, inputs, { codec: 'ZSTD', pageRowLimit: 1000, verify: 'full' })
  expect(pages).toEqual(expected)
})

test('a dictionary that outgrows its limit is followed by plain pages for good', async () => {
  const bench = new Harness()
  const batch = (file: number) =>
    events(0, 200).map((row, i) => ({ ...row, 2: Buffer.from(`file ${file % 6} label ${i % 10}`) }))
  const inputs = await Promise.all(Array.from({ length: 9 }, (_, file) => bench.write(EVENTS, batch(file), DICTIONARY)))
  const { outputs } = await bench.merge(EVENTS, inputs, { pageRowLimit: 200, dictionaryBytes: 600 })
  const [[, { pages, reader }]] = await bench.chunksOf(outputs[0].location)
  expect(pages.map(({ header }) => (isDictionaryEncoding(header.encoding) ? 'd' : 'p')).join('')).toBe('dddpppppp')
  expect(reader.dictionary().count).toBe(30)
})

test.each([37, 40, 41, 43, 46, 49])(
  '%i files give row groups and files near their targets, and no sliver',
  async (files) => {
    const bench = new Harness()
    const [rowGroupBytes, fileBytes] = [30_000, 90_000]
    const { outputs } = await bench.merge(EVENTS, await writeMany(bench, files, 500), {
      rowGroupBytes,
      fileBytes,
      pageRowLimit: 1000,
    })
    const groups = outputs.flatMap(({ rowGroupOffsets, size }) =>
      rowGroupOffsets.map((offset, i) => (rowGroupOffsets[i + 1] ?? size) - offset),
    )
    expect(outputs.length).toBeGreaterThan(1)
    for (const { size } of outputs.slice(0, -1)) expect(Math.abs(size / fileBytes - 1)).toBeLessThan(0.1)
    for (const bytes of groups.slice(0, -1)) expect(Math.abs(bytes / rowGroupBytes - 1)).toBeLessThan(0.25)
    expect(groups.at(-1)).toBeGreaterThan(rowGroupBytes * 0.15)
    expect(outputs.at(-1).size).toBeGreaterThan(fileBytes * 0.09)
  },
)

test.each([0, -7, 7, 2 ** 30])(
  'a large row group is read in ranges and split, with a recorded size off by %i',
  async (error) => {
    const path = duckdb.newPath()
    await duckdb.query(`COPY (SELECT i AS id, repeat(md5(i::VARCHAR), 4) AS label, [i, i % 3] AS pair FROM range(250000) r(i))
    TO '${path}' (COMPRESSION uncompressed, ROW_GROUP_SIZE 1000000, DATA_PAGE_SIZE_LIMIT 500000, FIELD_IDS 'auto')`)
    const bench = new Harness()
    const input = await bench.put(readFileSync(path), 250_000)
    const { fields } = (await bench.open(input.location)).footer.schema
    const [read, readRange] = [vi.spyOn(bench.store, 'read'), vi.spyOn(bench.store, 'readRange')]
    const size = input.size + error
    const open = () => FileBytes.open(bench.store, input.location, size)
    const { outputs } = await bench.merge(fields, [{ ...input, size, open }], { rowGroupBytes: 4e6 })
    expect(read).not.toHaveBeenCalled()
    expect(Math.max(...readRange.mock.calls.map(([, , length]) => length))).toBeLessThan(5e6)
    expect(outputs[0].rowGroupOffsets.length).toBeGreaterThanOrEqual(9)
    const fingerprint = (source: string) =>
      duckdb.query(`SELECT count(*), bit_xor(hash(n, t)) FROM (SELECT row_number() OVER () AS n, t FROM ${source} t)`)
    expect(await fingerprint(duckdb.source([await bench.store.read(outputs[0].location)]))).toEqual(
      await fingerprint(`'${path}'`),
    )
  },
)

const pageOf = (min: Uint8Array, max: Uint8Array) => ({ entries: 2, nulls: 0, nans: 0, bounds: { min, max } })

test.each([
  [[-5, 1, 0, 9], BoundaryOrder.ASCENDING],
  [[0, 9, -5, 1], BoundaryOrder.DESCENDING],
  [[-5, 9, 0, 1], BoundaryOrder.UNORDERED],
])('pages bounded by %j have boundary order %i', (bounds, order) => {
  const [a, b, c, d] = bounds.map((bound) => int(bound, 8))
  const nullPage = { entries: 2, nulls: 2, nans: 0, bounds: undefined }
  expect(buildColumnIndex(columnsOf(EVENTS)[0], [pageOf(a, b), nullPage, pageOf(c, d)]).boundaryOrder).toBe(order)
})

test('long text is shortened in the column index at a character, and its maximum raised', () => {
  const text = new TextEncoder().encode('雪'.repeat(30))
  const { mins, maxes } = buildColumnIndex(columnsOf(EVENTS)[1], [pageOf(text, text)])
  expect([mins[0], maxes[0]].map((bound) => Buffer.from(bound).toString())).toEqual([
    '雪'.repeat(21),
    `${'雪'.repeat(20)}雫`,
  ])
})

test('DuckDB reads a v2 page of nothing but nulls under LZ4', async () => {
  const bench = new Harness()
  const rows = events(0, 10).map((row) => ({ ...row, 2: null }))
  const { outputs } = await bench.merge(EVENTS, [await bench.write(EVENTS, rows)], { codec: 'LZ4', pageVersion: 2 })
  const source = duckdb.source([await bench.store.read(outputs[0].location)])
  expect(await duckdb.query(`SELECT id::INT, label FROM ${source}`)).toEqual(rows.map((_, id) => [id, null]))
})

test.each([
  ['exact', 'BYTE_ARRAY', Buffer.from('a'), false, true],
  ['marked as inexact', 'BYTE_ARRAY', Buffer.from('a'), true, false],
  ['above zero', 'DOUBLE', double(1), false, true],
  ['zero, which may have either sign', 'DOUBLE', double(-0), false, false],
])('a stated minimum that is %s', (_, physicalType, min, isLoose, isReused) => {
  const [column] = columnsOf([{ name: 'x', repetition: 'REQUIRED', physicalType }])
  const max = physicalType === 'DOUBLE' ? double(2) : Buffer.from('b')
  const statistics = { nullCount: 0, min: new Uint8Array(min), max: new Uint8Array(max), isLoose }
  const trusted = { column, chunk: { entries: 9, statistics }, hasNoNans: true }
  expect(statedStatistics(trusted, { header: { entries: 9 } }, true) !== undefined).toBe(isReused)
})
