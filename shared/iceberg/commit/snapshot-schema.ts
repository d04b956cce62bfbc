import { bindsTo, covering } from '../manifest/header-schema.ts'
import { Content, type ContentFile, type ManifestFile } from '../manifest/types.ts'
import { type Snapshot, specOf, type TableMetadata } from '../metadata/table-metadata.ts'
import { columnsOf } from '../schema.ts'

/**
 * Returns the schema id for a snapshot that only replaces files. iceberg-rust binds each live file's spec to that schema,
 * so the current one stops it once a partition column is dropped. The parent's is kept where it still shows the same rows.
 */
export function schemaIdAfterReplace(
  metadata: TableMetadata,
  parent: Snapshot | undefined,
  manifests: Pick<ManifestFile, 'specId'>[],
  added: ContentFile[],
): number {
  const { schema, schemas, specs } = metadata
  const earlier = schemas.find(({ id }) => id === parent?.schemaId)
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
  return added.every(({ content, specId }) => content !== Content.data || hasDropped(specId)) ? earlier.id : schema.id
}
