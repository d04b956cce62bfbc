// Iceberg's REST catalog, for the engines that cannot use a path-based table.
import { startRestServer } from '../interop/support/catalog-servers.ts'
import { offlineEnv } from '../interop/support/processes.ts'
import { metadataFile } from './inputs.ts'

/** Starts a catalog with the namespace `db`, whose new tables go in the folder `warehouse`. */
export async function startCatalog(warehouse) {
  const server = await startRestServer({ warehouse: `file://${warehouse}`, s3Endpoint: offlineEnv.AWS_ENDPOINT_URL })

  async function call(path, body = undefined) {
    const request = body && {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    }
    const reply = await (await fetch(`${server.endpoint}/v1/${path}`, request)).json()
    if (reply.error) throw new Error(`Iceberg Java: ${reply.error.message}`)
    return reply
  }

  await call('namespaces', { namespace: ['db'] })
  return {
    ...server,
    load: (name) => call(`namespaces/db/tables/${name}`),
    update: (name, updates) => call(`namespaces/db/tables/${name}`, { requirements: [], updates }),
    /** Adds the path-based table in the folder `table`. */
    register: async (name, table) =>
      call('namespaces/db/register', { name, 'metadata-location': `file://${await metadataFile(table)}` }),
  }
}
