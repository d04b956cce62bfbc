import { spark } from '../support/spark.ts'

export function tableProperties(properties) {
  const pairs = Object.entries(properties).map(([key, value]) => `'${key}' = '${value}'`)
  return pairs.length === 0 ? '' : `TBLPROPERTIES (${pairs.join(', ')})`
}

/** Makes one commit for each of `sizes`, of that many rows from one task. `select` sees the row's number as `id`. */
export async function appendRows(table, select, sizes, firstId = 0) {
  let start = firstId
  for (const size of sizes) {
    await spark.sql(`INSERT INTO ${table} SELECT ${select} FROM range(${start}, ${start + size}, 1, 1)`)
    start += size
  }
}
