// The headers that ask S3 to encrypt a new file, for buckets whose policy denies a write without them. Pure.
import { canonicalLocation, joinLocation } from '../../base/location.ts'

/** Iceberg's `s3.sse.type` and `s3.sse.key`. */
export interface Encryption {
  type: string
  /** The KMS key. Without one, S3 takes its own `aws/s3`, and not the bucket's default key. */
  key?: string
}

/** By bucket or folder, such as `s3://lake/finance`. The longest that fits a file counts, and the empty one fits all. */
export type EncryptionByFolder = Record<string, Encryption>

export interface EncryptionHeaders {
  ServerSideEncryption: 'AES256' | 'aws:kms' | 'aws:kms:dsse'
  SSEKMSKeyId?: string
}

const ALGORITHMS = { s3: 'AES256', kms: 'aws:kms', 'dsse-kms': 'aws:kms:dsse' } as const

export const SSE_TYPES = 's3, kms, dsse-kms or none'

/** Returns the header for a type, which may also be spelled as the header is in a bucket's policy. */
function algorithmOf(type: string): EncryptionHeaders['ServerSideEncryption'] | undefined {
  const isMeant = (name: string) => name.toLowerCase() === type.toLowerCase()
  return Object.entries(ALGORITHMS).find((names) => names.some(isMeant))?.[1]
}

export const usesKms = ({ type }: Encryption): boolean => algorithmOf(type)?.startsWith('aws:kms') === true

/** Says why firn cannot write with a type, if it cannot. */
export function typeProblem(type: string): string | undefined {
  if (algorithmOf(type) || type.toLowerCase() === 'none') return undefined
  const why = type.toLowerCase() === 'custom' ? 'firn does not encrypt with a key of your own (SSE-C), and ' : ''
  return `is "${type}", but ${why}it takes ${SSE_TYPES}`
}

/** Says what is wrong with a user's settings, if anything. `names` are what the user calls the two. */
export function encryptionProblem({ type, key }: Partial<Encryption>, names: Required<Encryption>): string | undefined {
  const problem = type === undefined ? undefined : typeProblem(type)
  if (problem) return `${names.type} ${problem}`
  if (key === undefined) return undefined
  if (!usesKms({ type: type ?? '' })) return `${names.key} is a KMS key, so it needs ${names.type} kms or dsse-kms`
  return key.trim() === '' ? `${names.key} is empty; give the key's ARN` : undefined
}

export function encryptionFor(byFolder: EncryptionByFolder, location: string): Encryption | undefined {
  const fitting = Object.entries(byFolder)
    .map(([folder, encryption]) => ({ prefix: folder && joinLocation(canonicalLocation(folder), ''), encryption }))
    .filter(({ prefix }) => location.startsWith(prefix))
  return fitting.sort((a, b) => b.prefix.length - a.prefix.length)[0]?.encryption
}

export function headersOf(encryption: Encryption): EncryptionHeaders | undefined {
  const ServerSideEncryption = algorithmOf(encryption.type)
  return ServerSideEncryption && { ServerSideEncryption, SSEKMSKeyId: usesKms(encryption) ? encryption.key : undefined }
}

/** Says how the encryption that a write asked for may be why it was denied. */
export function denialAdvice(sent: EncryptionHeaders | undefined): string {
  if (!sent) return "If the bucket's policy demands an encryption header, set --sse-type, or sseType in the stack"
  const { ServerSideEncryption: algorithm, SSEKMSKeyId: key = 'aws/s3' } = sent
  return algorithm === 'AES256'
    ? "The write asked for AES256, so check that the bucket's policy demands no other encryption"
    : `The write asked for ${algorithm} with the key ${key}, so check that the bucket's policy demands that key, spelled as its ARN, and allow kms:GenerateDataKey and kms:Decrypt on it`
}
