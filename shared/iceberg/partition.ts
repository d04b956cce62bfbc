import { UnsupportedError } from '../base/errors.ts'
import type { JsonFields, JsonObject } from './metadata/json.ts'
import { type Column, isPrimitive, type PrimitiveType } from './schema.ts'
import { parseTransform, resultType, type Transform } from './transforms.ts'
import { formatPartitionValue } from './value-text.ts'
import { decodeValue, encodeValue, type Value } from './values.ts'

export interface PartitionField {
  id: number
  name: string
  sourceId: number
  transform: Transform
  /** The type of the partition value. Undefined where the transform or its source column is unknown. */
  type: PrimitiveType | undefined
  json: JsonObject
}

export interface PartitionSpec {
  id: number
  fields: PartitionField[]
}

/** One value for each field of a spec. Undefined is null. */
export type PartitionTuple = (Value | undefined)[]

export const FIRST_PARTITION_FIELD_ID = 1000

export function parseSpec(id: number, fields: JsonFields[], columns: ReadonlyMap<number, Column>): PartitionSpec {
  return {
    id,
    fields: fields.map((field, position) => {
      const sourceIds = field.has('source-id') ? [field.number('source-id')] : field.list('source-ids').map(Number)
      const transform = parseTransform(field.string('transform'))
      const source = sourceIds.length === 1 ? columns.get(sourceIds[0])?.type : undefined
      // A void field outlives its column in v1 tables, and holds only nulls.
      const sourceless = transform.kind === 'void' ? ({ kind: 'int' } as const) : undefined
      const fieldId = field.optionalNumber('field-id') ?? FIRST_PARTITION_FIELD_ID + position
      return {
        id: fieldId,
        name: field.string('name'),
        sourceId: sourceIds[0],
        transform,
        type: source && isPrimitive(source) ? resultType(transform, source) : sourceless,
        json: { ...field.json, 'field-id': fieldId },
      }
    }),
  }
}

function whyUntyped({ name, sourceId, transform }: PartitionField): string {
  const cause =
    transform.kind === 'unknown'
      ? `the unknown transform "${transform.name}"`
      : `column ${sourceId}, which no schema has as a primitive`
  return `the partition field "${name}" uses ${cause}`
}

export function partitionType(field: PartitionField): PrimitiveType {
  if (field.type) return field.type
  throw new UnsupportedError(whyUntyped(field))
}

/** Says why firn cannot write manifests of this spec. It can still read them. */
export function whyUnwritable({ fields }: PartitionSpec): string | undefined {
  const untyped = fields.find(({ type }) => !type)
  if (untyped) return whyUntyped(untyped)
  // Java puts a length before such a value, against its own schema, and PyIceberg does not. Neither reads the other.
  const fixed = fields.find(({ type, transform }) => type?.kind === 'fixed' && transform.kind !== 'void')
  return fixed && `engines disagree on how to store the fixed-length partition field "${fixed.name}"`
}

/** Tells whether a spec has only void fields, if any. Equality deletes under it apply to the whole table. */
export function isUnpartitioned(spec: PartitionSpec): boolean {
  return spec.fields.every((field) => field.transform.kind === 'void')
}

/** Returns a key that two files share exactly when they are in the same partition of the same spec. */
export function partitionKey(specId: number, tuple: PartitionTuple): string {
  let key = String(specId)
  for (const value of tuple) {
    if (typeof value === 'string') key += `/${value.length}:${value}`
    else if (value instanceof Uint8Array) key += `/${Buffer.from(value).toString('hex')}`
    else key += Object.is(value, -0) ? '/-0' : `/${value}`
  }
  return key
}

function spellUntyped(value: Value | undefined): string {
  return value instanceof Uint8Array ? Buffer.from(value).toString('base64') : String(value ?? null)
}

function spell(spec: PartitionSpec, tuple: PartitionTuple, escapeText: (text: string) => string): string {
  const segments = spec.fields.map((field, i) => {
    const value = field.type ? formatPartitionValue(field.transform, field.type, tuple[i]) : spellUntyped(tuple[i])
    return `${escapeText(field.name)}=${escapeText(value)}`
  })
  return segments.join('/')
}

/** Formats a partition for people. It is empty for a spec with no fields. */
export function partitionLabel(spec: PartitionSpec, tuple: PartitionTuple): string {
  return spell(spec, tuple, (text) => text)
}

/** Formats a partition as a path. Names and values are form-encoded, so no value can leave its folder. */
export function partitionPath(spec: PartitionSpec, tuple: PartitionTuple): string {
  return spell(spec, tuple, (text) => new URLSearchParams([['', text]]).toString().slice(1))
}

/** A tuple as JSON: each value in its binary form, as base64. */
export type StoredTuple = (string | null)[]

export function storeTuple(spec: PartitionSpec, tuple: PartitionTuple): StoredTuple {
  return tuple.map((value, i) =>
    value === undefined ? null : Buffer.from(encodeValue(partitionType(spec.fields[i]), value)).toString('base64'),
  )
}

export function restoreTuple(spec: PartitionSpec, stored: StoredTuple): PartitionTuple {
  return stored.map((text, i) =>
    text === null ? undefined : decodeValue(partitionType(spec.fields[i]), Buffer.from(text, 'base64')),
  )
}
