// The Avro records of manifests and manifest lists, with the field ids that the table spec gives them.
import { boolean, bytes, type Codec, count, int, list, long, optional, record, string } from '../../avro/codecs.ts'
import type { FormatVersion } from '../metadata/table-metadata.ts'
import type { PartitionSpec } from '../partition.ts'
import { MetricMap } from './metric-map.ts'
import { partitionCodec } from './partition-codec.ts'
import type { ContentFile, ManifestFile, PartitionSummary, StoredEntry } from './types.ts'

/** v1 requires this field, and nothing reads it. */
const V1_BLOCK_SIZE = 64 * 1024 * 1024

/** Some writers store no key as an empty one. */
const keyMetadata: Codec<Uint8Array | undefined> = {
  ...optional(bytes),
  reader(written) {
    const read = optional(bytes).reader(written)
    return (reader) => {
      const key = read(reader)
      return key?.length ? key : undefined
    }
  },
}

export function entryCodec(version: FormatVersion, spec: PartitionSpec): Codec<StoredEntry> {
  const v2 = { written: version >= 2 }
  const v3 = { written: version >= 3 }
  const file = record<ContentFile & { blockSize?: number }>('r2', {
    content: [134, 'content', int, { ...v2, fallback: 0 }],
    path: [100, 'file_path', string],
    format: [101, 'file_format', string],
    specId: [141, 'spec_id', int, { written: false, fallback: spec.id }],
    partition: [102, 'partition', partitionCodec(spec), spec.fields.length === 0 ? { fallback: [] } : {}],
    recordCount: [103, 'record_count', count],
    size: [104, 'file_size_in_bytes', count],
    ...(version === 1 && { blockSize: [105, 'block_size_in_bytes', count, { fallback: V1_BLOCK_SIZE }] }),
    columnSizes: [108, 'column_sizes', optional(MetricMap.countsCodec(117, 118))],
    valueCounts: [109, 'value_counts', optional(MetricMap.countsCodec(119, 120))],
    nullValueCounts: [110, 'null_value_counts', optional(MetricMap.countsCodec(121, 122))],
    nanValueCounts: [137, 'nan_value_counts', optional(MetricMap.countsCodec(138, 139))],
    lowerBounds: [125, 'lower_bounds', optional(MetricMap.boundsCodec(126, 127))],
    upperBounds: [128, 'upper_bounds', optional(MetricMap.boundsCodec(129, 130))],
    keyMetadata: [131, 'key_metadata', keyMetadata],
    splitOffsets: [132, 'split_offsets', optional(list(133, count))],
    equalityIds: [135, 'equality_ids', optional(list(136, int)), v2],
    sortOrderId: [140, 'sort_order_id', optional(int)],
    firstRowId: [142, 'first_row_id', optional(count), v3],
    referencedDataFile: [143, 'referenced_data_file', optional(string), v2],
    contentOffset: [144, 'content_offset', optional(count), v3],
    contentSize: [145, 'content_size_in_bytes', optional(count), v3],
  })
  return record<StoredEntry>('manifest_entry', {
    status: [0, 'status', int],
    snapshotId: [1, 'snapshot_id', optional(long), { writeAs: version === 1 ? long : undefined }],
    dataSequenceNumber: [3, 'sequence_number', optional(count), v2],
    fileSequenceNumber: [4, 'file_sequence_number', optional(count), v2],
    file: [2, 'data_file', file],
  })
}

const partitionSummary = record<PartitionSummary>('r508', {
  containsNull: [509, 'contains_null', boolean],
  containsNan: [518, 'contains_nan', optional(boolean)],
  lowerBound: [510, 'lower_bound', optional(bytes)],
  upperBound: [511, 'upper_bound', optional(bytes)],
})

/** ClickHouse 25.8 copies a list's rows byte for byte under a schema that has no keys, so they are written only if needed. */
export function manifestFileCodec(version: FormatVersion, { hasKeys = false } = {}): Codec<ManifestFile> {
  const v2 = { written: version >= 2, fallback: 0 }
  const requiredFromV2 = <T>(codec: Codec<T>): [Codec<T | undefined>, { writeAs?: Codec<T> }] => [
    optional(codec),
    { writeAs: version >= 2 ? codec : undefined },
  ]
  return record<ManifestFile>('manifest_file', {
    path: [500, 'manifest_path', string],
    length: [501, 'manifest_length', count],
    specId: [502, 'partition_spec_id', int],
    content: [517, 'content', int, v2],
    sequenceNumber: [515, 'sequence_number', count, v2],
    minSequenceNumber: [516, 'min_sequence_number', count, v2],
    addedSnapshotId: [503, 'added_snapshot_id', ...requiredFromV2(long)],
    addedFiles: [504, 'added_files_count', ...requiredFromV2(int)],
    existingFiles: [505, 'existing_files_count', ...requiredFromV2(int)],
    deletedFiles: [506, 'deleted_files_count', ...requiredFromV2(int)],
    addedRows: [512, 'added_rows_count', ...requiredFromV2(count)],
    existingRows: [513, 'existing_rows_count', ...requiredFromV2(count)],
    deletedRows: [514, 'deleted_rows_count', ...requiredFromV2(count)],
    partitions: [507, 'partitions', optional(list(508, partitionSummary))],
    keyMetadata: [519, 'key_metadata', keyMetadata, { written: hasKeys }],
    firstRowId: [520, 'first_row_id', optional(count), { written: version >= 3 }],
  })
}
