// The odd Parquet, Avro and ORC files that Spark and pyarrow write, imported by copying and in place.
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { firn, pyiceberg, scratchFolder, sortRows, spark, tryFirn } from './support/index.ts'
import { expectSameRows } from './support/judges.ts'

const catalog = await spark.hadoopCatalog()

/** A source folder, and a table that is yet to be made. */
function place(name) {
  const path = join(catalog.warehouse, 'typed', name)
  return { source: join(scratchFolder('source'), name), path, table: `${catalog.name}.typed.${name}` }
}

const WRITE = `
for key, value in settings.items(): spark.conf.set("spark.sql." + key, value)
try: spark.sql(query).coalesce(1).write.mode("append").partitionBy(by).format(form).save(source)
finally:
    for key in settings: spark.conf.unset("spark.sql." + key)`

const write = (source, form, query, settings = {}, by = []) =>
  spark.python(WRITE, { source, form, query, settings, by })

async function readFolder(source, form) {
  const code = 'return rows(spark.read.format(form).load(source).toArrow())'
  return sortRows(await spark.python(code, { source, form }))
}

const LEGACY = {
  'parquet.datetimeRebaseModeInWrite': 'LEGACY',
  'parquet.int96RebaseModeInWrite': 'LEGACY',
  'avro.datetimeRebaseModeInWrite': 'LEGACY',
  'parquet.writeLegacyFormat': 'true',
}

const OLD_TIMES = `
  SELECT date(t) AS d, timestamp(t) AS ts, cast(t AS timestamp_ntz) AS ntz, array(struct(date(t) AS d), NULL) AS l, 1.25 AS n
  FROM (SELECT explode(array('0001-01-01 00:00:00', '1000-03-01 12:00:00.5', '1582-10-04 23:59:59.999999',
    '1582-10-15 00:00:00', '1899-12-31 23:00:00', '1969-12-31 23:59:58.25', '9999-12-31 23:59:59')) AS t)`

describe('by copying', () => {
  test.each(['parquet', 'avro', 'orc'])('old dates in %s are those that Spark reads', async (format) => {
    const { source, path, table } = place(`old_${format}`)
    await write(source, format, OLD_TIMES, LEGACY)
    await write(source, format, OLD_TIMES)
    if (format === 'parquet')
      await write(source, format, OLD_TIMES, { ...LEGACY, 'parquet.outputTimestampType': 'TIMESTAMP_MICROS' })
    await write(`${source}-date`, format, "SELECT DATE '1000-01-01' AS d", LEGACY)
    const refusal = await tryFirn(['import', `${source}-date`, path, '--in-place'])
    expect(refusal.stderr).toMatch(/(calendar|1582).*Import it by copying/)
    await firn(['import', source, path])
    expectSameRows(await spark.read(table), await readFolder(source, format))
  })

  test("pyarrow's types keep their values, and a nanosecond stops the import", async () => {
    const { source, path, table } = place('arrow')
    const code = `
import os, pyarrow as pa, pyarrow.parquet as pq, pyarrow.orc as orc
os.makedirs(source, exist_ok=True)
times = pa.array([-1000, None, nanos], pa.timestamp("ns"))
if form == "orc": return orc.write_table(pa.table({"ns": times}), source + "/" + name)
pq.write_table(pa.table({
    "u32": pa.array([0, None, 2**32 - 1], pa.uint32()), "u64": pa.array([0, None, 2**64 - 1], pa.uint64()),
    "half": pa.array([-0.5, None, 65504.0]).cast(pa.float16()), "ms": pa.array([-1, None, 1], pa.timestamp("ms", "UTC")),
    "ns": times, "nothing": pa.nulls(3), "kind": pa.DictionaryArray.from_arrays([0, None, 0], ["a", "unused"]),
}), source + "/" + name)`
    await spark.python(code, { source, form: 'parquet', name: 'a.parquet', nanos: 2000 })
    await firn(['import', source, path])
    expect(await spark.read(table, { where: 'u32 > 0' })).toEqual([
      {
        u32: 2 ** 32 - 1,
        u64: '18446744073709551615',
        half: '65504.0#477fe000',
        ms: 1000,
        ns: 2,
        nothing: null,
        kind: 'a',
      },
    ])
    expect(await spark.read(table, { where: 'u32 = 0', columns: ['ms', 'ns'] })).toEqual([{ ms: -1000, ns: -1 }])
    for (const form of ['parquet', 'orc']) {
      const finer = { source: `${source}-${form}`, form, name: `b.${form}`, nanos: 2001 }
      await spark.python(code, finer)
      const { stderr } = await tryFirn(['import', finer.source, path])
      expect(stderr).toMatch(new RegExp(`b\\.${form}: in row 3, column ns holds .* finer than`))
    }
  })

  test('lists of two levels, which Iceberg Java misreads in place, are copied', async () => {
    const { source, path, table } = place('two_levels')
    const query =
      'SELECT array(l, NULL, l) AS c, array(map(1, l)) AS m FROM (SELECT slice(array(1, 2), 1, int(id)) AS l FROM range(3))'
    await write(source, 'parquet', query, LEGACY)
    expect((await tryFirn(['import', source, path, '--in-place'])).stderr).toContain('is a list in an old layout')
    await firn(['import', source, path])
    expectSameRows(await spark.read(table), await readFolder(source, 'parquet'))
  })

  test("an ORC file with Hive's numbered columns takes the names of --schema", async () => {
    const { source, path, table } = place('numbered')
    await write(source, 'orc', "SELECT 1Y AS _col0, 'a' AS _col1, 2 AS _col2, 7 AS dt", {}, ['dt'])
    await firn(['import', source, path, '--schema', 'id bigint, name char(2), dt int'])
    expect(await spark.read(table)).toEqual([{ id: 1, name: 'a ', dt: 7 }])
  })
})

describe('in place', () => {
  const rows = (from) => `
    SELECT id, cast(id AS tinyint) AS tiny, if(id % 5 = 0, NULL, repeat(char(97 + id % 26), 20)) AS s,
      if(id = 3, double('NaN'), id / 4) AS x, cast(id / 8 - 2 AS decimal(7, 3)) AS n, cast(id AS decimal(25, 1)) AS wide,
      date_add('2025-01-01', int(id)) AS d, timestamp_micros(id * 1000001) AS ts, struct(int(id) AS a, 'b' AS b) AS st,
      array(struct(id AS e), NULL) AS l, map('k', array(id, NULL)) AS m, concat('p', id % 2) AS part
    FROM range(${from}, ${from + 20}, 1, 1)`
  const FILTERS = [
    'id >= 20 AND tiny < 25',
    "s IS NULL OR s > 'yyyyyyyyyyyyyyyyyy'",
    'x > 9',
    'n < -1.5 OR wide = 39',
    "d = '2025-01-22' OR st.a = 1",
    "ts > '1970-01-01 00:00:30' AND part = 'p1'",
  ]

  test.each(['parquet', 'avro', 'orc'])('%s reads as its folder does, before and after compaction', async (format) => {
    const { source, path, table } = place(`adopted_${format}`)
    await write(source, format, rows(0), {}, ['part'])
    // Hive's names for the levels of a list, and decimals as bytes.
    await write(source, format, rows(20), { 'parquet.writeLegacyFormat': 'true' }, ['part'])
    expect(await firn(['import', source, path, '--in-place'])).toMatchObject({ filesAdded: 4, rowsAdded: 40 })

    const files = await spark.files(table)
    for (const file of files) {
      expect(file['file-path']).toContain(source)
      expect(Object.keys(file['lower-bounds'])).toEqual(expect.arrayContaining(['1', '2', '3', '5', '6', '7', '8']))
    }
    const all = await readFolder(source, format)
    expectSameRows(await spark.read(table), all)
    await spark.sql(`CREATE OR REPLACE TEMPORARY VIEW typed_folder USING ${format} OPTIONS (path '${source}')`)
    const verdicts = await spark.sql(`SELECT id, array(${FILTERS}) AS passes FROM typed_folder`)
    for (const [i, where] of FILTERS.entries()) {
      const expected = sortRows(verdicts.filter(({ passes }) => passes[i]).map(({ id }) => ({ id })))
      expect(expected.length).toBeGreaterThan(0)
      expectSameRows(await spark.read(table, { where, columns: ['id'] }), expected, where)
    }
    if (format === 'parquet') expectSameRows(await pyiceberg.read(await spark.metadataLocation(table)), all)

    await firn(['compact', path, '--min-input-files', '2', '--verify', format === 'parquet' ? 'independent' : 'full'])
    expect(await spark.files(table)).toHaveLength(2)
    expectSameRows(await spark.read(table), all)
  })
})
