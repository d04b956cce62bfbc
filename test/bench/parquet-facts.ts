// What others say of a set of files: PyIceberg which are live, and DuckDB what they hold.
import { DuckDBInstance } from '@duckdb/node-api'
import { pyiceberg } from '../interop/support/index.ts'

const duckdb = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect()
const query = async (sql) => (await duckdb.runAndReadAll(sql)).getRowObjectsJson()

/** Data files only. PyIceberg's scan would refuse a table with equality deletes. */
export async function liveFiles(table) {
  const code = `
    table = StaticTable.from_metadata(folder)
    manifests = [each for each in table.current_snapshot().manifests(table.io) if each.content == 0]
    return [entry.data_file.file_path for each in manifests for entry in each.fetch_manifest_entry(table.io)]`
  return (await pyiceberg.python(code, { folder: table })).map((path) => path.replace(/^file:/, '')).sort()
}

/** The live files and their rows, as the manifest list counts them. */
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

/** How many rows of a file sort before the row above them. `order` names columns that have no nulls. */
export async function rowsOutOfOrder(file, order) {
  const [{ rows }] = await query(`
    SELECT count(*) AS rows FROM (
      SELECT row(${order}) < lag(row(${order})) OVER (ORDER BY file_row_number) AND file_row_number > 0 AS early
      FROM read_parquet(${quote(file)}, file_row_number = true)) WHERE early`)
  return Number(rows)
}

/**
 * `digest` covers every value of every row, and not the rows' order. `scanSeconds` is the CPU time that it took.
 * With a `key`, only its row in the last file by name counts.
 */
export async function parquetFacts(files, key) {
  const list = `[${files.map(quote).join(', ')}]`
  const latest = key ? `QUALIFY row_number() OVER (PARTITION BY ${key} ORDER BY filename DESC) = 1` : ''
  const before = process.cpuUsage()
  const [{ rows, digest }] = await query(
    `SELECT count(*) AS rows, sum(hash(t)) AS digest FROM (FROM read_parquet(${list}, hive_partitioning = false) ${latest}) t`,
  )
  const { user, system } = process.cpuUsage(before)
  const rowGroups = await query(`
    SELECT sum(total_compressed_size)::DOUBLE AS bytes, row_group_id = max(row_group_id) OVER (PARTITION BY file_name) AS last
    FROM parquet_metadata(${list}) GROUP BY file_name, row_group_id ORDER BY file_name, row_group_id`)
  const bytes = rowGroups.reduce((sum, group) => sum + group.bytes, 0)
  return { rows: Number(rows), digest, bytes, rowGroups, scanSeconds: (user + system) / 1e6 }
}
