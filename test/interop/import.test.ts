// Spark makes an external table, the command imports its folder, and Spark reads the same rows from both.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import { oncePerKey } from '../../shared/base/once-per-key.ts'
import { firn, pyiceberg, spark } from './support/index.ts'
import { expectSameRows } from './support/judges.ts'
import { externalTable } from './tables/external.ts'

/** Picks by `id`, so that every value meets every other within a few dozen rows. */
const oneOf = (...values) => `element_at(array(${values.join(', ')}), CAST(id % ${values.length} AS int) + 1)`

const TEXTS = ["'plain'", `'a, "quoted" \\\\ one'`, "'雪 😀'", "''", 'NULL', "'it\\'s'", "'007'"]
const FLAT = [
  ['id', 'bigint', 'id'],
  ['big', 'bigint', oneOf('9223372036854775807', '-9223372036854775808', '9007199254740993', 'NULL', '0')],
  ['amount', 'decimal(38,10)', oneOf('1234567890123456789012345678.0123456789', '-0.0000000001', 'NULL', '0', '1.5')],
  ['ratio', 'double', oneOf('0.1D', '-1.7976931348623157E308D', '4.9E-324D', 'NULL', "double('NaN')", '1E21D', '0D')],
  ['weight', 'float', oneOf('0.1F', '3.4028234E38F', 'NULL')],
  ['flag', 'boolean', oneOf('true', 'false', 'NULL')],
  ['note', 'string', oneOf(...TEXTS)],
  ['born', 'date', oneOf("'1969-12-31'", "'2024-02-29'", 'NULL', "'9999-12-31'", "'1900-01-01'")],
  ['seen', 'timestamp', oneOf("'2025-02-01 10:11:12.345'", "'1969-12-31 23:59:58.5'", 'NULL')],
]
/** Spark cannot read its own back from Avro. */
const TINYINT = ['level', 'tinyint', oneOf('127', '-128', 'NULL')]
const NESTED = [
  ['raw', 'binary', oneOf("X'00FF'", 'NULL', "X'6162'")],
  ['tags', 'array<string>', oneOf("array('a', NULL, 'b')", 'array()', 'NULL', "array('c')", "array('雪')")],
  ['counts', 'map<string,bigint>', oneOf("map('a', id, 'b', NULL)", 'map()', 'NULL')],
  [
    'owner',
    'struct<name:string,visits:array<struct<day:date,paid:decimal(10,2)>>>',
    `IF(id % 7 = 3, NULL, struct(concat('n', id), array(struct(date'2025-01-01', id / 4), struct(NULL, NULL))))`,
  ],
]
/** Four partitions, one of them all null. */
const PARTITIONS = [
  ['tiny', 'tinyint', oneOf('-128', '7', 'NULL', '7')],
  ['small', 'smallint', oneOf('32767', '-1', 'NULL', '0')],
  ['price', 'decimal(9,2)', oneOf('10.50', '-0.01', 'NULL', '100')],
  ['day', 'date', oneOf("'2025-02-01'", "'1969-12-31'", 'NULL', "'2025-02-01'")],
  ['at', 'timestamp', oneOf("'2025-02-01 10:30:00'", "'1969-12-31 23:59:59.25'", 'NULL', "'2025-02-01 00:00:00'")],
  ['label', 'string', oneOf("'a/b=c%20 d:e#?'", '\'x+y "z"\'', 'NULL', "'007'")],
]
const FILTERS = [
  'tiny = -128 OR price < 0 AND small = -1',
  "label = 'a/b=c%20 d:e#?' OR label IS NULL",
  "day = date'2025-02-01' AND at > timestamp'2025-02-01 00:00:00'",
  "big = 9007199254740993 OR amount < 0 OR seen < timestamp'1970-01-01 00:00:00' AND note = 'plain'",
]

let catalog: { name: string; warehouse: string }
beforeAll(async () => {
  catalog = await spark.hadoopCatalog()
})

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((path) => join(folder, path))
    .filter((path) => statSync(path).isFile())
    .sort()
const contentsOf = (folder) =>
  filesIn(folder).map((path) => [path, createHash('sha256').update(readFileSync(path)).digest('hex')])

async function sourceOf(storage, { columns = [...FLAT, TINYINT, ...NESTED], partitions = PARTITIONS } = {}) {
  const source = await externalTable(storage, { columns, partitions })
  await source.insert(0, 60)
  return source
}

/** Spark's table in each format. No test adds to these, so each is written once and asked each question once. */
const sharedSource = oncePerKey(async (format) => {
  const columns = { csv: [...FLAT, TINYINT], avro: [...FLAT, ...NESTED] }[format]
  const source = await sourceOf(`USING ${format}`, { columns })
  return { ...source, read: oncePerKey(source.read) }
})

function importOf(source) {
  const name = `t${crypto.randomUUID().slice(0, 8)}`
  const [table, location] = [`${catalog.name}.db.${name}`, `${catalog.warehouse}/db/${name}`]
  return {
    table,
    location,
    async run(...flags) {
      const before = contentsOf(source.folder)
      const report = await firn(['import', source.folder, location, ...flags])
      expect(contentsOf(source.folder)).toEqual(before)
      return report
    },
    async expectSame(filters = []) {
      for (const where of ['true', ...filters]) {
        const [actual, expected] = await Promise.all([spark.read(table, { where }), source.read(where)])
        expect(expected.length, `${where} finds no row, so it proves nothing`).not.toBe(0)
        expectSameRows(actual, expected, `where ${where}`)
      }
    },
    compact: () => firn(['compact', location, '--rewrite-all']),
    expire: (...flags) => firn(['expire', location, '--older-than', '0s', ...flags]),
  }
}

describe("Spark's external table", () => {
  test.each(['csv', 'json', 'parquet', 'orc', 'avro'])('in %s has the same rows once imported', async (format) => {
    const source = await sharedSource(format)
    const { location, run, expectSame } = importOf(source)
    const isText = format === 'csv' || format === 'json'
    // Spark writes an empty string as "", and reads that back as null.
    const nulls = format === 'csv' ? ['--null-value', ''] : []
    await run('--schema', isText ? source.schema : source.folderSchema, ...nulls)
    await expectSame(FILTERS)
    expectSameRows(await pyiceberg.read(location), await source.read('true'), 'PyIceberg')
  })

  test('gives only its new files to a second run, also after compaction and expiry, and Spark writes on', async () => {
    const source = await sourceOf('USING json', { partitions: PARTITIONS.slice(3, 4) })
    const { table, location, run, compact, expire } = importOf(source)
    await run('--schema', source.schema)
    await source.insert(60, 90)
    await run()
    await compact()
    expect(await expire()).toMatchObject({ outcome: 'expired', leftAlone: [] })
    await firn(['remove-orphans', location, '--older-than', '1ms', '--allow-recent'])
    expect(await run()).toMatchObject({ outcome: 'nothing' })

    // Neither does Spark's own clean-up take the ledger.
    await spark.sql(`DELETE FROM ${table} WHERE id = 0`)
    writeFileSync(`${location}/metadata/stray.json`, 'x')
    for (const path of filesIn(location)) utimesSync(path, 1000, 1000)
    expect(await cleanUpWithSpark(table)).toEqual([{ orphan_file_location: expect.stringMatching(/stray\.json$/) }])
    await source.insert(90, 92)
    await run()
    expectSameRows(await spark.read(table), await source.read('id <> 0'))
  })
})

const cleanUpWithSpark = (table) =>
  spark.sql(
    `CALL ${catalog.name}.system.expire_snapshots(table => '${table}', older_than => timestamp'2200-01-01')`,
    `CALL ${catalog.name}.system.remove_orphan_files(table => '${table}')`,
  )

describe('in place', () => {
  test.each(['parquet', 'orc', 'avro'])(
    '%s files are read where they are, and outlive their compaction',
    async (format) => {
      const source = await sharedSource(format)
      const { table, run, expectSame, compact, expire } = importOf(source)
      await run('--in-place', '--schema', source.folderSchema)
      const paths = (await spark.files(table)).map((file) => file['file-path'])
      expect(paths).toEqual(filesIn(source.folder).filter((path) => !/\/[._][^/]*$/.test(path)))
      await expectSame(FILTERS)

      const before = contentsOf(source.folder)
      expect(await compact()).toMatchObject({ outcome: 'committed', filesRemoved: paths.length })
      const { leftAlone } = await expire('--delete-within', '/')
      expect(leftAlone.map(({ subject }) => subject).sort()).toEqual(paths)
      expect(contentsOf(source.folder)).toEqual(before)
      expect(await run('--in-place')).toMatchObject({ outcome: 'nothing' })
      await expectSame()
    },
  )

  test("files that the table owns are deleted by expiry, and by Spark's whether it owns them or not", async () => {
    const layout = { columns: FLAT.slice(0, 1), partitions: PARTITIONS.slice(0, 1) }
    const source = await sourceOf('USING parquet', layout)
    const { table, location, run, compact, expire } = importOf(source)
    const dataFiles = () => filesIn(source.folder).filter((path) => path.endsWith('.parquet'))
    const rows = await source.read()
    await run('--in-place', '--schema', source.folderSchema)
    await compact()
    await cleanUpWithSpark(table)
    expect(dataFiles()).toEqual([])

    await source.insert(0, 60)
    await run('--in-place')
    await firn(['set', location, 'firn.import.owns-files=true'])
    await compact()
    expect((await expire('--delete-within', location, '--delete-within', source.folder)).leftAlone).toEqual([])
    expect(dataFiles()).toEqual([])
    expectSameRows(
      await spark.read(table),
      rows.flatMap((row) => [row, row]),
    )
  })
})

describe("a table that Hive's own SerDe wrote", () => {
  test.each(['TEXTFILE', 'ORC', 'PARQUET'])('stored as %s has the same rows once imported', async (format) => {
    // Through a SerDe, Spark reads a null string partition as the text of its folder's name.
    const partitions = [...PARTITIONS.slice(3, 5), ['label', 'string', `coalesce(${PARTITIONS[5][2]}, 'none')`]]
    const source = await sourceOf(`STORED AS ${format}`, { partitions })
    const { run, expectSame } = importOf(source)
    await run('--schema', source.schema)
    await expectSame(FILTERS.slice(1, 3))
  })
})
