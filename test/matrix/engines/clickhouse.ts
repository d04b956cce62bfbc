import { clickhouse as peers } from '../../interop/support/index.ts'
import { folderOf, inFolder } from '../lake.ts'
import * as sql from './sql.ts'

const nullable = (types) => Object.fromEntries(Object.entries(types).map(([type, name]) => [type, `Nullable(${name})`]))

const TYPES = {
  ...nullable({
    int: 'Int32',
    long: 'Int64',
    float: 'Float32',
    double: 'Float64',
    date: 'Date32',
    timestamp: 'DateTime64(6)',
    timestamptz: "DateTime64(6, 'UTC')",
    string: 'String',
  }),
  list: 'Array(Nullable(Int32))',
  map: 'Map(String, Nullable(Int32))',
  struct: 'Tuple(a Nullable(Int32), b Nullable(String))',
}

const LATER_TYPES = nullable({
  boolean: 'Bool',
  'decimal(9,2)': 'Decimal(9, 2)',
  'decimal(38,10)': 'Decimal(38, 10)',
  uuid: 'UUID',
})

const FUNCTIONS = { day: 'toRelativeDayNum', truncate: 'icebergTruncate', bucket: 'icebergBucket' }
const field = ({ transform, source, width }) =>
  `${FUNCTIONS[transform] ?? transform}(${width ? `${width}, ` : ''}${source})`

const engineOf = (table) => `ENGINE = IcebergLocal('${folderOf(table)}/')`

function writer(peer, { types, ...abilities }) {
  const statementsOf = sql.dialect({
    types,
    literals: {
      list: (items) => `[${sql.list(items)}]`,
      map: ([key, value]) => `map('${key}', ${value})`,
      struct: ([a, b]) => `(${a}, ${sql.orNull(b, sql.text)})`,
    },
    // ClickHouse has no null for a whole list, map or struct.
    nulls: { list: '[]', map: 'map()', struct: '(NULL, NULL)' },
    statements: {
      create: (table, { definitions, partition }) =>
        `CREATE TABLE ${table} (${definitions}) ${engineOf(table)}
          ${partition.length > 0 ? `PARTITION BY (${sql.list(partition, field)})` : ''}`,
      delete: (table, { ids }) => `ALTER TABLE ${table} DELETE WHERE id IN (${sql.list(ids)})`,
      widen: (table, { name, type }) => `ALTER TABLE ${table} MODIFY COLUMN ${name} ${types[type]}`,
    },
  })
  function write(name, step, model) {
    // A process that was started again has forgotten the table.
    const attach = step.action === 'create' ? [] : [`CREATE TABLE IF NOT EXISTS ${name} ${engineOf(name)}`]
    return peer.sql(...attach, ...statementsOf(name, step, model))
  }
  // What readers make of a delete from several files varies with the files' random names. Version 25.8 also miscounts
  // the positions in a file that already has deleted rows.
  return { ...inFolder, types, ...abilities, deletesFromOneFile: true, write }
}

function clickhouse(release, writes) {
  const peer = peers[release]
  return {
    name: `clickhouse-${release}`,
    title: 'ClickHouse',
    version: async () => (await peer.version()).split('.').slice(0, 2).join('.'),
    select: (table, query) => peer.query(table.location, sql.selectOf(query, '{table}')),
    writer: writes && writer(peer, writes),
  }
}

export const clickhouses = [
  clickhouse('25.5'),
  {
    ...clickhouse('25.8', {
      types: TYPES,
      // It crashes on a day partition of a column that may be null.
      can: ['identity', 'truncate', 'bucket', 'add-column', 'drop-column', 'widen', 'delete'],
      // It gives each file of a partitioned insert the row count of the whole insert, and writes no field ids.
      leftAlone: {
        nested: /holds a struct/,
        partitioned: /are on record/,
        evolved: /not the same by position as by name/,
      },
    }),
    // It hangs or fails on a live file whose snapshot has expired. peers.test.ts shows that with Spark's expiry.
    needsSnapshotsOfFiles: true,
  },
  clickhouse('26', { types: { ...TYPES, ...LATER_TYPES }, can: [...sql.TRANSFORMS, ...sql.SCHEMA_CHANGES, 'delete'] }),
]
