// Pages and cells that are large beside the memory given.
import { describe, expect, test, vi } from 'vitest'
import { DamagedFileError } from '../../../shared/base/errors.ts'
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { Encoding } from '../../../shared/parquet/format/constants.ts'
import { TooLargeFileError } from '../../../shared/parquet/limits.ts'
import { FileBytes } from '../../../shared/parquet/read/input-file.ts'
import { statisticsOf } from '../../../shared/parquet/statistics.ts'
import { ValueBuffer } from '../../../shared/parquet/values.ts'
import { DICTIONARY, EVENTS, events, Harness, startDuckDb } from './support/harness.ts'
import { int } from './support/model.ts'
import { writeParquet } from './support/naive-writer.ts'

const duckdb = await startDuckDb()
const KB = 1024
const pageMemoryBytes = 400 * KB
const cell = (i: number, bytes: number) => Buffer.from(`${i}`.padStart(5, '0').padEnd(bytes, 'x'))
const rowsOf = (count: number, bytes: number) =>
  Array.from({ length: count }, (_, i) => ({ 1: int(i, 8), 2: cell(i, bytes) }))

describe('a file that does not fit the memory for pages', () => {
  async function mergeAround(rows, layout, { isHeld = true } = {}) {
    const bench = new Harness()
    const large = await bench.write(EVENTS, rows, { codec: 'ZSTD', ...layout })
    const { location, size } = large
    const open = isHeld ? large.open : () => FileBytes.openTail(bench.store, location, size)
    const inputs = [
      await bench.write(EVENTS, events(0, 5)),
      { ...large, open },
      await bench.write(EVENTS, events(5, 5)),
    ]
    const decompress = vi.spyOn(await compressorFor('ZSTD'), 'decompress')
    const limited = inputs.map((input) => ({ ...input, pageMemoryBytes }))
    const outcome = await bench.merge(EVENTS, limited).catch((error) => error)
    const decompressed = decompress.mock.calls.length
    decompress.mockRestore()
    return { location, outcome, decompressed }
  }

  test.each([
    ['a page', {}, {}],
    ['a dictionary', DICTIONARY, {}],
    ['a page that has not been fetched', { codec: 'UNCOMPRESSED' }, { isHeld: false }],
  ])('is skipped by name for %s, with nothing decompressed', async (_, layout, options) => {
    const { location, outcome, decompressed } = await mergeAround(rowsOf(50, 10 * KB), layout, options)
    expect(outcome.skipped).toEqual([{ location, reason: expect.stringMatching(/column label.*page-memory-bytes/) }])
    expect([outcome.outputs[0].rowCount, decompressed]).toEqual([10, 0])
  })

  test('is merged if the same rows lie in smaller pages', async () => {
    const { outcome } = await mergeAround(rowsOf(50, 10 * KB), { pageEntries: 10 })
    expect([outcome.skipped, outcome.outputs[0].rowCount]).toEqual([[], 60])
  })

  const shared = ({ name }) => ({ dictionaryPages: 0, encoding: name === 'id' ? 0 : Encoding.DELTA_BYTE_ARRAY })
  const alike = rowsOf(50, 10 * KB).map((row) => ({ ...row, 2: row[2].reverse() }))
  test.each([
    ['one row', rowsOf(2, 60 * KB), {}, /a row has 60 KB in column label/],
    ['shared prefixes', alike, { encodingOf: shared }, /its pages, up to column label/],
  ])('is named, and not as damaged, if only decoding shows it: %s', async (_, rows, layout, reason) => {
    const { location, outcome } = await mergeAround(rows, layout)
    expect(outcome).toBeInstanceOf(TooLargeFileError)
    expect(outcome).toMatchObject({ location, reason: expect.stringMatching(reason) })
  })

  test('is damaged if its footer knows nothing of such a page', async () => {
    const bench = new Harness()
    const bytes = await writeParquet([EVENTS[1]], rowsOf(2, 10 * KB), { codec: 'ZSTD' })
    // The last byte of the first page's uncompressed size, after the magic number and the page's type.
    bytes[9] = 0x7f
    const input = { ...(await bench.put(bytes, 2)), pageMemoryBytes }
    await expect(bench.merge([EVENTS[1]], [input])).rejects.toThrow(DamagedFileError)
  })
})

test.each([
  ['plain', {}],
  ['in a dictionary', DICTIONARY],
])('long cells that lie together are cut into pages by their own size: %s', async (_, layout) => {
  const bench = new Harness()
  const rows = [...events(0, 3000), ...rowsOf(100, 5 * KB), ...events(0, 3000)]
  const input = await bench.write(EVENTS, rows, layout)
  const { outputs } = await bench.merge(EVENTS, [input], { pageBytes: 64 * KB, dictionaryBytes: 0 })
  const [[, { pages, columnIndex }]] = await bench.chunksOf(outputs[0].location)
  expect(Math.max(...pages.map(({ header }) => header.uncompressedBytes))).toBeLessThan(66 * KB)
  expect([pages.length < 12, columnIndex().length]).toEqual([true, pages.length])
  // The pages' bounds are shortened, and the file's are exact.
  expect(Buffer.from(outputs[0].columns[1].min)).toEqual(cell(0, 5 * KB))
  const [merged, reference] = await Promise.all(
    [outputs[0], input].map(async ({ location }) => duckdb.source([await bench.store.read(location)])),
  )
  for (const filter of ['true', "label LIKE '00042%'"])
    expect(await duckdb.rows(merged, filter)).toEqual(await duckdb.rows(reference, filter))
})

test.each(['start', 'end'])('long cells at the %s of a large row group are fetched a part at a time', async (place) => {
  const bench = new Harness()
  const long = rowsOf(200, 60 * KB)
  const rows = place === 'start' ? [...long, ...events(0, 20_000)] : [...events(0, 20_000), ...long]
  const input = await bench.write(EVENTS, rows, { pageEntries: 5 })
  const open = () => FileBytes.openTail(bench.store, input.location, input.size)
  const readRange = vi.spyOn(bench.store, 'readRange')
  const rowGroupBytes = 2048 * KB
  const { outputs } = await bench.merge(EVENTS, [{ ...input, open }], { rowGroupBytes, verify: 'full' })
  const [{ rowGroupOffsets: offsets, size, rowCount }] = outputs
  expect(rowCount).toBe(rows.length)
  expect(Math.max(...offsets.map((offset, i) => (offsets[i + 1] ?? size) - offset))).toBeLessThan(rowGroupBytes * 2)
  expect(Math.max(...readRange.mock.calls.map(([, , length]) => length))).toBeLessThan(rowGroupBytes * 2)
})

test('values too large for the kernels have their bounds found in parts', () => {
  const buffer = new ValueBuffer(8)
  const numbers = BigInt64Array.from({ length: 3_000_000 }, (_, i) => BigInt(((i * 7919 + 5) % 3_000_000) - 9))
  buffer.append({ count: numbers.length, width: 8, bytes: new Uint8Array(numbers.buffer) })
  const batch = { entries: numbers.length + 4, present: numbers.length, values: buffer.values() }
  expect(statisticsOf(batch, { order: 'signed' })).toEqual({
    entries: batch.entries,
    nulls: 4,
    nans: 0,
    bounds: { min: new Uint8Array(int(-9, 8)), max: new Uint8Array(int(2_999_990, 8)) },
  })
})
