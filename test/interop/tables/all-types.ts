// A Spark-written table with every v2 type that Spark has (all but time), and the values that break careless code.
import { spark } from '../support/index.ts'
import { appendRows } from './sql.ts'

const quoted = (...values) => values.map((value) => `'${value}'`)
const FLOAT_EDGES = quoted('NaN', '-0.0', '0.0', 'Infinity', '-Infinity')
const decimalEdges = (digits, scale) => {
  const largest = `${'9'.repeat(digits - scale)}.${'9'.repeat(scale)}`
  return quoted(largest, `-${largest}`, '0', `-1e-${scale}`)
}
const TIMESTAMP_EDGES = quoted(
  '0001-01-01 00:00:00',
  '9999-12-31 23:59:59.999999',
  '1969-12-31 23:59:59.999999',
  '1582-10-10 12:00:00',
)

// Name, Spark type, the usual value, and edge values.
const COLUMNS = [
  ['flag', 'boolean', 'id % 3 = 0'],
  ['small', 'int', 'id % 10 - 5', quoted(-2147483648, 2147483647)],
  ['big', 'long', 'xxhash64(id)', quoted('-9223372036854775808', '9223372036854775807', '9007199254740993')],
  ['single', 'float', 'id / 7', [...FLOAT_EDGES, ...quoted('1.4E-45')]],
  ['wide', 'double', 'sin(id) * 1000', [...FLOAT_EDGES, ...quoted('4.9E-324', '1.7976931348623157E308')]],
  ['zeros', 'double', `array('0.0', '-0.0', 'NaN')[cast(id % 3 AS int)]`],
  ['only_nan', 'float', `'NaN'`],
  ['only_null', 'string', 'NULL'],
  ['dec9', 'decimal(9, 2)', 'id * 1.25 - 40', decimalEdges(9, 2)],
  ['dec18', 'decimal(18, 6)', 'id % 20 * 1000.000001 - 5000', decimalEdges(18, 6)],
  ['dec38', 'decimal(38, 10)', 'xxhash64(id, 1)', decimalEdges(38, 10)],
  [
    'day',
    'date',
    `date_from_unix_date(cast(id % 30 + 20000 AS int))`,
    quoted('0001-01-01', '9999-12-31', '1969-12-31'),
  ],
  ['ts', 'timestamp', 'timestamp_micros(1767225600000000 + id * 1000003)', TIMESTAMP_EDGES],
  ['ts_local', 'timestamp_ntz', 'timestamp_micros(id * 999983 - 50000000)', TIMESTAMP_EDGES],
  // Each file has these in a different order, so the files' dictionaries differ.
  ['kind', 'string', `concat('kind-', pmod(xxhash64(id, 2), 6))`],
  // U+FFFD sorts after an emoji in UTF-16, and before it in UTF-8.
  ['text', 'string', `md5(cast(id AS string))`, [`''`, `repeat('🧊', 40)`, `repeat('\uFFFD', 20)`, `'naïve 雪'`]],
  ['top_text', 'string', `concat('a long shared prefix ', id)`, [`concat('z', repeat('\u{10FFFF}', 20))`]],
  [
    'bytes',
    'binary',
    `unhex(substr(md5(cast(id AS string)), 1, cast(id % 8 * 2 AS int)))`,
    [`X'00'`, `unhex(repeat('FF', 24))`],
  ],
  ['fixed', 'binary', `unhex(substr(md5(cast(id AS string)), 1, 8))`, [`X'00000000'`, `X'FFFFFFFF'`]],
  [
    'uid',
    'string',
    `regexp_replace(md5(cast(id AS string)), '(.{8})(.{4})(.{4})(.{4})(.{12})', '$1-$2-$3-$4-$5')`,
    quoted('00000000-0000-0000-0000-000000000000', 'ffffffff-ffff-ffff-ffff-ffffffffffff'),
  ],
  [
    'point',
    'struct<x: double, label: struct<name: string, rank: int>>',
    `struct(if(id % 13 = 0, double('NaN'), id / 2), if(id % 4 = 0, NULL, struct(concat('p', id % 5), nullif(id % 6, 0))))`,
  ],
  ['numbers', 'array<int>', 'transform(array_repeat(id, cast(id % 5 AS int)), (n, i) -> nullif((n + i) % 9, 0))'],
  ['labels', 'map<string, double>', `if(id % 5 = 0, map(), map('a', id / 4, concat('k', id % 3), NULL))`],
  [
    'deep',
    'array<struct<tags: map<int, array<array<string>>>, price: decimal(20, 2)>>',
    `transform(array_repeat(id, cast(id % 4 AS int)), (n, i) -> if((n + i) % 6 = 0, NULL, struct(
      if(n % 9 = 0, NULL, map(i, array(array(concat('t', n), NULL), array(), NULL), -1, NULL, -2, array())), n * 1.5)))`,
  ],
]

/** Spark's DDL cannot name these types. */
const ICEBERG_TYPES = { fixed: 'fixed[4]', uid: 'uuid' }

function columnValue([, type, usual, edges = []], column) {
  // Edge values lie 23 rows apart, so that small files have different extremes.
  const cases = edges.map((edge, index) => `WHEN id = ${index * 23 + column} THEN cast(${edge} AS ${type})`)
  return `CASE ${cases.join(' ')} WHEN (id + ${column}) % 11 = 0 THEN NULL ELSE cast(${usual} AS ${type}) END`
}

/** Select list of the table's rows, for `appendRows`. */
export const ALL_TYPES_ROW = ['id', ...COLUMNS.map(columnValue)].join(', ')

/** Creates `catalog.db.table` and commits one file for each of `sizes`. */
export async function writeAllTypes(table, { sizes, properties = {} }) {
  const ddl = ['id long NOT NULL', ...COLUMNS.map(([name, type]) => `${name} ${type}`)].join(', ')
  await spark.python(
    `
    converted = iceberg.spark.SparkSchemaUtil.convert(jvm.org.apache.spark.sql.types.StructType.fromDDL(ddl))
    schema = json.loads(iceberg.SchemaParser.toJson(converted))
    for field in schema["fields"]:
        field["type"] = types.get(field["name"], field["type"])
    catalog, identifier = table.replace("\`", "").split(".", 1)
    load_catalog(catalog).buildTable(
        iceberg.catalog.TableIdentifier.parse(identifier), iceberg.SchemaParser.fromJson(json.dumps(schema))
    ).withProperties(properties).create()`,
    { table, ddl, types: ICEBERG_TYPES, properties },
  )
  await appendRows(table, ALL_TYPES_ROW, sizes)
}

/** Most of these find only an edge value, which a wrong bound or dictionary would hide. They need 200 rows. */
export const ALL_TYPES_FILTERS = [
  "kind = 'kind-3' AND id >= 100",
  `text = '${'🧊'.repeat(40)}'`,
  { spark: 'isnan(wide) OR wide = double("-Infinity")', pyiceberg: 'wide IS NAN' },
  `top_text >= 'z${'\u{10FFFF}'.repeat(20)}'`,
  'big > 9223372036854775806 OR small < -2147483647',
  'dec38 < -9999999999999999999999999999.0000000000',
  "day = '0001-01-01'",
  "ts > '9999-12-31T23:59:59+00:00'",
  { pyiceberg: "uid = 'ffffffff-ffff-ffff-ffff-ffffffffffff'" },
  "point.label.name = 'p3' AND flag IS NULL",
  { spark: `bytes = X'${'FF'.repeat(24)}'` },
  { spark: "fixed = X'FFFFFFFF'" },
  { spark: 'zeros = 0 AND only_null IS NULL' },
]
