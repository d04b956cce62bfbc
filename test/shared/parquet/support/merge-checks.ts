// Random settings and layouts, and the check of a merge's outputs against the model.
import { expect } from 'vitest'
import type { Codec } from '../../../../shared/compression/codecs.ts'
import { isDictionaryEncoding } from '../../../../shared/parquet/format/constants.ts'
import { readOffsetIndex } from '../../../../shared/parquet/format/page-index.ts'
import type { MergeOutput } from '../../../../shared/parquet/merge-types.ts'
import type { LeafNode, SchemaNode } from '../../../../shared/parquet/schema.ts'
import { type Harness, type MergeOptions, TRUSTED } from './harness.ts'
import { type Entry, leafPaths, type Rng, type Row, shred, sortKey, summarize } from './model.ts'
import { encodingsFor } from './naive-encodings.ts'
import type { Layout } from './naive-writer.ts'

export const SEEDS = Number(process.env.PARQUET_SEEDS ?? 60)
const CODECS: Codec[] = ['UNCOMPRESSED', 'SNAPPY', 'GZIP', 'BROTLI', 'ZSTD', 'LZ4_RAW', 'LZ4']

export function randomSettings(rng: Rng): MergeOptions {
  return {
    codec: rng.pick(CODECS),
    pageVersion: rng.pick([undefined, 1, 2]),
    pageRowLimit: rng.pick([7, 100, 100, 300, 2000]),
    pageBytes: rng.pick([300, 4000, 2 ** 20, 2 ** 20]),
    dictionaryBytes: rng.pick([0, 150, 2000, 2 ** 20, 2 ** 20]),
    rowGroupBytes: rng.pick([4000, 20_000, 2 ** 27, 2 ** 27]),
    fileBytes: rng.pick([30_000, 2 ** 29]),
    verify: rng.pick(['sample', 'full']),
  }
}

export function randomLayout(rng: Rng, settings: MergeOptions): Partial<Layout> {
  return {
    codec: rng.chance(0.8) ? settings.codec : rng.pick(CODECS),
    pageVersion: (rng.chance(0.6) && settings.pageVersion) || rng.pick([1, 2]),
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

/** In the file, a zero bound has the sign that makes it widest. */
function expectedBounds(leaf: LeafNode, entries: Entry[]) {
  const { min, max } = summarize(leaf, entries)
  const keys = [min, max].map((bound) => bound && sortKey(leaf, bound))
  return [keys[0] === 0 ? -0 : keys[0], keys[1] === 0 ? 0 : keys[1]]
}

function exactBounds(leaf: LeafNode, entries: Entry[]) {
  const [min, max] = expectedBounds(leaf, entries)
  const has = (zero) => entries.some(({ value }) => value && Object.is(sortKey(leaf, value), zero))
  return [min === 0 && !has(-0) ? 0 : min, max === 0 && !has(0) ? -0 : max]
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
export async function checkAgainstModel(
  bench: Harness,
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
      expect(keysOf(leaf, summary)).toEqual(exactBounds(leaf, expected))
      for (const chunks of groups) checkChunk(chunks[i], file, settings)
    }
    from += output.rowCount
  }
  expect(from).toBe(rows.length)
}
