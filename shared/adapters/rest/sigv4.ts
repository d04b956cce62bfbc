import { type BinaryLike, createHash, createHmac } from 'node:crypto'
import { defaultProvider } from '@aws-sdk/credential-provider-node'
import { SignatureV4 } from '@smithy/signature-v4'
import { FirnError, UsageError } from '../../base/errors.ts'
import { explainFailure } from '../aws/failures.ts'
import type { HttpRequest } from './http.ts'
import { regionInHost } from './options.ts'

export type Signer = (request: HttpRequest) => Promise<HttpRequest>

/** Node's own hashes, in the shape that the signer wants. */
class Sha256 {
  readonly #hash: ReturnType<typeof createHash | typeof createHmac>

  constructor(key?: unknown) {
    this.#hash = key === undefined ? createHash('sha256') : createHmac('sha256', key as BinaryLike)
  }

  update(data: unknown): void {
    this.#hash.update(data as BinaryLike)
  }

  async digest(): Promise<Uint8Array> {
    return this.#hash.digest()
  }
}

export function createSigner(service: string, uri: string, givenRegion: string | undefined): Signer {
  const region = regionInHost(uri) ?? givenRegion ?? process.env.AWS_REGION
  if (!region) throw new UsageError('SigV4 needs a region; set AWS_REGION')
  const signer = new SignatureV4({ service, region, credentials: defaultProvider(), sha256: Sha256 })

  return async (request) => {
    const { method, url, body } = request
    // The signature takes the token's place, so the token moves to where Iceberg's Java client puts it.
    const { authorization, ...headers } = request.headers
    if (authorization) headers['original-authorization'] = authorization
    const signed = await signer
      .sign({
        method,
        protocol: url.protocol,
        hostname: url.hostname,
        path: url.pathname,
        query: Object.fromEntries(url.searchParams),
        headers: { ...headers, host: url.host },
        body,
      })
      .catch((cause) => {
        throw new FirnError(`cannot sign for ${url.origin}: ${explainFailure(cause, service, 'signing')}`, { cause })
      })
    return { ...request, headers: signed.headers }
  }
}
