// Which pages are spliced, and in what form they arrive. DuckDB judges the rows.
import { describe, expect, test, vi } from 'vitest'
import { compressorFor } from '../../../shared/compression/codecs.ts'
import { Encoding, PageType } from '../../../shared/parquet/format/constants.ts'
import type { SchemaNode } from '../../../shared/parquet/schema.ts'
import { DICTIONARY, EVENTS, Harness, startDuckDb, TRUSTED } from './support/harness.ts'
import { int, seeded } from './support/model.ts'
import { writeParquet } from './support/naive-writer.ts'

const duckdb = await startDuckDb()
const { DATA, DATA_V2 } = PageType
const ROWS = 600
const FILES = 6

const TAGS: SchemaNode = {
  name: 'tags',
  fieldId: 3,
  repetition: 'OPTIONAL',
  logicalType: { type: 'LIST' },
  children: [
    {
      name: 'list',
      repetition: 'REPEATED',
      children: [{ name: 'element', fieldId: 4, repetition: 'OPTIONAL', physicalType: 'BYTE_ARRAY' }],
    },
  ],
}
const SCHEMA = [...EVENTS, TAGS]
const PAGES = FILES * 3

/** No value occurs twice, and a few are null. */
function distinctRows(seed: number) {
  const rng = seeded(seed)
  const text = () => Buffer.from(rng.bytes(12).toString('hex'))
  return Array.from({ length: ROWS }, (_, i) => ({
    1: rng.bytes(8),
    2: i % 50 === 7 ? null : text(),
    3: i % 90 === 3 ? null : { items: Array.from({ length: i % 3 }, () => ({ 4: text() })) },
  }))
}

/** Merges files with these layouts, checks the rows, and returns the counts and each column's kinds of page. */
async function merged(layoutOf, options, { rowsOf = distinctRows, stored = SCHEMA } = {}) {
  const bench = new Harness()
  const files = Array.from({ length: FILES }, (_, file) => rowsOf(file))
  const inputs = await Promise.all(
    files.map((rows, file) => bench.write(stored, rows, { ...TRUSTED, codec: options.codec, ...layoutOf(file) })),
  )
  const settings = { pageVersion: undefined, pageRowLimit: 1000, verify: 'full', ...options }
  const { pages, outputs } = await bench.merge(SCHEMA, inputs, settings)
  const source = duckdb.source([await bench.store.read(outputs[0].location)])
  const reference = duckdb.source([await writeParquet(SCHEMA, files.flat())])
  for (const filter of ['true', "label < '8'", 'label IS NULL'])
    expect(await duckdb.rows(source, filter)).toEqual(await duckdb.rows(reference, filter))
  const [chunks] = await bench.chunksOf(outputs[0].location)
  const distinct = (key) => chunks.map(({ pages }) => [...new Set(pages.map(({ header }) => header[key]))].sort())
  const types = [...new Set(distinct('type').flat())].sort()
  return { pages, types, encodings: distinct('encoding'), size: outputs[0].size, inputs }
}

describe('version 2 pages', () => {
  const mixed = (file: number) => ({ pageVersion: 2 - (file % 2), checksums: file < 3 })

  test.each([
    ['ZSTD', [DATA]],
    ['SNAPPY', [DATA]],
    ['UNCOMPRESSED', [DATA]],
    ['GZIP', [DATA, DATA_V2]],
    ['BROTLI', [DATA, DATA_V2]],
    ['LZ4_RAW', [DATA, DATA_V2]],
  ])('among version 1 pages in %s are spliced', async (codec, types) => {
    expect(await merged(mixed, { codec })).toMatchObject({ pages: { spliced: PAGES }, types })
  })

  test.each([
    ['ZSTD', 1, PAGES, DATA],
    ['GZIP', 1, FILES + (FILES / 2) * 2, DATA],
    ['ZSTD', 2, PAGES / 2, DATA_V2],
  ])('in %s become version %i if the table says so', async (codec, pageVersion, spliced, type) => {
    expect(await merged(mixed, { codec, pageVersion })).toMatchObject({ pages: { spliced }, types: [type] })
  })

  test.each([undefined, 1, 2])('of a required column gain levels under version %s', async (pageVersion) => {
    const rowsOf = (seed) => distinctRows(seed).map((row) => ({ ...row, 2: row[2] ?? Buffer.from(`${row[1][0]}`) }))
    const stored = SCHEMA.with(1, { ...SCHEMA[1], repetition: 'REQUIRED' })
    const { pages } = await merged(() => ({ pageVersion: 2 }), { codec: 'ZSTD', pageVersion }, { rowsOf, stored })
    expect(pages.spliced).toBe(PAGES)
  })

  describe('with delta encodings', () => {
    const { DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, PLAIN } = Encoding
    const encodingOf = ({ name }) => ({
      dictionaryPages: 0,
      encoding: name === 'id' ? DELTA_BINARY_PACKED : DELTA_BYTE_ARRAY,
    })
    const rowsOf = (file) =>
      Array.from({ length: ROWS }, (_, i) => ({
        1: int(file * ROWS + i, 8),
        2: Buffer.from(`${'a long prefix '.repeat(9)}${file} ${i}`),
        3: null,
      }))
    const options = { codec: 'UNCOMPRESSED' }

    test.each([Infinity, 50])('keep them, and their size, in pages of %d', async (pageEntries) => {
      const result = await merged(() => ({ pageVersion: 2, encodingOf, pageEntries }), options, { rowsOf })
      expect(result.encodings.slice(0, 2)).toEqual([[DELTA_BINARY_PACKED], [DELTA_BYTE_ARRAY]])
      expect(result.size).toBeLessThan(result.inputs.reduce((sum, { size }) => sum + size, 0))
    })

    test('keep them after a tiny plain file', async () => {
      const layoutOf = (file) => (file === 0 ? {} : { pageVersion: 2, encodingOf })
      const result = await merged(layoutOf, options, { rowsOf: (file) => rowsOf(file).slice(0, file === 0 ? 3 : ROWS) })
      expect(result.encodings[0]).toEqual([DELTA_BINARY_PACKED])
    })

    test('become plain if the table says version 1', async () => {
      const result = await merged(() => ({ pageVersion: 2, encodingOf }), { ...options, pageVersion: 1 }, { rowsOf })
      expect(result).toMatchObject({ types: [DATA], encodings: [[PLAIN], [PLAIN], [PLAIN]] })
    })
  })
})

describe('a dictionary of values that are each used once', () => {
  test.each([
    ['ZSTD', 1, [DATA]],
    ['ZSTD', 2, [DATA]],
    ['SNAPPY', 1, [DATA]],
    ['GZIP', 2, [DATA, DATA_V2]],
  ])('is spliced as a plain page, from %s pages of version %i', async (codec, pageVersion, types) => {
    const result = await merged(() => ({ ...DICTIONARY, pageVersion, checksums: pageVersion === 1 }), { codec })
    // The first two files fill the page that shows that a dictionary does not pay.
    expect(result).toMatchObject({ pages: { spliced: PAGES - 6 }, types, encodings: [[0], [0], [0]] })
  })

  test('brings no version 2 page to readers that had none', async () => {
    expect((await merged(() => DICTIONARY, { codec: 'GZIP' })).types).toEqual([DATA])
  })

  test('is recoded if one value is used twice', async () => {
    const rowsOf = (seed) => {
      const rows = distinctRows(seed)
      return rows.with(-1, rows[2])
    }
    expect((await merged(() => DICTIONARY, { codec: 'ZSTD' }, { rowsOf })).pages.spliced).toBe(0)
  })

  test('stays a dictionary if every file has the same values', async () => {
    const { encodings } = await merged(() => DICTIONARY, { codec: 'ZSTD' }, { rowsOf: () => distinctRows(1) })
    expect(encodings[1]).toEqual([Encoding.PLAIN_DICTIONARY])
  })
})

describe('the zstd level', () => {
  /** Returns the level of the last page of a column of these labels. */
  async function lastLevel(label, compressionLevel = undefined) {
    const bench = new Harness()
    const rows = Array.from({ length: 12_000 }, () => ({ 2: label() }))
    const input = await bench.write([EVENTS[1]], rows)
    const compress = vi.spyOn(await compressorFor('ZSTD'), 'compressBriefly')
    await bench.merge([EVENTS[1]], [input], { codec: 'ZSTD', compressionLevel, pageRowLimit: 2000, dictionaryBytes: 0 })
    const [, level] = compress.mock.calls.at(-1)
    compress.mockRestore()
    return level
  }
  const rng = seeded(1)
  const words = Array.from({ length: 3000 }, () => rng.bytes(3).toString('hex'))

  test('is lower where that makes a page no larger', async () => {
    expect(await lastLevel(() => rng.bytes(40))).toBeLessThan(3)
  })

  test('stays at its default where a lower one does worse', async () => {
    const sentence = () => Buffer.from(Array.from({ length: 40 }, () => rng.pick(words)).join(''))
    expect(await lastLevel(sentence)).toBeUndefined()
  })

  test('stays at its default where pages come to almost nothing', async () => {
    expect(await lastLevel(() => Buffer.alloc(40))).toBeUndefined()
  })

  test('is the stated one', async () => {
    expect(await lastLevel(() => rng.bytes(40), 3)).toBe(3)
  })
})
