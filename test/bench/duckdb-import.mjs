// A bare conversion of a folder to one Parquet file: no Iceberg and no verification. One thread takes the least CPU time.
import { DuckDBInstance } from '@duckdb/node-api'

const [format, source, columns, output, level] = process.argv.slice(2)
const quote = (text) => `'${text.replaceAll("'", "''")}'`
const options = {
  csv: `, columns = ${columns}, auto_detect = false, header = false, quote = '"', escape = '\\'`,
  json: `, columns = ${columns}, format = 'newline_delimited'`,
}

const instance = await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
await (await instance.connect()).run(`
  COPY (FROM read_${format}(${quote(`${source}/part-*`)}, hive_partitioning = false${options[format] ?? ''}))
  TO ${quote(output)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL ${level})`)
