// A claim is a manifest entry's bounds and null counts for a file's key columns, as JSON, to be checked against the file.
import type { ObjectStore } from '../../base/object-store.ts'
import type { DeleteTarget } from '../../iceberg/deletes/delete-index.ts'
import { comparable, type KeyRange, keyRange, rangeCovers } from '../../iceberg/deletes/key-range.ts'
import type { ManifestEntry } from '../../iceberg/manifest/types.ts'
import type { TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { columnsFit } from '../../parquet/extremes.ts'
import type { ColumnSources } from '../column-sources.ts'
import { fileInput } from '../formats.ts'
import { toBound } from '../parquet-layout.ts'
import { type RecordedFile, recordFormat } from '../recorded-file.ts'
import { keyColumns } from './key-columns.ts'

/** JSON has no 64-bit integers. */
type StoredBound = boolean | number | string | { long: string } | undefined

export interface KeyClaim extends Pick<DeleteTarget, 'path' | 'format' | 'size' | 'recordCount'> {
  /** Only the columns whose metrics rule something out. */
  keys: ({ id: number; lower: StoredBound; upper: StoredBound } & Omit<KeyRange, 'lower' | 'upper'>)[]
}

const storeBound = (bound: KeyRange['lower']): StoredBound =>
  typeof bound === 'bigint' ? { long: String(bound) } : bound
const restoreBound = (bound: StoredBound): KeyRange['lower'] => (typeof bound === 'object' ? BigInt(bound.long) : bound)

function claimOf({ path, format, size, recordCount }: Omit<KeyClaim, 'keys'>, ranges: [number, KeyRange][]): KeyClaim {
  const keys = ranges
    .filter(([, { mayHaveNulls, mayHaveValues, lower }]) => !mayHaveNulls || !mayHaveValues || lower !== undefined)
    .map(([id, range]) => ({ id, ...range, lower: storeBound(range.lower), upper: storeBound(range.upper) }))
  return { path, format, size, recordCount, keys }
}

export function claimOfDeletes(metadata: TableMetadata, { file }: ManifestEntry): KeyClaim {
  return claimOf(
    file,
    (file.equalityIds ?? []).map((id) => [id, keyRange(metadata, file, id)]),
  )
}

export function claimOfData(target: DeleteTarget): KeyClaim {
  return claimOf(
    target,
    target.columns.map(({ id }, i) => [id, target.ranges[i]]),
  )
}

/** Identifies a claim by its file and columns. */
export function claimKey({ path, keys }: KeyClaim): string {
  return `${keys.map(({ id }) => id).sort()} ${path}`
}

export function describeFalseClaim({ path }: KeyClaim): string {
  return `${path} has keys that its bounds or null counts leave out, so engines disagree on which rows are deleted`
}

export function claimedFile(claim: KeyClaim): RecordedFile {
  return { path: claim.path, size: claim.size, rows: claim.recordCount, ...recordFormat(claim) }
}

export async function claimHolds(
  store: ObjectStore,
  metadata: TableMetadata,
  claim: KeyClaim,
  sources: ColumnSources,
): Promise<boolean> {
  const { keys } = claim
  if (keys.length === 0) return true
  const input = { ...fileInput(store, claimedFile(claim), { ...sources, columns: metadata.columns }), ...sources }
  const { schema } = keyColumns(
    metadata,
    keys.map(({ id }) => id),
  )
  return columnsFit(input, schema, ({ node: { fieldId = -1 } }, { entries, nulls, bounds }) => {
    const [column, stated] = [metadata.columns.get(fieldId), keys.find(({ id }) => id === fieldId)]
    if (!column || !stated) return true
    const [lower, upper] = [bounds?.min, bounds?.max].map((each) => comparable(column.type, toBound(column, each)))
    const range = { ...stated, lower: restoreBound(stated.lower), upper: restoreBound(stated.upper) }
    return rangeCovers(range, { mayHaveNulls: nulls > 0, mayHaveValues: nulls < entries, lower, upper })
  })
}
