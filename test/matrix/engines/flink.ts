import { flink as peer } from '../../interop/support/index.ts'
import { inFolder, once, readersEndpoint, warehouse } from '../lake.ts'
import * as sql from './sql.ts'

const types = {
  ...sql.COMMON_TYPES,
  string: 'string',
  time: 'time(3)',
  timestamp: 'timestamp(6)',
  timestamptz: 'timestamp_ltz(6)',
  binary: 'bytes',
  fixed: 'binary(4)',
  list: 'array<int>',
  map: 'map<string, int>',
  struct: 'row<a int, b string>',
}

const int = (value) => `CAST(${value} AS int)`
const bytes = (hex) => `X'${hex}'`

const statementsOf = sql.dialect({
  types,
  literals: {
    binary: bytes,
    fixed: bytes,
    list: (items) => `ARRAY[${sql.list(items, int)}]`,
    map: ([key, value]) => `MAP['${key}', ${int(value)}]`,
    struct: ([a, b]) => `ROW(${int(a)}, CAST(${sql.orNull(b, sql.text)} AS string))`,
  },
  statements: {
    create: (table, step) =>
      `CREATE TABLE ${table} (${step.definitions}${step.isKeyed ? ', PRIMARY KEY (id) NOT ENFORCED' : ''})
        ${sql.partitionedBy(step.partition)} WITH (${sql.propertiesOf(step, { 'write.upsert.enabled': step.isKeyed })})`,
    'add-column': (table, { column }) => `ALTER TABLE ${table} ADD ${column.name} ${types[column.type]}`,
    'drop-column': (table, { name }) => `ALTER TABLE ${table} DROP ${name}`,
    'rename-column': (table, { name, to }) => `ALTER TABLE ${table} RENAME ${name} TO ${to}`,
    widen: (table, { name, type }) => `ALTER TABLE ${table} MODIFY ${name} ${types[type]}`,
  },
})

const cluster = once(async () => {
  const [server, uri] = await Promise.all([peer.startSql(), readersEndpoint()])
  await server.execute(`CREATE CATALOG rest WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = '${uri}')`)
  await server.execute(`CREATE CATALOG folders WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop',
    'warehouse' = 'file://${warehouse()}', 'cache-enabled' = 'false')`)
  await server.execute('CREATE DATABASE IF NOT EXISTS folders.db')
  return server
})

async function selectAll(table, queries) {
  const from = `rest.${await table.name()}`
  return (await cluster()).select(queries.map((query) => sql.withBackticks(sql.selectOf(query, from))))
}

export const flink = {
  name: 'flink',
  title: 'Flink',
  version: async () => (await cluster()).version(),
  selectAll,
  select: async (table, query) => (await selectAll(table, [query]))[0],
  writer: {
    ...inFolder,
    types,
    can: ['identity', ...sql.SCHEMA_CHANGES, 'upsert', 'lz4', 'v3'],
    async write(name, step, model) {
      const [statement] = statementsOf(`folders.db.${name}`, step, model)
      await (await cluster()).execute(sql.withBackticks(statement))
    },
  },
}
