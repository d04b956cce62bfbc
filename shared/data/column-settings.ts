// Reads the `write.parquet.*` properties that name a column.
import { integer, size, type ValueKind } from '../base/quantities.ts'
import type { TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import { lenientProperty, switchProperty } from '../iceberg/properties.ts'
import { type Column, columnsOf, findColumn, isPrimitive, type Schema, typeName } from '../iceberg/schema.ts'
import type { BloomFilterSettings, WriteSettings } from '../parquet/merge-types.ts'

const BLOOM = 'write.parquet.bloom-filter-'

const probability: ValueKind<number> = {
  takes: 'a probability above 0 and below 1, such as 0.01',
  placeholder: 'probability',
  parse(text) {
    // Java's numbers may end in a letter for their type.
    const value = Number(text.trim().replace(/[df]$/i, ''))
    return value > 0 && value < 1 ? value : undefined
  },
}

/** Finds a column. A field of a struct in a list or a map also goes by its name without `element` or `value`. */
function columnNamed(schema: Schema, name: string): Column | undefined {
  const columns = new Map(columnsOf(schema.fields).map((column) => [column.id, column]))
  const shortName = ({ path, ids }: Column): string => {
    const isImplied = (part: string, depth: number): boolean =>
      depth > 0 &&
      part !== 'key' &&
      columns.get(ids[depth - 1])?.type.kind !== 'struct' &&
      columns.get(ids[depth])?.type.kind === 'struct'
    return path.filter((part, depth) => !isImplied(part, depth)).join('.')
  }
  return findColumn(schema, name) ?? [...columns.values()].find((column) => shortName(column) === name)
}

/** Lists the leaves that have a switch with this prefix. A switch that names no leaf gets a warning. */
function switchesOf({ schema, properties }: TableMetadata, prefix: string, warnings: string[]) {
  return [...properties.keys()].flatMap((key) => {
    if (!key.startsWith(prefix)) return []
    const name = key.slice(prefix.length)
    const column = columnNamed(schema, name)
    if (column && isPrimitive(column.type)) return [{ key, name, column, isOn: switchProperty(properties, key) }]
    const problem = column ? `"${name}" is a ${typeName(column.type)}` : `there is no column "${name}"`
    warnings.push(`the table property ${key} has no effect: ${problem}`)
    return []
  })
}

function bloomFilters(metadata: TableMetadata, warnings: string[]): Map<number, BloomFilterSettings> {
  const read = (suffix: string, kind: ValueKind<number>): number | undefined =>
    lenientProperty(metadata.properties, BLOOM + suffix, kind, warnings)
  const filters = new Map<number, BloomFilterSettings>()
  const maxBytes = read('max-bytes', size()) ?? 1024 * 1024
  for (const { key, name, column, isOn } of switchesOf(metadata, `${BLOOM}enabled.column.`, warnings)) {
    if (!isOn) continue
    if (column.type.kind === 'boolean') {
      warnings.push(`the table property ${key} has no effect: a boolean has no bloom filter`)
      continue
    }
    const falsePositives = read(`fpp.column.${name}`, probability) ?? 0.01
    filters.set(column.id, { falsePositives, distinctValues: read(`ndv.column.${name}`, integer()), maxBytes })
  }
  return filters
}

/** Returns what the table asks for single columns, by field id, and warns of what has no effect. */
export function columnSettings(
  metadata: TableMetadata,
  warnings: string[] = [],
): Required<Pick<WriteSettings, 'bloomFilters' | 'columnDictionaries' | 'columnStatistics'>> {
  const switches = (name: string): Map<number, boolean> => {
    const found = switchesOf(metadata, `write.parquet.${name}-enabled.column.`, warnings)
    return new Map(found.map(({ column, isOn }) => [column.id, isOn]))
  }
  return {
    bloomFilters: bloomFilters(metadata, warnings),
    columnDictionaries: switches('dict-encoding'),
    columnStatistics: switches('stats'),
  }
}
