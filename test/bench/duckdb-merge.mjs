// A bare merge of Parquet files: no Iceberg, no checksums, no verification. One thread takes the least CPU time.
import { DuckDBInstance } from '@duckdb/node-api'

const [output, codec, level, ...inputs] = process.argv.slice(2)
const quote = (text) => `'${text.replaceAll("'", "''")}'`

const instance = await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
await (await instance.connect()).run(`
  COPY (FROM read_parquet([${inputs.map(quote)}], hive_partitioning = false))
  TO ${quote(output)} (FORMAT parquet, COMPRESSION ${codec}, COMPRESSION_LEVEL ${level})`)
