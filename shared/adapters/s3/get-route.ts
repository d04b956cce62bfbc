// Where a bucket's GETs go and how they are signed, as learnt from one that the SDK made.
import type { Readable } from 'node:stream'
import type { S3Credentials } from './endpoint.ts'
import { EMPTY_BODY_HASH, GetSigner } from './get-signer.ts'

/** A request as the SDK hands it to its HTTP handler. */
export interface WireRequest {
  method: string
  protocol: string
  hostname: string
  port?: number
  path: string
  query?: Record<string, string>
  headers: Record<string, string>
  body?: Uint8Array
}

export interface WireReply {
  response: { statusCode: number; headers: Record<string, string | undefined>; body: Readable }
}

export type Route = (key: string, range: string | undefined, credentials: S3Credentials, nowMs: number) => WireRequest

const QUERY = 'x-id=GetObject'
const AUTHORIZATION = /^AWS4-HMAC-SHA256 Credential=.*\/([^/]+)\/s3\/aws4_request, SignedHeaders=([^,]+),/
const ODD_SEGMENT = /(^|\/)\.{0,2}(\/|$)/

/** Tells whether a key has no empty, `.` or `..` segment. Other keys are left to the SDK. */
export function isPlainKey(key: string): boolean {
  return !ODD_SEGMENT.test(key)
}

/** Percent-encodes as Signature Version 4 does. */
export function encodeStrictly(text: string): string {
  const percent = (character: string): string => `%${character.charCodeAt(0).toString(16).toUpperCase()}`
  return encodeURIComponent(text).replace(/[!'()*]/g, percent)
}

const encodeKey = (key: string): string => encodeStrictly(key).replaceAll('%2F', '/')

/**
 * Derives a route from `sent`, if firn can reproduce its path and signature exactly. That rules out directory buckets,
 * multi-region access points and whatever else is addressed or signed in another way.
 */
export function routeOf(sent: WireRequest, key: string, credentials: S3Credentials): Route | undefined {
  const { protocol, hostname, port, headers: sentHeaders } = sent
  const [, region, names] = AUTHORIZATION.exec(sentHeaders.authorization ?? '') ?? []
  const encoded = encodeKey(key)
  if (region === undefined || !sent.path.endsWith(`/${encoded}`)) return undefined
  const signer = new GetSigner(region)
  const signed = Object.fromEntries(names.split(';').map((name) => [name, sentHeaders[name]]))
  const own = signer.authorization({ path: sent.path, query: QUERY, headers: signed }, credentials)
  if (own !== sentHeaders.authorization) return undefined

  const prefix = sent.path.slice(0, -encoded.length)
  return (wanted, range, current, nowMs) => {
    const path = prefix + encodeKey(wanted)
    const headers: Record<string, string> = {
      host: sentHeaders.host,
      'x-amz-content-sha256': EMPTY_BODY_HASH,
      'x-amz-date': new Date(nowMs).toISOString().replace(/[-:]|\.\d+/g, ''),
    }
    if (range !== undefined) headers.range = range
    if (current.sessionToken) headers['x-amz-security-token'] = current.sessionToken
    headers.authorization = signer.authorization({ path, query: QUERY, headers }, current)
    headers['user-agent'] = sentHeaders['user-agent']
    return { method: 'GET', protocol, hostname, port, path: `${path}?${QUERY}`, headers }
  }
}
