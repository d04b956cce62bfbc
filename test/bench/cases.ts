import { copy, duckdb, pyarrow, sparkRewrite } from './contenders.ts'
import { listedTable, pythonTable, sparkTable, upsertTable } from './inputs.ts'

/** What Iceberg Java writes when a new table sets nothing. */
export const SETTINGS = { codec: 'zstd', level: 3, rowGroupBytes: 128 * 2 ** 20 }

/** A case's `targets` limit firn's CPU time as a fraction of a column's. A column stands for its fastest rival. */
export const RIVALS = { spark: [sparkRewrite], bare: [pyarrow, duckdb], copy: [copy] }

const USUAL = { spark: 0.1, bare: 0.25, copy: 3 }
export const events = () => sparkTable('events', { commits: 100, filesPerCommit: 4, rowsPerFile: 10_000 })

export const largeEvents = () => sparkTable('events', { filesPerCommit: 40, rowsPerFile: 680_000 })
export const tinyEvents = async () => pythonTable('pyarrow', await events(), { files: 5000, rowsPerFile: 100 })

/** Only Spark competes in cases that apply deletes (`key`), sort or plan, since a bare merge or a copy cannot. */
export const cases = [
  { name: 'spark-400', table: events, targets: USUAL },
  {
    name: 'spark-large',
    table: largeEvents,
    targets: USUAL,
  },
  {
    name: 'pyarrow-400',
    table: async () => pythonTable('pyarrow', await events(), { files: 400, rowsPerFile: 10_000 }),
    targets: USUAL,
  },
  {
    name: 'tiny-5000',
    table: tinyEvents,
    targets: { spark: 0.1, bare: 1 / 1.5 },
  },
  {
    name: 'pyiceberg',
    table: async () => pythonTable('pyiceberg', await events(), { files: 200, rowsPerFile: 10_000 }),
    targets: { bare: 1 },
  },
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
  {
    name: 'upserts',
    table: () => upsertTable({ checkpoints: 200, rowsPerCheckpoint: 5000 }),
    key: 'event_id',
    targets: { spark: 0.25 },
  },
  {
    name: 'sort',
    table: async () => pythonTable('pyiceberg', await events(), { files: 200, rowsPerFile: 10_000 }),
    sortOrder: 'country, user_id',
    targets: { spark: 0.5 },
  },
  {
    name: 'planning',
    table: async () => listedTable(await events(), { manifests: 1000, filesPerManifest: 100 }),
    plansOnly: true,
    targets: { spark: 1 },
  },
]
