// The kernels' memory never shrinks, so its size after a merge is the most that it took.
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { Encoding } from '../../../shared/parquet/format/constants.ts'
import { kernels } from '../../../shared/parquet/kernels/kernels.ts'
import { Dictionary } from '../../../shared/parquet/write/dictionary.ts'
import { range } from '../../support/test-table.ts'
import { EVENTS, Harness, startDuckDb } from './support/harness.ts'

const MB = 2 ** 20
const [COLUMNS, ROWS] = [160, 3000]
const duckdb = await startDuckDb()

/** Every column's values would fit into a dictionary of 2 MB. The first column has only three. */
async function wideInputs(bench) {
  const cell = (column) => `repeat('x', 400) || (i % ${column === 0 ? 3 : 1e9} // 2) || '-${column}' AS c${column}`
  const paths = range(0, 3).map(duckdb.newPath)
  for (const [n, path] of paths.entries()) {
    await duckdb.query(`
      COPY (SELECT ${range(0, COLUMNS).map(cell)} FROM range(${n * ROWS}, ${(n + 1) * ROWS}) t(i))
      TO '${path}' (FIELD_IDS 'auto', COMPRESSION zstd, DICTIONARY_SIZE_LIMIT 10000)`)
  }
  const contents = paths.map((path) => readFileSync(path))
  return { contents, inputs: await Promise.all(contents.map((bytes) => bench.put(bytes, ROWS))) }
}

test("a wide table's largest dictionaries end early, so that memory does not grow with its width", async () => {
  const bench = new Harness()
  const { contents, inputs } = await wideInputs(bench)
  const schema = range(0, COLUMNS).map((i) => ({ ...EVENTS[1], name: `c${i}`, fieldId: i }))
  const { outputs } = await bench.merge(schema, inputs, { codec: 'ZSTD' })
  expect(kernels.memory.buffer.byteLength).toBeLessThanOrEqual(256 * MB)

  const hashes = (files) => duckdb.query(`SELECT hash(t)::VARCHAR FROM ${duckdb.source(files)} t`)
  expect(await hashes([await bench.store.read(outputs[0].location)])).toEqual(await hashes(contents))
  const [{ chunks }] = (await bench.open(outputs[0].location)).footer.rowGroups
  const isAllIndexes = chunks.map(({ encodings }) => !encodings.includes(Encoding.PLAIN))
  expect(isAllIndexes[0]).toBe(true)
  expect(isAllIndexes.filter(Boolean).length).toBeGreaterThan(20)
  expect(isAllIndexes.filter(Boolean).length).toBeLessThan(COLUMNS / 2)
}, 120_000)

test("running out of the kernels' memory is explained, and leaves them working", () => {
  // Memory that is never touched costs nothing.
  const blocks = []
  expect(() => {
    for (let i = 0; i < 9; i++) blocks.push(kernels.allocate(512 * MB))
  }).toThrow(/4 GiB of memory: lower max-concurrent-file-group-rewrites/)
  for (const block of blocks) kernels.release(block)
  const dictionary = new Dictionary(1)
  const indexes = new Int32Array(3)
  dictionary.encode({ count: 3, width: 1, bytes: Uint8Array.of(7, 9, 7), offsets: new Int32Array(0) }, indexes, 0)
  expect([...indexes]).toEqual([0, 1, 0])
})
