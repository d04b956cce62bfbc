import { startTrino } from '../../interop/support/trino.ts'
import { folderOf, inCatalog, once, readersEndpoint, restEndpoint } from '../lake.ts'
import * as sql from './sql.ts'

const types = {
  ...sql.COMMON_TYPES,
  float: 'real',
  string: 'varchar',
  time: 'time(6)',
  timestamp: 'timestamp(6)',
  timestamptz: 'timestamp(6) with time zone',
  binary: 'varbinary',
  uuid: 'uuid',
  list: 'array(int)',
  map: 'map(varchar, int)',
  struct: 'row(a int, b varchar)',
}

const field = ({ transform, source, width }) =>
  sql.text(width ? `${transform}(${source}, ${width})` : sql.partitionField({ transform, source }))
const partitioning = (partition) => `partitioning = ARRAY[${sql.list(partition, field)}]`

const statementsOf = sql.dialect({
  types,
  literals: {
    binary: (hex) => `X'${hex}'`,
    list: (items) => `ARRAY[${sql.list(items)}]`,
    map: ([key, value]) => `MAP(ARRAY['${key}'], ARRAY[${value}])`,
    struct: ([a, b]) => `ROW(${a}, ${sql.orNull(b, sql.text)})`,
  },
  statements: {
    create: (table, { definitions, partition }) =>
      `CREATE TABLE ${table} (${definitions})
        WITH (location = 'file://${folderOf(table.split('.')[2])}', ${partitioning(partition)})`,
    repartition: (table, { partition }) => `ALTER TABLE ${table} SET PROPERTIES ${partitioning(partition)}`,
  },
})

const server = once(async () => startTrino({ lake: await restEndpoint(), versions: await readersEndpoint() }))
const run = async (statement) => (await server()).sql(statement)

export const trino = {
  name: 'trino',
  title: 'Trino',
  version: async () => (await run('SELECT version() AS v'))[0].v.split('-')[0],
  select: async (table, query) => run(sql.selectOf(query, `versions.${await table.name()}`)),
  writer: {
    ...inCatalog,
    types,
    can: [...sql.TRANSFORMS, ...sql.SCHEMA_CHANGES, 'repartition', 'delete'],
    write: (name, step, model) => run(statementsOf(`lake.db.${name}`, step, model)[0]),
  },
}
