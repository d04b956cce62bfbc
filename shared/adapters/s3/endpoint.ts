import { isIP } from 'node:net'
import { UsageError } from '../../base/errors.ts'
import type { Connection } from '../aws/client-config.ts'
import type { EncryptionByFolder } from './encryption.ts'
import type { RemoteSigner } from './remote-signing.ts'

export interface S3Options extends Connection {
  pathStyle?: boolean
  /** The encryption that writes ask for. Elsewhere they ask for none, and get the bucket's default. */
  encryption?: EncryptionByFolder
  /** Replaces the SDK's usual sources of credentials. It is called before each request. */
  credentials?: () => Promise<S3Credentials>
  /** Signs each request, so that no credentials are needed. */
  signer?: RemoteSigner
  /** The credentials or the signer are a catalog's, so the advice for a denial is another. */
  isLent?: boolean
}

export interface S3Credentials {
  accessKeyId: string
  secretAccessKey: string
  sessionToken?: string
}

export function customEndpoint({ endpoint }: S3Options): string | undefined {
  if (endpoint) return endpoint
  if (process.env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true') return undefined
  return process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL || undefined
}

/** Tells whether the host is an IP address or a bare name, such as localhost, which can have no bucket subdomain. */
export function needsPathStyle(endpoint: string): boolean {
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint)) {
    throw new UsageError(`the S3 endpoint "${endpoint}" is not a URL; write it as https://host or http://host:port`)
  }
  const { hostname } = new URL(endpoint)
  return isIP(hostname) !== 0 || !hostname.includes('.')
}
