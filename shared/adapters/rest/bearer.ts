import type { Clock } from '../../base/clock.ts'
import { FirnError } from '../../base/errors.ts'
import { complaintIn, type HttpRequest, jsonIn, type Reply } from './http.ts'
import type { RestSettings, SecretSource } from './options.ts'

export interface Token {
  /** Undefined where firn was given no secret. */
  value: string | undefined
  /** What an error message must not quote. */
  secrets: (string | undefined)[]
  renewAtMs: number
}

/** The part of its life after which a token is replaced. */
const RENEW_AFTER = 0.8

/** Supplies a catalog's bearer token: the given one, or one from OAuth2 client credentials, which it renews. */
export class Bearer {
  readonly #settings: RestSettings
  readonly #source: SecretSource
  readonly #clock: Clock
  readonly #send: (request: HttpRequest) => Promise<Reply>
  #token: Token | undefined
  #renewal: Promise<Token> | undefined

  constructor(
    settings: RestSettings,
    source: SecretSource,
    clock: Clock,
    send: (request: HttpRequest) => Promise<Reply>,
  ) {
    this.#settings = settings
    this.#source = source
    this.#clock = clock
    this.#send = send
  }

  /** Returns a current token. It is never `refused` itself, though a new token may have the same value. */
  async token(refused?: Token): Promise<Token> {
    if (this.#token && this.#token !== refused && this.#clock.now() < this.#token.renewAtMs) return this.#token
    this.#renewal ??= this.#obtain().finally(() => {
      this.#renewal = undefined
    })
    this.#token = await this.#renewal
    return this.#token
  }

  async #obtain(): Promise<Token> {
    const { token, credential } = await this.#source.read()
    if (!credential) return { value: token, secrets: [token], renewAtMs: Number.POSITIVE_INFINITY }

    const {
      uri,
      oauth2ServerUri = `${uri.replace(/\/+$/, '')}/v1/oauth/tokens`,
      oauth2Scope = 'catalog',
    } = this.#settings
    const colon = credential.indexOf(':')
    const secret = credential.slice(colon + 1)
    const form = new URLSearchParams({ grant_type: 'client_credentials', client_secret: secret, scope: oauth2Scope })
    if (colon >= 0) form.set('client_id', credential.slice(0, colon))
    const askedMs = this.#clock.now()
    const headers = { ...this.#settings.headers, 'content-type': 'application/x-www-form-urlencoded' }
    const reply = await this.#send({ method: 'POST', url: new URL(oauth2ServerUri), headers, body: String(form) })

    const { access_token: value, expires_in: seconds } =
      jsonIn<{ access_token: string; expires_in: number }>(reply) ?? {}
    if (reply.status === 200 && value) {
      const lifeMs = Number(seconds) * 1000 || Number.POSITIVE_INFINITY
      return { value, secrets: [value, secret], renewAtMs: askedMs + lifeMs * RENEW_AFTER }
    }
    const advice = [400, 401, 403].includes(reply.status)
      ? `check ${this.#source.description}, and the OAuth2 scope (${oauth2Scope})`
      : 'check the OAuth2 server URI'
    throw new FirnError(`${oauth2ServerUri} gave no token (${complaintIn(reply, [secret])}); ${advice}`)
  }
}
