import { gunzipSync } from 'node:zlib'
import { asDamage } from './errors.ts'
import { OverLimitError } from './over-limit.ts'
import { formatBytes } from './quantities.ts'

/** The limit on decompressed metadata. The longest string that Node can make is only a little longer. */
export const MAX_METADATA_BYTES = 500 * 1024 * 1024

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b
}

/** Tells whether zlib stopped at `maxOutputLength`. */
export function isOutputTooLong(error: unknown): boolean {
  return (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_BUFFER_TOO_LARGE'
}

/** Decodes a table's metadata file, which may be compressed whatever its name. */
export function metadataText(location: string, bytes: Uint8Array): string {
  const tooLong = (): Error => new OverLimitError(location, `${formatBytes(MAX_METADATA_BYTES)} of metadata`)
  try {
    if (bytes.length > MAX_METADATA_BYTES) throw tooLong()
    const plain = isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: MAX_METADATA_BYTES }) : bytes
    return new TextDecoder('utf-8', { fatal: true }).decode(plain)
  } catch (cause) {
    throw isOutputTooLong(cause) ? tooLong() : asDamage(location, cause)
  }
}
