// Merges equality delete files into one.
import type { ObjectStore } from '../../base/object-store.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { type MetricsMode, metricsModes } from '../../iceberg/metrics.ts'
import type { Column } from '../../iceberg/schema.ts'
import type { RowSlice } from '../../parquet/slices.ts'
import type { WrittenFile } from '../data-sink.ts'
import { outputMetrics } from '../parquet-layout.ts'
import type { DeleteFile } from './delete-file.ts'
import { type KeyColumns, keyColumns } from './key-columns.ts'
import { KeySet } from './key-set.ts'
import { readAhead } from './read-ahead.ts'
import { writeDeleteFile } from './write-delete-file.ts'

/** Yields each key once. Keys that outgrow the memory are forgotten, and a repeated key deletes nothing more. */
async function* distinctKeys(
  store: ObjectStore,
  sources: DeleteFile[],
  { schema, floatColumns }: KeyColumns,
  memoryBytes: number,
): AsyncGenerator<RowSlice> {
  let seen = new KeySet(floatColumns)
  for await (const { slices } of readAhead(store, sources, () => schema)) {
    for await (const slice of slices) {
      if (seen.bytesWith(slice.rows) > memoryBytes) seen = new KeySet(floatColumns)
      const rows: number[] = []
      seen.add(slice, 0, (row) => rows.push(row))
      const columns = slice.columns.map(({ values, picks }) => ({
        values,
        picks: Int32Array.from(rows, (row) => picks[row]),
      }))
      if (rows.length > 0) yield { rows: rows.length, columns }
    }
  }
}

/** Returns the table's metrics modes, without the bounds by which Java wrongly rules a delete out. */
function keyModes(metadata: TableMetadata): Map<Column, MetricsMode> {
  const modes = metricsModes(metadata)
  for (const [column, { kind }] of modes)
    if (kind === 'bounds' && ['uuid', 'float', 'double'].includes(column.type.kind))
      modes.set(column, { kind: 'counts' })
  return modes
}

/** Writes the keys of files that have the same top-level key columns to one file, in the table's present types. */
export async function mergeEqualityFiles(
  store: ObjectStore,
  metadata: TableMetadata,
  { location, sources, memoryBytes }: { location: string; sources: DeleteFile[]; memoryBytes: number },
): Promise<WrittenFile> {
  const equalityIds = sources[0].equalityIds?.toSorted((a, b) => a - b) ?? []
  const keys = keyColumns(metadata, equalityIds)
  const { file, output } = await writeDeleteFile(store, metadata.properties, {
    location,
    header: { 'delete-type': 'equality', 'delete-field-ids': equalityIds.join(', ') },
    schema: keys.schema,
    peers: sources,
    slices: distinctKeys(store, sources, keys, memoryBytes),
  })
  return { ...file, equalityIds, ...outputMetrics(keyModes(metadata), output) }
}
