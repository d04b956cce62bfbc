// Inputs whose dictionaries do not fit into one. DuckDB judges the rows.
import { expect, test } from 'vitest'
import { DICTIONARY, EVENTS, Harness, startDuckDb, TRUSTED } from './support/harness.ts'
import { MB, withinBudget } from './support/memory-gauge.ts'
import { int, seeded } from './support/model.ts'

const duckdb = await startDuckDb()
const SCHEMA = [EVENTS[0], { ...EVENTS[1], logicalType: undefined }]
const ROWS = 2000
const KB = 1024
const encodingOf = (leaf) => ({ dictionaryPages: leaf.name === 'label' ? Infinity : 0, encoding: 0 })

/** Each file has 60 values of a kilobyte, which are those of its seed. */
function documents(seed: number) {
  const rng = seeded(seed)
  const values = Array.from({ length: 60 }, () => rng.bytes(KB))
  return Array.from({ length: ROWS }, (_, i) => ({ 1: int(i, 8), 2: rng.pick(values) }))
}

async function merged(files, options, layout = {}) {
  const bench = new Harness()
  const inputs = await Promise.all(
    files.map((rows) => bench.write(SCHEMA, rows, { codec: 'ZSTD', encodingOf, ...layout })),
  )
  const settings = { codec: 'ZSTD', pageBytes: 32 * KB, dictionaryBytes: 150 * KB, verify: 'full', ...options }
  const { outputs } = await bench.merge(SCHEMA, inputs, settings)
  const digest = async (stored) => {
    const source = duckdb.source(await Promise.all(stored.map(({ location }) => bench.store.read(location))))
    return duckdb.query(
      `SELECT count(*), bit_xor(hash(n, t)) FROM (SELECT row_number() OVER () AS n, t FROM ${source} t)`,
    )
  }
  expect(await digest(outputs)).toEqual(await digest(inputs))
  const bytes = (stored) => stored.reduce((sum, { size }) => sum + size, 0)
  const groups = await bench.chunksOf(outputs[0].location)
  return {
    growth: bytes(outputs) / bytes(inputs),
    groupBytes: groups.map((chunks) => chunks[1].chunk.length),
    dictionaryBytes: groups.map((chunks) => chunks[1].reader.dictionaryPage?.header.uncompressedBytes ?? 0),
  }
}

const sixFiles = () => [0, 1, 2, 3, 4, 5].map(documents)

test.each([{}, TRUSTED])('a dictionary grows where plain values would be much larger', async (layout) => {
  const { growth, dictionaryBytes } = await merged(sixFiles(), { grownDictionaryBytes: 1024 * KB }, layout)
  expect(growth).toBeLessThan(1.05)
  expect(dictionaryBytes).toEqual([6 * 60 * (KB + 4)])
})

test('the row group ends where the dictionary may not grow', async () => {
  const { growth, dictionaryBytes } = await merged(sixFiles(), {})
  expect(growth).toBeLessThan(1.05)
  expect(dictionaryBytes).toEqual(Array(3).fill(2 * 60 * (KB + 4)))
})

test('a nearly full dictionary that the files share ends no row group', async () => {
  const { growth, groupBytes } = await merged([1, 1, 1, 1].map(documents), { dictionaryBytes: 64 * KB })
  expect([growth < 0.5, groupBytes.length]).toEqual([true, 1])
})

test('a dictionary is kept although the first page has no value twice', async () => {
  const rng = seeded(1)
  const devices = Array.from({ length: 200 }, () => rng.bytes(200))
  const rows = Array.from({ length: ROWS }, (_, i) => ({ 1: int(i, 8), 2: devices[i % 200] }))
  expect((await merged([rows, rows], { pageRowLimit: 200 })).growth).toBeLessThan(1)
})

test('a first file of distinct values does not make the next ones plain', async () => {
  const rng = seeded(9)
  const distinct = Array.from({ length: 300 }, (_, i) => ({ 1: int(i, 8), 2: rng.bytes(20) }))
  const options = { pageRowLimit: 200, grownDictionaryBytes: 1024 * KB }
  expect((await merged([distinct, ...sixFiles()], options)).growth).toBeLessThan(1.2)
})

test('a table without dictionaries gets none, and row groups of its size', async () => {
  const options = { usesDictionaries: false, rowGroupBytes: 512 * KB }
  const { dictionaryBytes, groupBytes } = await merged([0, 1].map(documents), options, DICTIONARY)
  expect(Math.max(...dictionaryBytes)).toBe(0)
  expect(Math.max(...groupBytes)).toBeLessThan(1.3 * options.rowGroupBytes)
  expect(Math.min(...groupBytes.slice(0, -1))).toBeGreaterThan(0.75 * options.rowGroupBytes)
})

test("a wide table's dictionaries are measured one at a time", async () => {
  const bench = new Harness()
  const schema = Array.from({ length: 40 }, (_, i) => ({ ...SCHEMA[1], name: `c${i}`, fieldId: i }))
  const cells = Array.from({ length: 100 }, (_, i) => Buffer.alloc(10 * KB, `${i} `))
  const rows = cells.map((cell) => Object.fromEntries(schema.map(({ fieldId }) => [fieldId, cell])))
  const input = await bench.write(schema, rows, { ...DICTIONARY, codec: 'ZSTD' })
  const settings = { codec: 'ZSTD', pageBytes: 32 * KB, usesDictionaries: false }
  // The dictionaries come to 40 MB.
  const { outputs } = await withinBudget(20 * MB, () => bench.merge(schema, [input, input], settings))
  expect(outputs[0].rowCount).toBe(200)
})
