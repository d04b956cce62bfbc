import { AvroFileWriter } from '../../avro/container.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { size } from '../../base/quantities.ts'
import { formatJson, type JsonObject } from '../metadata/json.ts'
import { specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { type PartitionSpec, partitionType, whyUnwritable } from '../partition.ts'
import { lenientProperty } from '../properties.ts'
import { entryCodec, manifestFileCodec } from './codecs.ts'
import { headerFor } from './header-schema.ts'
import { tally } from './tally.ts'
import { Content, isLive, ManifestContent, type ManifestFile, type StoredEntry } from './types.ts'

/** A manifest that has no sequence number yet, since that comes from its commit. */
export interface NewManifest {
  row: Omit<ManifestFile, 'sequenceNumber' | 'minSequenceNumber' | 'addedSnapshotId'>
  /** The lowest data sequence number that a live entry states, or Infinity if none does. */
  lowestSequenceNumber: number
}

export function manifestTargetSize({ properties }: TableMetadata, warnings?: string[]): number {
  return lenientProperty(properties, 'commit.manifest.target-size-bytes', size(), warnings) ?? 8 * 1024 * 1024
}

function contentOf({ file }: StoredEntry): number {
  return file.content === Content.data ? ManifestContent.data : ManifestContent.deletes
}

function header(
  metadata: TableMetadata,
  spec: PartitionSpec,
  schema: JsonObject,
  content: number,
): Record<string, string> {
  return {
    schema: formatJson(schema),
    'schema-id': String(schema['schema-id'] ?? 0),
    'partition-spec': formatJson(spec.fields.map((field) => field.json)),
    'partition-spec-id': String(spec.id),
    'format-version': String(metadata.formatVersion),
    ...(metadata.formatVersion > 1 && { content: content === ManifestContent.data ? 'data' : 'deletes' }),
  }
}

/**
 * Returns the signs of the partition's UUIDs. Java orders UUIDs as two signed halves, and other readers as bytes, so a
 * manifest's partition summary suits both only if its UUIDs agree in those signs.
 */
function uuidSigns(metadata: TableMetadata, { file }: StoredEntry): string {
  const { fields } = specOf(metadata, file.specId)
  const signs = (value: unknown, i: number): string =>
    value instanceof Uint8Array && partitionType(fields[i]).kind === 'uuid' ? `${value[0] >> 7}${value[8] >> 7}` : ''
  return file.partition.map(signs).join()
}

/** Encodes entries, in order, as manifests of the table's target size. Each holds one spec and schema, and data or deletes. */
export function* encodeManifests(
  metadata: TableMetadata,
  entries: StoredEntry[],
  nextLocation: () => string,
): Generator<NewManifest & { bytes: Uint8Array }> {
  const kinds = new Map<string, StoredEntry[]>()
  for (const entry of entries) {
    const kind = `${contentOf(entry)} ${entry.file.specId} ${entry.schema?.id} ${uuidSigns(metadata, entry)}`
    if (!kinds.get(kind)?.push(entry)) kinds.set(kind, [entry])
  }
  const targetSize = manifestTargetSize(metadata)
  for (const alike of kinds.values()) {
    const content = contentOf(alike[0])
    const spec = specOf(metadata, alike[0].file.specId)
    const problem = whyUnwritable(spec)
    if (problem) throw new UnsupportedError(problem)
    const stated = headerFor(metadata, spec, alike)
    const codec = entryCodec(metadata.formatVersion, stated.spec)
    for (let next = 0; next < alike.length; ) {
      const path = nextLocation()
      const writer = new AvroFileWriter(path, codec, header(metadata, spec, stated.schema, content))
      const first = next
      do writer.add(alike[next++])
      while (next < alike.length && writer.size < targetSize)
      const held = alike.slice(first, next)
      const bytes = writer.finish()
      yield {
        bytes,
        row: { path, length: bytes.length, specId: spec.id, content, ...tally(spec, held) },
        lowestSequenceNumber: held
          .filter(isLive)
          .reduce((lowest, entry) => Math.min(lowest, entry.dataSequenceNumber ?? lowest), Number.POSITIVE_INFINITY),
      }
    }
  }
}

export function encodeManifestList(
  metadata: TableMetadata,
  location: string,
  snapshot: { id: bigint; parentId: bigint | undefined; sequenceNumber: number },
  manifests: ManifestFile[],
): Uint8Array {
  const { formatVersion } = metadata
  const hasKeys = manifests.some(({ keyMetadata }) => keyMetadata)
  const writer = new AvroFileWriter(location, manifestFileCodec(formatVersion, { hasKeys }), {
    'snapshot-id': String(snapshot.id),
    'parent-snapshot-id': String(snapshot.parentId ?? null),
    'format-version': String(formatVersion),
    ...(formatVersion >= 2 && { 'sequence-number': String(snapshot.sequenceNumber) }),
    ...(formatVersion >= 3 && { 'first-row-id': String(metadata.nextRowId) }),
  })
  for (const manifest of manifests) writer.add(manifest)
  return writer.finish()
}
