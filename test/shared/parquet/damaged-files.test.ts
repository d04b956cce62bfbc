import { afterEach, describe, expect, test, vi } from 'vitest'
import { DamagedFileError, FirnError, MissingFileError } from '../../../shared/base/errors.ts'
import { fileInput } from '../../../shared/data/formats.ts'
import { ChunkWriter } from '../../../shared/parquet/write/chunk-writer.ts'
import { Dictionary } from '../../../shared/parquet/write/dictionary.ts'
import { DICTIONARY, EVENTS, events, Harness, TRUSTED } from './support/harness.ts'
import { randomTable, seeded } from './support/model.ts'
import { encodingsFor } from './support/naive-encodings.ts'
import { writeParquet } from './support/naive-writer.ts'

afterEach(() => vi.restoreAllMocks())

const flipped = (bytes: Buffer, at: number) => Buffer.from(bytes).fill(bytes[at] ^ 0x10, at, at + 1)

describe('a bad input is named, and no output is left open', () => {
  const SMALL_FILES = { fileBytes: 3000, rowGroupBytes: 1500, pageRowLimit: 400 }

  test.each<[string, (bytes: Buffer) => Buffer, RegExp]>([
    ['empty', () => Buffer.alloc(0), /too few/],
    ['cut short', (bytes) => bytes.subarray(0, -5), /cut short/],
    ['missing its middle', (bytes) => Buffer.concat([bytes.subarray(0, 100), bytes.subarray(900)]), /outside the file/],
    ['changed in a page', (bytes) => flipped(bytes, 200), /column id: a page fails its checksum/],
    ['overstating its footer', (bytes) => flipped(bytes, bytes.length - 5), /footer is longer/],
  ])('%s', async (_, damage, problem) => {
    const bench = new Harness()
    const bad = await bench.put(damage(await writeParquet(EVENTS, events(0, 200), TRUSTED)), 200)
    const error = await bench
      .merge(EVENTS, [await bench.write(EVENTS, events(0, 1000)), bad], SMALL_FILES)
      .catch((thrown) => thrown)
    expect(error).toBeInstanceOf(DamagedFileError)
    expect(error).toMatchObject({ location: bad.location, message: expect.stringMatching(problem) })
    expect([...bench.unfinished]).toEqual([])
  })

  test('missing', async () => {
    const bench = new Harness()
    const inputs = [
      await bench.write(EVENTS, events(0, 1000)),
      fileInput(bench.store, { path: '/in/gone', size: 9, rows: 1 }),
    ]
    await expect(bench.merge(EVENTS, inputs, SMALL_FILES)).rejects.toEqual(new MissingFileError('/in/gone'))
    expect([...bench.unfinished]).toEqual([])
  })

  test('miscounting its nulls', async () => {
    const bench = new Harness()
    const input = await bench.write(EVENTS, events(0, 10), { ...TRUSTED, statistics: 'wrong' })
    await expect(bench.merge(EVENTS, [input])).rejects.toThrow(
      `${input.location}: the file is damaged: column label: it has 1 nulls`,
    )
  })

  test.each([
    ['spliced', {}, { pageRowLimit: 400, dictionaryBytes: 0, codec: 'UNCOMPRESSED' }],
    ['recoded', {}, {}],
    ['remapped', DICTIONARY, {}],
  ] as const)('with no checksum, and values outside its bounds in a page that is %s', async (way, layout, settings) => {
    const bench = new Harness()
    const options = { ...TRUSTED, ...layout, codec: 'UNCOMPRESSED', checksums: false } as const
    const bytes = await writeParquet(EVENTS, events(0, 200), options)
    expect((await bench.merge(EVENTS, [await bench.put(bytes, 200)], settings)).pages[way]).toBeGreaterThan(0)
    const bad = await bench.put(Buffer.from(bytes).fill(0x55, 200, 206), 200)
    await expect(bench.merge(EVENTS, [bad], settings)).rejects.toThrow(
      `${bad.location}: the file is damaged: column id: a page holds values outside`,
    )
  })

  test('holding other rows than it is known to have', async () => {
    const bench = new Harness()
    const input = { ...(await bench.write(EVENTS, events(0, 10))), rowCount: 11, isCountSure: true }
    await expect(bench.merge(EVENTS, [input])).rejects.toThrow('it holds 10 rows, and 11 are on record')
  })

  test.each(['ZSTD', 'SNAPPY', 'GZIP'] as const)(
    'with a %s page that has no checksum and would be spliced',
    async (codec) => {
      const bench = new Harness()
      const bytes = await writeParquet(EVENTS, events(0, 200), { ...TRUSTED, codec, checksums: false })
      const settings = { codec, pageRowLimit: 400, dictionaryBytes: 0 }
      const good = await bench.put(bytes, 200)
      expect((await bench.merge(EVENTS, [good], settings)).pages.spliced).toBe(2)
      const [[, { offset }]] = (await bench.open(good.location)).footer.rowGroups.map(({ chunks }) => chunks)
      const bad = await bench.put(Buffer.from(bytes).fill(0xff, offset - 200, offset), 200)
      await expect(bench.merge(EVENTS, [bad], settings)).rejects.toThrow(`does not decompress as ${codec}`)
    },
  )
})

test('mutated files give a named error or a result', async () => {
  let refused = 0
  for (let seed = 0; seed < 40; seed++) {
    const rng = seeded(seed)
    const { schema, randomRows } = randomTable(rng)
    const codec = rng.pick(['UNCOMPRESSED', 'UNCOMPRESSED', 'ZSTD', 'SNAPPY', 'LZ4'] as const)
    const original = await writeParquet(schema, randomRows(schema, 40), {
      codec,
      pageVersion: rng.pick([1, 2]),
      pageEntries: 15,
      checksums: false,
      encodingOf: (leaf) => ({ dictionaryPages: rng.below(2), encoding: rng.pick(encodingsFor(leaf)) }),
    })
    for (let round = 0; round < 50; round++) {
      const bench = new Harness()
      const bytes = Buffer.from(original)
      for (let n = rng.below(3); n >= 0; n--) bytes[rng.below(bytes.length)] = rng.pick([0, 0xff, rng.below(256)])
      const error = await bench
        .merge(schema, [await bench.put(bytes, 40)], { codec, pageRowLimit: 30, verify: 'full' })
        .then(
          () => undefined,
          (thrown) => thrown,
        )
      if (error && !(error instanceof DamagedFileError)) throw new Error(`seed ${seed}, round ${round}: ${error.stack}`)
      if (error) refused++
    }
  }
  expect(refused).toBeGreaterThan(500)
})

describe('verification', () => {
  async function mergeLabels(verify: 'sample' | 'full') {
    const bench = new Harness()
    const inputs = [
      await bench.write(EVENTS, events(0, 300), { ...DICTIONARY, ...TRUSTED }),
      await bench.write(EVENTS, events(300, 300), { ...DICTIONARY, ...TRUSTED }),
    ]
    const error = await bench.merge(EVENTS, inputs, { verify, pageRowLimit: 400 }).catch((thrown) => thrown)
    expect(error).toBeInstanceOf(FirnError)
    expect([...bench.unfinished]).toEqual([])
    return error.message
  }

  test.each(['sample', 'full'] as const)('%s catches indexes that were not translated', async (verify) => {
    const { remap } = Dictionary.prototype
    vi.spyOn(Dictionary.prototype, 'remap').mockImplementation(function (source, indexes, out, at) {
      remap.call(this, source, indexes, out, at)
      if (source.width === 0) out.set(indexes, at)
    })
    expect(await mergeLabels(verify)).toContain("the values of column label differ from the input's")
  })

  test('counts catch a wrong number of nulls', async () => {
    const { splice } = ChunkWriter.prototype
    vi.spyOn(ChunkWriter.prototype, 'splice').mockImplementation(function (page, rows, statistics) {
      splice.call(this, page, rows, { ...statistics, nulls: 0 })
    })
    expect(await mergeLabels('sample')).toContain('it has 33 nulls in column label, and the inputs have 66')
  })
})
