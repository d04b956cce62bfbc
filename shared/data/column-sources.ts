// The spec's column projection rules: where values come from when a file lacks a field id.
import { UnsupportedError } from '../base/errors.ts'
import { isObject } from '../iceberg/metadata/json.ts'
import type { TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import { NAME_MAPPING, parseNameMapping } from '../iceberg/name-mapping.ts'
import type { PartitionSpec, PartitionTuple } from '../iceberg/partition.ts'
import { type Column, isPrimitive, typeName } from '../iceberg/schema.ts'
import { parseValue } from '../iceberg/value-text.ts'
import type { FileInput, NameMapping } from '../parquet/merge-types.ts'
import { plainValue } from './parquet-layout.ts'

export type ColumnSources = Pick<FileInput, 'constants' | 'nameMapping'>

/** Maps each column's latest name, dropped ones too, unless two columns have had it. */
function impliedMapping(columns: TableMetadata['columns']): NameMapping[] {
  const children = new Map<number | undefined, Map<string, number | undefined>>()
  for (const { id, ids, name } of columns.values()) {
    const siblings = children.get(ids.at(-2)) ?? new Map<string, number | undefined>()
    children.set(ids.at(-2), siblings.set(name, siblings.has(name) ? undefined : id))
  }
  const below = (parentId: number | undefined): NameMapping[] =>
    [...(children.get(parentId) ?? [])].map(([name, fieldId]) => ({
      names: [name],
      fieldId,
      fields: fieldId === undefined ? [] : below(fieldId),
      isImplied: true,
    }))
  return below(undefined)
}

function nameMappingOf({ properties, columns }: TableMetadata): NameMapping[] {
  const text = properties.get(NAME_MAPPING)
  return text === undefined ? impliedMapping(columns) : parseNameMapping(text)
}

function defaultOf({ path, type, initialDefault }: Column): Uint8Array | undefined {
  if (initialDefault === undefined) return undefined
  // The spec allows a struct only an empty default: it is then present, and its fields have their own.
  if (type.kind === 'struct' && isObject(initialDefault) && Object.keys(initialDefault).length === 0)
    return new Uint8Array()
  const value = isPrimitive(type) ? parseValue(type, String(initialDefault)) : undefined
  if (value !== undefined && isPrimitive(type)) return plainValue(type, value)
  throw new UnsupportedError(`the column ${path.join('.')} has a default that firn cannot write as ${typeName(type)}`)
}

/** Returns a partition's constants and the name mapping. An identity partition value, even null, beats a default. */
export function columnSources(
  metadata: TableMetadata,
  spec?: PartitionSpec,
  tuple: PartitionTuple = [],
): ColumnSources {
  const constants = new Map<number, Uint8Array>()
  for (const column of metadata.columns.values()) {
    const slot =
      spec?.fields.findIndex(({ sourceId, transform }) => sourceId === column.id && transform.kind === 'identity') ?? -1
    const { type } = column
    const value = tuple[slot]
    const constant =
      slot < 0 ? defaultOf(column) : value !== undefined && isPrimitive(type) ? plainValue(type, value) : undefined
    if (constant) constants.set(column.id, constant)
  }
  return { constants, nameMapping: nameMappingOf(metadata) }
}
