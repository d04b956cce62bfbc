import { bindsTo, covering } from '../manifest/header-schema.ts'
import { Content, type ContentFile, type ManifestFile } from '../manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { columnsOf } from '../schema.ts'

/**
 * Returns the schema id for a snapshot that only replaces files. Some readers go by it, and fail on the first snapshot after
 * a change: iceberg-rust if a partition column was dropped, and ClickHouse 25.8 if a column was renamed. So the parent's is
 * kept where there are no new rows to describe, or where a partition column is gone and it still shows the same rows.
 */
export function schemaIdAfterReplace(
  metadata: TableMetadata,
  parent: Snapshot | undefined,
  manifests: Pick<ManifestFile, 'specId'>[],
  added: ContentFile[],
): number {
  const { schema, schemas, specs } = metadata
  const earlier = schemas.find(({ id }) => id === parent?.schemaId)
  const outputs = added.filter(({ content }) => content === Content.data)
  if (earlier && outputs.length === 0) return earlier.id
  if (!earlier || earlier === schema || !covering(schema)(earlier)) return schema.id
  const inUse = new Set(manifests.map(({ specId }) => specId))
  if ([...specs.values()].every((spec) => !inUse.has(spec.id) || bindsTo(spec, schema))) return schema.id

  // New files lack the dropped columns, and readers fill in only those that are identity partition values.
  const current = new Set(columnsOf(schema.fields).map(({ id }) => id))
  const dropped = columnsOf(earlier.fields).filter(({ id }) => !current.has(id))
  const hasDropped = (specId: number): boolean =>
    dropped.every(({ id }) =>
      specOf(metadata, specId).fields.some(
        ({ sourceId, transform }) => sourceId === id && transform.kind === 'identity',
      ),
    )
  return outputs.every(({ specId }) => hasDropped(specId)) ? earlier.id : schema.id
}
