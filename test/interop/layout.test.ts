// Sorting, repartitioning and bloom filters, judged by Spark and PyIceberg.
import { describe, expect, test } from 'vitest'
import { firn, pyiceberg, spark } from './support/index.ts'
import { expectSameReads, expectSameRows } from './support/judges.ts'
import { ALL_TYPES_FILTERS, writeAllTypes } from './tables/all-types.ts'
import { appendRows } from './tables/sql.ts'

const catalog = await spark.hadoopCatalog()

function tableNamed(name) {
  const folder = `${catalog.warehouse}/db/${name}`
  return { table: `${catalog.name}.db.${name}`, compact: (...flags) => firn(['compact', folder, ...flags]) }
}

const storedIds = (file) =>
  pyiceberg.python('return pq.read_table(path, columns=["id"], partitioning=None)["id"].to_pylist()', {
    path: file['file-path'],
  })

describe('a table of all types', () => {
  const { table, compact } = tableNamed('all_types')

  test("is put in Spark's order through the disk, once", async () => {
    await writeAllTypes(table, { sizes: [60, 60, 60, 60, 60] })
    await spark.python(
      `
      E, order = iceberg.expressions.Expressions, iceberg.NullOrder
      (load_table(table).replaceSortOrder()
        .desc("flag", order.NULLS_FIRST).asc(E.bucket("dec38", 2), order.NULLS_LAST).desc(E.truncate("text", 1), order.NULLS_LAST)
        .asc("point.x", order.NULLS_FIRST).desc("id", order.NULLS_LAST).commit())
      spark.catalog.refreshTable(table)`,
      { table },
    )
    await expectSameReads(table, () => compact('--sort-memory-bytes', '40KB'), {
      filters: ALL_TYPES_FILTERS.slice(0, 3),
    })
    const files = await spark.files(table)
    expect(files.map((file) => file['sort-order-id'])).toEqual([1])
    const system = `${catalog.name}.system`
    const expected = await spark.sql(`SELECT id FROM ${table} ORDER BY flag DESC NULLS FIRST,
      ${system}.bucket(2, dec38) NULLS LAST, ${system}.truncate(1, text) DESC NULLS LAST, point.x NULLS FIRST, id DESC`)
    expect(await storedIds(files[0])).toEqual(expected.map(({ id }) => id))
    expect((await compact()).outcome).toBe('nothing')
  })
})

test('rows move to the partitions that Java gives them, with deletes applied and lineage kept', async () => {
  const { table, compact } = tableNamed('moved')
  const fields = [
    'hours(ts)',
    'months(d)',
    'bucket(3, id)',
    'bucket(2, name)',
    'truncate(500, price)',
    'truncate(2, name)',
  ]
  await spark.sql(`CREATE TABLE ${table} (id long, dt string, ts timestamp, d date, name string, price decimal(20, 2),
    tags map<string, array<int>>) USING iceberg PARTITIONED BY (dt)
    TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')`)
  const row = `id, 'x', timestamp_micros(id % 2 - 1), date_from_unix_date(cast(id % 2 - 1 AS int)),
    if(id % 4 = 0, NULL, concat('🧊é', id % 2)), id % 2 - 0.01, map('a', array(cast(id AS int), NULL))`
  await appendRows(table, row, [100, 100])
  await spark.sql(
    `DELETE FROM ${table} WHERE id % 7 = 0`,
    ...fields.map((field) => `ALTER TABLE ${table} ADD PARTITION FIELD ${field}`),
  )
  const read = (where) => spark.read(table, { where, columns: ['*', '_row_id', '_last_updated_sequence_number'] })
  const filters = ['true', "id = 5 AND name = '🧊é1'", "price < 0 AND d < '1970-01-01' AND name IS NULL"]
  const before = await Promise.all(filters.map(read))

  expect((await compact('--repartition')).rowsPurged).toBe(29)
  await spark.sql(`REFRESH TABLE ${table}`)
  for (const [i, where] of filters.entries()) expectSameRows(await read(where), before[i], where)
  expect((await pyiceberg.read(await spark.metadataLocation(table), { where: 'id = 5' })).length).toBe(1)
  const system = `${catalog.name}.system`
  const computed = fields.map((field) => `${system}.${field}`)
  const stored = ['ts_hour', 'd_month', 'id_bucket_3', 'name_bucket_2', 'price_trunc_500', 'name_trunc_2']
  const agrees = stored.map((name, i) => `_partition.${name} <=> ${computed[i]}`).join(' AND ')
  const [counts] = await spark.sql(`SELECT count_if(${agrees}) AS agreeing, count(DISTINCT _file) AS files,
    count(DISTINCT _partition) AS partitions FROM ${table}`)
  expect(counts).toEqual({ agreeing: 171, files: counts.partitions, partitions: (await spark.files(table)).length })
  expect((await compact('--repartition')).outcome).toBe('nothing')
})
