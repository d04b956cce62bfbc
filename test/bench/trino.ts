// Trino as a reader. The first scan starts it, and the optimizing compiler that spark.ts turns on applies to it too.
import { scratchFolder } from '../interop/support/index.ts'
import { startTrino } from '../interop/support/trino.ts'
import { startCatalog } from './rest-catalog.ts'
import './spark.ts'

async function start() {
  const catalog = await startCatalog(scratchFolder('scans'))
  return { catalog, trino: await startTrino({ lake: catalog.endpoint }), queries: new Map() }
}

let started: ReturnType<typeof start> | undefined

/** Returns the CPU time that Trino's tasks spend reading every column of the path-based table in the folder `table`. */
export async function trinoScanSeconds(table) {
  started ??= start()
  const { catalog, trino, queries } = await started
  if (!queries.has(table)) {
    const name = `t${queries.size}`
    const { metadata } = await catalog.register(name, table)
    const { fields } = metadata.schemas.find((schema) => schema['schema-id'] === metadata['current-schema-id'])
    // Trino decodes a column only when its values are used.
    queries.set(table, `SELECT ${fields.map((field) => `checksum("${field.name}")`)} FROM lake.db.${name}`)
  }
  let milliseconds = 0
  await trino.sql(queries.get(table), (stats) => {
    milliseconds = stats.cpuTimeMillis
  })
  return milliseconds / 1000
}
