import { type PartitionSpec, type PartitionTuple, partitionType } from '../partition.ts'
import { compareValues, decodeValue, encodeValue, type Value } from '../values.ts'
import { type ManifestFile, type PartitionSummary, Status, type StoredEntry } from './types.ts'

type Tally = Required<Pick<ManifestFile, `${'added' | 'existing' | 'deleted'}${'Files' | 'Rows'}` | 'partitions'>>

function summarize(spec: PartitionSpec, entries: StoredEntry[]): PartitionSummary[] {
  return spec.fields.map((field, i) => {
    const summary: PartitionSummary = { containsNull: false, containsNan: false }
    let lower: Value | undefined
    let upper: Value | undefined
    for (const { file } of entries) {
      const value = file.partition[i]
      if (value === undefined) summary.containsNull = true
      else if (Number.isNaN(value)) summary.containsNan = true
      else {
        if (lower === undefined || compareValues(value, lower) < 0) lower = value
        if (upper === undefined || compareValues(value, upper) > 0) upper = value
      }
    }
    if (lower === undefined || upper === undefined) return summary
    const type = partitionType(field)
    return { ...summary, lowerBound: encodeValue(type, lower), upperBound: encodeValue(type, upper) }
  })
}

/** What a manifest list records about a manifest's entries. */
export function tally(spec: PartitionSpec, entries: StoredEntry[]): Tally {
  const files = [0, 0, 0]
  const rows = [0, 0, 0]
  for (const { status, file } of entries) {
    files[status]++
    rows[status] += file.recordCount
  }
  return {
    addedFiles: files[Status.added],
    existingFiles: files[Status.existing],
    deletedFiles: files[Status.deleted],
    addedRows: rows[Status.added],
    existingRows: rows[Status.existing],
    deletedRows: rows[Status.deleted],
    partitions: summarize(spec, entries),
  }
}

/** False only where the manifest's summaries show that it has no file in any of these partitions of its spec. */
export function mayHoldPartitions(manifest: ManifestFile, spec: PartitionSpec, tuples: PartitionTuple[]): boolean {
  if (manifest.partitions?.length !== spec.fields.length) return true
  const tests = manifest.partitions.map(({ containsNull, containsNan, lowerBound, upperBound }, i) => {
    const type = partitionType(spec.fields[i])
    // Java orders UUIDs as two signed halves, so its bounds on them say nothing about byte order.
    if (type.kind === 'uuid') return () => true
    const lower = lowerBound && decodeValue(type, lowerBound)
    const upper = upperBound && decodeValue(type, upperBound)
    return (value: Value | undefined): boolean => {
      if (value === undefined) return containsNull
      if (Number.isNaN(value)) return containsNan !== false
      if (lower === undefined || upper === undefined || value === 0) return true
      return compareValues(value, lower) >= 0 && compareValues(value, upper) <= 0
    }
  })
  return tuples.some((tuple) => tests.every((test, i) => test(tuple[i])))
}
