import { expect, test } from 'vitest'
import { UnsupportedError } from '../../../shared/base/errors.ts'
import { storedFile } from '../../../shared/parquet/outputs.ts'
import { readColumns } from '../../../shared/parquet/read-columns.ts'
import type { SchemaNode } from '../../../shared/parquet/schema.ts'
import { writeColumns } from '../../../shared/parquet/write-columns.ts'
import { cellsOf, dropping, EVENTS, events, Harness, SETTINGS, startDuckDb, TRUSTED } from './support/harness.ts'
import { int } from './support/model.ts'

const duckdb = await startDuckDb()
const [ID, LABEL] = EVENTS
const ROW_ID: SchemaNode = { name: 'row_id', fieldId: 90, repetition: 'OPTIONAL', physicalType: 'INT64' }
const SEQUENCE: SchemaNode = { ...ROW_ID, name: 'sequence', fieldId: 91 }
const read = async (bench: Harness, outputs) =>
  duckdb.source(await Promise.all(outputs.map(({ location }) => bench.store.read(location))))

test.each(['sample', 'full'] as const)('pages without a dropped row are spliced (%s check)', async (verify) => {
  const bench = new Harness()
  const input = await bench.write(EVENTS, events(0, 1000), { ...TRUSTED, pageEntries: 100, groupRows: 500 })
  const droppedRows = dropping(1000, (row) => row === 0 || row === 8 || row === 999)
  const options = { verify, pageRowLimit: 100, dictionaryBytes: 0 }
  const { outputs, pages } = await bench.merge(EVENTS, [{ ...input, droppedRows }], options)
  expect(pages).toEqual({ spliced: 16, remapped: 0, recoded: 4 })
  expect(outputs[0].columns[0]).toMatchObject({ min: new Uint8Array(int(1, 8)), max: new Uint8Array(int(998, 8)) })
  expect(await duckdb.rows(await read(bench, outputs))).toEqual(
    await duckdb.rows(await read(bench, [input]), 'id NOT IN (0, 8, 999)'),
  )
})

test('with every row dropped, or no input, nothing is written', async () => {
  const bench = new Harness()
  const input = { ...(await bench.write(EVENTS, events(0, 10))), droppedRows: dropping(10, () => true) }
  for (const inputs of [[input], []])
    expect(await bench.merge(EVENTS, inputs)).toMatchObject({ outputs: [], skipped: [] })
  expect(await bench.outputsLeft()).toEqual([])
})

test('a file whose dropped rows cannot be told is skipped', async () => {
  const bench = new Harness()
  const droppedRows = () => Promise.reject(new UnsupportedError('an encrypted delete applies to it'))
  const input = { ...(await bench.write(EVENTS, events(0, 10))), droppedRows }
  const { outputs, skipped } = await bench.merge(EVENTS, [input])
  expect([outputs, skipped]).toEqual([[], [{ location: input.location, reason: 'an encrypted delete applies to it' }]])
})

test('backfills count positions before rows are dropped, and leave stored values', async () => {
  const bench = new Harness()
  const start = 2 ** 32 - 2
  const backfills = [
    { fieldId: 90, start, step: 1 as const },
    { fieldId: 91, start: 7, step: 0 as const },
  ]
  const stored = events(4, 3).map((row, i) => ({ ...row, 90: i === 1 ? int(5, 8) : null }))
  const inputs = [
    {
      ...(await bench.write([ID], events(0, 4), { groupRows: 2 })),
      backfills,
      async droppedRows(columns) {
        const [ids] = await cellsOf(columns([ID]))
        return dropping(4, (row) => ids[row].equals(int(1, 8)))()
      },
    },
    { ...(await bench.write([ID, ROW_ID], stored, TRUSTED)), backfills },
    { ...(await bench.write([ID], events(7, 1))), backfills: [{ ...backfills[0], start: undefined }] },
  ]
  const { outputs } = await bench.merge([ID, ROW_ID, SEQUENCE], inputs)
  expect(await duckdb.query(`SELECT COLUMNS(*)::DOUBLE FROM ${await read(bench, outputs)}`)).toEqual([
    [0, start, 7],
    [2, start + 2, 7],
    [3, start + 3, 7],
    [4, start, 7],
    [5, 5, 7],
    [6, start + 2, 7],
    [7, null, null],
  ])
})

test('columns that are read and written again hold the same rows', async () => {
  const bench = new Harness()
  const encodingOf = () => ({ dictionaryPages: 2, encoding: 0 })
  const input = await bench.write(EVENTS, events(0, 900), { pageEntries: 70, groupRows: 400, encodingOf })
  const schema: SchemaNode[] = [{ ...ID, repetition: 'OPTIONAL' }, LABEL]
  const slices = []
  for await (const slice of readColumns(input, schema)) slices.push(slice)
  const output = await writeColumns({
    begin: () => storedFile(bench.store, '/out/a'),
    schema: EVENTS,
    settings: SETTINGS,
    slices,
  })
  expect(await duckdb.rows(await read(bench, [{ ...output, location: '/out/a' }]))).toEqual(
    await duckdb.rows(await read(bench, [input])),
  )
})

test('a column that the file lacks reads as null, unless all are required', async () => {
  const bench = new Harness()
  const input = await bench.write([ID], events(0, 2))
  expect(await cellsOf(readColumns(input, [LABEL]))).toEqual([[null, null]])
  await expect(cellsOf(readColumns({ ...input, requiresAllColumns: true }, [LABEL]))).rejects.toThrow(
    `${input.location} cannot be read: it lacks column label (field id 2)`,
  )
})
