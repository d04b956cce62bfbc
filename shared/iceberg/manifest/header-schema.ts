// Chooses the schema for a manifest's header. iceberg-rust binds the manifest's spec to it, and fails if a source column is
// missing. ClickHouse takes the names of the files' columns and the types of their bounds from it.
import { formatJson, JsonFields, type JsonObject, parseJson } from '../metadata/json.ts'
import type { TableMetadata } from '../metadata/table-metadata.ts'
import type { PartitionField, PartitionSpec, PartitionTuple } from '../partition.ts'
import { columnsOf, isPrimitive, parseSchema, type Schema, typeName } from '../schema.ts'
import type { StoredEntry } from './types.ts'

/** Schemas that are made up have ids from here, since ClickHouse refuses two schemas with one id. */
const MADE_UP_IDS = 2 ** 30

const columnTexts = ({ fields }: Schema): string[] =>
  columnsOf(fields).map(({ id, path, type, required }) => formatJson([id, path, typeName(type), required]))

/** Returns a test of whether a schema has all of this one's columns, unchanged. */
export function covering(schema: Schema): (other: Schema) => boolean {
  const columns = columnTexts(schema)
  return (other) => {
    const has = new Set(columnTexts(other))
    return columns.every((column) => has.has(column))
  }
}

/**
 * Returns the schema to state for files that were written under `written`, or undefined if the current one will do.
 * It is the newest that only adds columns, so that most manifests can still be merged.
 */
export function schemaFor({ schema, schemas }: TableMetadata, written: Schema): Schema | undefined {
  const covers = covering(written)
  if (covers(schema)) return undefined
  return schemas.findLast(covers) ?? (schemas.some(({ id }) => id === written.id) ? undefined : written)
}

/** Does what `schemaFor` does, for the text of a header's schema. Java never reads that, so it may hold anything. */
export function schemaForHeader(metadata: TableMetadata, text: string): Schema | undefined {
  try {
    return schemaFor(metadata, parseSchema(new JsonFields(parseJson(text), 'a schema')))
  } catch {
    return undefined
  }
}

function missingSources({ fields }: Schema, spec: PartitionSpec): PartitionField[] {
  const ids = new Set(columnsOf(fields).map(({ id }) => id))
  return spec.fields.filter(({ sourceId }) => !ids.has(sourceId) && ids.add(sourceId))
}

export const bindsTo = (spec: PartitionSpec, schema: Schema): boolean => missingSources(schema, spec).length === 0

/** Returns the schema with the spec's dropped columns, unless a name is taken. */
function withSources({ columns }: TableMetadata, schema: Schema, spec: PartitionSpec): JsonObject | undefined {
  const dropped = missingSources(schema, spec).map(({ sourceId: id, name }) => {
    const column = columns.get(id)
    // Only a void field can be written without its column, and any type will do for that.
    const type = column && isPrimitive(column.type) ? typeName(column.type) : 'int'
    return { id, name: column?.path.join('_') ?? name, required: false, type }
  })
  if (dropped.some(({ name }) => schema.fields.some((field) => field.name === name))) return undefined
  const fields = [...new JsonFields(schema.json, 'the schema').list('fields'), ...dropped]
  return { ...schema.json, 'schema-id': MADE_UP_IDS + ((schema.id * 1024 + spec.id) % MADE_UP_IDS), fields }
}

/** Returns a schema that the spec binds to, and that has the columns of the files' schema if any can. */
function headerSchema(metadata: TableMetadata, spec: PartitionSpec, schema = metadata.schema): JsonObject {
  if (bindsTo(spec, schema)) return schema.json
  const binding = metadata.schemas.filter((each) => bindsTo(spec, each))
  return (
    binding.findLast(covering(schema))?.json ?? withSources(metadata, schema, spec) ?? (binding.at(-1) ?? schema).json
  )
}

/** Gives each decimal partition field the precision that its column has in this schema. */
function specUnder(spec: PartitionSpec, schema: JsonObject): PartitionSpec {
  if (!spec.fields.some(({ type }) => type?.kind === 'decimal')) return spec
  const columns = columnsOf(parseSchema(new JsonFields(schema, 'the schema')).fields)
  const fields = spec.fields.map((field) => {
    const type = columns.find(({ id }) => id === field.sourceId)?.type
    const isAlike = field.type?.kind === 'decimal' && type?.kind === 'decimal' && type.scale === field.type.scale
    return isAlike ? { ...field, type } : field
  })
  return { ...spec, fields }
}

function holds({ fields }: PartitionSpec, tuple: PartitionTuple): boolean {
  return fields.every(({ type }, i) => {
    const value = tuple[i]
    if (type?.kind !== 'decimal' || typeof value !== 'bigint') return true
    return (value < 0n ? -value : value) < 10n ** BigInt(type.precision)
  })
}

/**
 * Returns a manifest's schema, and the spec by which to store its partitions. iceberg-rust expects a decimal there to be
 * as wide as that schema says. So after a widening it stays narrow, unless a value needs the current schema.
 */
export function headerFor(
  metadata: TableMetadata,
  spec: PartitionSpec,
  entries: Pick<StoredEntry, 'file' | 'schema'>[],
): { schema: JsonObject; spec: PartitionSpec } {
  const schema = headerSchema(metadata, spec, entries[0].schema)
  const asWritten = specUnder(spec, schema)
  if (entries.every(({ file }) => holds(asWritten, file.partition))) return { schema, spec: asWritten }
  return { schema: headerSchema(metadata, spec), spec }
}
