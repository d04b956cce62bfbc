import { integer, size, trueOrFalse, type ValueKind } from '../base/quantities.ts'
import type { TableMetadata } from '../iceberg/metadata/table-metadata.ts'
import { property } from '../iceberg/properties.ts'
import { type Column, columnsOf, findColumn, isPrimitive, type Schema, typeName } from '../iceberg/schema.ts'
import type { BloomFilterSettings } from '../parquet/merge-types.ts'

const PREFIX = 'write.parquet.bloom-filter-'
const ENABLED = `${PREFIX}enabled.column.`

const probability: ValueKind<number> = {
  takes: 'a probability above 0 and below 1, such as 0.01',
  placeholder: 'probability',
  parse: (text) => (Number(text) > 0 && Number(text) < 1 ? Number(text) : undefined),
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

/** Returns the bloom filters that the table asks for, by field id, and a warning for each that it cannot have. */
export function bloomSettings({ schema, properties }: TableMetadata): {
  filters: Map<number, BloomFilterSettings>
  warnings: string[]
} {
  const filters = new Map<number, BloomFilterSettings>()
  const warnings: string[] = []
  for (const key of properties.keys()) {
    if (!key.startsWith(ENABLED) || !property(properties, key, trueOrFalse)) continue
    const name = key.slice(ENABLED.length)
    const column = columnNamed(schema, name)
    if (!column || !isPrimitive(column.type) || column.type.kind === 'boolean') {
      const problem = column ? `a ${typeName(column.type)} has no bloom filter` : `there is no column "${name}"`
      warnings.push(`the table property ${key} has no effect: ${problem}`)
      continue
    }
    filters.set(column.id, {
      falsePositives: property(properties, `${PREFIX}fpp.column.${name}`, probability) ?? 0.01,
      distinctValues: property(properties, `${PREFIX}ndv.column.${name}`, integer()),
      maxBytes: property(properties, `${PREFIX}max-bytes`, size()) ?? 1024 * 1024,
    })
  }
  return { filters, warnings }
}
