import type { ContentFile } from '../manifest/types.ts'
import type { TableMetadata } from '../metadata/table-metadata.ts'
import { isPrimitive, type PrimitiveType } from '../schema.ts'
import { decodeValue } from '../values.ts'

/** Ordered by `<`. Bytes become one character each, because every data file is compared with every delete file. */
type Bound = boolean | number | bigint | string

/** What a file's metrics say about the values in one key column. */
export interface KeyRange {
  mayHaveNulls: boolean
  mayHaveValues: boolean
  lower: Bound | undefined
  upper: Bound | undefined
}

export const ANY_KEY: KeyRange = { mayHaveNulls: true, mayHaveValues: true, lower: undefined, upper: undefined }

function comparable(type: PrimitiveType, bytes: Uint8Array | undefined): Bound | undefined {
  // Bounds leave NaN out, and writers disagree on the order of UUIDs.
  if (!bytes || type.kind === 'float' || type.kind === 'double' || type.kind === 'uuid') return undefined
  const value = type.kind === 'string' ? bytes : decodeValue(type, bytes)
  return value instanceof Uint8Array ? Buffer.from(value).toString('latin1') : value
}

export function keyRange({ columns }: TableMetadata, file: ContentFile, fieldId: number): KeyRange {
  const type = columns.get(fieldId)?.type
  const nulls = file.nullValueCounts?.get(fieldId)
  const bound = (bytes: Uint8Array | undefined): Bound | undefined =>
    type && isPrimitive(type) ? comparable(type, bytes) : undefined
  return {
    mayHaveNulls: nulls !== 0,
    mayHaveValues: nulls === undefined || nulls !== file.valueCounts?.get(fieldId),
    lower: bound(file.lowerBounds?.get(fieldId)),
    upper: bound(file.upperBounds?.get(fieldId)),
  }
}

function isBelow(upper: Bound | undefined, lower: Bound | undefined): boolean {
  return upper !== undefined && lower !== undefined && upper < lower
}

/** A null key deletes null keys. */
export function rangesMayMeet(a: KeyRange, b: KeyRange): boolean {
  if (a.mayHaveNulls && b.mayHaveNulls) return true
  return a.mayHaveValues && b.mayHaveValues && !isBelow(a.upper, b.lower) && !isBelow(b.upper, a.lower)
}
