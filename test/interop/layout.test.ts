// Sorting, repartitioning and bloom filters, checked by Spark and PyIceberg.
import { expect, test } from 'vitest'
import { firn, pyiceberg, spark } from './support/index.ts'
import { expectSameReads, expectSameRows } from './support/judges.ts'
import { writeAllTypes } from './tables/all-types.ts'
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

const BLOOMED =
  'id big single zeros dec9 dec18 dec38 day ts kind text bytes fixed uid point.label.name numbers.element deep.price'
const BLOOM_FILTERS = [
  `text = '${'🧊'.repeat(40)}'`,
  'dec38 = -9999999999999999999999999999.9999999999',
  "id IN (7, 8, 9) AND dec9 = -31.25 AND dec18 = 2000.000007 AND point.label.name = 'p2'",
  { spark: "zeros = 0 AND kind = 'kind-3'" },
  {
    spark:
      "big = 9007199254740993 OR fixed = X'FFFFFFFF' OR bytes = X'00' OR day = '0001-01-01' OR single = float('NaN')",
  },
  { spark: "ts = '1969-12-31 23:59:59.999999' OR uid = 'e4da3b7f-bbce-2345-d777-2b0674a318d5'" },
]

/** The leaves that have a bloom filter, and whether Iceberg Java would open the first row group for each of `ids`. */
const askJava = (table, file, ids) =>
  spark.python(
    `
    parquet = jvm.org.apache.iceberg.shaded.org.apache.parquet
    hadoop = jvm.org.apache.hadoop
    reader = parquet.hadoop.ParquetFileReader.open(
        parquet.hadoop.util.HadoopInputFile.fromPath(hadoop.fs.Path(path), hadoop.conf.Configuration()))
    group, schema = reader.getRowGroups().get(0), load_table(table).schema()
    opens = lambda id: iceberg.parquet.ParquetBloomRowGroupFilter(
        schema, iceberg.expressions.Expressions.equal("id", id), True
    ).shouldRead(reader.getFileMetaData().getSchema(), group, reader.getBloomFilterDataReader(group))
    found = {"leaves": sum(chunk.getBloomFilterOffset() > 0 for chunk in group.getColumns()), "opens": [opens(id) for id in ids]}
    reader.close()
    return found`,
    { table, path: file['file-path'], ids },
  )

test("a table of all types is put in Spark's order through the disk, once, and gets bloom filters", async () => {
  const { table, compact } = tableNamed('all_types')
  await writeAllTypes(table, { sizes: [60, 60, 60, 60, 60] })
  await spark.python(
    `
    E, order = iceberg.expressions.Expressions, iceberg.NullOrder
    (load_table(table).replaceSortOrder()
      .desc(E.ref("flag"), order.NULLS_FIRST).asc(E.bucket("dec38", 2), order.NULLS_LAST)
      .desc(E.truncate("text", 1), order.NULLS_LAST).asc(E.ref("point.x"), order.NULLS_FIRST)
      .desc(E.ref("id"), order.NULLS_LAST).commit())
    update = load_table(table).updateProperties()
    for name in names:
        update.set(f"write.parquet.bloom-filter-enabled.column.{name}", "true")
    update.commit()
    spark.catalog.refreshTable(table)`,
    { table, names: BLOOMED.split(' ') },
  )
  await expectSameReads(table, () => compact('--sort-memory-bytes', '40KB'), { filters: BLOOM_FILTERS })

  const files = await spark.files(table)
  expect(files.map((file) => file['sort-order-id'])).toEqual([1])
  const system = `${catalog.name}.system`
  const expected = await spark.sql(`SELECT id FROM ${table} ORDER BY flag DESC NULLS FIRST,
    ${system}.bucket(2, dec38) NULLS LAST, ${system}.truncate(1, text) DESC NULLS LAST, point.x NULLS FIRST, id DESC`)
  expect(await storedIds(files[0])).toEqual(expected.map(({ id }) => id))
  expect(await askJava(table, files[0], [0, 299, 300, -1])).toEqual({ leaves: 17, opens: [true, true, false, false] })
  expect((await compact()).outcome).toBe('nothing')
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
