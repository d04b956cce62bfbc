import { importFolder } from '../../../../shared/maintenance/import/run.ts'
import { locationsIn, memoryPorts } from '../../../support/ports.ts'
import { TestTable } from '../../../support/test-table.ts'

export const SOURCE = 's3://raw/events'
export const TABLE = 's3://lake/db/events'

/** A source folder and the table to import it into, in memory. */
export async function lake(files = {}, ports = memoryPorts()) {
  const put = async (more, folder = SOURCE) => {
    for (const [path, content] of Object.entries(more))
      await ports.store.write(`${folder}/${path}`, Buffer.from(content))
  }
  await put(files)
  return {
    ports,
    put,
    table: new TestTable(ports, TABLE),
    run: (request = {}, through = ports) => importFolder(through, { source: SOURCE, table: TABLE, ...request }),
    stored: (folder = TABLE) => locationsIn(ports.store, folder),
  }
}

/** JSON lines with these ids. */
export const lines = (...ids) => ids.map((id) => `{"id":${id}}\n`).join('')
export const ID = { schema: 'id int' }
