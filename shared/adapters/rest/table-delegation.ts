// The calls by which a catalog lends its access to one table's files: it signs requests, or renews keys.
import { FirnError, messageOf } from '../../base/errors.ts'
import { type Signature, SigningError, type UnsignedRequest } from '../s3/remote-signing.ts'
import { jsonIn } from './http.ts'
import { type Answer, type Call, type RestClient, type Routes, UNAUTHENTICATED } from './rest-client.ts'
import {
  addressOf,
  credentialsIn,
  type LoadResult,
  merged,
  type Properties,
  refreshEndpointIn,
  type StorageAccess,
  storageAccessIn,
} from './storage-access.ts'

/** The signer's path before each table had its own. */
const SHARED_SIGNER = 'v1/aws/s3/sign'
/** How servers say that they have no such path. */
const NO_SUCH_PATH = [400, 404, 405, 406, 501]
/** How signers turn down a request that they do not allow, or do not understand. */
const REFUSED = [400, 403, 406, 501]
/** A shorter header is a realm or a flag, and masking it would garble a message. */
const SHORTEST_SECRET = 6

export interface LoadedTable {
  /** The table's path in the catalog, after the prefix. */
  path: string
  result: LoadResult
}

/** What one load of a table has granted. */
export class TableDelegation {
  readonly access: StorageAccess
  readonly #client: RestClient
  readonly #routes: Routes
  readonly #table: LoadedTable
  readonly #reload: () => Promise<TableDelegation>
  /** Of the addresses that a signer may have, the one that has answered. */
  #signerFound: string | undefined

  constructor(client: RestClient, routes: Routes, table: LoadedTable, reload: () => Promise<TableDelegation>) {
    this.access = storageAccessIn(table.result, routes.properties)
    this.#client = client
    this.#routes = routes
    this.#table = table
    this.#reload = reload
  }

  /** Gets new keys from the endpoint that `grant` names. Without one, or if it gives none, it loads the table again. */
  async renewed(grant: Properties): Promise<TableDelegation> {
    const endpoint = refreshEndpointIn(grant)
    const address = endpoint && addressOf(this.#routes.uri, endpoint)
    const answer = address ? await this.#call(address, grant, {}).catch(() => undefined) : undefined
    const offered = answer?.status === 200 ? jsonIn<LoadResult>(answer)?.['storage-credentials'] : undefined
    const fresh = Array.isArray(offered) ? offered.filter(({ config }) => credentialsIn(config ?? {})) : []
    if (fresh.length === 0) return this.#reload()
    const { path, result } = this.#table
    const earlier = new Map(result['storage-credentials']?.map(({ prefix, config }) => [prefix, config]))
    const renewed: LoadResult = {
      ...result,
      // Java takes a single set of keys for all of the table's files.
      config: merged(result.config, fresh.length === 1 ? fresh[0].config : {}),
      'storage-credentials': fresh.map(({ prefix, config }) => ({
        prefix,
        config: merged(earlier.get(prefix), config),
      })),
    }
    return new TableDelegation(this.#client, this.#routes, { path, result: renewed }, this.#reload)
  }

  /** Has the signer that `grant` names sign a request. Throws only `SigningError`. */
  async sign(grant: Properties, request: UnsignedRequest): Promise<Signature> {
    const { properties, headers: lists } = this.#table.result['remote-signing-config'] ?? {}
    const headers = Object.entries(lists ?? {}).map(([name, values]) => [
      name.toLowerCase(),
      [values].flat().join(', '),
    ])
    // `provider` is left out. It defaults to S3, and an older signer does not know it.
    const body = JSON.stringify({ ...request, properties: properties ?? {} })
    const call = { body, headers: Object.fromEntries(headers), isHarmless: true }
    let failure: SigningError | undefined
    for (const address of this.#signersIn(grant)) {
      const answer = await this.#call(address, grant, call).catch((error) => {
        throw new SigningError(`the catalog's signer was not asked: ${messageOf(error)}`, false)
      })
      const { uri, headers: signed } = jsonIn<Signature>(answer) ?? {}
      if (answer.status === 200 && typeof uri === 'string' && signed) {
        this.#signerFound = address
        return { uri, headers: signed, isReusable: /\bprivate\b/.test(answer.cacheControl ?? '') }
      }
      const next = await this.#signingError(address, answer)
      if (!NO_SUCH_PATH.includes(answer.status)) throw next
      if (!failure?.isRefusal) failure = next
    }
    throw failure
  }

  #signersIn(grant: Properties): string[] {
    const { uri, prefix } = this.#routes
    const own = ['v1', prefix, this.#table.path, 'sign'].filter(Boolean).join('/')
    // A catalog that names no path means the default of the Iceberg version that it was written for.
    const defaults = grant['s3.signer.uri'] ? [SHARED_SIGNER, own] : [own, SHARED_SIGNER]
    const endpoints = grant['signer.endpoint'] ? [grant['signer.endpoint']] : defaults
    const addresses = endpoints.map((endpoint) => addressOf(grant['signer.uri'] || uri, endpoint))
    return this.#signerFound && addresses.includes(this.#signerFound) ? [this.#signerFound] : addresses
  }

  /** It names only the signer's origin, since its path can be a secret. */
  async #signingError(address: string, answer: Answer): Promise<SigningError> {
    const { origin } = new URL(address)
    const said = `the catalog's signer at ${origin}`
    if (answer.status === 200) return new SigningError(`${said} answered with no signature`, false)
    const isUnknown = UNAUTHENTICATED.includes(answer.status)
    if (
      (isUnknown || answer.status === 403) &&
      !this.#table.result.config?.token &&
      !(await this.#client.trusts(origin))
    ) {
      const advice = `firn gives the catalog's credentials to another address only with --trusted-signer ${origin}`
      return new SigningError(`${said} does not know firn (${answer.complaint()}); ${advice}`, false)
    }
    if (isUnknown) return new SigningError(`${said} does not accept the credentials (${answer.complaint()})`, false)
    if (!REFUSED.includes(answer.status)) return new SigningError(`${said} failed (${answer.complaint()})`, false)
    const advice = 'allow that in the catalog, or use your own keys with --no-vended-credentials'
    return new SigningError(`${said} refuses the request (${answer.complaint()}); ${advice}`, true)
  }

  async #call(address: string, grant: Properties, call: Call): Promise<Answer> {
    if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) throw new FirnError('its address is not a URL')
    const named = Object.entries(grant).flatMap(([key, value]) =>
      key.startsWith('header.') ? [[key.slice('header.'.length).toLowerCase(), value]] : [],
    )
    const headers = { ...Object.fromEntries(named), ...call.headers }
    const secrets = Object.values<string>(headers).filter((value) => value.length >= SHORTEST_SECRET)
    return this.#client.callAt(address, { ...call, headers, secrets }, this.#table.result.config?.token)
  }
}
