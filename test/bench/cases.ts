import { copy, duckdb, pyarrow, sparkRewrite } from './contenders.ts'
import { engineTable } from './engine-inputs.ts'
import { listedTable, pythonTable, sparkTable, upsertTable } from './inputs.ts'
import { icebergGo, polars, repark } from './natives.ts'

/** What Iceberg Java writes when a new table sets nothing. */
export const SETTINGS = { zstdLevel: 3, rowGroupBytes: 128 * 2 ** 20 }

/** A case's `targets` limit firn's CPU time as a fraction of a column's. A column stands for its fastest rival. */
export const RIVALS = {
  spark: [sparkRewrite],
  bare: [pyarrow, duckdb],
  native: [repark, polars, icebergGo],
  copy: [copy],
}

export const events = (times = 1) =>
  sparkTable('events', { commits: 100, filesPerCommit: 4 * times, rowsPerFile: 10_000 })
export const largeEvents = () => sparkTable('events', { filesPerCommit: 40, rowsPerFile: 680_000 })

/** Returns a function that makes a table of Spark's events from another writer, with `times` as many files. */
function rewritten(makeTable, writer, files, rowsPerFile = 10_000) {
  return (times = 1) => makeTable(writer, () => events(times), { files: files * times, rowsPerFile })
}

export const tinyEvents = rewritten(pythonTable, 'pyarrow', 5000, 100)
const pyicebergEvents = rewritten(pythonTable, 'pyiceberg', 200)

const writerCases = [
  { name: 'spark-400', table: events, targets: { spark: 0.12, bare: 0.35, native: 0.5 } },
  {
    name: 'pyarrow-400',
    table: rewritten(pythonTable, 'pyarrow', 400),
    hasV2Pages: true,
    targets: { bare: 0.25, native: 0.5 },
  },
  { name: 'pyiceberg', table: pyicebergEvents, hasV2Pages: true, targets: { bare: 0.4, native: 0.5 } },
  { name: 'tiny-5000', table: tinyEvents, hasV2Pages: true, targets: { spark: 0.1, bare: 1 / 1.5, native: 0.5 } },
  { name: 'trino', table: rewritten(engineTable, 'trino', 200), targets: { bare: 0.5 } },
  { name: 'flink', table: rewritten(engineTable, 'flink', 200), targets: { bare: 0.5 } },
  {
    name: 'duckdb',
    table: rewritten(engineTable, 'duckdb', 200),
    targets: { bare: 0.5 },
    unable: { Polars: 'it writes zstd whatever the table states, and the others write Snappy' },
  },
]

const orcCase = {
  name: 'orc',
  table: (times = 1) => sparkTable('events', { filesPerCommit: 200 * times, rowsPerFile: 10_000, writtenAs: 'orc' }),
  isOrc: true,
  targets: { spark: 0.5 },
}

/** The same case with ten times as many files, which all hold different rows. */
const tenfold = (usual) => ({ ...usual, name: `${usual.name}-x10`, table: () => usual.table(10), usual: usual.name })

/**
 * Only Spark competes in cases that apply deletes (`key`), read ORC, sort or plan. `unable` gives the reason, by name, why a rival
 * is left out of another case.
 */
export const cases = [
  ...writerCases,
  ...writerCases.map(tenfold),
  { name: 'spark-large', table: largeEvents, targets: { spark: 0.1, bare: 0.25, copy: 3 } },
  {
    name: 'nested',
    table: () => sparkTable('nested', { filesPerCommit: 200, rowsPerFile: 10_000 }),
    targets: { bare: 1 },
  },
  { name: 'wide', table: () => sparkTable('wide', { filesPerCommit: 100, rowsPerFile: 2000 }), targets: { bare: 1 } },
  {
    name: 'snappy',
    table: () => sparkTable('events', { filesPerCommit: 200, rowsPerFile: 10_000, writtenAs: 'snappy' }),
    targets: { bare: 1 },
  },
  orcCase,
  tenfold(orcCase),
  {
    name: 'upserts',
    table: () => upsertTable({ checkpoints: 200, rowsPerCheckpoint: 5000 }),
    key: 'event_id',
    targets: { spark: 0.25 },
  },
  { name: 'sort', table: pyicebergEvents, hasV2Pages: true, sortOrder: 'country, user_id', targets: { spark: 0.5 } },
  {
    name: 'planning',
    table: async () => listedTable(await events(), { manifests: 1000, filesPerManifest: 100 }),
    plansOnly: true,
    targets: { spark: 1 },
  },
]
