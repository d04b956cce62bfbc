// The SDK's middleware takes more CPU time for a GET than merging a tiny file does. So once a GET has shown the way
// to a bucket, the next go straight to the client's HTTP handler, with its sockets, timeouts and credentials.
import type { Readable } from 'node:stream'
import { GetObjectCommand, type S3Client } from '@aws-sdk/client-s3'
import type { S3Address } from './client.ts'
import { isPlainKey, type Route, routeOf, type WireReply, type WireRequest } from './get-route.ts'
import { LARGE_BODY_BYTES, transferThread } from './transfer-thread.ts'

export interface Download {
  body: Readable
  length: number | undefined
  isPartial: boolean
  /** S3 gives none for Standard. */
  storageClass: string | undefined
}

export interface Wanted {
  range?: string
  /** About how many bytes will come, if that is known. */
  expectedBytes?: number
}

/** How many GETs go through the SDK after a failure. They refill its retry quota and steer its rate limit. */
const GETS_AFTER_TROUBLE = 500
/** An absent file, and a range past the end. */
const ORDINARY_REFUSALS = [404, 416]

function send<T>(
  request: WireRequest,
  { expectedBytes = 0 }: Wanted,
  sendHere: () => Promise<T>,
): Promise<WireReply | T> {
  return expectedBytes < LARGE_BODY_BYTES ? sendHere() : transferThread.send(request, sendHere)
}

export class ObjectGetter {
  readonly #client: S3Client
  /** By bucket. */
  readonly #routes = new Map<string, Route>()
  #leftToSdk = 0

  /** With `isSignedRemotely` there are no keys to sign with, so every GET is the SDK's. */
  constructor(client: S3Client, { isSignedRemotely = false } = {}) {
    this.#client = client
    if (isSignedRemotely) this.#leftToSdk = Number.POSITIVE_INFINITY
  }

  async get(address: S3Address, wanted: Wanted): Promise<Download> {
    const route = isPlainKey(address.Key) ? this.#routes.get(address.Bucket) : undefined
    if (!route || this.#leftToSdk > 0) return this.#bySdk(address, wanted)
    const { config } = this.#client
    const request = route(address.Key, wanted.range, await config.credentials(), Date.now() + config.systemClockOffset)
    const attempt = send<WireReply>(request, wanted, () => config.requestHandler.handle(request, {}))
    const response = (await attempt.catch(() => undefined))?.response
    if (response?.statusCode === 200 || response?.statusCode === 206) {
      const length = response.headers['content-length']
      const storageClass = response.headers['x-amz-storage-class']
      const isPartial = response.statusCode === 206
      return { body: response.body, length: length === undefined ? undefined : Number(length), isPartial, storageClass }
    }
    if (!ORDINARY_REFUSALS.includes(response?.statusCode ?? 0)) {
      this.#routes.delete(address.Bucket)
      this.#leftToSdk = GETS_AFTER_TROUBLE
    }
    return this.#bySdk(address, wanted, attempt)
  }

  /** Gets through the SDK. It takes `failed` for its first attempt, so it retries, redirects and fails as usual. */
  async #bySdk(address: S3Address, wanted: Wanted, failed?: Promise<WireReply>): Promise<Download> {
    const command = new GetObjectCommand({ ...address, Range: wanted.range })
    let sent: WireRequest | undefined
    command.middlewareStack.add(
      (next) => (args) => {
        const first = sent ? undefined : failed
        sent = args.request as WireRequest
        return (first ?? send(sent, wanted, () => next(args))) as ReturnType<typeof next>
      },
      { step: 'deserialize', priority: 'low' },
    )
    const { Body, ContentLength, StorageClass: storageClass, $metadata } = await this.#client.send(command)
    this.#leftToSdk = Math.max(0, this.#leftToSdk - 1)
    if (sent && this.#leftToSdk === 0 && !this.#routes.has(address.Bucket) && isPlainKey(address.Key))
      await this.#learn(address, sent)
    return { body: Body as Readable, length: ContentLength, isPartial: $metadata.httpStatusCode === 206, storageClass }
  }

  async #learn({ Bucket, Key }: S3Address, sent: WireRequest): Promise<void> {
    const credentials = await this.#client.config.credentials().catch(() => undefined)
    const route = credentials && routeOf(sent, Key, credentials)
    if (route) this.#routes.set(Bucket, route)
  }
}
