// What others say of a set of files: PyIceberg which are live, and DuckDB what they hold.
import { DuckDBInstance } from '@duckdb/node-api'
import { pyiceberg } from '../interop/support/index.ts'

const duckdb = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect()
const query = async (sql) => (await duckdb.runAndReadAll(sql)).getRowObjectsJson()

export async function liveFiles(table) {
  const code = 'return [task.file.file_path for task in StaticTable.from_metadata(table).scan().plan_files()]'
  return (await pyiceberg.python(code, { table })).map((path) => path.replace(/^file:/, '')).sort()
}

/** `digest` covers every value of every row, and not the rows' order. `scanSeconds` is the CPU time that it took. */
export async function parquetFacts(files) {
  const list = `[${files.map((file) => `'${file.replaceAll("'", "''")}'`).join(', ')}]`
  const before = process.cpuUsage()
  const [{ rows, digest }] = await query(
    `SELECT count(*) AS rows, sum(hash(t)) AS digest FROM read_parquet(${list}, hive_partitioning = false) t`,
  )
  const { user, system } = process.cpuUsage(before)
  const rowGroups = await query(`
    SELECT sum(total_compressed_size)::DOUBLE AS bytes, row_group_id = max(row_group_id) OVER (PARTITION BY file_name) AS last
    FROM parquet_metadata(${list}) GROUP BY file_name, row_group_id ORDER BY file_name, row_group_id`)
  const bytes = rowGroups.reduce((sum, group) => sum + group.bytes, 0)
  return { rows: Number(rows), digest, bytes, rowGroups, scanSeconds: (user + system) / 1e6 }
}
