import type { TableMetadata } from './metadata/table-metadata.ts'

export const ENCRYPTED = 'the table is encrypted'

/** Tells whether a table is encrypted. firn has no keys, so it can neither read its files nor tell which it needs. */
export function isEncrypted({ properties, json }: TableMetadata): boolean {
  const keys = json['encryption-keys']
  return properties.has('encryption.key-id') || (Array.isArray(keys) && keys.length > 0)
}
