// How an Iceberg table looks in a catalog that was made for Hive's tables. Glue and the metastore agree on it.
import type { TableVersion } from '../../base/catalog.ts'
import { UnsupportedError } from '../../base/errors.ts'

export type Parameters = Record<string, string>

type IcebergType =
  | string
  | { type: 'struct'; fields: Field[] }
  | { type: 'list'; element: IcebergType }
  | { type: 'map'; key: IcebergType; value: IcebergType }

interface Field {
  name: string
  type: IcebergType
  doc?: string
}

interface SchemaFields {
  location: string
  schema?: { fields: Field[] }
  schemas?: { 'schema-id': number; fields: Field[] }[]
  'current-schema-id'?: number
}

const SAME_NAME = /^(boolean|int|float|double|date|string|binary|decimal\(.*\))$/

/** Returns an entry's metadata location, or undefined for a Hive table, an Iceberg view and the like. */
export function metadataLocationIn(parameters: Parameters = {}): string | undefined {
  return (parameters.table_type?.toLowerCase() === 'iceberg' && parameters.metadata_location) || undefined
}

export function locationsOf(name: string, parameters: Parameters = {}) {
  const location = metadataLocationIn(parameters)
  if (location) return { location, previousLocation: parameters.previous_metadata_location as string | undefined }
  throw new UnsupportedError(
    `${name} is not an Iceberg table: it lacks table_type=ICEBERG or metadata_location. If it is a Hive table, firn import can read its folder into a table of another name`,
  )
}

/** Throws for a view. A materialized one has an Iceberg table's parameters, but only its refreshes may write to it. */
export function assertNoView(name: string, tableType = ''): void {
  if (!/VIEW/i.test(tableType)) return
  const kind = /MATERIALIZED/i.test(tableType) ? 'a materialized view' : 'a view'
  throw new UnsupportedError(`${name} is ${kind}, which only its own engine may change, so firn leaves it alone`)
}

export function pointingAt(location: string, previousLocation: string): Parameters {
  return { metadata_location: location, previous_metadata_location: previousLocation }
}

function hiveType(type: IcebergType): string {
  if (typeof type === 'string') {
    if (SAME_NAME.test(type)) return type.replaceAll(' ', '')
    if (type === 'long') return 'bigint'
    if (type.startsWith('timestamp')) return 'timestamp'
    return type === 'time' || type === 'uuid' ? 'string' : 'binary'
  }
  if (type.type === 'list') return `array<${hiveType(type.element)}>`
  if (type.type === 'map') return `map<${hiveType(type.key)},${hiveType(type.value)}>`
  return `struct<${type.fields.map((field) => `${field.name}:${hiveType(field.type)}`).join(',')}>`
}

/** Builds a new entry. The columns are for display and permissions: engines read the metadata file. */
export function definitionOf({ metadataLocation, metadataJson }: TableVersion) {
  const metadata = JSON.parse(metadataJson) as SchemaFields
  const schema =
    metadata.schemas?.find((each) => each['schema-id'] === metadata['current-schema-id']) ?? metadata.schema
  return {
    location: metadata.location,
    columns: (schema?.fields ?? []).map(({ name, type, doc }) => ({ name, type: hiveType(type), comment: doc })),
    parameters: { table_type: 'ICEBERG', metadata_location: metadataLocation } as Parameters,
  }
}
