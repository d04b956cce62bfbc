// A REST catalog can vend credentials for one table's files. Jobs see one store, so they are chosen by location.
import type { Clock } from '../../base/clock.ts'
import { canonicalLocation, joinLocation, parentOf } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { S3Credentials, S3Options } from '../s3/endpoint.ts'

type Properties = Record<string, string | undefined>

export interface LoadResult {
  'metadata-location': string
  metadata: { location: string; properties?: Properties }
  config?: Properties
  'storage-credentials'?: { prefix: string; config: Properties }[]
}

interface StorageAccess {
  /** Where the table keeps its files, each with a trailing slash. */
  folders: string[]
  /** By prefix, longest first. The last is for the empty one. */
  grants: Map<string, Properties>
}

interface TableAccess extends StorageAccess {
  name: string
  learnedMs: number
  renew(): Promise<void>
  renewal?: Promise<void>
}

/** The life assumed for credentials with no expiry time, which is well inside the shortest that AWS issues. */
const DEFAULT_LIFE_MS = 10 * 60_000
/** The most stores to keep. Each has its own connections, and a long-lived function meets many tables. */
const MAX_STORES = 32
const NAMES_A_BUCKET = /:\/\/./

const asFolder = (location: string): string => joinLocation(canonicalLocation(location), '')

export function storageAccessIn(result: LoadResult, catalogProperties: Properties): StorageAccess {
  const { location, properties = {} } = result.metadata
  const folders = [
    location,
    parentOf(result['metadata-location']),
    properties['write.data.path'],
    properties['write.metadata.path'],
  ]
  const shared = { ...catalogProperties, ...result.config }
  const grants = (result['storage-credentials'] ?? [])
    .map(({ prefix, config }) => [prefix.replace(/^s3[an]/, 's3'), { ...shared, ...config }] as const)
    .sort(([a], [b]) => b.length - a.length)
  return {
    folders: folders.flatMap((folder) => (folder ? [asFolder(folder)] : [])),
    grants: new Map([...grants, ...(grants.some(([prefix]) => prefix === '') ? [] : [['', shared] as const])]),
  }
}

function credentialsIn(grant: Properties = {}): S3Credentials | undefined {
  const { 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey } = grant
  return accessKeyId && secretAccessKey
    ? { accessKeyId, secretAccessKey, sessionToken: grant['s3.session-token'] }
    : undefined
}

export class VendedStores {
  readonly #own: S3Options
  readonly #clock: Clock
  readonly #open: (options: S3Options) => Promise<ObjectStore>
  readonly #tables = new Map<string, TableAccess>()
  /** Of tables that share a folder, the one loaded last. */
  readonly #byFolder = new Map<string, TableAccess>()
  readonly #stores = new Map<string, Promise<ObjectStore>>()

  /** The user's `own` settings override the catalog's. */
  constructor(own: S3Options, clock: Clock, open: (options: S3Options) => Promise<ObjectStore>) {
    this.#own = own
    this.#clock = clock
    this.#open = open
  }

  /** Records how to reach a table's files. `renew` must call this again. */
  learn(name: string, access: StorageAccess, renew: () => Promise<void>): void {
    const table = Object.assign(this.#tables.get(name) ?? { name }, access, { learnedMs: this.#clock.now(), renew })
    this.#tables.set(name, table)
    // A prefix such as "s3" fits every location, but its keys are meant for this table's alone.
    const prefixes = [...access.grants.keys()].filter((prefix) => NAMES_A_BUCKET.test(prefix))
    for (const folder of [...access.folders, ...prefixes.map(asFolder)]) this.#byFolder.set(folder, table)
  }

  /** Returns the store for a location, or undefined if the catalog vended nothing and firn's own access applies. */
  storeFor(location: string): Promise<ObjectStore> | undefined {
    const path = asFolder(location)
    for (let slash = path.length - 1; slash > 0; slash = path.lastIndexOf('/', slash - 1)) {
      const table = this.#byFolder.get(path.slice(0, slash + 1))
      if (table) return this.#storeOf(table, [...table.grants.keys()].find((prefix) => path.startsWith(prefix)) ?? '')
    }
    return undefined
  }

  #storeOf(table: TableAccess, prefix: string): Promise<ObjectStore> | undefined {
    const grant = table.grants.get(prefix) ?? {}
    const first = credentialsIn(grant)
    if (!first && !grant['s3.endpoint']) return undefined
    const { endpoint, region, pathStyle } = this.#own
    const key = JSON.stringify([table.name, prefix, grant['s3.endpoint'], first !== undefined])
    const store =
      this.#stores.get(key) ??
      this.#open({
        endpoint: endpoint ?? (process.env.AWS_ENDPOINT_URL_S3 || grant['s3.endpoint']),
        region: grant['client.region'] ?? grant['s3.region'] ?? region,
        pathStyle: pathStyle ?? (grant['s3.path-style-access'] === 'true' || undefined),
        credentials: first && (async () => credentialsIn(await this.#freshGrant(table, prefix)) ?? first),
      })
    this.#stores.set(key, store)
    if (this.#stores.size > MAX_STORES) this.#stores.delete([...this.#stores.keys()][0])
    return store
  }

  /** Renews credentials at half of their life, so that a catalog which is down for a while does not stop a rewrite. */
  async #freshGrant(table: TableAccess, prefix: string): Promise<Properties | undefined> {
    const stated = Number(table.grants.get(prefix)?.['s3.session-token-expires-at-ms'])
    const expiresMs = stated || table.learnedMs + DEFAULT_LIFE_MS
    if (this.#clock.now() >= (table.learnedMs + expiresMs) / 2) {
      table.renewal ??= table.renew().finally(() => {
        table.renewal = undefined
      })
      await table.renewal.catch((error) => {
        if (this.#clock.now() >= expiresMs) throw error
        table.learnedMs = this.#clock.now()
      })
    }
    return table.grants.get(prefix)
  }
}
