// No column of a row group may decode to more than 1 GiB, however little it takes in the file.
import { describe, expect, test } from 'vitest'
import { fileSchemaOf } from '../../../shared/parquet/column.ts'
import { Planner } from '../../../shared/parquet/column-plan.ts'
import { sizeOfRange } from '../../../shared/parquet/decoded-size.ts'
import { openChunks, planInput, rowGroupsOf } from '../../../shared/parquet/input.ts'
import { fetchRows } from '../../../shared/parquet/read/row-group-reader.ts'
import { writeColumns } from '../../../shared/parquet/write-columns.ts'
import { range, TestTable } from '../../support/test-table.ts'
import { rewritten } from '../data/support.ts'
import { DICTIONARY, dropping, EVENTS, Harness, SETTINGS } from './support/harness.ts'
import { checkAgainstModel, randomLayout, randomSettings, SEEDS } from './support/merge-checks.ts'
import { int, leafPaths, randomTable, seeded, shred } from './support/model.ts'

const MIB = 2 ** 20
const LONG = Buffer.alloc(MIB, 'x')

async function rowsByGroup(bench, location) {
  return (await bench.open(location)).footer.rowGroups.map(({ rows }) => rows)
}

/** Expects groups of `rows` in all, none of more than `most`, and not many more of them than that takes. */
function expectGroups(groups, rows, most) {
  expect(groups.reduce((a, b) => a + b)).toBe(rows)
  expect(Math.max(...groups)).toBeLessThanOrEqual(most)
  expect(groups.length).toBeLessThanOrEqual(Math.ceil(rows / most) + 1)
}

/** Writes a file of a few kilobytes whose label is 1 MiB long in every row. */
async function longLabels(bench, rows) {
  const label = Buffer.concat([int(MIB, 4), LONG])
  const columns = [
    { values: { count: 1, width: 8, bytes: int(1, 8) }, picks: new Int32Array(rows) },
    {
      values: { count: 1, width: 0, bytes: label, offsets: Int32Array.of(0, label.length) },
      picks: new Int32Array(rows),
    },
  ]
  const write = async ({ begin }) => ({
    outputs: [await writeColumns({ begin, schema: EVENTS, settings: SETTINGS, slices: [{ rows, columns }] })],
  })
  return (await bench.toSink(write, {})).outputs[0].location
}

describe('values of 1 MiB', () => {
  const fewRows = (bench) =>
    bench.write(
      EVENTS,
      range(0, 50).map((id) => ({ 1: int(id, 8), 2: LONG })),
      DICTIONARY,
    )

  test('in a dictionary end a row group, whether pages are spliced or not', async () => {
    const bench = new Harness()
    const inputs = Array(25).fill(await fewRows(bench))
    for (const [pageRowLimit, isSpliced] of [
      [50, true],
      [1000, false],
    ]) {
      const { outputs, pages } = await bench.merge(EVENTS, inputs, { pageRowLimit })
      expect(pages.spliced > 20).toBe(isSpliced)
      expectGroups(await rowsByGroup(bench, outputs[0].location), 1250, 1023)
    }
  })

  test('that a file lacks and a default fills in end one too', async () => {
    const bench = new Harness()
    const input = await bench.write(
      [EVENTS[0]],
      range(0, 1100).map((id) => ({ 1: int(id, 8) })),
    )
    const constants = new Map([[2, LONG]])
    const { outputs } = await bench.merge(EVENTS, [{ ...input, constants }])
    expectGroups(await rowsByGroup(bench, outputs[0].location), 1100, 1023)
    const { outputs: last } = await bench.merge(EVENTS, [
      { ...input, constants, droppedRows: dropping(1100, (row) => row < 1099) },
    ])
    expect(await rowsByGroup(bench, last[0].location)).toEqual([1])
  })

  test('end one in a file that is written from columns', async () => {
    const bench = new Harness()
    expectGroups(await rowsByGroup(bench, await longLabels(bench, 1100)), 1100, 1023)
  })
})

test.each(range(0, SEEDS))('no encoding, nesting or cut hides what rows decode to: seed %i', async (seed) => {
  const rng = seeded(seed)
  const bench = new Harness()
  const { schema, randomRows } = randomTable(rng)
  const rows = randomRows(schema, 200)
  const settings = { ...randomSettings(rng), limitsDecodedBytes: true, rowGroupBytes: rng.pick([1, 3000]) }
  const input = await bench.write(schema, rows, randomLayout(rng, settings))
  const planned = planInput(await bench.open(input.location), input, new Planner(fileSchemaOf(schema)))
  for (const [group, position] of rowGroupsOf(planned.file)) {
    const { chunks, opened } = await openChunks(planned, group, position, Infinity)
    await fetchRows(opened, group.rows)
    for (const [from, to] of [
      [0, group.rows],
      [3, group.rows - 3],
    ]) {
      for (const [i, path] of leafPaths(schema).entries()) {
        const entries = shred(path, rows.slice(position + from, position + to))
        const bytes = entries.reduce((sum, { value }) => sum + (value?.length ?? 1), 0)
        expect(sizeOfRange(chunks[i], { from, to }, seed % 2 === 0)).toBeGreaterThanOrEqual(bytes)
      }
    }
  }
  await checkAgainstModel(bench, (await bench.merge(schema, [input], settings)).outputs, schema, rows, settings)
})

test('shared prefixes count in full', async () => {
  const bench = new Harness()
  const rows = range(0, 100).map((id) => ({ 1: int(id, 8), 2: Buffer.from(`${'x'.repeat(10_000)}${id}`) }))
  const encodingOf = (leaf) => ({ dictionaryPages: 0, encoding: leaf.fieldId === 2 ? 7 : 5 })
  const input = await bench.write(EVENTS, rows, { pageVersion: 2, encodingOf })
  const settings = { pageVersion: 2, pageRowLimit: 100, limitsDecodedBytes: true, rowGroupBytes: 2_500_000 } as const
  const { outputs } = await bench.merge(EVENTS, Array(5).fill(input), settings)
  expect(input.size).toBeLessThan(20_000)
  expectGroups(await rowsByGroup(bench, outputs[0].location), 500, 250)
})

test.each([{}, { 'sort-order': 'id DESC' }])('the table can limit all columns together: %j', async (flags) => {
  const table = await TestTable.create({
    properties: {
      'write.parquet.row-group-size-track-uncompressed': 'true',
      'write.parquet.row-group-size-bytes': '100000',
    },
  })
  for (const file of range(0, 4))
    await table.append(range(0, 250).map((i) => ({ id: i * 4 + file, region: 'r'.repeat(496), note: 'n'.repeat(492) })))
  const byId = async () => (await table.rows()).toSorted((a, b) => a.id - b.id)
  const before = await byId()
  expectGroups(
    (await rewritten(table, flags)).row_groups.map(({ num_rows }) => Number(num_rows)),
    1000,
    100,
  )
  expect(await byId()).toEqual(before)
})
