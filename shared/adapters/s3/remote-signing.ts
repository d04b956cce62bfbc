// Has a service that holds the keys sign each request, in the place of the SDK's signer.
import { FirnError } from '../../base/errors.ts'
import { encodeStrictly, type WireRequest } from './get-route.ts'

/** What the service is shown of a request. */
export interface UnsignedRequest {
  region: string
  method: string
  uri: string
  headers: Record<string, string[]>
  /** Only of a batch delete, whose keys are not in its URI. */
  body?: string
}

export interface Signature {
  uri: string
  headers: Record<string, string[]>
  /** Whether the service lets it serve for the same request again. */
  isReusable: boolean
}

export type RemoteSigner = (request: UnsignedRequest) => Promise<Signature>

/** A request got no signature, so it was not sent. */
export class SigningError extends FirnError {
  override name = 'SigningError'
  /** Whether the service turned down this request, and may still sign others. */
  readonly isRefusal: boolean

  constructor(message: string, isRefusal: boolean) {
    super(message)
    this.isRefusal = isRefusal
  }
}

export const isRefusedBySigner = (error: unknown): boolean => error instanceof SigningError && error.isRefusal

/** As long as Iceberg's Java client keeps one. */
const REUSE_MS = 30_000
const MAX_KEPT = 256
/** `Range` is not among them, so that one signature serves for every part of a file. */
const SIGNED_HEADERS = /^(x-amz-|content-(md5|type)$|if-)/
/** It splits a URI without parsing its path, which would drop a key's `..` segments. */
const ORIGIN_AND_REST = /^(https?:\/\/[^/?#]+)(.*)$/is

function unsignedOf(request: WireRequest, region: string): UnsignedRequest {
  const { method, protocol, hostname, port, path, query = {}, headers, body } = request
  const pairs = Object.entries(query)
    // The SDK's own label for the operation, which no other Iceberg client sends.
    .filter(([name]) => name !== 'x-id')
    .map(([name, value]) => encodeStrictly(name) + (value === '' ? '' : `=${encodeStrictly(value)}`))
  const signed = Object.entries(headers).filter(([name]) => SIGNED_HEADERS.test(name))
  return {
    region,
    method,
    uri: `${protocol}//${hostname}${port ? `:${port}` : ''}${path}${pairs.length > 0 ? '?' : ''}${pairs.join('&')}`,
    headers: Object.fromEntries(signed.map(([name, value]) => [name, [value]])),
    body: method === 'POST' && 'delete' in query ? String(body) : undefined,
  }
}

function withSignature(request: WireRequest, signature: Signature): WireRequest {
  const [, origin = '', rest] = ORIGIN_AND_REST.exec(signature.uri) ?? []
  if (!URL.canParse(origin)) throw new SigningError("the catalog's signer answered with no http(s) URI", false)
  const { protocol, hostname, port, host } = new URL(origin)
  const headers: Record<string, string> = { ...request.headers, host }
  for (const [name, values] of Object.entries(signature.headers))
    headers[name.toLowerCase()] = [values].flat().join(',')
  // It is meant for the signer's client. S3 would store it with the file.
  delete headers['cache-control']
  const path = rest.startsWith('/') ? rest : `/${rest}`
  return { ...request, protocol, hostname, port: Number(port) || undefined, path, query: {}, headers }
}

/** Returns a signer for the SDK, which calls it for each attempt at a request. */
export function signingRemotely(signer: RemoteSigner) {
  const kept = new Map<string, { signature: Signature; untilMs: number }>()

  async function signatureFor(request: UnsignedRequest): Promise<Signature> {
    if (request.method !== 'GET') return signer(request)
    const key = JSON.stringify(request)
    const askedMs = Date.now()
    const known = kept.get(key)
    if (known && askedMs < known.untilMs) return known.signature
    const signature = await signer(request)
    if (kept.size >= MAX_KEPT) kept.clear()
    if (signature.isReusable) kept.set(key, { signature, untilMs: askedMs + REUSE_MS })
    return signature
  }

  return {
    async sign<Request>(given: Request, options?: { signingRegion?: string }): Promise<Request> {
      const { headers: all, ...rest } = given as WireRequest
      const headers = Object.entries(all).map(([name, value]) => [name.toLowerCase(), value])
      // S3 wants every x-amz header signed, and this one is not worth the signer's trouble.
      const request = { ...rest, headers: Object.fromEntries(headers.filter(([name]) => name !== 'x-amz-user-agent')) }
      const signature = await signatureFor(unsignedOf(request, options?.signingRegion ?? 'us-east-1'))
      return withSignature(request, signature) as Request
    },
  }
}
