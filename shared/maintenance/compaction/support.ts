// What compaction cannot preserve. Each such case is left alone, with the reason.
import { UnsupportedError } from '../../base/errors.ts'
import { checkCommitSettings } from '../../iceberg/commit/commit-loop.ts'
import { dataFolder } from '../../iceberg/locations.ts'
import type { ContentFile } from '../../iceberg/manifest/types.ts'
import { manifestTargetSize } from '../../iceberg/manifest/writer.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { metricsModes } from '../../iceberg/metrics.ts'
import { parquetSchema, writeSettings } from '../parquet-layout.ts'

/** Throws `UnsupportedError` for a table to leave alone, and `FirnError` for a bad property, before any work is done. */
export function checkTable(metadata: TableMetadata): void {
  const { properties, json } = metadata
  if (
    properties.has('encryption.key-id') ||
    (Array.isArray(json['encryption-keys']) && json['encryption-keys'].length > 0)
  ) {
    throw new UnsupportedError('the table is encrypted')
  }
  if (metadata.formatVersion > 2) throw new UnsupportedError('format version 3 tables are not compacted')
  const format = properties.get('write.format.default')?.trim().toLowerCase() ?? 'parquet'
  if (format !== 'parquet')
    throw new UnsupportedError(`write.format.default is ${format}, and firn writes only Parquet`)
  for (const [name, value] of properties) {
    if (name.startsWith('write.parquet.bloom-filter-enabled.column.') && value.trim().toLowerCase() === 'true') {
      throw new UnsupportedError(`${name} asks for a bloom filter, which a rewrite would lose`)
    }
  }
  dataFolder(metadata)
  parquetSchema(metadata.schema.fields)
  writeSettings(properties, {})
  metricsModes(metadata)
  manifestTargetSize(metadata)
  checkCommitSettings(metadata)
}

export function whyUnreadable(file: ContentFile): string | undefined {
  if (file.keyMetadata) return 'it is encrypted'
  if (file.format.toLowerCase() !== 'parquet')
    return `it is ${file.format.toUpperCase()}, and firn rewrites only Parquet`
  return undefined
}
