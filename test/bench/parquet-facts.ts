// Independent checks of a set of files: PyIceberg says which are live, and DuckDB what they hold.
import { availableParallelism } from 'node:os'
import { DuckDBInstance } from '@duckdb/node-api'
import { pyiceberg } from '../interop/support/index.ts'

// One thread, so that idle ones do not count in a scan's CPU time.
const SETTINGS = { autoinstall_known_extensions: 'false', threads: '1' }
const duckdb = await (await DuckDBInstance.create(':memory:', SETTINGS)).connect()
const query = async (sql) => (await duckdb.runAndReadAll(sql)).getRowObjectsJson()

/** For checks, which are not timed. */
async function onAllCores(work) {
  await query(`SET threads = ${availableParallelism()}`)
  try {
    return await work()
  } finally {
    await query('SET threads = 1')
  }
}

/** Lists the live data files of a folder or a metadata file. PyIceberg's scan would refuse a table with equality deletes. */
export async function liveFiles(table) {
  const code = `
    table = StaticTable.from_metadata(folder)
    manifests = [each for each in table.current_snapshot().manifests(table.io) if each.content == 0]
    return [entry.data_file.file_path for each in manifests for entry in each.fetch_manifest_entry(table.io)]`
  return (await pyiceberg.python(code, { folder: table })).map((path) => path.replace(/^file:(\/\/)?/, '')).sort()
}

/** Counts the live files and their rows from the manifest list. */
export function listedTotals(table) {
  const code = `
    table = StaticTable.from_metadata(folder)
    manifests = table.current_snapshot().manifests(table.io)
    return {
        "files": sum(each.added_files_count + each.existing_files_count for each in manifests),
        "rows": sum(each.added_rows_count + each.existing_rows_count for each in manifests),
    }`
  return pyiceberg.python(code, { folder: table })
}

const quote = (file) => `'${file.replaceAll("'", "''")}'`
const listOf = (files) => `[${files.map(quote).join(', ')}]`

/** Counts the rows of a file that sort before their predecessor. `order` names columns that have no nulls. */
export async function rowsOutOfOrder(file, order) {
  const [{ rows }] = await query(`
    SELECT count(*) AS rows FROM (
      SELECT row(${order}) < lag(row(${order})) OVER (ORDER BY file_row_number) AND file_row_number > 0 AS early
      FROM read_parquet(${quote(file)}, file_row_number = true)) WHERE early`)
  return Number(rows)
}

/** With a `key`, only each key's row in the last file, by name, counts. */
async function hashRows(files, key) {
  const latest = key ? `QUALIFY row_number() OVER (PARTITION BY ${key} ORDER BY filename DESC) = 1` : ''
  const source = `FROM read_parquet(${listOf(files)}, hive_partitioning = false) ${latest}`
  const [{ rows, digest }] = await query(`SELECT count(*) AS rows, sum(hash(t)) AS digest FROM (${source}) t`)
  return { rows: Number(rows), digest }
}

/** Measures the CPU time of hashing every row. */
export async function duckdbScanSeconds(files) {
  const before = process.cpuUsage()
  await hashRows(files)
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1e6
}

/** `digest` covers every value of every row, and not the rows' order. */
export const parquetFacts = (files, key) => onAllCores(() => factsOf(files, key))

async function factsOf(files, key) {
  const rowGroups = await query(`
    SELECT sum(total_compressed_size)::DOUBLE AS bytes, list(DISTINCT lower(compression)) AS codecs,
      row_group_id = max(row_group_id) OVER (PARTITION BY file_name) AS last
    FROM parquet_metadata(${listOf(files)}) GROUP BY file_name, row_group_id ORDER BY file_name, row_group_id`)
  const bytes = rowGroups.reduce((sum, group) => sum + group.bytes, 0)
  const codecs = [...new Set(rowGroups.flatMap((group) => group.codecs))]
  return { ...(await hashRows(files, key)), bytes, codecs, rowGroups }
}

/** Spells the files' columns as DuckDB's readers of text take them. */
export async function duckdbColumns(files) {
  const columns = await query(`DESCRIBE FROM read_parquet(${listOf(files)}, hive_partitioning = false)`)
  return `{${columns.map((column) => `${quote(column.column_name)}: ${quote(column.column_type)}`).join(', ')}}`
}
