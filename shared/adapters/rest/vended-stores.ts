// A REST catalog can say how to reach one table's files. Jobs see one store, so its word is applied by location.
import type { Clock } from '../../base/clock.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { S3Credentials, S3Options } from '../s3/endpoint.ts'
import { type Signature, SigningError, type UnsignedRequest } from '../s3/remote-signing.ts'
import { listingWithOwnKeys, readingFromEither } from './fallbacks.ts'
import {
  asFolder,
  credentialsIn,
  encryptionIn,
  grantFor,
  isTrue,
  type Properties,
  refreshEndpointIn,
} from './storage-access.ts'
import type { TableDelegation } from './table-delegation.ts'

interface TableAccess {
  name: string
  delegation: TableDelegation
  learnedMs: number
  renewal?: Promise<void>
}

/** The life assumed for a grant with no expiry time, which is well inside the shortest that AWS issues. */
const DEFAULT_LIFE_MS = 10 * 60_000
/** The most stores to keep. Each has its own connections, and a long-lived function meets many tables. */
const MAX_STORES = 32
const BUCKET = /^[^/]+:\/\/[^/]+/

export class VendedStores {
  readonly #own: S3Options
  readonly #clock: Clock
  readonly #open: (options: S3Options) => Promise<ObjectStore>
  readonly #tables = new Map<string, TableAccess>()
  /** Of tables that share a folder, the one worked on last. */
  readonly #byFolder = new Map<string, TableAccess>()
  readonly #stores = new Map<string, Promise<ObjectStore>>()
  #latest: TableAccess | undefined

  /** The user's `own` endpoint, path style and encryption override the catalog's, whose address may be a private one. */
  constructor(own: S3Options, clock: Clock, open: (options: S3Options) => Promise<ObjectStore>) {
    this.#own = own
    this.#clock = clock
    this.#open = open
  }

  /** Records how to reach a table's files. A table that was only `glanced` at takes no folder from another. */
  learn(name: string, delegation: TableDelegation, { glanced }: { glanced?: boolean } = {}): void {
    const table = Object.assign(this.#tables.get(name) ?? { name }, { delegation, learnedMs: this.#clock.now() })
    this.#tables.set(name, table)
    if (!glanced) this.#latest = table
    const { folders, grants } = delegation.access
    // A prefix such as "s3" fits every location, but its keys are meant for this table's alone.
    const prefixes = [...grants.keys()].filter((prefix) => BUCKET.test(prefix))
    for (const folder of [...folders, ...prefixes.map(asFolder)]) {
      if (!glanced || !this.#byFolder.has(folder)) this.#byFolder.set(folder, table)
    }
  }

  /** Returns the endpoint that the catalog gives for a location in a table's folders. */
  endpointFor(location: string): string | undefined {
    const path = asFolder(location)
    const table = this.#ownerOf(path)
    return table && grantFor(table.delegation.access, path)[1]['s3.endpoint']
  }

  /** Returns the store for a location. `own` opens the one with firn's own access, for where the catalog gives none. */
  storeFor(location: string, own: () => Promise<ObjectStore>): Promise<ObjectStore> {
    const path = asFolder(location)
    const owner = this.#ownerOf(path)
    if (owner) return this.#storeOf(owner, path) ?? own()

    // An imported file, or one from before the table moved. Java reads it with the table's access.
    const table = this.#latest
    const lent = table && this.#storeOf(table, path)
    if (!lent) return own()
    const { access } = table.delegation
    const [bucket] = BUCKET.exec(path) ?? []
    const [prefix, grant] = grantFor(access, path)
    const isAtEndpoint = Boolean(grant['s3.endpoint']) && access.folders.some((each) => each.startsWith(`${bucket}/`))
    return this.#kept(['outside', table.name, prefix, bucket], async () =>
      readingFromEither(await own(), await lent, { prefersOther: isAtEndpoint }),
    )
  }

  #ownerOf(path: string): TableAccess | undefined {
    for (let slash = path.length - 1; slash > 0; slash = path.lastIndexOf('/', slash - 1)) {
      const table = this.#byFolder.get(path.slice(0, slash + 1))
      if (table) return table
    }
    return undefined
  }

  #storeOf(table: TableAccess, path: string): Promise<ObjectStore> | undefined {
    const [prefix, grant] = grantFor(table.delegation.access, path)
    const { endpoint, region, pathStyle } = this.#own
    const given = {
      endpoint: grant['s3.endpoint'] || undefined,
      region: grant['client.region'] || undefined,
      pathStyle: isTrue(grant['s3.path-style-access']) || undefined,
      encryption: encryptionIn(grant),
    }
    // As in Java, a signer comes before keys.
    const signs = isTrue(grant['s3.remote-signing-enabled'])
    const hasKeys = !signs && Boolean(credentialsIn(grant) ?? refreshEndpointIn(grant))
    if (!signs && !hasKeys && Object.values(given).every((value) => value === undefined)) return undefined
    return this.#kept([given, signs, (signs || hasKeys) && [table.name, prefix]], async () => {
      const place = {
        endpoint: endpoint ?? (process.env.AWS_ENDPOINT_URL_S3 || given.endpoint),
        region: given.region ?? region,
        pathStyle: pathStyle ?? given.pathStyle,
        encryption: { ...(given.encryption && { '': given.encryption }), ...this.#own.encryption },
      }
      const lent = { ...place, isLent: true }
      if (hasKeys) return this.#open({ ...lent, credentials: () => this.#keysFor(table, path, credentialsIn(grant)) })
      if (!signs) return this.#open(place)
      const signed = await this.#open({ ...lent, signer: (request) => this.#sign(table, path, request) })
      return listingWithOwnKeys(signed, () => this.#open(place))
    })
  }

  #kept(identity: unknown[], open: () => Promise<ObjectStore>): Promise<ObjectStore> {
    const key = JSON.stringify(identity)
    const store = this.#stores.get(key) ?? open()
    this.#stores.set(key, store)
    if (this.#stores.size > MAX_STORES) this.#stores.delete([...this.#stores.keys()][0])
    return store
  }

  async #keysFor(table: TableAccess, path: string, first: S3Credentials | undefined): Promise<S3Credentials> {
    const keys =
      credentialsIn(await this.#freshGrant(table, path)) ?? first ?? credentialsIn(await this.#renew(table, path))
    if (keys) return keys
    throw new SigningError(`the catalog names an endpoint for the keys of ${table.name}, but gives none there`, false)
  }

  async #sign(table: TableAccess, path: string, request: UnsignedRequest): Promise<Signature> {
    const grant = await this.#freshGrant(table, path)
    try {
      return await table.delegation.sign(grant, request)
    } catch (error) {
      // The table's own token can run out unannounced.
      if (!(error instanceof SigningError) || error.isRefusal || !grant.token) throw error
      const renewed = await this.#renew(table, path).catch(() => grant)
      if (renewed.token === grant.token) throw error
      return table.delegation.sign(renewed, request)
    }
  }

  /** Renews a grant at half of its life, so that a catalog which is down for a while does not stop a rewrite. */
  async #freshGrant(table: TableAccess, path: string): Promise<Properties> {
    const [, grant] = grantFor(table.delegation.access, path)
    const expiresMs = Number(grant['s3.session-token-expires-at-ms']) || table.learnedMs + DEFAULT_LIFE_MS
    if (this.#clock.now() < (table.learnedMs + expiresMs) / 2) return grant
    return this.#renew(table, path).catch((error) => {
      if (this.#clock.now() >= expiresMs) throw error
      table.learnedMs = this.#clock.now()
      return grant
    })
  }

  async #renew(table: TableAccess, path: string): Promise<Properties> {
    table.renewal ??= table.delegation
      .renewed(grantFor(table.delegation.access, path)[1])
      .then((delegation) => this.learn(table.name, delegation, { glanced: true }))
      .finally(() => {
        table.renewal = undefined
      })
    await table.renewal
    return grantFor(table.delegation.access, path)[1]
  }
}
