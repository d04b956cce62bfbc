// What firn asks a REST catalog for when it loads a table: keys, a signer, or neither.
import type { RestSettings } from './options.ts'
import type { Routes } from './rest-client.ts'
import { credentialsIn, type LoadResult, storageAccessIn } from './storage-access.ts'

/** The headers of one way to ask. */
export type Ask = Record<string, string>

const DELEGATION = 'x-iceberg-access-delegation'
const KEYS = 'vended-credentials'
const KEYS_OR_SIGNER = `${KEYS},remote-signing`
/** Glue's word for neither. It takes a request with no header as one for keys. */
const NONE = 'none'

export class AccessRequests {
  readonly #settings: RestSettings
  readonly #routes: () => Promise<Routes>
  /** The user's own header, which replaces firn's. */
  readonly #own: string | undefined
  readonly #notUnderstood = new Set<string | undefined>()

  constructor(settings: RestSettings, routes: () => Promise<Routes>) {
    this.#settings = settings
    this.#routes = routes
    this.#own = Object.entries(settings.headers ?? {}).find(([name]) => name.toLowerCase() === DELEGATION)?.[1]
  }

  /** Returns the ways to ask that are still worth a try, best first. */
  async toTry({ wantsAccess }: { wantsAccess: boolean }): Promise<Ask[]> {
    const values = this.#own === undefined ? await this.#values(wantsAccess) : [this.#own]
    return values
      .filter((value) => value === undefined || !this.#notUnderstood.has(value))
      .map((value): Ask => (value === undefined ? {} : { [DELEGATION]: value }))
  }

  /** Records that the server did not understand one way, where it did the next. */
  giveUp(ask: Ask): void {
    this.#notUnderstood.add(ask[DELEGATION])
  }

  /** Tells whether a reply's schema may be only a part. Lake Formation gives keys only to one who may see it all. */
  async mayHideColumns(result: LoadResult): Promise<boolean> {
    if (this.#own?.trim().toLowerCase() !== NONE && !(await this.#isGlue())) return false
    return ![...storageAccessIn(result, {}).grants.values()].some(credentialsIn)
  }

  async #values(wantsAccess: boolean): Promise<(string | undefined)[]> {
    const isGlue = await this.#isGlue()
    if (wantsAccess) return isGlue ? [KEYS] : [KEYS_OR_SIGNER, KEYS]
    return isGlue && this.#settings.vendedCredentials === false ? [NONE, undefined] : [undefined]
  }

  async #isGlue(): Promise<boolean> {
    return [this.#settings.sigv4, (await this.#routes()).properties['rest.signing-name']].includes('glue')
  }
}
