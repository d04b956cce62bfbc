// Metadata files that are no longer the current one.
import { constants, gunzipSync } from 'node:zlib'
import { MissingFileError } from '../../base/errors.ts'
import { nameOf } from '../../base/location.ts'
import type { ObjectStore } from '../../base/object-store.ts'
import type { Table } from '../../iceberg/table.ts'
import { hintLocation, loggedVersions } from './references.ts'

/** Every known writer puts the UUID near the start. */
const HEAD_BYTES = 4096

export function isMetadataFile(location: string): boolean {
  return /\.metadata\.json(\.gz)?$/.test(location)
}

/** The 3 of `v3.metadata.json` or `00003-<uuid>.metadata.json`. */
export function versionNumber(location: string): number | undefined {
  const match = /^(?:v(\d+)\.|(\d+)-[0-9a-f]{8}-)/.exec(nameOf(location))
  return match && isMetadataFile(location) ? Number(match[1] ?? match[2]) : undefined
}

export function isPathBasedVersion(location: string): boolean {
  return nameOf(location).startsWith('v') && versionNumber(location) !== undefined
}

/** The lowest version number that the table needs: the oldest that it logs, or the one that a stale hint names. */
export async function oldestNeededVersion(store: ObjectStore, table: Table): Promise<number> {
  const numbers = [table.metadataLocation, ...loggedVersions(table.metadata)].map((each) => versionNumber(each) ?? 0)
  const hint = isPathBasedVersion(table.metadataLocation) && (await unlessMissing(store.read(hintLocation(table))))
  const hinted = hint ? Number.parseInt(Buffer.from(hint).toString(), 10) : Number.NaN
  return numbers.reduce((a, b) => Math.min(a, b), Number.isNaN(hinted) ? Number.POSITIVE_INFINITY : hinted)
}

function uuidIn(bytes: Uint8Array | undefined): string | undefined {
  if (!bytes) return undefined
  try {
    const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b
    const plain = isGzip ? gunzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: 2 ** 28 }) : bytes
    return /"table-uuid"\s*:\s*"([^"]+)"/.exec(Buffer.from(plain).toString('latin1'))?.[1]
  } catch {
    return undefined
  }
}

/** Whether a metadata file states another UUID than the table's. */
export async function isForeignVersion(store: ObjectStore, { metadata }: Table, location: string): Promise<boolean> {
  const head = await unlessMissing(store.readRange(location, 0, HEAD_BYTES))
  const uuid =
    uuidIn(head) ?? (head?.length === HEAD_BYTES ? uuidIn(await unlessMissing(store.read(location))) : undefined)
  return uuid !== undefined && uuid !== metadata.uuid
}

export async function unlessMissing<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (error instanceof MissingFileError) return undefined
    throw error
  }
}
