// A plain Spark-written table, for tests about anything but types.
import { spark } from '../support/index.ts'
import { appendRows, tableProperties } from './sql.ts'

/** Select list of the table's rows, for `appendRows`. */
export const ORDER_ROW = `id, if(id % 2 = 0, 'cn', 'de'), nullif(concat('customer number ', pmod(xxhash64(id), 40)), 'customer number 7'),
  cast(id * 1.25 AS decimal(10, 2)), cast(id AS double) / 8, timestamp_micros(1767225600000000 + id * 60000001)`

/** Creates the table and makes one commit for each of `sizes`. Partitioned by `country`, a commit has two files. */
export async function writeOrders(table, { sizes, partitionedBy, properties = {} }) {
  await spark.sql(`CREATE TABLE ${table}
    (id long NOT NULL, country string, customer string, amount decimal(10, 2), weight double, ts timestamp) USING iceberg
    ${partitionedBy ? `PARTITIONED BY (${partitionedBy})` : ''} ${tableProperties(properties)}`)
  await appendRows(table, ORDER_ROW, sizes)
}
