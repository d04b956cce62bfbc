// Changes inputs for the scale cases, with firn's own manifest writer.
import pMap from 'p-map'
import { HadoopCatalog } from '../../shared/adapters/hadoop/hadoop-catalog.ts'
import { openStore } from '../../shared/adapters/open.ts'
import { systemClock as clock } from '../../shared/base/clock.ts'
import { nameOf } from '../../shared/base/location.ts'
import { systemRandom as random } from '../../shared/base/random.ts'
import { headOf } from '../../shared/iceberg/metadata/table-metadata.ts'
import { scanSnapshot } from '../../shared/iceberg/scan.ts'
import { loadTable } from '../../shared/iceberg/table.ts'
import { TestTable } from '../support/test-table.ts'

export function portsOn(s3 = {}) {
  const deps = { store: openStore(s3), clock, random }
  return { ...deps, catalog: new HadoopCatalog({ soleWriter: true }, deps) }
}

/** Uploads the first `count` data files of the table in the folder `source`, and returns a new table that lists them. */
export async function uploadTable(ports, source, bucket, { count = Infinity, properties: added = {} } = {}) {
  const { metadata } = await loadTable(ports.catalog, source)
  const { partitions } = await scanSnapshot(ports.store, metadata, headOf(metadata, 'main'), (entry) => entry)
  const { files: entries, deletes } = partitions[0]
  const chosen = entries.toSorted((a, b) => (a.file.path < b.file.path ? -1 : 1)).slice(0, count)
  const upload = async ({ file }) => {
    const path = `${bucket}/inputs/${file.content}-${nameOf(file.path)}`
    await ports.store.write(path, await ports.store.read(file.path))
    return { ...file, path }
  }
  const { fields } = metadata.schema.json
  const properties = { ...Object.fromEntries(metadata.properties), ...added }
  const table = await TestTable.create({ ports, location: `${bucket}/table`, fields, properties })
  // Deletes apply by sequence number, so a table that has some keeps its commits apart.
  const commitOf = (entry) => (deletes.length > 0 ? entry.dataSequenceNumber : 0)
  const all = [...chosen, ...deletes]
  for (const commit of [...new Set(all.map(commitOf))].sort((a, b) => a - b)) {
    const own = all.filter((entry) => commitOf(entry) === commit)
    await table.commit(await pMap(own, upload, { concurrency: 16 }))
  }
  return table
}
