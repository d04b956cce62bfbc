import { expect, test } from 'vitest'
import type { SchemaNode } from '../../../shared/parquet/schema.ts'
import { EVENTS, events, Harness, startDuckDb, TRUSTED } from './support/harness.ts'
import { writeParquet } from './support/naive-writer.ts'

const duckdb = await startDuckDb()
const [ID, LABEL] = EVENTS

test.each<[string, SchemaNode[], string]>([
  ['a missing required column', [LABEL], 'it lacks column id (field id 1), which is required and has no default'],
  ['another type', [{ ...ID, physicalType: 'DOUBLE' }, LABEL], 'column id is stored as DOUBLE, not as INT64'],
  [
    'another logical type',
    [ID, { ...LABEL, logicalType: { type: 'BSON' } }],
    'column label is stored as BYTE_ARRAY BSON, not as BYTE_ARRAY STRING',
  ],
  [
    'a null in a required column',
    [{ ...ID, repetition: 'OPTIONAL' }, LABEL],
    'column id has a null where the table requires a value',
  ],
  ['two columns with one id', [ID, { ...ID, name: 'twin' }, LABEL], 'it has 2 columns that could be id (field id 1)'],
])('an input with %s is skipped, and the rest are merged', async (_, fields, reason) => {
  const bench = new Harness()
  const rows = events(0, 5).map((row, i) =>
    i === 0 && fields[0].fieldId === 1 && fields[0].repetition === 'OPTIONAL' ? { ...row, 1: null } : row,
  )
  const odd = await bench.write(fields, rows, TRUSTED)
  const { outputs, skipped } = await bench.merge(EVENTS, [odd, await bench.write(EVENTS, events(5, 7))])
  expect(skipped).toEqual([{ location: odd.location, reason }])
  expect(outputs.map(({ rowCount }) => rowCount)).toEqual([7])
})

test('encrypted files and unknown encodings are skipped', async () => {
  const bench = new Harness()
  const encrypted = await writeParquet(EVENTS, events(0, 5))
  encrypted.write('PARE', encrypted.length - 4)
  const unknown = await bench.write(EVENTS, events(0, 5), { encodingOf: () => ({ dictionaryPages: 0, encoding: 42 }) })
  const { skipped } = await bench.merge(EVENTS, [await bench.put(encrypted, 5), unknown])
  expect(skipped.map(({ reason }) => reason)).toEqual([
    'it is encrypted',
    'column id uses an encoding that is not supported: number 42',
  ])
})

test('an implied integer annotation, and an optional column without nulls, fit a required plain one', async () => {
  const bench = new Harness()
  const id: SchemaNode = {
    ...ID,
    repetition: 'OPTIONAL',
    logicalType: { type: 'INTEGER', bitWidth: 64, isSigned: true },
  }
  const { outputs } = await bench.merge([ID], [await bench.write([id], events(0, 3), TRUSTED)])
  expect(await duckdb.query(`FROM ${duckdb.source([await bench.store.read(outputs[0].location)])}`)).toEqual([
    ['0'],
    ['1'],
    ['2'],
  ])
})

test('text that is not UTF-8 keeps its bytes', async () => {
  const bench = new Harness()
  const values = ['61ff62', 'c0', 'efbbbf61'].map((text) => Buffer.from(text, 'hex'))
  const { outputs } = await bench.merge(
    [LABEL],
    [
      await bench.write(
        [LABEL],
        values.map((value) => ({ 2: value })),
      ),
    ],
  )
  const [[{ pages }]] = await bench.chunksOf(outputs[0].location)
  expect(pages[0].entries.map(({ value }) => value)).toEqual(values)
})

test('zstd pages of a required column are spliced into an optional one', async () => {
  const bench = new Harness()
  const layout = { ...TRUSTED, codec: 'ZSTD' } as const
  const inputs = await Promise.all([0, 600, 1200].map((from) => bench.write([ID], events(from, 600), layout)))
  const settings = { codec: 'ZSTD', pageRowLimit: 1000, verify: 'full' } as const
  const { outputs, pages } = await bench.merge([{ ...ID, repetition: 'OPTIONAL' }], inputs, settings)
  expect(pages).toEqual({ spliced: 3, remapped: 0, recoded: 0 })
  const ids = await duckdb.query(`FROM ${duckdb.source([await bench.store.read(outputs[0].location)])}`)
  expect(ids.flat()).toEqual(Array.from({ length: 1800 }, (_, id) => `${id}`))
})
