// Evolved, imported and mixed-format tables, as Spark writes them.
import { describe, expect, test } from 'vitest'
import { firn, scratchFolder, spark } from './support/index.ts'
import { expectSameReads, expectSameRows } from './support/judges.ts'
import { ALL_TYPES_ROW, writeAllTypes } from './tables/all-types.ts'
import { appendRows } from './tables/sql.ts'

const catalog = await spark.hadoopCatalog()

function tableNamed(name) {
  const table = `${catalog.name}.db.${name}`
  const compact = async (...flags) => {
    const report = await firn(['compact', `${catalog.warehouse}/db/${name}`, '--verify', 'full', ...flags])
    expect(report).toMatchObject({ outcome: 'committed', leftAlone: [] })
    return report
  }
  return {
    table,
    compact,
    alter: (...changes) => spark.sql(...changes.map((change) => `ALTER TABLE ${table} ${change}`)),
  }
}

/** For tables that PyIceberg cannot read. */
async function expectSameInSpark(queries, change) {
  const before = []
  for (const query of queries) before.push(await spark.sql(query))
  await change()
  for (const [i, query] of queries.entries()) {
    expect(before[i].length, query).toBeGreaterThan(0)
    expectSameRows(await spark.sql(query), before[i], query)
  }
}

test('a schema evolved at every depth, with deletes from before', async () => {
  const { table, compact, alter } = tableNamed('evolved')
  await spark.sql(`CREATE TABLE ${table} (id int, gone string, ratio float, price decimal(9, 2),
    point struct<x: int, y: string>, items array<struct<sku: string, n: int>>, attrs map<string, struct<v: float>>)
    USING iceberg TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')`)
  const old = `id, 'old', id / 3, id * 1.25 - 30, if(id % 5 = 0, NULL, struct(id, 'y')),
    if(id % 7 = 0, NULL, slice(array(struct('a', id + 0), NULL, struct('b', 2L)), 1, id % 4)), map('k', if(id % 2 = 0, struct(id / 7), NULL))`
  await appendRows(table, old, [60, 40])
  await spark.sql(`DELETE FROM ${table} WHERE id % 10 = 3`)
  await alter(
    'DROP COLUMNS gone, point.y',
    'ADD COLUMNS gone string, point.z date, items.element.note string, attrs.value.w long, extra struct<a: int>',
    'DROP COLUMN items.element.sku',
    'RENAME COLUMN id TO key',
    'ALTER COLUMN key TYPE long',
    'ALTER COLUMN ratio TYPE double',
    'ALTER COLUMN price TYPE decimal(20, 2)',
    'ALTER COLUMN point.x TYPE long',
    'ALTER COLUMN attrs.value.v TYPE double',
    'ALTER COLUMN price FIRST',
  )
  const now = `id * 1e12, id, id / 3, struct(id, date'2026-01-01'), array(struct(1, 'n')), map('k', struct(0.1d, id)), 'new', struct(1)`
  await appendRows(table, now, [30], 100)
  const filters = ['gone IS NULL AND price < 0', 'key > 95', { spark: 'point IS NOT NULL AND point.z IS NULL' }]
  await expectSameReads(table, () => compact('--rewrite-all'), { filters })
  expect(await spark.files(table)).toHaveLength(1)
})

test('several partition specs, whose files each merge within their own', async () => {
  const { table, compact, alter } = tableNamed('specs')
  await spark.sql(`CREATE TABLE ${table} (id long, dt string, ts timestamp) USING iceberg
    PARTITIONED BY (dt, hours(ts), bucket(3, id)) TBLPROPERTIES ('format-version' = '1')`)
  const row = `id, concat('d', id % 2), timestamp_seconds(1767225600 + id)`
  await appendRows(table, row, [30, 30])
  await alter(
    "SET TBLPROPERTIES ('format-version' = '2')",
    'DROP PARTITION FIELD bucket(3, id)',
    'REPLACE PARTITION FIELD ts_hour WITH days(ts)',
  )
  await appendRows(table, row, [30, 30], 60)
  const places = async () =>
    (await spark.files(table)).map((file) => JSON.stringify([file['spec-id'], file.partition])).sort()
  const before = await places()
  await expectSameReads(table, () => compact('--min-input-files', '2'), {
    filters: ["dt = 'd1' AND id = 41", "ts >= '2026-01-01T00:01:30+00:00'"],
  })
  expect([before.length, await places()]).toEqual([16, [...new Set(before)]])
})

test("Hive-style files, imported with INT96 and millisecond times, Spark's legacy layouts and mixed codecs", async () => {
  const { table, compact, alter } = tableNamed('imported')
  const folder = await scratchFolder()
  await spark.python(
    `
    settings = {"outputTimestampType": None, "writeLegacyFormat": None}
    try:
        for index, (unit, legacy, codec) in enumerate([("INT96", "true", "snappy"), ("INT96", "false", "gzip"), ("TIMESTAMP_MILLIS", "false", "zstd")]):
            spark.conf.set("spark.sql.parquet.outputTimestampType", unit)
            spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
            rows = spark.range(index * 60, index * 60 + 60, 1, 1).selectExpr(
                "id",
                "cast(concat(array('2025', '2100', '1990')[cast(id % 3 AS int)], '-03-04 05:06:07.089') AS timestamp) AS at",
                "cast(id * 1.25 - 9 AS decimal(9, 2)) AS price",
                "cast(id % 100 AS tinyint) AS tiny",
                "concat('text ', id) AS comment",
                "map(concat('k', id % 3), id) AS attrs",
                "if(id % 2 = 0, 'a', 'b') AS p")
            rows.write.mode("append").partitionBy("p").option("compression", codec).parquet(folder)
    finally:
        for name in settings:
            spark.conf.unset("spark.sql.parquet." + name)`,
    { folder },
  )
  await spark.sql(
    `CREATE TABLE ${table} (id long, at timestamp, price decimal(9, 2), tiny int, comment string, attrs map<string, long>, p string)
      USING iceberg PARTITIONED BY (p)`,
    `CALL ${catalog.name}.system.add_files('${table}', '\`parquet\`.\`${folder}\`')`,
  )
  await alter('RENAME COLUMN comment TO note')
  await expectSameReads(table, () => compact('--min-input-files', '2'), {
    filters: ["p = 'a' AND note = 'text 64'", 'id > 170'],
    // Spark's vectorized reader misreads the milliseconds of such an import as microseconds. The other two check them.
    vectorizable: ['id', 'price', 'tiny', 'note', 'p'],
  })
  const files = await spark.files(table)
  expect(files).toHaveLength(2)
  // Spark's own Parquet reader knows nothing of partitions or mappings, so it shows what was really written.
  const stored = await spark.sql(
    `SELECT DISTINCT p, year(at) AS year FROM parquet.\`${files[0]['file-path']}\` ORDER BY year`,
  )
  expect(stored).toEqual([1990, 2025, 2100].map((year) => ({ p: files[0].partition[0], year })))
})

describe('Avro', () => {
  test('data and delete files of every type become Avro, and then Parquet', async () => {
    const { table, compact, alter } = tableNamed('avro')
    await writeAllTypes(table, { sizes: [100], properties: { 'write.delete.mode': 'merge-on-read' } })
    await alter("SET TBLPROPERTIES ('write.format.default' = 'avro', 'write.avro.compression-codec' = 'zstd')")
    await appendRows(table, ALL_TYPES_ROW, [100], 100)
    await spark.sql(`DELETE FROM ${table} WHERE id % 9 = 0`)
    const formats = async () =>
      (await spark.files(table)).map((file) => `${file.content} ${file['file-format']}`).sort()
    expect(await formats()).toEqual(['data avro', 'data parquet', 'position-deletes avro', 'position-deletes avro'])
    const queries = ['true', "kind = 'kind-3' AND id >= 100"].map(
      (where) => `SELECT * FROM ${table} WHERE ${where} ORDER BY id`,
    )
    await expectSameInSpark(queries, async () => {
      await compact()
      expect(await formats()).toEqual(['data avro'])
    })
    await alter("SET TBLPROPERTIES ('write.format.default' = 'parquet')")
    await expectSameInSpark(queries, () => compact('--rewrite-all'))
    expect(await formats()).toEqual(['data parquet'])
  })
})

test('a v3 table with a variant, and columns added with defaults', async () => {
  const { table, compact } = tableNamed('v3')
  await spark.sql(`CREATE TABLE ${table} (id long, doc variant) USING iceberg TBLPROPERTIES ('format-version' = '3')`)
  const doc = `if(id % 4 = 0, NULL, parse_json(concat('{"n": ', id, ', "tags": ["a", ', id / 8, ']}')))`
  await appendRows(table, `id, ${doc}`, [20, 20])
  await spark.python(
    `
    types, literal = iceberg.types.Types, iceberg.expressions.Expressions.lit
    update = load_table(table).updateSchema()
    update.addColumn("status", types.StringType.get(), literal("old")).addRequiredColumn("level", types.IntegerType.get(), literal(7)).commit()`,
    { table },
  )
  await appendRows(table, `id, ${doc}, NULL, 1`, [20], 40)
  const select = `SELECT id, to_json(doc) AS doc, status, level, _row_id FROM ${table}`
  const queries = [`${select} ORDER BY id`, `${select} WHERE variant_get(doc, '$.n', 'int') > 37 ORDER BY id`]
  await expectSameInSpark(queries, () => compact('--min-input-files', '2'))
  expect(await spark.sql(`SELECT count(*) AS rows FROM ${table} WHERE status = 'old' AND level = 7`)).toEqual([
    { rows: 40 },
  ])
})
