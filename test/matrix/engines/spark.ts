import { spark as peer } from '../../interop/support/index.ts'
import { inFolder, once, readersEndpoint, warehouse } from '../lake.ts'
import * as sql from './sql.ts'

const types = {
  ...sql.COMMON_TYPES,
  string: 'string',
  timestamp: 'timestamp_ntz',
  timestamptz: 'timestamp',
  binary: 'binary',
  list: 'array<int>',
  map: 'map<string, int>',
  struct: 'struct<a: int, b: string>',
}

const statementsOf = sql.dialect({
  types,
  literals: {
    binary: (hex) => `X'${hex}'`,
    list: (items) => `array(${sql.list(items)})`,
    map: ([key, value]) => `map('${key}', ${value})`,
    struct: ([a, b]) => `struct(${a}, ${sql.orNull(b, sql.text)})`,
  },
  statements: {
    create(table, step) {
      // With this granularity, one delete file names rows of several data files.
      const deletes = { 'write.delete.mode': 'merge-on-read', 'write.delete.granularity': 'partition' }
      return `CREATE TABLE ${table} (${step.definitions}) USING iceberg ${sql.partitionedBy(step.partition)}
        TBLPROPERTIES (${sql.propertiesOf(step, deletes)})`
    },
    widen: (table, { name, type }) => `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${types[type]}`,
    repartition: (table, { partition }, model) => [
      ...model.partition.map((field) => `ALTER TABLE ${table} DROP PARTITION FIELD ${sql.partitionField(field)}`),
      ...partition.map((field) => `ALTER TABLE ${table} ADD PARTITION FIELD ${sql.partitionField(field)}`),
    ],
  },
})

const folders = once(async () => (await peer.hadoopCatalog({ warehouse: `file://${warehouse()}` })).name)
const rest = once(async () => peer.addCatalog({ type: 'rest', uri: await readersEndpoint(), 'cache-enabled': 'true' }))

export const spark = {
  name: 'spark',
  title: 'Spark',
  version: () => peer.python('return spark.version'),
  select: async (table, query) =>
    peer.sql(sql.withBackticks(sql.selectOf(query, `${await rest()}.${await table.name()}`))),
  writer: {
    ...inFolder,
    types,
    can: [...sql.TRANSFORMS, ...sql.SCHEMA_CHANGES, 'repartition', 'drop-partition-column', 'delete', 'lz4', 'v3'],
    write: async (name, step, model) =>
      peer.sql(...statementsOf(`${await folders()}.db.${name}`, step, model).map(sql.withBackticks)),
  },
}
