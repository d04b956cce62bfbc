// Skewed tables that decode to several times the budget are merged and sorted within it, to the same rows.
import { describe, expect, test } from 'vitest'
import { encodePart, joinParts } from '../../../shared/parquet/sort/keys.ts'
import { sortParquet } from '../../../shared/parquet/sort/sort.ts'
import { dropping, Harness, type MergeOptions, startDuckDb } from './support/harness.ts'
import { MB, unwatchedSpill, withinBudget } from './support/memory-gauge.ts'
import { SEEDS } from './support/merge-checks.ts'
import { seeded } from './support/model.ts'
import { writeParquet } from './support/naive-writer.ts'
import { RANK, skewedTable, TEXT } from './support/skewed-tables.ts'

const duckdb = await startDuckDb()

/** For the input's page and dictionary, the output's, a row group, and copies of those. */
const MERGE_BUDGET = 8 * MB
const SORT_MEMORY = 2 * MB
/** The sort's arrays are reserved ahead, and the rows of two runs overlap for a moment. */
const SORT_BUDGET = MERGE_BUDGET + 3 * SORT_MEMORY
const COPIES = 2

async function drawTable(seed: number) {
  const rng = seeded(seed)
  const bench = new Harness()
  const { shape, schema, randomRows, randomLayout } = skewedTable(rng, seed)
  const settings: MergeOptions = {
    // No other thread takes part, and the outputs that the store holds stay small.
    codec: 'LZ4_RAW',
    pageVersion: rng.pick([undefined, 1, 2]),
    pageBytes: rng.pick([16, 256]) * 1024,
    pageRowLimit: rng.pick([500, 20_000]),
    dictionaryBytes: rng.pick([0, 64, 600, 600]) * 1024,
    rowGroupBytes: rng.pick([MB / 16, MB]),
    verify: rng.pick(['sample', 'full']),
  }
  const [inputs, references] = [[], []]
  for (let file = 0; file < 2; file++) {
    const rows = randomRows()
    const spacing = rng.pick([Infinity, Infinity, 7])
    const isDropped = (row: number) => row % spacing === 3 && spacing < Infinity
    const input = await bench.write(schema, rows, randomLayout())
    const live = rows.filter((_, row) => !isDropped(row))
    const reference = await writeParquet(schema, live, { codec: 'ZSTD' })
    for (let copy = 0; copy < COPIES; copy++) {
      inputs.push({ ...input, droppedRows: dropping(rows.length, isDropped) })
      references.push(reference)
    }
  }
  const sourceOf = async (outputs) =>
    duckdb.source(await Promise.all(outputs.map(({ location }) => bench.store.read(location))))
  return { bench, shape, schema, settings, inputs, expected: duckdb.source(references), sourceOf }
}

describe.each(Array.from({ length: Math.ceil(SEEDS / 10) }, (_, seed) => seed))('skewed table %d', (seed) => {
  let drawn: ReturnType<typeof drawTable> | undefined
  const table = () => (drawn ??= drawTable(seed))

  test('is merged within the budget', async () => {
    const { bench, schema, settings, inputs, expected, sourceOf } = await table()
    const { outputs, skipped } = await withinBudget(MERGE_BUDGET, () => bench.merge(schema, inputs, settings))
    expect(skipped).toEqual([])
    const hashes = async (source: string) => (await duckdb.query(`SELECT hash(t) FROM ${source} t`)).join('\n')
    expect(await hashes(await sourceOf(outputs))).toBe(await hashes(expected))
  })

  test('is sorted within the budget', async () => {
    const { bench, shape, schema, settings, inputs, expected, sourceOf } = await table()
    const isByText = shape.key.startsWith('text')
    const direction = { descending: false, nullsFirst: true }
    const order = {
      fieldIds: [isByText ? TEXT : RANK],
      keysOf: ({ rows, columns }) =>
        joinParts([encodePart(columns[0], isByText ? 'bytes' : 'signed', direction)], 0, rows),
    }
    const outputs = []
    const { skipped } = await withinBudget(SORT_BUDGET, () =>
      sortParquet({
        ...{ schema, inputs, order, verify: settings.verify, spill: unwatchedSpill, memoryBytes: SORT_MEMORY },
        labelOf: () => undefined,
        onSection: async (_, write) => void outputs.push(...(await bench.toSink(write, settings)).outputs),
      }),
    )
    expect(skipped).toEqual([])
    const key = isByText ? (shape.nesting === 'flat' ? 'doc' : 'doc.text') : 'rank'
    const found = await duckdb.query(`SELECT hash(${key}), hash(t) FROM ${await sourceOf(outputs)} t`)
    const wanted = await duckdb.query(`SELECT hash(${key}), hash(t) FROM ${expected} t ORDER BY ${key} NULLS FIRST`)
    // Rows of equal keys may come in any order.
    const printed = (rows) => [...rows.map(([key]) => key), ...rows.map(([, row]) => row).sort()].join('\n')
    expect(printed(found)).toBe(printed(wanted))
  })
})
