// A plain Spark-written table, for tests about anything but types.
import { sortRows, spark } from '../support/index.ts'
import { expectSameRows } from '../support/judges.ts'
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

export const ORDER_FILTERS = ["country = 'cn' AND id > 50", "customer = 'customer number 3' OR amount = 12.50"]

/** Asserts that the rows are orders 0 to `count` - 1, each once, by computing them again without any table. */
export async function expectOrders(rows, count) {
  const expected = await spark.sql(`SELECT * FROM (SELECT ${ORDER_ROW} FROM range(${count}))
    AS orders (id, country, customer, amount, weight, ts)`)
  expectSameRows(rows, sortRows(expected))
}
