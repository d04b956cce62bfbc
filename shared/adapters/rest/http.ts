import { FirnError, messageOf } from '../../base/errors.ts'

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE'
  url: URL
  headers: Record<string, string>
  body?: string
}

export interface Reply {
  status: number
  text: string
  retryAfterMs: number | undefined
  cacheControl: string | null
}

/** No reply came. */
export class TransportError extends FirnError {
  override name = 'TransportError'
  /** False where the request certainly never left. */
  readonly mayHaveArrived: boolean

  constructor(message: string, mayHaveArrived: boolean) {
    super(message)
    this.mayHaveArrived = mayHaveArrived
  }
}

const TIMEOUT_MS = 60_000
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|bad port)$/
const UNTRUSTED = /CERT|^ERR_TLS|^UNABLE_TO_VERIFY/

/** Sends one request, and throws only `TransportError`. It follows no redirect, which could leak the credentials. */
export async function exchange({ method, url, headers, body }: HttpRequest): Promise<Reply> {
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS)
    const response = await fetch(url, { method, headers, body, signal, redirect: 'manual' })
    const retryAfterMs = Number(response.headers.get('retry-after')) * 1000 || undefined
    const cacheControl = response.headers.get('cache-control')
    return { status: response.status, text: await response.text(), retryAfterMs, cacheControl }
  } catch (error) {
    const { name, cause } = error as { name?: string; cause?: { code?: string } }
    // An error with no cause is about the request itself, and may quote a secret header.
    if (name !== 'TimeoutError' && !cause) {
      throw new TransportError(`cannot call ${url.origin}: a header or token has a character that HTTP forbids`, false)
    }
    const code = cause ? (cause.code ?? messageOf(cause)) : 'timed out'
    const advice = UNTRUSTED.test(code)
      ? 'name its certificate authority in NODE_EXTRA_CA_CERTS'
      : 'check the URL and the network'
    const neverLeft = NO_CONNECTION.test(code) || UNTRUSTED.test(code)
    throw new TransportError(`cannot reach ${url.origin} (${code}); ${advice}`, !neverLeft)
  }
}

/** Parses a reply, or returns undefined unless it is a JSON object. Large integers are rounded. */
export function jsonIn<T extends object>({ text }: Reply): Partial<T> | undefined {
  try {
    const value: unknown = JSON.parse(text)
    return typeof value === 'object' && value !== null ? value : undefined
  } catch {
    return undefined
  }
}

interface ErrorBody {
  error: string | { type?: string; message?: string }
  error_description: string
  message: string
}

/** Returns the server's error, in Iceberg's, OAuth's or AWS's form, as one short line with secrets masked. */
export function complaintIn(reply: Reply, secrets: (string | undefined)[]): string {
  const { error, error_description: description, message } = jsonIn<ErrorBody>(reply) ?? {}
  const parts = typeof error === 'object' ? [error?.type, error?.message] : [error, description ?? message]
  const words = secrets.reduce<string>(
    (text, secret) => (secret ? text.replaceAll(secret, '***') : text),
    parts.filter(Boolean).join(': '),
  )
  return `${reply.status} ${words.replace(/\s+/g, ' ').slice(0, 300)}`.trim()
}

/** Tells whether an error is the catalog's own. A proxy or gateway has other bodies, and knows nothing of tables. */
export function isCatalogError(reply: Reply): boolean {
  const error = jsonIn<{ error: { type?: unknown; code?: unknown } }>(reply)?.error
  return typeof error?.type === 'string' && error.code !== undefined
}

/** Tells whether the server has no such call. 406 is Iceberg's own status for that. AWS's front door can say it with 200. */
export function isUnknownCall(reply: Reply): boolean {
  if (/^.{0,100}UnknownOperationException/s.test(reply.text)) return true
  return [405, 406, 501].includes(reply.status) || (reply.status === 404 && !isCatalogError(reply))
}
