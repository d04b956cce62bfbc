import type { TableMetadata } from './metadata/table-metadata.ts'

export const ENCRYPTED = 'the table is encrypted'

/** firn holds no keys, so it can neither read such a table's files nor tell which of them the table needs. */
export function isEncrypted({ properties, json }: TableMetadata): boolean {
  const keys = json['encryption-keys']
  return properties.has('encryption.key-id') || (Array.isArray(keys) && keys.length > 0)
}
