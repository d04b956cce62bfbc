import { FirnError, UnsupportedError } from '../../base/errors.ts'
import type { Ports } from '../../base/ports.ts'
import { backoffMs } from '../../base/retry.ts'
import { VERSION } from '../../base/version.ts'
import { lakeFormationRemedy } from '../aws/failures.ts'
import { DeniedError } from '../listing.ts'
import { Bearer, type Token } from './bearer.ts'
import { complaintIn, exchange, type HttpRequest, jsonIn, type Reply, TransportError } from './http.ts'
import { type RestSettings, type SecretSource, urlProblem } from './options.ts'
import type { Signer } from './sigv4.ts'
import { merged, type Properties } from './storage-access.ts'

export interface Call {
  query?: Record<string, string | undefined>
  headers?: Record<string, string>
  /** With a body the call is a POST, which is repeated only where it certainly had no effect. */
  body?: string
  /** For a call that is neither a GET nor a POST. It is repeated like a GET. */
  method?: 'DELETE'
  /** The POST changes nothing, so it can be repeated like a GET. */
  isHarmless?: boolean
  /** What an error message must not quote, besides the token. */
  secrets?: string[]
}

export interface Answer extends Reply {
  /** Returns the status and the server's words, for an error message. */
  complaint(): string
}

/** What the config endpoint says. */
export interface Routes {
  /** Where the catalog wants to be called, without `/v1`. */
  uri: string
  prefix: string
  /** Between the levels of a namespace. */
  separator: string
  /** The catalog's defaults, then the user's settings, then the catalog's overrides. */
  properties: Properties
}

const ATTEMPTS = 6
const BACKOFF = { minWaitMs: 100, maxWaitMs: 3000 }
const LONGEST_RETRY_AFTER_MS = 20_000
/** 419 is Iceberg's own, for a token that has expired. */
export const UNAUTHENTICATED = [401, 419]
const ADDRESSES = ['uri', 'signer.uri', 'signer.endpoint', 'client.refresh-credentials-endpoint']
const TRANSIENT = [408, 500, 502, 503, 504]
/** AWS documents the limit and not the words. S3 Tables says "The Iceberg table metadata is too large". */
const METADATA_TOO_LARGE = /^4\d\d (?=.*metadata)(?=.*(too large|size.*(exceed|limit)|exceed.*(size|limit)))/i
const SHORTEN_IN_GLUE =
  "Glue's REST endpoint takes no more than 20 MB of metadata, so shorten the history by running firn expire with --catalog glue, which has no such limit"

const withoutSlashes = (text: string): string => text.replace(/^\/+|\/+$/g, '')

/** Calls one REST catalog: finds its routes, authenticates, and retries what is safe to retry. */
export class RestClient {
  readonly #settings: RestSettings
  readonly #secret: SecretSource
  readonly #ports: Pick<Ports, 'clock' | 'random'>
  readonly #bearer: Bearer
  #signer: Promise<Signer> | undefined
  #routes: Promise<Routes> | undefined

  constructor(settings: RestSettings, secret: SecretSource, ports: Pick<Ports, 'clock' | 'random'>) {
    this.#settings = settings
    this.#secret = secret
    this.#ports = ports
    this.#bearer = new Bearer(settings, secret, ports.clock, (request) => this.#repeat(true, () => exchange(request)))
  }

  routes(): Promise<Routes> {
    this.#routes ??= this.#readConfig().catch((error) => {
      this.#routes = undefined
      throw error
    })
    return this.#routes
  }

  /** Calls `path`, which follows the prefix. No status makes it throw. */
  async call(path: string, call: Call = {}): Promise<Answer> {
    const { uri, prefix } = await this.routes()
    return this.#authenticated([uri, 'v1', prefix, path].filter(Boolean).join('/'), call)
  }

  /**
   * Calls an address that a table's settings name, with the table's `token` if it has one. Those settings may be
   * up to the table's owner, so the catalog's credentials and the user's headers go only to a trusted origin.
   */
  async callAt(address: string, call: Call, token: string | undefined): Promise<Answer> {
    const isTrusted = await this.trusts(address)
    if (isTrusted && !token) return this.#authenticated(address, call)
    return this.#send(address, call, { value: token, secrets: [token] }, isTrusted)
  }

  /** Tells whether the user or the catalog's own configuration has named the address's origin. */
  async trusts(address: string): Promise<boolean> {
    const { properties } = await this.routes()
    const named = [this.#settings.uri, this.#settings.trustedSigner, ...ADDRESSES.map((name) => properties[name])]
    const { origin } = new URL(address)
    return named.some((url) => url !== undefined && URL.canParse(url) && new URL(url).origin === origin)
  }

  /** Turns a failed call into an error. `doing` completes "firn may not ...", and `rights` are what that takes. */
  failure(answer: Answer, doing: string, rights = 'that'): FirnError {
    const { uri, sigv4 } = this.#settings
    const said = answer.complaint()
    const identity = sigv4
      ? `the AWS credentials, and that SigV4 is for the right service (${sigv4})`
      : this.#secret.description
    if (UNAUTHENTICATED.includes(answer.status)) {
      return new FirnError(`the catalog at ${uri} does not accept the credentials (${said}); check ${identity}`)
    }
    if (answer.status === 403) {
      const remedy = lakeFormationRemedy(said) ?? `grant ${rights}, or check ${identity}`
      return new DeniedError(`the catalog at ${uri} does not let firn ${doing} (${said}); ${remedy}`)
    }
    if (METADATA_TOO_LARGE.test(said)) {
      const remedy = sigv4 === 'glue' ? SHORTEN_IN_GLUE : "expire snapshots with the catalog's own tools"
      return new UnsupportedError(`the catalog at ${uri} refuses to ${doing} (${said}); ${remedy}`)
    }
    if (answer.status === 429) return new FirnError(`the catalog at ${uri} keeps throttling requests; try again later`)
    return new FirnError(`the catalog at ${uri} failed to ${doing} (${said})`)
  }

  async #readConfig(): Promise<Routes> {
    const { uri, warehouse, region } = this.#settings
    const answer = await this.#authenticated(`${withoutSlashes(uri)}/v1/config`, { query: { warehouse } })
    const config = jsonIn<Record<'defaults' | 'overrides', Properties>>(answer)
    if (answer.status !== 200 || !(config?.defaults || config?.overrides)) {
      const error = this.failure(answer, 'read its configuration')
      if (answer.status > 404 || answer.status === 401 || answer.status === 403) throw error
      throw new FirnError(
        `${error.message}; check the URL, which ends before /v1, and the warehouse (${warehouse ?? 'not set'})`,
      )
    }
    const properties = merged(config.defaults, { uri }, region ? { 'client.region': region } : {}, config.overrides)
    const { uri: moved = uri, prefix = '', 'namespace-separator': separator = '%1F' } = properties
    const problem = urlProblem(moved)
    if (problem) throw new FirnError(`the catalog at ${uri} sends its clients to another address, which ${problem}`)
    return {
      uri: withoutSlashes(moved),
      prefix: withoutSlashes(prefix),
      separator: decodeURIComponent(separator),
      properties,
    }
  }

  async #authenticated(address: string, call: Call): Promise<Answer> {
    const token = await this.#token()
    const answer = await this.#send(address, call, token, true)
    const isRefused = token.value && UNAUTHENTICATED.includes(answer.status)
    return isRefused ? this.#send(address, call, await this.#token(token), true) : answer
  }

  async #send(address: string, call: Call, token: Omit<Token, 'renewAtMs'>, isTrusted: boolean): Promise<Answer> {
    const { query = {}, body, isHarmless = body === undefined, method = body === undefined ? 'GET' : 'POST' } = call
    const url = new URL(address)
    const pairs = Object.entries(query).flatMap(([key, value]) =>
      value === undefined ? [] : [`${key}=${encodeURIComponent(value)}`],
    )
    if (pairs.length > 0) url.search = pairs.join('&')
    const headers: HttpRequest['headers'] = { accept: 'application/json', 'user-agent': `firn/${VERSION}` }
    for (const [name, value] of Object.entries({ ...(isTrusted && this.#settings.headers), ...call.headers }))
      headers[name.toLowerCase()] = value
    if (body !== undefined) headers['content-type'] = 'application/json'
    if (token.value) headers.authorization = `Bearer ${token.value}`
    const request: HttpRequest = { method, url, headers, body }
    const reply = await this.#repeat(isHarmless, async () => exchange(isTrusted ? await this.#sign(request) : request))
    const secrets = [...token.secrets, ...(call.secrets ?? [])]
    // AWS answers a wrong signature with the whole request, session token and all.
    return { ...reply, complaint: () => complaintIn(reply, secrets).replace(/ The Canonical String.*/, '') }
  }

  /** Gets a token. It hides a `TransportError`, which says nothing about the call that needed the token. */
  #token(refused?: Token): Promise<Token> {
    return this.#bearer.token(refused).catch((error) => {
      throw error instanceof TransportError ? new FirnError(error.message) : error
    })
  }

  async #sign(request: HttpRequest): Promise<HttpRequest> {
    const { sigv4, uri, region } = this.#settings
    if (!sigv4) return request
    this.#signer ??= import('./sigv4.ts').then(({ createSigner }) => createSigner(sigv4, uri, region))
    return (await this.#signer)(request)
  }

  async #repeat(isHarmless: boolean, send: () => Promise<Reply>): Promise<Reply> {
    const { clock, random } = this.#ports
    for (let attempt = 1; ; attempt++) {
      let waitMs = backoffMs(BACKOFF, attempt - 1, random)
      try {
        const reply = await send()
        const mayPass = reply.status === 429 || (isHarmless && TRANSIENT.includes(reply.status))
        if (!mayPass || attempt === ATTEMPTS) return reply
        waitMs = Math.max(waitMs, Math.min(reply.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS))
      } catch (error) {
        const mayPass = error instanceof TransportError && (isHarmless || !error.mayHaveArrived)
        // Each of these may have taken a whole timeout.
        if (!mayPass || attempt >= ATTEMPTS / 2) throw error
      }
      await clock.sleep(waitMs)
    }
  }
}
