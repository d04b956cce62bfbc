// Opens the tables that real engines wrote, and reads their Parquet files with DuckDB.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { loadFixture } from '../../../fixtures/load.ts'
import { memoryPorts } from '../../../support/ports.ts'
import { TestTable } from '../../../support/test-table.ts'
import { tempFolder } from '../../adapters/contract/support.ts'

const duckdb = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect()

export async function openFixture(name) {
  const ports = memoryPorts()
  const fixture = await loadFixture(name, ports.store)
  if (name === 'pyiceberg') {
    // Made path-based, so that it needs no catalog.
    await ports.store.write(
      `${fixture.location}/metadata/v1.metadata.json`,
      await ports.store.read(fixture.metadataLocation),
    )
    await ports.store.delete(fixture.objects.filter((location) => location.endsWith('.metadata.json')))
  }
  return { fixture, table: new TestTable(ports, fixture.location) }
}

/** The rows of each partition, as DuckDB prints them. */
export async function rowsByPartition(table, where = 'true') {
  const folder = tempFolder()
  const rows = []
  for (const [i, { path, file }] of (await table.dataFiles()).entries()) {
    const copy = join(folder, `${i}.parquet`)
    writeFileSync(copy, await table.ports.store.read(path))
    const result = await duckdb.runAndReadAll(`SELECT COLUMNS(*)::VARCHAR FROM read_parquet('${copy}') WHERE ${where}`)
    const partition = Object.values(file.partition).map((value) =>
      Buffer.isBuffer(value) ? value.toString('hex') : String(value),
    )
    for (const row of result.getRows()) rows.push(JSON.stringify([partition, row]))
  }
  return rows.sort()
}
