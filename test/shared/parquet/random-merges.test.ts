import { expect, test } from 'vitest'
import { fileInput } from '../../../shared/data/formats.ts'
import type { LeafNode, SchemaNode } from '../../../shared/parquet/schema.ts'
import { dropping, Harness, startDuckDb } from './support/harness.ts'
import { checkAgainstModel, randomLayout, randomSettings, SEEDS } from './support/merge-checks.ts'
import { leafPaths, olderVariant, type Rng, type Row, randomTable, seeded, shred, summarize } from './support/model.ts'
import { writeParquet } from './support/naive-writer.ts'

const duckdb = await startDuckDb()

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
  const bench = new Harness()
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
  const outputs = first.outputs.map(({ location: path, size, rowCount: rows }) =>
    fileInput(bench.store, { path, size, rows }),
  )
  const second = await bench.merge(schema, outputs, again)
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
