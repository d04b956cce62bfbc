import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parquetReadObjects } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { describe, expect, test } from 'vitest'
import { CODECS } from '../../../shared/parquet/format/constants.ts'
import { Harness, startDuckDb } from './support/harness.ts'

// A folder of files from many writers, such as the data folder of apache/parquet-testing.
const corpus = process.env.PARQUET_CORPUS
const names = corpus ? readdirSync(corpus).filter((name) => name.endsWith('.parquet')) : []
const duckdb = await startDuckDb()

const READERS = [
  // The format says that a timestamp with only a converted type is in UTC. DuckDB prints a zone only for a logical type.
  async (bytes: Uint8Array) =>
    (await duckdb.rows(duckdb.source([bytes]))).map((row) => String(row).replace(/(:\d\d(?:\.\d+)?)\+00/g, '$1')),
  (bytes: Uint8Array) => parquetReadObjects({ file: new Uint8Array(bytes).buffer, compressors }),
]

/** The first independent reader that takes the original judges the output. */
async function expectTwice(original: Uint8Array, merged: Uint8Array) {
  for (const read of READERS) {
    const rows = await read(original).catch(() => undefined)
    if (rows) return expect(await read(merged)).toEqual([...rows, ...rows])
  }
  expect.fail('no independent reader takes the original')
}

describe.runIf(corpus)('a file of the corpus merged with itself', () => {
  const refused: string[] = []

  test.each(names)('%s reads back as twice its rows, or is refused by name', async (name) => {
    const bench = new Harness()
    const original = readFileSync(join(corpus, name))
    const input = await bench.put(original, 0)
    const { footer, rows } = await bench.open(input.location)
    input.rowCount = rows
    const ownCodec = CODECS[footer.rowGroups[0]?.chunks[0].codec ?? 0]
    for (const settings of [
      { codec: ownCodec, pageRowLimit: 1000 },
      { codec: 'ZSTD', pageVersion: 2 },
    ] as const) {
      const { outputs, skipped } = await bench.merge(footer.schema.fields, [input, input], {
        ...settings,
        verify: 'full',
      })
      if (skipped.length > 0) {
        expect(skipped[0]).toEqual({ location: input.location, reason: expect.stringContaining('not supported') })
        refused.push(name)
        return
      }
      expect(outputs.map(({ rowCount }) => rowCount)).toEqual(rows > 0 ? [2 * rows] : [])
      if (rows > 0) await expectTwice(original, await bench.store.read(outputs[0].location))
    }
  })

  test('few are refused', () => {
    expect(refused.length, refused.join()).toBeLessThanOrEqual(names.length / 10)
  })
})
