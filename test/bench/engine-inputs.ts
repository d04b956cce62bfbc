// The events as Trino, Flink and DuckDB write them. A statement for each file would take too long, so the engine writes a
// table with a partition for each file, and those files are then listed in a table without partitions.
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { duckdb, flink } from '../interop/support/index.ts'
import { cached, installTimedPython, PINS, run } from '../interop/support/install.ts'
import { startTrino } from '../interop/support/trino.ts'
import { EVENT_COLUMNS } from './inputs.ts'
import { startCatalog } from './rest-catalog.ts'

/** Trino and DuckDB keep at most 100 partitions open. */
const FILES_PER_STATEMENT = 50

/** `start` returns an engine that knows the catalog at `uri` as `lake`. */
const ENGINES = {
  trino: { pins: PINS.trino, start: (uri) => startTrino({ lake: uri }) },
  flink: {
    pins: PINS.flinkSql,
    async start(uri) {
      const { execute, stop } = await flink.startSql()
      await execute(`CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = '${uri}')`)
      return { sql: execute, stop }
    },
  },
  duckdb: {
    pins: PINS['duckdb-1.5'],
    // The catalog's server gives every new table Java's codec, which would replace DuckDB's own.
    unset: ['write.parquet.compression-codec'],
    async start(uri) {
      const { sql } = duckdb['1.5']
      await sql(`ATTACH '' AS lake (TYPE iceberg, ENDPOINT '${uri}', AUTHORIZATION_TYPE 'none')`)
      return { sql, stop: () => sql('DETACH lake') }
    },
  },
}

async function write(name, source, warehouse, { files, rowsPerFile }) {
  const { start, unset = [] } = ENGINES[name]
  const catalog = await startCatalog(warehouse)
  await catalog.register('source', source)
  // DuckDB expects an object store, and makes no folders.
  for (const part of ['data', 'metadata']) await mkdir(join(warehouse, 'db/written', part), { recursive: true })
  const engine = await start(catalog.endpoint)
  const location = name === 'trino' ? `WITH (location = 'file://${warehouse}/db/written')` : ''
  await engine.sql(`CREATE TABLE lake.db.written ${location} AS SELECT * FROM lake.db.source WHERE event_id < 0`)
  const field = { name: 'file', transform: `truncate[${rowsPerFile}]`, 'source-id': 1, 'field-id': 1000 }
  await catalog.update('written', [
    { action: 'add-spec', spec: { 'spec-id': 1, fields: [field] } },
    { action: 'set-default-spec', 'spec-id': -1 },
    { action: 'remove-properties', removals: unset },
  ])
  for (let first = 0; first < files; first += FILES_PER_STATEMENT) {
    const [from, to] = [first, Math.min(files, first + FILES_PER_STATEMENT)].map((file) => file * rowsPerFile)
    await engine.sql(
      `INSERT INTO lake.db.written SELECT * FROM lake.db.source WHERE event_id >= ${from} AND event_id < ${to}`,
    )
  }
  const written = await catalog.load('written')
  await engine.stop()
  await catalog.stop()
  return written['metadata-location']
}

/**
 * Rewrites the first events of `source` with `trino`, `flink` or `duckdb`. Returns the table's folder.
 * `source` is a function that returns a table's folder.
 */
export async function engineTable(name, source, shape) {
  const { files, rowsPerFile } = shape
  const recipe = { ...shape, columns: EVENT_COLUMNS, pins: ENGINES[name].pins }
  const folder = await cached(`bench/${name}-events-${files}x${rowsPerFile}`, recipe, async (warehouse) => {
    const written = await write(name, await source(), warehouse, shape)
    const args = [fileURLToPath(new URL('relist.py', import.meta.url)), written, warehouse, files, rowsPerFile]
    await run(await installTimedPython('bench-writers'), args.map(String))
  })
  return join(folder, 'events')
}
