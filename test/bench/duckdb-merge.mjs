// A bare merge of Parquet files: no Iceberg, no checksums, no verification. One thread takes the least CPU time.
import { readFileSync } from 'node:fs'
import { DuckDBInstance } from '@duckdb/node-api'

const [output, codec, level, list] = process.argv.slice(2)
const inputs = readFileSync(list, 'utf8').split('\n')
const quote = (text) => `'${text.replaceAll("'", "''")}'`

const instance = await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
await (await instance.connect()).run(`
  COPY (FROM read_parquet([${inputs.map(quote)}], hive_partitioning = false))
  TO ${quote(output)} (FORMAT parquet, COMPRESSION ${codec}${level && `, COMPRESSION_LEVEL ${level}`})`)
