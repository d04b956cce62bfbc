import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { duckdb as peers } from '../../interop/support/index.ts'
import { folderOf, inCatalog, restEndpoint } from '../lake.ts'
import * as sql from './sql.ts'

const types = {
  ...sql.COMMON_TYPES,
  string: 'varchar',
  time: 'time',
  timestamp: 'timestamp',
  timestamptz: 'timestamptz',
  binary: 'blob',
  uuid: 'uuid',
  list: 'int[]',
  map: 'map(varchar, int)',
  struct: 'struct(a int, b varchar)',
}

function duckdb(release, can) {
  const peer = peers[release]
  const withProperties = (step) => (can.includes('v3') ? `WITH (${sql.propertiesOf(step)})` : '')
  const statementsOf = sql.dialect({
    types,
    literals: {
      binary: (hex) => `from_hex('${hex}')`,
      list: (items) => `[${sql.list(items)}]`,
      map: ([key, value]) => `MAP {'${key}': ${value}}`,
      struct: ([a, b]) => `{a: ${a}, b: ${sql.orNull(b, sql.text)}}`,
    },
    statements: {
      create: (table, step) =>
        `CREATE TABLE ${table} (${step.definitions}) ${sql.partitionedBy(step.partition)} ${withProperties(step)}`,
      repartition: (table, { partition }) =>
        `ALTER TABLE ${table} ${partition.length > 0 ? `SET ${sql.partitionedBy(partition)}` : 'RESET PARTITIONED BY'}`,
    },
  })
  return {
    name: `duckdb-${release}`,
    title: 'DuckDB',
    version: peer.version,
    select: (table, query) => peer.query(table.location, sql.selectOf(query, '{table}')),
    writer: {
      ...inCatalog,
      types,
      can,
      async write(name, step, model) {
        // A process that was started again has forgotten the catalog.
        const options = `TYPE iceberg, ENDPOINT '${await restEndpoint()}', AUTHORIZATION_TYPE 'none'`
        await peer.sql(`ATTACH IF NOT EXISTS '' AS lake (${options})`)
        // DuckDB expects an object store, and makes no folders.
        for (const folder of ['data', 'metadata']) await mkdir(join(folderOf(name), folder), { recursive: true })
        await peer.sql(...statementsOf(`lake.db.${name}`, step, model))
      },
    },
  }
}

export const duckdbs = [
  duckdb('1.4', ['delete']),
  duckdb('1.5', [
    ...sql.TRANSFORMS,
    ...sql.SCHEMA_CHANGES,
    'repartition',
    'drop-partition-column',
    'delete',
    'lz4',
    'v3',
  ]),
]
