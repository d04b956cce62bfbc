import { type PartitionSpec, type PartitionTuple, partitionLabel, partitionType } from '../partition.ts'
import { compareValues, decodeValue, encodeValue, type Value } from '../values.ts'
import { type ManifestFile, mayHaveLiveFiles, type PartitionSummary, Status, type StoredEntry } from './types.ts'

type Tally = Required<Pick<ManifestFile, `${'added' | 'existing' | 'deleted'}${'Files' | 'Rows'}`>> &
  Pick<ManifestFile, 'partitions'>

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

/** Computes what a manifest list records about a manifest's entries. */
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
    partitions: spec.fields.every(({ type }) => type) ? summarize(spec, entries) : undefined,
  }
}

/** Returns a test of whether a scan for one partition opens the manifest. Without summaries it always does. */
function admission({ partitions }: ManifestFile, spec: PartitionSpec): (tuple: PartitionTuple) => boolean {
  if (partitions?.length !== spec.fields.length) return () => true
  const tests = partitions.map(({ containsNull, containsNan, lowerBound, upperBound }, i) => {
    const { type } = spec.fields[i]
    // Java orders UUIDs as two signed halves, so its bounds on them say nothing about byte order.
    if (!type || type.kind === 'uuid') return () => true
    const lower = lowerBound && decodeValue(type, lowerBound)
    const upper = upperBound && decodeValue(type, upperBound)
    return (value: Value | undefined): boolean => {
      if (value === undefined) return containsNull
      if (Number.isNaN(value)) return containsNan !== false
      // To readers, a summary without bounds says that every value is null or NaN.
      if (!lowerBound || !upperBound) return false
      if (lower === undefined || upper === undefined) return true
      // Either zero may stand for the other.
      if (value === 0) return Number(lower) <= 0 && Number(upper) >= 0
      return compareValues(value, lower) >= 0 && compareValues(value, upper) <= 0
    }
  })
  return (tuple) => tests.every((test, i) => test(tuple[i]))
}

/** Tells whether the manifest's summaries, which can be wrong, admit any of these partitions of its spec. */
export function mayHoldPartitions(manifest: ManifestFile, spec: PartitionSpec, tuples: PartitionTuple[]): boolean {
  return tuples.some(admission(manifest, spec))
}

/**
 * Explains how the manifest list hides live entries of this manifest from some readers, if it does. Any rewrite of the
 * manifest would make them visible.
 */
export function misstatement(manifest: ManifestFile, spec: PartitionSpec, live: StoredEntry[]): string | undefined {
  if (live.length === 0) return undefined
  if (!mayHaveLiveFiles(manifest))
    return `the manifest list counts no files in ${manifest.path}, which has ${live.length}, so only some engines read them; roll back the commit that added it, or write those rows again`
  const admits = admission(manifest, spec)
  const isLikeLast = (tuple: PartitionTuple, at: number): boolean =>
    at > 0 && tuple.every((value, i) => value === live[at - 1].file.partition[i])
  const hidden = live.find(({ file: { partition } }, at) => !isLikeLast(partition, at) && !admits(partition))
  return (
    hidden &&
    `the partition summary of ${manifest.path} leaves out ${partitionLabel(spec, hidden.file.partition)}, so scans with ` +
      'and without a filter disagree; firn rewrite-manifests --rewrite-all corrects it'
  )
}
