import { isAscii } from 'node:buffer'
import { constants, gunzipSync } from 'node:zlib'
import type { TableVersion } from './catalog.ts'
import { asDamage } from './errors.ts'
import { membersOf, objectText } from './json-text.ts'
import type { ObjectStore } from './object-store.ts'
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
    // Several times quicker, and nearly all metadata is ASCII.
    if (isAscii(plain)) return Buffer.from(plain.buffer, plain.byteOffset, plain.length).toString('latin1')
    return new TextDecoder('utf-8', { fatal: true }).decode(plain)
  } catch (cause) {
    throw isOutputTooLong(cause) ? tooLong() : asDamage(location, cause)
  }
}

/** Decodes the first bytes of a metadata file. */
export function startOfText(bytes: Uint8Array): string {
  const options = { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MAX_METADATA_BYTES }
  return new TextDecoder().decode(isGzip(bytes) ? gunzipSync(bytes, options) : bytes)
}

/** Iceberg Java and PyIceberg put these before the history. */
const HEAD_KEYS = ['table-uuid', 'location', 'last-updated-ms', 'properties']

/** Cuts metadata down to its UUID, location, time and properties. It reads no further than it must to find them. */
export function headText(metadataJson: string): string {
  return objectText(membersOf(metadataJson, HEAD_KEYS))
}

/** Enough for the schemas of most tables, and no slower to get than less. */
export const HEAD_BYTES = 256 * 1024

export async function readMetadata(store: ObjectStore, metadataLocation: string): Promise<TableVersion> {
  return { metadataLocation, metadataJson: metadataText(metadataLocation, await store.read(metadataLocation)) }
}

/** Reads a file's `headText`, from its first bytes if they hold it. Failing that, it returns the whole text. */
export async function readStart(store: ObjectStore, metadataLocation: string): Promise<TableVersion> {
  const bytes = await store.readRange(metadataLocation, 0, HEAD_BYTES)
  if (bytes.length < HEAD_BYTES) return { metadataLocation, metadataJson: metadataText(metadataLocation, bytes) }
  try {
    return { metadataLocation, metadataJson: headText(startOfText(bytes)) }
  } catch {
    return readMetadata(store, metadataLocation)
  }
}
