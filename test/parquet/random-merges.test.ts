import { expect, test } from 'vitest'
import { isDictionaryEncoding } from '../../shared/parquet/format/constants.ts'
import { readOffsetIndex } from '../../shared/parquet/format/page-index.ts'
import type { Codec, MergeOutput } from '../../shared/parquet/merge-types.ts'
import type { LeafNode, SchemaNode } from '../../shared/parquet/schema.ts'
import { dropping, type MergeOptions, startDuckDb, TRUSTED, Workbench } from './support/harness.ts'
import {
  type Entry,
  leafPaths,
  olderVariant,
  type Rng,
  type Row,
  randomTable,
  seeded,
  shred,
  sortKey,
  summarize,
} from './support/model.ts'
import { encodingsFor } from './support/naive-encodings.ts'
import { type Layout, writeParquet } from './support/naive-writer.ts'

const SEEDS = Number(process.env.PARQUET_SEEDS ?? 60)
const CODECS: Codec[] = ['UNCOMPRESSED', 'SNAPPY', 'GZIP', 'BROTLI', 'ZSTD', 'LZ4_RAW', 'LZ4']
const duckdb = await startDuckDb()

function randomSettings(rng: Rng): MergeOptions {
  return {
    codec: rng.pick(CODECS),
    pageVersion: rng.pick([1, 1, 2]),
    pageRowLimit: rng.pick([7, 100, 100, 300, 2000]),
    pageBytes: rng.pick([300, 4000, 2 ** 20, 2 ** 20]),
    dictionaryBytes: rng.pick([0, 150, 2000, 2 ** 20, 2 ** 20]),
    rowGroupBytes: rng.pick([4000, 20_000, 2 ** 27, 2 ** 27]),
    fileBytes: rng.pick([30_000, 2 ** 29]),
    verify: rng.pick(['sample', 'full']),
  }
}

function randomLayout(rng: Rng, settings: MergeOptions): Partial<Layout> {
  return {
    codec: rng.chance(0.8) ? settings.codec : rng.pick(CODECS),
    pageVersion: rng.chance(0.8) ? settings.pageVersion : rng.pick([1, 2]),
    groupRows: rng.pick([90, Infinity, Infinity]),
    pageEntries: rng.pick([5, 60, 60, 600, Infinity]),
    cutsRows: rng.chance(0.4),
    bitPacksLevels: rng.chance(0.1),
    checksums: rng.chance(0.6),
    ...rng.pick([TRUSTED, TRUSTED, { statistics: 'none' }, { statistics: 'wrong' }] as const),
    encodingOf: (leaf) => ({
      dictionaryPages: leaf.physicalType === 'BOOLEAN' ? 0 : rng.pick([0, 0, 1, Infinity, Infinity]),
      encoding: rng.chance(0.4) ? 0 : rng.pick(encodingsFor(leaf)),
    }),
  }
}

const printed = (entries: Entry[]) =>
  entries.map((entry) => `${entry.repetition} ${entry.definition} ${entry.value?.toString('hex')}`).join('\n')

/** A zero bound has the sign that makes it widest. */
function expectedBounds(leaf: LeafNode, entries: Entry[]) {
  const { min, max } = summarize(leaf, entries)
  const keys = [min, max].map((bound) => bound && sortKey(leaf, bound))
  return [keys[0] === 0 ? -0 : keys[0], keys[1] === 0 ? 0 : keys[1]]
}

const keysOf = (leaf: LeafNode, bounds) => [bounds.min, bounds.max].map((bound) => bound && sortKey(leaf, bound))

function checkChunk({ column, chunk, pages, columnIndex }, file: Uint8Array, settings: MergeOptions) {
  const leaf = column.node
  const entries = pages.flatMap((page) => page.entries)
  const { nulls, nans } = summarize(leaf, entries)
  expect(chunk.statistics.nullCount).toBe(nulls)
  const hasNoBounds = nans > 0 || leaf.logicalType?.type === 'UUID'
  expect(keysOf(leaf, chunk.statistics)).toEqual(hasNoBounds ? [undefined, undefined] : expectedBounds(leaf, entries))

  const kinds = pages.map(({ header }) => (isDictionaryEncoding(header.encoding) ? 'd' : header.encoding))
  expect(kinds.join('')).toMatch(/^d*(\d?)\1*$/)
  const { offset, length } = chunk.offsetIndex
  const locations = readOffsetIndex(file.subarray(offset, offset + length))
  const index = columnIndex()
  expect(index.length).toBe(nans > 0 || leaf.physicalType === 'INT96' ? 0 : pages.length)
  for (const [i, page] of pages.entries()) {
    const { min, max, nulls } = summarize(leaf, page.entries)
    const end = locations[i].offset + locations[i].length
    const facts = {
      beginsRow: page.entries[0].repetition === 0,
      withinRowLimit: page.rows <= settings.pageRowLimit,
      hasChecksum: page.header.crc !== undefined,
      isLocated:
        locations[i].firstRow === page.firstRow &&
        Buffer.compare(file.subarray(end - page.body.length, end), page.body) === 0,
      hasNullCount: !index[i] || index[i].nullCount === nulls,
      isBounded:
        !index[i] ||
        (min
          ? sortKey(leaf, index[i].min) <= sortKey(leaf, min) && sortKey(leaf, index[i].max) >= sortKey(leaf, max)
          : !index[i].min),
    }
    if (Object.values(facts).includes(false)) expect.fail(`page ${i} of ${column.path}: ${JSON.stringify(facts)}`)
  }
}

/** Levels and values to the bit, and every statistic. */
async function checkAgainstModel(
  bench: Workbench,
  outputs: MergeOutput[],
  schema: SchemaNode[],
  rows: Row[],
  settings: MergeOptions,
) {
  let from = 0
  for (const output of outputs) {
    const file = await bench.store.read(output.location)
    const groups = await bench.chunksOf(output.location)
    for (const [i, path] of leafPaths(schema).entries()) {
      const leaf = path.at(-1) as LeafNode
      const expected = shred(path, rows.slice(from, from + output.rowCount))
      expect(printed(groups.flatMap((chunks) => chunks[i].pages.flatMap((page) => page.entries)))).toBe(
        printed(expected),
      )
      const { nulls, nans } = summarize(leaf, expected)
      const summary = output.columns[i]
      expect([summary.fieldId, summary.valueCount, summary.nullCount, summary.nanCount ?? 0]).toEqual([
        leaf.fieldId,
        expected.length,
        nulls,
        nans,
      ])
      expect(keysOf(leaf, summary)).toEqual(expectedBounds(leaf, expected))
      for (const chunks of groups) checkChunk(chunks[i], file, settings)
    }
    from += output.rowCount
  }
  expect(from).toBe(rows.length)
}

/** The reference holds the same rows in plain pages with no statistics, so no filter can skip any of it. */
async function checkWithDuckDb(rng: Rng, files: Uint8Array[], schema: SchemaNode[], rows: Row[]) {
  const merged = duckdb.source(files)
  const reference = duckdb.source([await writeParquet(schema, rows)])
  const filters = ['true', `${rng.pick(schema).name} IS NULL`]
  for (const { name } of schema.filter((node) => 'physicalType' in node)) {
    const [[text, type]] = await duckdb.query(
      `SELECT ${name}::VARCHAR, typeof(${name}) FROM ${reference} OFFSET ${rng.below(rows.length)} LIMIT 1`,
    )
    if (text !== null)
      filters.push(`${name} ${rng.pick(['=', '>=', '<='])} '${String(text).replaceAll("'", "''")}'::${type}`)
  }
  for (const filter of filters) {
    expect((await duckdb.rows(merged, filter)).join('\n'), filter).toBe(
      (await duckdb.rows(reference, filter)).join('\n'),
    )
  }
}

async function mergeRandomTable(seed: number) {
  const rng = seeded(seed)
  const bench = new Workbench()
  const { schema, randomRows } = randomTable(rng)
  const settings = randomSettings(rng)
  const rows: Row[] = []
  const inputs = []
  for (let file = rng.below(5); file >= 0; file--) {
    const fields = rng.chance(0.25) ? olderVariant(rng, schema) : schema
    const own = randomRows(fields, file === 0 ? 1 + rng.below(300) : rng.pick([0, 1, 9, 120, 250, 650]))
    const nanCounts = new Map(
      leafPaths(fields).map((path) => [path.at(-1).fieldId, summarize(path.at(-1) as LeafNode, shred(path, own)).nans]),
    )
    const dropShare = rng.pick([0, 0, 0, 0.005, 0.3, file === 0 ? 0.9 : 1])
    const lostRun = rng.chance(0.2) ? rng.below(3) : -1
    const isDropped = own.map(
      (_, i) => (file > 0 || i > 0) && (rng.chance(dropShare) || Math.floor(i / 90) === lostRun),
    )
    inputs.push({
      droppedRows: dropping(own.length, (row) => isDropped[row]),
      ...(await bench.write(fields, own, randomLayout(rng, settings))),
      nanCounts: rng.chance(0.7) ? nanCounts : undefined,
    })
    rows.push(...own.filter((_, i) => !isDropped[i]))
  }
  const first = await bench.merge(schema, inputs, settings)
  expect(first.skipped).toEqual([])
  await checkAgainstModel(bench, first.outputs, schema, rows, settings)

  // Our own outputs come back as inputs, with their page indexes.
  const keepsFormat = rng.chance(0.7)
  const again = keepsFormat ? { ...settings, rowGroupBytes: rng.pick([9000, 2 ** 27]) } : randomSettings(rng)
  const second = await bench.merge(schema, first.outputs, again)
  await checkAgainstModel(bench, second.outputs, schema, rows, again)
  const judged = rng.chance(0.3) ? second : first
  await checkWithDuckDb(
    rng,
    await Promise.all(judged.outputs.map(({ location }) => bench.store.read(location))),
    schema,
    rows,
  )
  return first.pages
}

test('random tables in random layouts merge to the same rows, with exact statistics, by all three ways', {
  timeout: SEEDS * 2000,
}, async () => {
  const ways = { spliced: 0, remapped: 0, recoded: 0 }
  for (let seed = 0; seed < SEEDS; seed++) {
    const pages = await mergeRandomTable(seed).catch((error) => {
      error.message = `seed ${seed}: ${error.message}`
      throw error
    })
    for (const way of Object.keys(ways)) ways[way] += pages[way]
  }
  for (const [way, pages] of Object.entries(ways)) expect(pages, way).toBeGreaterThan(100)
})
