import { UsageError } from '../../base/errors.ts'
import type { ContentFile } from '../manifest/types.ts'
import type { PartitionField, PartitionSpec } from '../partition.ts'
import { columnsOf, findColumn, isPrimitive, type PrimitiveType, type Schema, typeName } from '../schema.ts'
import { applyTransform, preservesOrder } from '../transforms.ts'
import { parseValue } from '../value-text.ts'
import { compareValues, decodeValue, type Value } from '../values.ts'
import { type Comparison, type Filter, type NamedTest, parseFilter } from './parse.ts'

type Test = { fieldId: number; type: PrimitiveType } & (
  | { kind: Comparison | 'startsWith' | 'notStartsWith'; value: Value }
  | { kind: 'isNull' | 'notNull' }
)

export type RowFilter = Filter<Test>

function bindTest(schema: Schema, test: NamedTest): Test {
  const column = findColumn(schema, test.column)
  if (!column) {
    const usable = columnsOf(schema.fields).filter(({ type, repeated }) => isPrimitive(type) && !repeated)
    const names = usable.slice(0, 30).map(({ path }) => path.join('.'))
    throw new UsageError(`the filter names "${test.column}", which is not a column. The table has: ${names.join(', ')}`)
  }
  const { id: fieldId, type } = column
  if (!isPrimitive(type) || column.repeated) {
    throw new UsageError(`the filter cannot test "${test.column}": it takes primitive columns outside lists and maps`)
  }
  if (!('literal' in test)) return { fieldId, type, kind: test.kind }
  const value = parseValue(type, test.literal)
  if (value === undefined || (test.kind.endsWith('With') && type.kind !== 'string')) {
    throw new UsageError(`the filter compares "${test.column}", of type ${typeName(type)}, with "${test.literal}"`)
  }
  return { fieldId, type, kind: test.kind, value }
}

export function bindFilter(schema: Schema, text: string): RowFilter {
  const bind = (filter: Filter<NamedTest>): RowFilter =>
    filter.op === 'test'
      ? { op: 'test', test: bindTest(schema, filter.test) }
      : { op: filter.op, operands: filter.operands.map(bind) }
  return bind(parseFilter(text))
}

/** Compares as SQL does, where -0 equals +0. */
function compare(a: Value, b: Value): number {
  return a === b ? 0 : compareValues(a, b)
}

/** Tells whether some value from `lower` to `upper` passes. */
function rangeMayPass(
  kind: Comparison | 'startsWith' | 'notStartsWith',
  value: Value,
  lower?: Value,
  upper?: Value,
): boolean {
  const fromLower = lower === undefined ? -1 : compare(lower, value)
  const fromUpper = upper === undefined ? 1 : compare(upper, value)
  const startsRight = (bound: Value | undefined): boolean =>
    typeof bound === 'string' && bound.startsWith(String(value))
  switch (kind) {
    case '=':
      return fromLower <= 0 && fromUpper >= 0
    case '!=':
      return fromLower !== 0 || fromUpper !== 0
    case '<':
      return fromLower < 0
    case '<=':
      return fromLower <= 0
    case '>':
      return fromUpper > 0
    case '>=':
      return fromUpper >= 0
    case 'startsWith':
      return (fromLower <= 0 || startsRight(lower)) && fromUpper >= 0
    case 'notStartsWith':
      return !startsRight(lower) || !startsRight(upper)
  }
}

function partitionMayPass(test: Test, { transform }: PartitionField, partition: Value | undefined): boolean {
  if (transform.kind === 'void' || transform.kind === 'unknown') return true
  if (!('value' in test)) return (partition === undefined) === (test.kind === 'isNull')
  if (partition === undefined) return false
  const { kind, type, value } = test
  if (transform.kind === 'identity') return rangeMayPass(kind, value, partition, partition)
  if (kind === '!=' || kind === 'notStartsWith' || (kind !== '=' && !preservesOrder(transform))) return true

  // "Before midnight" must not take in the day that begins then.
  const step = kind === '<' ? -1 : Number(kind === '>')
  const nearest = typeof value === 'bigint' ? value + BigInt(step) : typeof value === 'number' ? value + step : value
  const projected = applyTransform(transform, type, nearest)
  const inclusive = kind === '<' ? '<=' : kind === '>' ? '>=' : kind
  return projected === undefined || rangeMayPass(inclusive, projected, partition, partition)
}

function metricsMayPass(test: Test, file: ContentFile): boolean {
  const { fieldId, type } = test
  const nulls = file.nullValueCounts?.get(fieldId)
  if (test.kind === 'isNull') return nulls !== 0
  if (nulls !== undefined && nulls === file.valueCounts?.get(fieldId)) return false
  // Java orders UUIDs as two signed halves, and NaNs are outside the bounds.
  const mayHaveNan = (type.kind === 'float' || type.kind === 'double') && file.nanValueCounts?.get(fieldId) !== 0
  if (!('value' in test) || type.kind === 'uuid') return true
  const [lower, upper] = [file.lowerBounds, file.upperBounds].map((bounds) => {
    const bytes = bounds?.get(fieldId)
    return bytes && decodeValue(type, bytes)
  })
  return rangeMayPass(test.kind, test.value, lower, mayHaveNan ? Number.NaN : upper)
}

/** Returns false only where a file's partition or metrics show that none of its rows passes. */
export function fileMayMatch(filter: RowFilter, spec: PartitionSpec, file: ContentFile): boolean {
  if (filter.op !== 'test') {
    const matches = (operand: RowFilter): boolean => fileMayMatch(operand, spec, file)
    return filter.op === 'and' ? filter.operands.every(matches) : filter.operands.some(matches)
  }
  const { test } = filter
  return (
    spec.fields.every(
      (field, i) => field.sourceId !== test.fieldId || partitionMayPass(test, field, file.partition[i]),
    ) && metricsMayPass(test, file)
  )
}
