// A table's first metadata. Pure.
import { UnsupportedError, UsageError } from '../base/errors.ts'
import type { Json, JsonObject } from './metadata/json.ts'
import { FIRST_PARTITION_FIELD_ID } from './partition.ts'
import { columnsOf, type Field, isPrimitive, type Type, typeName } from './schema.ts'
import { withFreshIds } from './schema-text.ts'

export interface TableDefinition {
  /** Their field ids are not kept. */
  fields: Field[]
  /** The names of top-level columns, each of which becomes an identity partition. */
  partitionBy: string[]
  properties?: Record<string, string>
}

/** As Java gives every new table. */
const DEFAULT_PROPERTIES = { 'write.parquet.compression-codec': 'zstd' }
const ONLY_IN_V3 = ['timestamp_ns', 'timestamptz_ns', 'opaque']

function typeJson(type: Type): Json {
  if (!('fields' in type)) return typeName(type)
  if (type.kind === 'struct') return { type: 'struct', fields: type.fields.map(fieldJson) }
  const json: JsonObject = { type: type.kind }
  type.fields.forEach(({ id, required, type: inner }, i) => {
    const part = type.kind === 'list' ? 'element' : ['key', 'value'][i]
    json[`${part}-id`] = id
    json[part] = typeJson(inner)
    if (part !== 'key') json[`${part}-required`] = required
  })
  return json
}

function fieldJson({ id, name, required, type }: Field): JsonObject {
  return { id, name, required, type: typeJson(type) }
}

/** Throws for a definition that engines would refuse. */
export function checkDefinition({ fields, partitionBy }: TableDefinition): void {
  if (fields.length === 0) throw new UsageError('a table needs at least one column')
  const names = new Map<string, string>()
  for (const { path, type } of columnsOf(fields)) {
    const name = path.join('.')
    const twin = names.get(name.toLowerCase())
    if (twin !== undefined)
      throw new UsageError(`the columns "${twin}" and "${name}" have one name to most engines; rename one`)
    names.set(name.toLowerCase(), name)
    if (path.includes('')) throw new UsageError(`a column has no name${name && `, in "${name}"`}`)
    if (ONLY_IN_V3.includes(type.kind)) {
      throw new UnsupportedError(
        `the column "${name}" is of type ${typeName(type)}, which format version 2 lacks; create the table with an engine first`,
      )
    }
  }
  partitionBy.forEach((name, i) => {
    const type = fields.find((field) => field.name === name)?.type
    if (!type) throw new UsageError(`the partition column "${name}" is not among the table's columns`)
    if (partitionBy.indexOf(name) < i) throw new UsageError(`the partition column "${name}" is named twice`)
    if (!isPrimitive(type) || type.kind === 'fixed')
      throw new UsageError(`the column "${name}" is of type ${typeName(type)}, by which firn cannot partition`)
  })
}

/** Returns the metadata of an empty table of format version 2. */
export function newTableMetadata(
  definition: TableDefinition,
  { location, uuid, nowMs }: { location: string; uuid: string; nowMs: number },
): JsonObject {
  checkDefinition(definition)
  // As Java numbers them, so that a catalog which does so again gives the same ids.
  const fields = withFreshIds(definition.fields)
  const partitionFields = definition.partitionBy.map((name, i) => ({
    name,
    transform: 'identity',
    'source-id': fields[fields.findIndex((field) => field.name === name)].id,
    'field-id': FIRST_PARTITION_FIELD_ID + i,
  }))
  return {
    'format-version': 2,
    'table-uuid': uuid,
    location,
    'last-sequence-number': 0,
    'last-updated-ms': nowMs,
    'last-column-id': columnsOf(fields).length,
    'current-schema-id': 0,
    schemas: [{ type: 'struct', 'schema-id': 0, fields: fields.map(fieldJson) }],
    'default-spec-id': 0,
    'partition-specs': [{ 'spec-id': 0, fields: partitionFields }],
    'last-partition-id': FIRST_PARTITION_FIELD_ID + partitionFields.length - 1,
    'default-sort-order-id': 0,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    properties: { ...DEFAULT_PROPERTIES, ...definition.properties },
    'current-snapshot-id': -1,
    refs: {},
    snapshots: [],
    'snapshot-log': [],
    'metadata-log': [],
  }
}
