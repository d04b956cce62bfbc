// `firn import` of a folder that Spark wrote, beside warm Spark's CREATE TABLE AS SELECT and a bare conversion by DuckDB.
import assert from 'node:assert/strict'
import { appendFile, readdir, readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { scratchFolder } from '../interop/support/index.ts'
import { cached, installNode24 } from '../interop/support/install.ts'
import { SETTINGS } from './cases.ts'
import { measureFirn } from './contenders.ts'
import { COLUMNS } from './inputs.ts'
import { MAX_PEAK_MB, measure, medians, megabytes } from './measure.ts'
import { duckdbColumns, liveFiles, parquetFacts } from './parquet-facts.ts'
import { measureInSpark, spark } from './spark.ts'

const RUNS = 3
const hasSchema = (format) => format !== 'csv' && format !== 'json'

/** Has Spark write a folder with its default options. `kind` names columns in inputs.ts. */
export async function sparkFolder(format, kind, files, rowsPerFile) {
  const query = `SELECT ${COLUMNS[kind]} FROM range(0, ${files * rowsPerFile}, 1, ${files})`
  const folder = await cached(`bench/${format}-${kind}-${files}x${rowsPerFile}`, { query }, (to) =>
    spark.python('spark.sql(query).write.format(form).save(to)', { query, form: format, to: join(to, kind) }),
  )
  const schema = await spark.python('return spark.sql(query).schema.toDDL()', { query })
  return { format, folder: join(folder, kind), schema, files, rows: files * rowsPerFile }
}

/** Returns the usage of one import into a new table, and what DuckDB finds in that table. */
export async function firnImport(
  { format, folder: source, schema, rows },
  flags = hasSchema(format) ? [] : ['--schema', schema],
) {
  const folder = scratchFolder('import')
  const table = join(folder, 'table')
  const { usage } = await measureFirn(['import', source, table, ...flags], folder)
  const files = await liveFiles(table)
  const facts = await parquetFacts(files)
  assert.equal(facts.rows, rows)
  const columns = await duckdbColumns(files)
  await rm(folder, { recursive: true })
  return { ...usage, ...facts, columns }
}

async function sparkImport({ format, folder: source, schema }) {
  const warehouse = scratchFolder('spark-import')
  const name = `${(await spark.hadoopCatalog({ warehouse })).name}.db.imported`
  const statement = 'spark.read.format(form).schema(schema).load(source).writeTo(name).using("iceberg").create()'
  const usage = await measureInSpark(statement, { form: format, schema, source, name })
  const facts = await parquetFacts(await liveFiles(join(warehouse, 'db', 'imported')))
  await rm(warehouse, { recursive: true })
  return { ...usage, ...facts }
}

async function duckdbImport({ format, folder: source }, columns) {
  const folder = scratchFolder('duckdb-import')
  const output = join(folder, 'imported.parquet')
  const script = fileURLToPath(new URL('duckdb-import.mjs', import.meta.url))
  const usage = await measure(await installNode24(), [script, format, source, columns, output, `${SETTINGS.zstdLevel}`])
  const facts = await parquetFacts([output])
  await rm(folder, { recursive: true })
  return { ...usage, ...facts }
}

const peakLine = (step, { peakBytes }) => ({
  subject: `${step}: peak MB`,
  value: megabytes(peakBytes),
  limit: MAX_PEAK_MB,
  digits: 0,
})

/** Compares the three on one folder. `limit` is firn's target, as a fraction of Spark's CPU time. */
export async function compareImports(step, source, limit) {
  await sparkImport(source)
  const rounds = []
  for (let round = 0; round < RUNS; round++) {
    const firn = await firnImport(source)
    const rivals = [await sparkImport(source), await duckdbImport(source, firn.columns)]
    for (const { digest } of rivals) assert.equal(firn.digest, digest, 'firn and a rival read different values')
    rounds.push([firn, ...rivals])
  }
  const [firn, Spark, DuckDB] = [0, 1, 2].map((i) => medians(rounds.map((round) => round[i])))
  return [
    { subject: `${step}: CPU time ÷ Spark's`, value: firn.cpuSeconds / Spark.cpuSeconds, limit },
    { subject: `${step}: CPU time ÷ DuckDB's`, value: firn.cpuSeconds / DuckDB.cpuSeconds },
    ...Object.entries({ firn, Spark, DuckDB }).map(([name, { cpuSeconds }]) => ({
      subject: `${step}: CPU seconds of ${name}`,
      value: cpuSeconds,
    })),
    peakLine(step, firn),
  ]
}

/** Measures firn alone. */
export async function importLines(step, source, flags?) {
  const usage = await firnImport(source, flags)
  return [{ subject: `${step}: CPU seconds of firn`, value: usage.cpuSeconds }, peakLine(step, usage)]
}

/** Measures ten copies of a folder's files. `nameOf` may give several the same name, which joins them. */
async function tenfoldLines(step, source, nameOf) {
  const folder = scratchFolder('tenfold')
  const names = (await readdir(source.folder)).filter((each) => each.startsWith('part-')).sort()
  for (let copy = 0; copy < 10; copy++)
    for (const name of names)
      await appendFile(join(folder, nameOf(copy, name)), await readFile(join(source.folder, name)))
  const lines = await importLines(step, { ...source, folder, rows: 10 * source.rows })
  await rm(folder, { recursive: true })
  return lines
}

async function importText(format) {
  const usual = await sparkFolder(format, 'events', 100, 10_000)
  return [
    ...(await compareImports('100 files of 10,000 events', usual, 1)),
    ...(await importLines('The same without `--schema`', usual, [])),
    ...(await tenfoldLines('Ten copies of the files', usual, (copy, name) => `${copy}-${name}`)),
    ...(await tenfoldLines('Ten copies in one file', usual, () => `all.${format}`)),
    ...(await compareImports('2,000 files of 100 events', await sparkFolder(format, 'events', 2000, 100), 1)),
  ]
}

export const importCsv = () => importText('csv')

export async function importJson() {
  const nested = await sparkFolder('json', 'nested', 100, 10_000)
  return [...(await importText('json')), ...(await compareImports('100 files of 10,000 nested orders', nested, 1))]
}

export async function importParquet() {
  const [usual, tenfold] = [
    await sparkFolder('parquet', 'events', 100, 10_000),
    await sparkFolder('parquet', 'events', 1000, 10_000),
  ]
  return [
    ...(await compareImports('100 files of 10,000 events', usual, 0.5)),
    ...(await importLines('The same in place', usual, ['--in-place'])),
    ...(await importLines('Ten times as many files', tenfold)),
    ...(await compareImports('2,000 files of 100 events', await sparkFolder('parquet', 'events', 2000, 100), 0.5)),
  ]
}
