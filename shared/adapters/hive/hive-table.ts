// The metastore's Table struct. The numbers are the field ids in Hive's hive_metastore.thrift.
import { parse } from 'lossless-json'
import type { TableVersion } from '../../base/catalog.ts'
import { itemsOf, membersOf } from '../../base/json-text.ts'
import { definitionOf, type Parameters } from '../pointers/hive-format.ts'
import { hiveParameters, MAX_PARAMETER_LENGTH, type PropertyChanges } from '../pointers/mirrored-properties.ts'
import { int, type Struct, struct, structs, text, textMap, textMapOf, textOf } from './wire.ts'

interface SnapshotFields {
  'snapshot-id': unknown
  'timestamp-ms': unknown
  summary?: Record<string, string | undefined>
}

export const tableNameOf = (table: Struct): string => textOf(table[1])
export const tableTypeOf = (table: Struct): string => textOf(table[12])
export const parametersOf = (table: Struct): Parameters => textMapOf(table[9])

/** Returns the facts that Java copies into the parameters, where tools and Hive's planner read them. */
export function snapshotFacts(metadataJson: string): Record<string, unknown> {
  const members = membersOf(metadataJson, ['current-snapshot-id', 'snapshots'])
  const [id, list] = [members.get('current-snapshot-id'), members.get('snapshots')]
  const snapshots = list?.startsWith('[') ? [...itemsOf(list)] : []
  const isCurrent = (text: string) => id !== undefined && text.includes(id) && membersOf(text).get('snapshot-id') === id
  const current = parse(snapshots.findLast(isCurrent) ?? 'null') as SnapshotFields | null
  const summary = JSON.stringify(current?.summary)
  return {
    'snapshot-count': snapshots.length,
    'current-snapshot-id': current?.['snapshot-id'],
    'current-snapshot-timestamp-ms': current?.['timestamp-ms'],
    'current-snapshot-summary': summary?.length <= MAX_PARAMETER_LENGTH ? summary : undefined,
    numFiles: current?.summary?.['total-data-files'],
    numRows: current?.summary?.['total-records'],
    totalSize: current?.summary?.['total-files-size'],
  }
}

/** Returns the table with its new pointer and properties, and with those snapshot facts updated that it already has. */
export function committedTable(
  table: Struct,
  pointer: Parameters,
  facts: Record<string, unknown>,
  changes: PropertyChanges,
): Struct {
  const parameters = { ...hiveParameters(parametersOf(table), changes), ...pointer }
  for (const [key, value] of Object.entries(facts)) {
    if (value === undefined) delete parameters[key]
    else if (key in parameters) parameters[key] = String(value)
  }
  return { ...table, 9: textMap(parameters) }
}

export function newTable(name: { database: string; table: string }, version: TableVersion, owner: string): Struct {
  const { location, columns, parameters } = definitionOf(version)
  const storage = {
    1: structs(columns.map((column) => ({ 1: text(column.name), 2: text(column.type) }))),
    2: text(location),
    3: text('org.apache.hadoop.mapred.FileInputFormat'),
    4: text('org.apache.hadoop.mapred.FileOutputFormat'),
    6: int(0),
    7: struct({ 2: text('org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'), 3: textMap({}) }),
  }
  return {
    1: text(name.table),
    2: text(name.database),
    3: text(owner),
    7: struct(storage),
    8: structs([]),
    // Without EXTERNAL the metastore takes the files for its own, and deletes them with the entry.
    9: textMap({ ...parameters, EXTERNAL: 'TRUE', DO_NOT_UPDATE_STATS: 'true' }),
    12: text('EXTERNAL_TABLE'),
  }
}
