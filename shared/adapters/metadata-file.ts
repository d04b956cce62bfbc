import { gzipSync } from 'node:zlib'
import type { Proposal, TableVersion } from '../base/catalog.ts'
import { DamagedFileError, MissingFileError, messageOf } from '../base/errors.ts'
import { joinLocation, nameOf } from '../base/location.ts'
import { metadataText } from '../base/metadata-text.ts'
import type { ObjectStore } from '../base/object-store.ts'

/** The little that a catalog needs to know of a table's metadata. */
export interface MetadataOutline {
  tableUuid: string | undefined
  location: string
  metadataPath: string | undefined
  properties: Record<string, string | undefined>
  lastUpdatedMs: number | undefined
  /** The earlier metadata files, oldest first. */
  log: { location: string; timestampMs: number }[]
  /** These stand for the snapshots, whose 64-bit ids `JSON.parse` would round. */
  manifestLists: string[]
}

interface MetadataFields {
  'table-uuid'?: string
  location: string
  properties?: Record<string, string>
  'last-updated-ms'?: number
  'metadata-log'?: { 'metadata-file': string; 'timestamp-ms': number }[]
  snapshots?: { 'manifest-list'?: string }[]
}

/** A catalog's file name. It needs the whole UUID: Java's temporary file is a bare one, which can begin with digits. */
const NUMBERED_NAME = /^(\d{5,})-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\.gz)?\.metadata\.json(\.gz)?$/i

export async function readMetadata(store: ObjectStore, metadataLocation: string): Promise<TableVersion> {
  return { metadataLocation, metadataJson: metadataText(metadataLocation, await store.read(metadataLocation)) }
}

/** Loads the current metadata. If a busy writer has just deleted that file, it reads the pointer again. */
export async function loadCurrent(store: ObjectStore, currentLocation: () => Promise<string>): Promise<TableVersion> {
  let location = await currentLocation()
  for (;;) {
    try {
      return await readMetadata(store, location)
    } catch (error) {
      if (!(error instanceof MissingFileError)) throw error
      const missing = location
      location = await currentLocation()
      if (location === missing) throw error
    }
  }
}

export function outlineOf({ metadataLocation, metadataJson }: TableVersion): MetadataOutline {
  try {
    const fields = JSON.parse(metadataJson) as MetadataFields | null
    if (typeof fields?.location !== 'string') throw new Error('it has no location')
    return {
      tableUuid: fields['table-uuid'],
      location: fields.location,
      metadataPath: fields.properties?.['write.metadata.path'],
      properties: fields.properties ?? {},
      lastUpdatedMs: fields['last-updated-ms'],
      log: (fields['metadata-log'] ?? []).map((entry) => ({
        location: String(entry['metadata-file']),
        timestampMs: entry['timestamp-ms'],
      })),
      manifestLists: (fields.snapshots ?? []).flatMap((snapshot) => snapshot['manifest-list'] ?? []),
    }
  } catch (cause) {
    const detail = messageOf(cause).replace(/\s+/g, ' ')
    throw new DamagedFileError(metadataLocation, `it is not Iceberg table metadata (${detail})`, { cause })
  }
}

export async function readOutline(store: ObjectStore, metadataLocation: string): Promise<MetadataOutline> {
  return outlineOf(await readMetadata(store, metadataLocation))
}

export function encodeMetadata({ metadataJson, gzip }: Pick<Proposal, 'metadataJson' | 'gzip'>): Uint8Array {
  return gzip ? gzipSync(metadataJson) : Buffer.from(metadataJson)
}

export function metadataSuffix(gzip: boolean): string {
  return gzip ? '.gz.metadata.json' : '.metadata.json'
}

/** Returns the 3 of `00003-<uuid>.metadata.json`, as catalogs name their files. */
export function catalogVersionOf(location: string): number | undefined {
  const match = NUMBERED_NAME.exec(nameOf(location))
  return match ? Number(match[1]) : undefined
}

export function nextCatalogLocation(baseLocation: string, proposal: Proposal, uuid: string): string {
  const version = String((catalogVersionOf(baseLocation) ?? -1) + 1).padStart(5, '0')
  return joinLocation(proposal.metadataFolder, `${version}-${uuid}${metadataSuffix(proposal.gzip)}`)
}
