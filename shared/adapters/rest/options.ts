/** At most one of `token` and `credential` is set. */
export interface RestSecret {
  /** A bearer token. */
  token?: string
  /** OAuth2 client credentials, as `id:secret`. */
  credential?: string
}

/** The settings of a REST catalog. None of them is secret. */
export interface RestSettings {
  uri: string
  /** The catalog's own name for the warehouse. */
  warehouse?: string
  /** Default: the catalog's `v1/oauth/tokens`. */
  oauth2ServerUri?: string
  /** Default: `catalog`. */
  oauth2Scope?: string
  /** The AWS service to sign requests for, such as `glue`, `s3tables` or `execute-api`. */
  sigv4?: string
  headers?: Record<string, string>
  /** Whether to reach each table's files as the catalog says, with its keys or its signer. Default: true. */
  vendedCredentials?: boolean
  /** The URL of a signer that may be given the catalog's credentials, though it is at another origin. */
  trustedSigner?: string
  region?: string
}

export interface SecretSource {
  /** Where a person changes it, for error messages. */
  description: string
  /** Reads the secret. It is called again after the server has refused it, as it may have been rotated. */
  read(): Promise<RestSecret>
}

/** Says what is wrong with a URL, if anything. It never quotes the text, which may hold a password. */
export function urlProblem(text: string): string | undefined {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return 'is not an http:// or https:// URL'
  const { username, password, search } = new URL(text)
  return username || password || search ? 'must have no user, password or query in it' : undefined
}

/** Returns the region that the host of one of AWS's endpoints names. */
export function regionInHost(url: string): string | undefined {
  return /^\w+:\/\/[^/]*?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)/.exec(
    url.toLowerCase(),
  )?.[1]
}
