// The readers of decoded rows, on files of a few kilobytes that hold many megabytes.
import { randomBytes } from 'node:crypto'
import { expect, test, vi } from 'vitest'
import { readAhead } from '../../../shared/data/deletes/read-ahead.ts'
import { decodeBatches } from '../../../shared/parquet/batch-files.ts'
import { FileBytes } from '../../../shared/parquet/read/input-file.ts'
import { readColumns } from '../../../shared/parquet/read-columns.ts'
import { lineUp } from '../../../shared/parquet/sort/in-order.ts'
import { encodePart, joinParts } from '../../../shared/parquet/sort/keys.ts'
import { sortParquet } from '../../../shared/parquet/sort/sort.ts'
import { sampleKeys } from '../../../shared/parquet/sort/z-order.ts'
import { sumOf } from '../../../shared/parquet/sum.ts'
import { byteLengthOf, pickedByteLength } from '../../../shared/parquet/values.ts'
import { cellsOf, DICTIONARY, Harness } from './support/harness.ts'
import { MB, unwatchedSpill, withinBudget } from './support/memory-gauge.ts'
import { longText, TEXT, textLeaf } from './support/skewed-tables.ts'

const SCHEMA = [textLeaf('doc')]
const STEP_BYTES = 16 * MB
const ASCENDING = { descending: false, nullsFirst: true }
const order = {
  fieldIds: [TEXT],
  keysOf: ({ rows, columns }) => joinParts([encodePart(columns[0], 'bytes', ASCENDING)], 0, rows),
}
const ordering = { schema: SCHEMA, order, labelOf: () => undefined }

const bench = new Harness()
const texts = (count: number, textOf: (row: number) => Buffer) => Array.from({ length: count }, (_, i) => textOf(i))
const write = (cells: Buffer[], layout = {}) =>
  bench.write(
    SCHEMA,
    cells.map((cell) => ({ [TEXT]: cell })),
    { codec: 'ZSTD', ...layout },
  )
const copiesOf = (input, count: number) => Array.from({ length: count }, () => input)

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = []
  for await (const item of items) found.push(item)
  return found
}

const cluster = texts(1000, (i) => longText(i % 2, i < 900 ? 4 : MB / 5))
const clustered = await write(cluster, DICTIONARY)

test('a slice ends by what its rows expand to', async () => {
  const slices = await all(readColumns(clustered, SCHEMA))
  const sizes = slices.map(({ columns: [{ values, picks }] }) => pickedByteLength(values, picks))
  expect(Math.max(...sizes)).toBeLessThanOrEqual(STEP_BYTES)
  expect(sizes).toHaveLength(2)
  const [cells] = await cellsOf(readColumns(clustered, SCHEMA))
  expect(cells.map((cell, i) => cell?.equals(cluster[i]))).toEqual(cluster.map(() => true))
})

test('so does a run of rows for another format', async () => {
  const runs = await all(decodeBatches(await bench.open(clustered.location), SCHEMA))
  expect(Math.max(...runs.map(([{ values }]) => byteLengthOf(values)))).toBeLessThanOrEqual(STEP_BYTES)
  expect(sumOf(runs, ([{ rows }]) => rows)).toBe(cluster.length)
})

test('a slice does not bring a dictionary that is larger than a step', async () => {
  const input = await write(
    texts(18, (i) => longText(i, MB)),
    DICTIONARY,
  )
  const slices = await all(readColumns(input, SCHEMA))
  expect(sumOf(slices, ({ columns }) => byteLengthOf(columns[0].values))).toBe(18 * (MB + 4))
})

test('long values in the first rows are not all fetched for the first slice', async () => {
  const long = randomBytes(MB)
  const cells = texts(300, (i) => (i < 40 ? long : longText(i, 4)))
  const input = await write(cells, { codec: 'UNCOMPRESSED', pageEntries: 1 })
  const fetches = vi.spyOn(bench.store, 'readRange')
  const open = () => FileBytes.openTail(bench.store, input.location, input.size)
  const fetchedBySlice = []
  let rows = 0
  for await (const slice of readColumns({ ...input, open }, SCHEMA)) {
    fetchedBySlice.push(sumOf(fetches.mock.calls.splice(0), ([, , length]) => length))
    rows += slice.rows
  }
  fetches.mockRestore()
  expect(rows).toBe(cells.length)
  expect(Math.max(...fetchedBySlice)).toBeLessThan(STEP_BYTES + 3 * MB)
})

const onePage = await write(texts(32, () => longText(0, MB / 16)))

test('delete files are decoded one at a time', async () => {
  const file = { path: onePage.location, size: onePage.size, rows: onePage.rowCount }
  let rows = 0
  await withinBudget(10 * MB, async () => {
    for await (const { slices } of readAhead(bench.store, copiesOf(file, 16), () => SCHEMA))
      for await (const slice of slices) rows += order.keysOf(slice).offsets.length - 1
  })
  expect(rows).toBe(16 * 32)
})

test('files with large pages of keys take turns to be lined up', async () => {
  const inputs = copiesOf(onePage, 10)
  const sections = await withinBudget(10 * MB, () => lineUp(inputs, { ...ordering, memoryBytes: 2 * MB }))
  expect(sections).toEqual([{ label: undefined, inputs }])
})

test('files are not lined up if their first and last keys outgrow the memory', async () => {
  const inputs = copiesOf(await write([longText(0, MB / 4)]), 6)
  expect(await lineUp(inputs, { ...ordering, memoryBytes: 4 * MB })).toHaveLength(1)
  expect(await lineUp(inputs, { ...ordering, memoryBytes: 2 * MB })).toBeUndefined()
})

test("a Z-order's sample keeps only the beginning of a long value", async () => {
  const [{ columns }] = await all(readColumns(onePage, SCHEMA))
  const sample = sampleKeys(encodePart(columns[0], 'bytes', ASCENDING), 0, 1)
  expect(sample.map(({ buffer }) => buffer.byteLength)).toEqual(Array(32).fill(1024))
})

test('spilled keys that differ only after a long prefix come out in order', async () => {
  const textOf = (rank: number) => Buffer.from(String(rank).padStart(2000, '0'))
  const input = await write(
    texts(200, (i) => textOf((i * 73) % 200)),
    DICTIONARY,
  )
  const space = { ...unwatchedSpill }
  const runs = vi.spyOn(space, 'create')
  const found = []
  await sortParquet({
    ...{ ...ordering, inputs: [input], verify: 'full', spill: space, memoryBytes: 100_000 },
    async onSection(_, writeSection) {
      const { outputs } = await bench.toSink(writeSection, {})
      for (const [{ pages }] of await bench.chunksOf(outputs[0].location))
        found.push(...pages.flatMap(({ entries }) => entries.map(({ value }) => Number(value))))
    },
  })
  expect(runs).toHaveBeenCalled()
  expect(found).toEqual(Array.from({ length: 200 }, (_, i) => i))
})
