// Where the matrix's tables live: in folders, or in Iceberg's own REST catalog.
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { startRestServer } from '../interop/support/catalog-servers.ts'
import { offlineEnv, scratchFolder } from '../interop/support/processes.ts'

/** Returns a function that calls `make` the first time, and gives that result every time. */
export function once(make) {
  let result: unknown
  return () => {
    result ??= make()
    return result
  }
}

export const warehouse = once(() => scratchFolder('lake'))

async function call(endpoint, path, body) {
  const request = body && {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  }
  const reply = await (await fetch(`${endpoint}/v1/${path}`, request)).json()
  if (reply.error) throw new Error(`Iceberg Java: ${reply.error.message}`)
  return reply
}

async function startCatalog() {
  // iceberg-rust needs a scheme in every path.
  const location = `file://${warehouse()}`
  const { endpoint } = await startRestServer({ warehouse: location, s3Endpoint: offlineEnv.AWS_ENDPOINT_URL })
  await call(endpoint, 'namespaces', { namespace: ['db'] })
  return endpoint
}

export const restEndpoint = once(startCatalog)

/** Readers have a catalog of their own, because firn deletes nothing from a folder that two of a catalog's tables share. */
export const readersEndpoint = once(startCatalog)

export const folderOf = (name) => join(warehouse(), 'db', name)

/** How firn is told of the table `name`, and which metadata file is its current one. */
export const inCatalog = {
  argumentsFor: async (name) => [`db.${name}`, '--catalog', await restEndpoint()],
  locate: async (name) => (await call(await restEndpoint(), `namespaces/db/tables/${name}`))['metadata-location'],
}

export const inFolder = {
  argumentsFor: async (name) => [folderOf(name)],
  async locate(name) {
    const folder = join(folderOf(name), 'metadata')
    const versions = (await readdir(folder)).filter((file) => /^v\d+.*\.metadata\.json$/.test(file))
    versions.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
    return `file://${join(folder, versions.at(-1))}`
  },
}

let registered = 0

/**
 * One version of a table, for readers: its metadata file, and `name()` for those that need a catalog. Each version has
 * a name of its own, so no reader answers from what it remembers of an earlier one.
 */
export function versionAt(location) {
  const name = once(async () => {
    const name = `t${registered++}`
    await call(await readersEndpoint(), 'namespaces/db/register', { name, 'metadata-location': location })
    return `db.${name}`
  })
  return { location, name }
}
