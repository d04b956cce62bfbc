// A Spark-written table partitioned by every transform at once. Each commit adds one file to each of four partitions.
import { spark } from '../support/index.ts'
import { appendRows, tableProperties } from './sql.ts'

const TIMES = [`'2026-03-01 13:30:00'`, `'1969-12-31 23:59:59.999999'`, `'1970-01-01 00:00:00'`]
const DAYS = [`'2026-03-01'`, `'1969-12-31'`, `'1970-01-01'`]

// Name, Spark type, transform, and the value in the first three partitions. In the fourth all are null.
const COLUMNS = [
  ['`the name/é`', 'string', '$', [`'a b/c=d%2F+é🧊'`, `''`, `'null'`]],
  ['`1st`', 'int', '$', [1, -2147483648, 0]],
  ['big', 'long', '$', ['9007199254740993', -1, 0]],
  ['flag', 'boolean', '$', [true, false, false]],
  ['ratio', 'double', '$', [1.5, `'NaN'`, 0]],
  ['price', 'decimal(9, 2)', '$', [12.5, -0.01, 0]],
  ['day', 'date', '$', DAYS],
  ['at', 'timestamp', '$', TIMES],
  ['bytes', 'binary', '$', [`X'FFFEFD'`, `X'00'`, `X'80'`]],
  ['user', 'string', 'bucket(16, $)', [`'iceberg'`, `'🧊'`, `''`]],
  ['key', 'long', 'bucket(7, $)', [34, -1, 0]],
  ['word', 'string', 'truncate(2, $)', [`concat('🧊é', id)`, `'a'`, `concat('zz', id)`]],
  ['n', 'int', 'truncate(10, $)', ['10 + id % 10', '-1 - id % 10', 0]],
  ['cost', 'decimal(12, 2)', 'truncate(50, $)', [10.65, -0.01, 0]],
  ['y', 'date', 'years($)', DAYS],
  ['m', 'timestamp', 'months($)', TIMES],
  ['d', 'timestamp_ntz', 'days($)', TIMES],
  ['h', 'timestamp', 'hours($)', TIMES],
]

const columnValue = ([, type, , values]) =>
  `CASE id % 4 ${values.map((value, index) => `WHEN ${index} THEN cast(${value} AS ${type})`).join(' ')} END`

/** The partition field `dropped` is removed before the first write: format v1 keeps it, with the void transform. */
export async function writeEveryTransform(table, { sizes, properties = {} }) {
  const columns = COLUMNS.map(([name, type]) => `${name} ${type}`)
  const transforms = COLUMNS.map(([name, , transform]) => transform.replace('$', name))
  await spark.sql(
    `CREATE TABLE ${table} (id long, dropped string, ${columns.join(', ')}) USING iceberg
      PARTITIONED BY (dropped, ${transforms.join(', ')}) ${tableProperties(properties)}`,
    `ALTER TABLE ${table} DROP PARTITION FIELD dropped`,
  )
  await appendRows(table, ['id', `concat('d', id)`, ...COLUMNS.map(columnValue)].join(', '), sizes)
}

/** These prune by the manifests' partition values. */
export const EVERY_TRANSFORM_FILTERS = [
  { spark: "`the name/é` = 'a b/c=d%2F+é🧊' AND big = 9007199254740993", pyiceberg: 'big = 9007199254740993' },
  "user = '🧊' AND key = -1 AND n < 0 AND price < 0.00 AND cost < 0.00",
  "word LIKE '🧊é%' AND y >= '2026-01-01' AND m > '2026-03-01T00:00:00+00:00'",
  "h < '1970-01-01T00:00:00+00:00' AND day = '1969-12-31' AND d < '1970-01-01T00:00:00'",
  'flag IS NULL AND word IS NULL AND h IS NULL',
  { spark: "bytes = X'80' AND ratio = 0" },
]
