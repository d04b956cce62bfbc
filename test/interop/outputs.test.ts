// New data files, judged by the engines that depend on their bounds, codec, names and sizes.
import { describe, expect, test } from 'vitest'
import { clickhouse, duckdb, firn, pyiceberg, spark } from './support/index.ts'

const catalog = await spark.hadoopCatalog()
const quoted = (properties) => Object.entries(properties).map(([key, value]) => `'${key}' = '${value}'`)

async function sparkTable(name, columns, properties = {}) {
  const table = `${catalog.name}.db.${name}`
  await spark.sql(`CREATE TABLE ${table} (${columns}) USING iceberg
    TBLPROPERTIES (${quoted({ 'write.delete.mode': 'merge-on-read', ...properties })})`)
  const compact = (...flags) => firn(['compact', `${catalog.warehouse}/db/${name}`, '--rewrite-all', ...flags])
  return { table, compact }
}

/** Creates a PyIceberg table with `schema`, runs `write` on it, and hands it over as a path-based table. Both are Python. */
async function pyicebergTable(name, schema, write, properties = {}) {
  const folder = `${catalog.warehouse}/db/${name}`
  await pyiceberg.python(
    `
    import glob, os, shutil
    schema = pa.schema(${schema})
    table = sql_catalog(folder, {}).create_table(f"db.outputs_{name}", schema, location=folder, properties=properties)
    ${write}
    os.rename(table.metadata_location, f"{folder}/metadata/v1.metadata.json")
    for older in glob.glob(f"{folder}/metadata/0*.metadata.json"):
        os.remove(older)`,
    { name, folder, properties },
  )
  return { table: `${catalog.name}.db.${name}`, compact: () => firn(['compact', folder, '--rewrite-all']) }
}

const inFooters = async (table, expression) =>
  pyiceberg.python(`return [${expression} for footer in map(pq.read_metadata, paths)]`, {
    paths: (await spark.files(table)).filter(({ content }) => content === 'data').map((file) => file['file-path']),
  })

describe('Spark gives the same minima, maxima and filtered counts', () => {
  const EXTREMES = ['up', 'down', 'nothing'].map((name) => `min(${name}) AS min_${name}, max(${name}) AS max_${name}`)
  const isFromManifests = async (table) =>
    JSON.stringify(await spark.sql(`EXPLAIN SELECT ${EXTREMES} FROM ${table}`)).includes('LocalTableScan')
  const extremes = (table) => spark.sql(`SELECT ${EXTREMES} FROM ${table}`)

  test('for zeros in copied, sorted, promoted and Avro files, and once one is deleted', async () => {
    const { table, compact } = await sparkTable('zeros', 'id long, up float, down double, nothing double')
    const insert = `INSERT INTO ${table} SELECT id, float(id), -double(id), NULL FROM range(0, 6000, 1, 1)`
    await spark.sql(insert, insert)
    let before = await extremes(table)
    expect(before).toMatchObject([{ min_up: '0.0#00000000', max_down: '-0.0#8000000000000000', min_nothing: null }])
    const expectSame = async (...flags) => {
      const { pages } = await compact(...flags)
      expect(await extremes(table)).toEqual(before)
      return { pages, isFromManifests: await isFromManifests(table) }
    }
    expect((await expectSame()).pages.spliced).toBeGreaterThan(3)
    expect(await expectSame('--sort-order', 'id DESC')).toMatchObject({ isFromManifests: true })

    await spark.sql(
      `ALTER TABLE ${table} ALTER COLUMN up TYPE double`,
      `INSERT INTO ${table} VALUES (-1, -0.0D, 0.0D, NULL), (1, 1, -1, NULL)`,
      `DELETE FROM ${table} WHERE id = -1`,
    )
    before = await extremes(table)
    expect(await expectSame()).toMatchObject({ isFromManifests: true })
    await spark.sql(`ALTER TABLE ${table} SET TBLPROPERTIES ('write.format.default' = 'avro')`)
    expect(await expectSame()).toMatchObject({ isFromManifests: false })
  })

  test('for x = 0 where the only zero is -0, in a new dictionary and as the new maximum', async () => {
    const { table, compact } = await sparkTable('minus_zero', 'x double')
    await spark.sql(
      ...Array(5).fill(`INSERT INTO ${table} SELECT /*+ COALESCE(1) */ * FROM VALUES (-3D), (-0.0D), (5D)`),
    )
    const counts = () =>
      Promise.all(['x = 0', 'x >= 0'].map(async (where) => (await spark.read(table, { where })).length))
    expect(await counts()).toEqual([5, 10])
    await compact()
    expect(await counts()).toEqual([5, 10])
    await spark.sql(`DELETE FROM ${table} WHERE x = 5`)
    await compact()
    expect(await counts()).toEqual([5, 5])
  })

  test("for PyIceberg's files, whose zeros are wide and whose NaNs are not counted", async () => {
    const { table, compact } = await pyicebergTable(
      'wide_zeros',
      '(name, pa.float64()) for name in ("up", "down", "nothing", "nan")',
      'for _ in range(2): table.append(pa.table([[0.0, 1.5], [-0.0, -1.5], [None] * 2, [float("nan")] * 2], schema=schema))',
    )
    const filters = ['nan > 5', 'isnan(nan)']
    const answers = () =>
      Promise.all([
        extremes(table),
        ...filters.map((where) => spark.read(table, { where }).then(({ length }) => length)),
      ])
    const before = await answers()
    expect(before).toMatchObject([[{ min_up: '-0.0#8000000000000000' }], 4, 4])
    await compact()
    expect(await answers()).toEqual(before)
  })
})

describe('lz4', () => {
  const properties = { 'write.parquet.compression-codec': 'lz4' }
  const codecs = (table) => inFooters(table, 'footer.row_group(0).column(0).compression')

  test('from PyIceberg stays readable by DuckDB 1.4 and by Spark', async () => {
    const write = 'for i in (0, 50): table.append(pa.table([range(i, i + 50), ["some text"] * 50], schema=schema))'
    const { table, compact } = await pyicebergTable(
      'lz4_raw',
      '{"id": pa.int64(), "text": pa.string()}',
      write,
      properties,
    )
    const reads = async () => [await duckdb['1.4'].read(await spark.metadataLocation(table)), await spark.read(table)]
    const before = await reads()
    expect(before[0]).toHaveLength(100)
    await compact()
    expect(await reads()).toEqual(before)
    // This is pyarrow's name for LZ4_RAW.
    expect(await codecs(table)).toEqual(['LZ4'])
  })

  test("from Java keeps Hadoop's framing, the only one that Trino reads", async () => {
    const { table, compact } = await sparkTable('lz4_hadoop', 'id long', properties)
    await spark.sql(`INSERT INTO ${table} SELECT id FROM range(0, 100, 1, 1)`)
    const before = [await spark.read(table), await codecs(table)]
    expect((await compact()).filesAdded).toBe(1)
    expect([await spark.read(table), await codecs(table)]).toEqual(before)
  })
})

test('columns are spelled as Java spells them, and ClickHouse 25.5 finds them by name', async () => {
  const names = ['größe', '名前', '1st', '٣a', 'a٣', 'a b', 'm²', 'e\u0301', '𠮷', '🧊x', '_ǅʰ']
  const columns = names.map((name) => `\`${name}\` long`)
  const nested = '`größen` struct<`höhe`: long, `a-b`: array<struct<`ü`: long>>>'
  const { table, compact } = await sparkTable('names', `${columns}, ${nested}`)
  const insert = `INSERT INTO ${table} VALUES (${names.map((_, i) => i)}, struct(1, array(struct(2))))`
  await spark.sql(insert, insert)
  const answers = async () => {
    const location = await spark.metadataLocation(table)
    return {
      paths: (await inFooters(table, '[column.path for column in footer.schema]'))[0],
      clickhouse: await clickhouse['25.5'].read(location, { columns: ['`größe` AS size', '`名前` AS name'] }),
      spark: await spark.read(table),
      pyiceberg: await pyiceberg.read(location),
    }
  }
  const before = await answers()
  expect(before.clickhouse).toEqual(Array(2).fill({ size: 0, name: 1 }))
  expect((await compact()).filesAdded).toBe(1)
  expect(await answers()).toEqual(before)
})

test('PyIceberg reads 2.4 GB of nested strings that a dictionary or shared prefixes made small', async () => {
  const { table, compact } = await pyicebergTable(
    'traces',
    '{"id": pa.int64(), "error": pa.struct([("trace", pa.string())])}',
    `paths = [f"{folder}/{file}.parquet" for file in range(12)]
    traces = pa.StructArray.from_arrays([pa.array("at some.frame() " * 1250 + str(i % 5) for i in range(10_000))], ["trace"])
    rows = pa.table([pa.array(range(10_000)), traces], schema=schema)
    pq.write_table(rows, paths[0])
    pq.write_table(rows, paths[-1], use_dictionary=False, column_encoding={"error.trace": "DELTA_BYTE_ARRAY"})
    for path in paths[1:-1]:
        shutil.copy(paths[0], path)
    table.add_files(paths)`,
  )
  expect((await compact()).filesAdded).toBe(1)
  const found = await pyiceberg.python(
    `
    import collections, pyarrow.compute as pc
    found = collections.Counter()
    for batch in StaticTable.from_metadata(location).scan().to_arrow_batch_reader():
        for each in pc.value_counts(batch["error"].field("trace")).to_pylist():
            found[f"{len(each['values'])} {each['values'][-1]}"] += each["counts"]
    return found`,
    { location: await spark.metadataLocation(table) },
  )
  expect(found).toEqual(Object.fromEntries([0, 1, 2, 3, 4].map((last) => [`20001 ${last}`, 24_000])))
})

describe("firn lays a file out as Java does, and gives it Java's metrics", () => {
  const HUGE = 2 ** 31 - 1
  const LAYOUT = `{
    "groups": [footer.row_group(g).num_rows for g in range(footer.num_row_groups)],
    "columns": [[c.compression, c.has_dictionary_page, c.is_stats_set, c.has_column_index, "DELTA_BINARY_PACKED" in c.encodings]
                for c in map(footer.row_group(0).column, range(footer.num_columns))]}`
  const prefixed = (prefix, properties) => Object.entries(properties).map(([key, value]) => [prefix + key, value])
  let tables = 0

  test.each([
    [{ 'page-version': 'PARQUET_1_0', 'compression-level': 99 }, { 'metrics.default': 'truncate(0)' }],
    [{ 'page-version': 'PARQUET_2_0', 'compression-level': -7 }, { 'metrics.default': 'TRUNCATE(02)' }],
    [{ 'compression-codec': 'SnApPy', 'compression-level': 'high' }, { 'metrics.default': ' none' }],
    [
      { 'compression-codec': 'gzip', 'compression-level': 'BEST_SPEED' },
      { 'metrics.default': 'Counts', 'metrics.column.text': '' },
    ],
    [
      { 'row-group-size-bytes': 1, 'page-size-bytes': 64 },
      { 'metrics.max-inferred-column-defaults': -1, 'previous-versions-max': -1 },
    ],
    [
      { 'row-group-size-bytes': 1, 'row-group-check-min-record-count': 120 },
      { 'metrics.max-inferred-column-defaults': 0 },
    ],
    [
      { 'page-row-limit': 50, 'dict-size-bytes': 64 },
      { 'metrics.max-inferred-column-defaults': 3, 'metrics.column.id': 'some' },
    ],
    [
      { 'row-group-size-bytes': HUGE, 'page-row-limit': HUGE },
      { 'metrics.default': `truncate(${HUGE})`, 'delete-after-commit.enabled': 'yes', 'compression-codec': 'GZip' },
    ],
    [
      {
        'stats-enabled.column.text': 'no',
        'stats-enabled.column.score': 'false',
        'dict-encoding-enabled.column.point.x': '',
      },
      {},
    ],
    [
      {
        'bloom-filter-enabled.column.id': 'TRUE',
        'bloom-filter-fpp.column.id': ' 1e-1d',
        'bloom-filter-max-bytes': 64,
        'shred-variants': 'x',
      },
      {},
    ],
  ])('under write.parquet %j and write.metadata %j', async (parquet, metadata) => {
    const properties = Object.fromEntries([
      ...prefixed('write.parquet.', parquet),
      ...prefixed('write.metadata.', metadata),
    ])
    const { table, compact } = await sparkTable(
      `properties_${tables++}`,
      'id long, text string, score double, point struct<x: long>',
      properties,
    )
    await spark.sql(`INSERT INTO ${table}
      SELECT id, concat(repeat('long ', 5), id % 3), id % 5, struct(id % 2) FROM range(0, 290, 1, 1)`)
    const facts = async () => {
      const [file] = await spark.files(table)
      const metrics = ['value-counts', 'null-value-counts', 'nan-value-counts', 'lower-bounds', 'upper-bounds']
      return {
        rows: await spark.read(table, { where: "text LIKE '%1' OR id = 9" }),
        layout: await inFooters(table, LAYOUT),
        metrics: metrics.map((name) => file[name] ?? {}),
        isGzipped: (await spark.metadataLocation(table)).includes('.gz.'),
      }
    }
    const before = await facts()
    expect((await compact()).filesAdded).toBe(1)
    expect(await facts()).toEqual(before)
  })
})
