import { createHmac, createSecretKey, hash, type KeyObject } from 'node:crypto'
import type { S3Credentials } from './endpoint.ts'

export const EMPTY_BODY_HASH = hash('sha256', '')

export interface SignedParts {
  /** Both as they are sent, the query in the order of its names. */
  path: string
  query: string
  /** In lower case, with `x-amz-date` among them. */
  headers: Record<string, string>
}

/** Signs a GET from S3 in one region with Signature Version 4. The SDK's signer takes several times as long. */
export class GetSigner {
  readonly #region: string
  #derived: { scope: string; secret: string; key: KeyObject } | undefined

  constructor(region: string) {
    this.#region = region
  }

  authorization({ path, query, headers }: SignedParts, { accessKeyId, secretAccessKey }: S3Credentials): string {
    const time = headers['x-amz-date']
    const scope = `${time.slice(0, 8)}/${this.#region}/s3/aws4_request`
    const names = Object.keys(headers).sort()
    const lines = names.map((name) => `${name}:${headers[name]}\n`).join('')
    const request = `GET\n${path}\n${query}\n${lines}\n${names.join(';')}\n${EMPTY_BODY_HASH}`
    const signature = createHmac('sha256', this.#keyFor(scope, secretAccessKey))
      .update(`AWS4-HMAC-SHA256\n${time}\n${scope}\n${hash('sha256', request)}`)
      .digest('hex')
    return `AWS4-HMAC-SHA256 Credential=${accessKeyId}/${scope}, SignedHeaders=${names.join(';')}, Signature=${signature}`
  }

  #keyFor(scope: string, secret: string): KeyObject {
    if (this.#derived?.scope === scope && this.#derived.secret === secret) return this.#derived.key
    let key = Buffer.from(`AWS4${secret}`)
    for (const part of scope.split('/')) key = createHmac('sha256', key).update(part).digest()
    this.#derived = { scope, secret, key: createSecretKey(key) }
    return this.#derived.key
  }
}
