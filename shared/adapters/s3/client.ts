import { createHash } from 'node:crypto'
import { S3Client } from '@aws-sdk/client-s3'
import { ColdFileError } from '../../base/cold-storage.ts'
import {
  FileError,
  FirnError,
  ListingRefusedError,
  MissingFileError,
  NameRefusedError,
  UnsupportedError,
} from '../../base/errors.ts'
import { clientConfig } from '../aws/client-config.ts'
import { errorName, explainFailure, hadNoEffect, isAboutCredentials, statusOf } from '../aws/failures.ts'
import { RejectedWriteError } from '../rejected-write.ts'
import {
  denialAdvice,
  type EncryptionByFolder,
  type EncryptionHeaders,
  encryptionFor,
  headersOf,
  typeProblem,
} from './encryption.ts'
import { customEndpoint, needsPathStyle, type S3Options } from './endpoint.ts'
import type { WireReply } from './get-route.ts'
import { isRefusedBySigner, SigningError, signingRemotely } from './remote-signing.ts'
import { coldOfFailure } from './storage-class.ts'

export const IDLE_TIMEOUT_MS = 30_000

const PERMISSIONS = {
  // Without the right to list, S3 answers "denied" for a file that is merely absent.
  read: 's3:GetObject and s3:ListBucket',
  list: 's3:ListBucket',
  write: 's3:PutObject',
  delete: 's3:DeleteObject',
}
type Action = keyof typeof PERMISSIONS

/** The SDK wants credentials even where another signs for it. These are never used. */
const NO_KEYS = { accessKeyId: 'none', secretAccessKey: 'none' }

/** The errors of requests that were made with a catalog's access, for which the advice is another. */
const withLentAccess = new WeakSet<object>()

/** For the error of a write, the encryption that it asked for. */
const encryptionSent = new WeakMap<object, EncryptionHeaders | undefined>()
/** A part takes its encryption from its upload, and S3 refuses one that repeats the headers. */
const CREATES_FILE = ['PutObjectCommand', 'CreateMultipartUploadCommand']
const ADDS_TO_FILE = ['UploadPartCommand', 'CompleteMultipartUploadCommand']

export interface S3Address {
  Bucket: string
  Key: string
}

export function createS3Client(options: S3Options): S3Client {
  const endpoint = customEndpoint(options)
  const config = clientConfig(options, IDLE_TIMEOUT_MS)
  // Where no region is set, any will do for a start: S3 redirects to the bucket's.
  const region = new S3Client(config).config.region().catch(() => 'us-east-1')
  const { credentials, signer } = options
  const client = new S3Client({
    ...config,
    // The SDK asks again only for credentials that it takes to have expired.
    credentials: credentials && (async () => ({ ...(await credentials()), expiration: new Date(0) })),
    ...(signer && { credentials: NO_KEYS, signer: signingRemotely(signer) }),
    region: () => region,
    followRegionRedirects: true,
    forcePathStyle: options.pathStyle ?? (endpoint !== undefined && needsPathStyle(endpoint)),
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  })
  // In place of the SDK's newer checksums, which many compatible stores refuse. Object Lock needs one or the other.
  client.middlewareStack.add(
    (next) => (args) => {
      const { body, headers } = args.request as { body?: string | Uint8Array; headers: Record<string, string> }
      if (body !== undefined) headers['content-md5'] = createHash('md5').update(body).digest('base64')
      return next(args)
    },
    { step: 'build' },
  )
  encryptWrites(client, options.encryption ?? {})
  if (options.isLent) {
    const mark = (error: unknown) => {
      if (error instanceof Error) withLentAccess.add(error)
      throw error
    }
    client.middlewareStack.add((next) => (args) => next(args).catch(mark), { step: 'initialize' })
  }
  return client
}

function encryptWrites(client: S3Client, byFolder: EncryptionByFolder): void {
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      async (args) => {
        const creates = CREATES_FILE.includes(commandName)
        if (!creates && !ADDS_TO_FILE.includes(commandName)) return next(args)
        const { Bucket, Key } = args.input as S3Address
        const location = `s3://${Bucket}/${Key}`
        const encryption = encryptionFor(byFolder, location)
        // Only a catalog's type gets here unchecked. The table's readers could not open a file that ignored it.
        const problem = encryption && typeProblem(encryption.type)
        if (problem) throw new UnsupportedError(`${location}: cannot write: s3.sse.type ${problem}`)
        const headers = encryption && headersOf(encryption)
        return next(creates ? { ...args, input: { ...args.input, ...headers } } : args).catch((error) => {
          if (error instanceof Error) encryptionSent.set(error, headers)
          throw error
        })
      },
    { step: 'initialize' },
  )
}

export function addressOf(location: string): S3Address {
  const match = /^[^:/]+:\/\/([^/]+)\/?(.*)$/s.exec(location)
  if (!match) throw new FileError(location, 'no bucket is named; write the location as s3://bucket/key')
  return { Bucket: match[1], Key: match[2] }
}

export function s3Problem(action: Action, error: unknown): string {
  if (errorName(error) === 'NoSuchBucket') return 'the bucket does not exist; check its name and the endpoint'
  if (error instanceof Error && withLentAccess.has(error) && isAboutCredentials(error)) {
    return `S3 does not accept the access that the catalog gave (${error.name}); have the catalog allow ${PERMISSIONS[action]}, or use your own keys with --no-vended-credentials`
  }
  return explainFailure(error, 'S3', PERMISSIONS[action])
}

/** S3 denies a write with the wrong encryption in the words of any other denial. */
function encryptionAdvice(error: unknown): string {
  if (!(error instanceof Error && encryptionSent.has(error) && /^(AccessDenied|KMS\.)/.test(error.name))) return ''
  return `. ${denialAdvice(encryptionSent.get(error))}`
}

/** Markers, the expiry index, and the ledger of imports. */
const FIRNS_OWN = /\/(_firn[^/]*|metadata\/_imported\/[^/]+)$/

/** Tells whether SeaweedFS has denied one of firn's own files. Its table buckets do, in the words of any other denial. */
function isRefusedName(location: string, cause: unknown): boolean {
  const server = (cause as { $response?: WireReply['response'] } | undefined)?.$response?.headers.server
  return errorName(cause) === 'AccessDenied' && /^SeaweedFS/.test(server ?? '') && FIRNS_OWN.test(location)
}

/** Explains a failure. `inDoubt` says that an earlier request of the same write may yet take effect. */
export function s3Error(action: Action, location: string, cause: unknown, inDoubt = false): FirnError {
  if (cause instanceof FirnError && !(cause instanceof SigningError)) return cause
  const isAbsent = statusOf(cause) === 404 && errorName(cause) !== 'NoSuchBucket'
  if (action === 'read' && isAbsent) return new MissingFileError(location, { cause })
  const archive = coldOfFailure(cause)
  if (archive) return new ColdFileError(location, archive, { cause })
  if (action === 'write' && isRefusedName(location, cause)) {
    return new NameRefusedError(location, "cannot write: a table bucket of SeaweedFS takes only Iceberg's own files", {
      cause,
    })
  }
  const problem = `cannot ${action}: ${s3Problem(action, cause)}${encryptionAdvice(cause)}`
  const isRefused = errorName(cause).startsWith('AccessDenied') || [405, 501].includes(statusOf(cause) ?? 0)
  if (action === 'list' && (isRefused || isRefusedBySigner(cause)))
    return new ListingRefusedError(location, problem, { cause })
  const Failure = action === 'write' && !inDoubt && hadNoEffect(cause) ? RejectedWriteError : FileError
  return new Failure(location, problem, { cause })
}
