// What a REST catalog says about reaching a table's files, and which of its words count.
import { canonicalLocation, joinLocation, parentOf } from '../../base/location.ts'
import type { Encryption } from '../s3/encryption.ts'
import type { S3Credentials } from '../s3/endpoint.ts'

export type Properties = Record<string, string | undefined>

export interface StorageCredential {
  prefix: string
  config: Properties
}

export interface LoadResult {
  'metadata-location': string
  metadata: { location: string; properties?: Properties }
  config?: Properties
  'storage-credentials'?: StorageCredential[]
  'remote-signing-config'?: { properties?: Properties; headers?: Record<string, string[]> }
}

export interface StorageAccess {
  /** Where the table keeps its files, each with a trailing slash. */
  folders: string[]
  /** By prefix, longest first. The last is for the empty one. */
  grants: Map<string, Properties>
}

const FOLDER_PROPERTIES = [
  'write.data.path',
  'write.metadata.path',
  'write.object-storage.path',
  'write.folder-storage.path',
]

/** The names that Iceberg has replaced. `s3.region` is PyIceberg's. */
const OTHER_NAMES: Record<string, string> = {
  's3.region': 'client.region',
  's3.signer.uri': 'signer.uri',
  's3.signer.endpoint': 'signer.endpoint',
}

export const asFolder = (location: string): string => joinLocation(canonicalLocation(location), '')

/** Merges properties, of which the later win under either name. A null removes one, as in Java. */
export function merged(...layers: (Properties | undefined)[]): Properties {
  const all = new Map<string, string | undefined>()
  for (const entries of layers.map((layer) => Object.entries(layer ?? {}))) {
    for (const [name, value] of entries) if (Object.hasOwn(OTHER_NAMES, name)) all.set(OTHER_NAMES[name], value)
    for (const [name, value] of entries) all.set(name, value)
  }
  return Object.fromEntries([...all].flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]])))
}

export function storageAccessIn(result: LoadResult, catalogProperties: Properties): StorageAccess {
  const { location, properties } = result.metadata
  const folders = [
    location,
    parentOf(result['metadata-location']),
    ...FOLDER_PROPERTIES.map((key) => properties?.[key]),
  ]
  const shared = merged(catalogProperties, result.config)
  const grants = (result['storage-credentials'] ?? [])
    .map(({ prefix, config }) => [prefix.replace(/^s3[an]/, 's3'), merged(shared, config)] as const)
    .sort(([a], [b]) => b.length - a.length)
  return {
    folders: folders.flatMap((folder) => (folder ? [asFolder(folder)] : [])),
    grants: new Map([...grants, ...(grants.some(([prefix]) => prefix === '') ? [] : [['', shared] as const])]),
  }
}

/** Returns the prefix that fits a location best, and its properties. */
export function grantFor({ grants }: StorageAccess, path: string): [string, Properties] {
  return [...grants].find(([prefix]) => path.startsWith(prefix)) ?? ['', {}]
}

/** Reads a flag as Java does. */
export const isTrue = (value: string | undefined): boolean => value?.toLowerCase() === 'true'

export function credentialsIn(grant: Properties): S3Credentials | undefined {
  const { 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey } = grant
  return accessKeyId && secretAccessKey
    ? { accessKeyId, secretAccessKey, sessionToken: grant['s3.session-token'] || undefined }
    : undefined
}

export function encryptionIn({ 's3.sse.type': type, 's3.sse.key': key }: Properties): Encryption | undefined {
  return type ? { type, key: key || undefined } : undefined
}

/** Resolves a URL, or a path below `base`, as Java does. */
export function addressOf(base: string, endpoint: string): string {
  return /^https?:\/\//i.test(endpoint) ? endpoint : `${base.replace(/\/+$/, '')}/${endpoint.replace(/^\//, '')}`
}

/** Returns the path or URL at which the catalog renews a grant's keys, if it names one. */
export function refreshEndpointIn(grant: Properties): string | undefined {
  const isEnabled = isTrue(grant['client.refresh-credentials-enabled'] ?? 'true')
  return (isEnabled && grant['client.refresh-credentials-endpoint']) || undefined
}
