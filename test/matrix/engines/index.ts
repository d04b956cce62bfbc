// The matrix's engines. Each reads with `select(version, query)`, and most have a `writer`.
import { icebergRust } from '../../interop/support/index.ts'
import { clickhouses } from './clickhouse.ts'
import { duckdbs } from './duckdb.ts'
import { flink } from './flink.ts'
import { pyiceberg } from './pyiceberg.ts'
import { spark } from './spark.ts'
import { selectOf } from './sql.ts'
import { trino } from './trino.ts'

const rust = {
  name: 'iceberg-rust',
  title: 'iceberg-rust',
  version: icebergRust.version,
  select: (table, query) => icebergRust.query(table.location, selectOf(query, '{table}')),
}

export const ENGINES = [spark, flink, trino, pyiceberg, ...duckdbs, ...clickhouses, rust]
