// Chooses the order of a run's rows. Pure.

import { FirnError, UsageError } from '../../base/errors.ts'
import type { SortTerm } from '../../data/order/row-order.ts'
import { suits } from '../../data/order/transform-values.ts'
import type { SortField, TableMetadata } from '../../iceberg/metadata/table-metadata.ts'
import { property } from '../../iceberg/properties.ts'
import { type Column, columnsOf, findColumn, isPrimitive, typeName } from '../../iceberg/schema.ts'
import type { Transform } from '../../iceberg/transforms.ts'
import { type CompactionPolicy, compactionOptions } from '../../policy/compaction.ts'
import type { Layers } from '../../policy/option.ts'
import { type NamedTerm, sortOrderText } from '../../policy/sort-order.ts'

export interface Ordering {
  terms: SortTerm[]
  /** The id of the table's sort order if these terms satisfy it, and otherwise 0. */
  sortOrderId: number
}

const DLC_KEYS = 'dlc.ao.data.govern.sorted.keys'
const IDENTITY: Transform = { kind: 'identity' }

/** Says why rows cannot be sorted or partitioned by this term, if so. */
function termProblem(column: Column | undefined, transform: Transform, name: string): string | undefined {
  if (transform.kind === 'unknown') return `the transform "${transform.name}" is unknown`
  if (!column) return `there is no column ${name}`
  const path = column.path.join('.')
  if (column.repeated) return `the column ${path} lies in a list or a map`
  if (!isPrimitive(column.type)) return `the column ${path} is a ${typeName(column.type)}, which has no order`
  if (suits(transform, column.type)) return undefined
  return `${transform.kind} does not apply to the column ${path}, of type ${typeName(column.type)}`
}

/** Returns the first problem among the fields of a sort order or a partition spec. */
export function fieldsProblem(
  { schema }: TableMetadata,
  fields: Pick<SortField, 'sourceId' | 'transform'>[],
): string | undefined {
  const columns = new Map(columnsOf(schema.fields).map((column) => [column.id, column]))
  return fields
    .filter(({ transform }) => transform.kind !== 'void')
    .map(({ sourceId, transform }) => termProblem(columns.get(sourceId), transform, `with the id ${sourceId}`))
    .find((problem) => problem !== undefined)
}

function bind({ schema }: TableMetadata, terms: NamedTerm[], fail: (problem: string) => Error): SortTerm[] {
  const idOf = (name: string, transform: Transform): number => {
    const column = findColumn(schema, name)
    const problem = termProblem(column, transform, `"${name}"`)
    if (column && !problem) return column.id
    throw fail(column ? `${problem}` : `${problem}. Its columns: ${schema.fields.map((each) => each.name).join(', ')}`)
  }
  return terms.map((term) => {
    if ('zOrder' in term) return { zOrder: term.zOrder.map((name) => idOf(name, IDENTITY)) }
    const { column, ...field } = term
    return { sourceId: idOf(column, field.transform), ...field }
  })
}

function orderingOf({ sortOrder }: TableMetadata, all: SortTerm[]): Ordering | undefined {
  const spell = (term: SortTerm | undefined): string =>
    term && 'sourceId' in term ? JSON.stringify([term.sourceId, term.transform, term.descending, term.nullsFirst]) : ''
  const isTables = sortOrder.fields.length > 0 && sortOrder.fields.every((field, i) => spell(field) === spell(all[i]))
  const terms = all.filter((term) => 'zOrder' in term || term.transform.kind !== 'void')
  return terms.length > 0 ? { terms, sortOrderId: isTables ? sortOrder.id : 0 } : undefined
}

/** Returns the order that the flags or the table ask for, or undefined if rows keep their order. */
export function chooseOrder(
  metadata: TableMetadata,
  { strategy, sortOrder: named }: CompactionPolicy,
  { overrides = {} }: Layers,
  warnings: string[],
): Ordering | undefined {
  const orderName = compactionOptions.sortOrder.property
  const hasOrderFlag = orderName in overrides
  const hasStrategyFlag = compactionOptions.strategy.property in overrides
  if (strategy === 'binpack' && hasOrderFlag && hasStrategyFlag)
    throw new UsageError('--sort-order needs --strategy sort, and not binpack')
  if (strategy === 'binpack' && !hasOrderFlag) return undefined

  const fromProperty = (name: string) => (problem: string) =>
    new FirnError(`the table property ${name} cannot be followed: ${problem}`)
  const fromFlag = (problem: string): Error => new UsageError(`--sort-order cannot be followed: ${problem}`)
  if (named) return orderingOf(metadata, bind(metadata, named, hasOrderFlag ? fromFlag : fromProperty(orderName)))

  const { fields } = metadata.sortOrder
  const problem = fieldsProblem(metadata, fields)
  if (problem && hasStrategyFlag) throw new FirnError(`the table's sort order cannot be followed: ${problem}`)
  if (problem) warnings.push(`files are merged unsorted, because the table's sort order cannot be followed: ${problem}`)
  if (fields.length > 0) return problem ? undefined : orderingOf(metadata, fields)

  try {
    const keys = metadata.properties.get(DLC_KEYS)?.trim() ? property(metadata.properties, DLC_KEYS, sortOrderText) : []
    if (keys?.length) return orderingOf(metadata, bind(metadata, keys, fromProperty(DLC_KEYS)))
  } catch (error) {
    // The property is another product's, and goes stale when a column is renamed.
    if (hasStrategyFlag || !(error instanceof FirnError)) throw error
    warnings.push(`files are merged unsorted, because ${error.message}`)
  }
  if (hasStrategyFlag) throw new UsageError('--strategy sort needs --sort-order, because the table has no sort order')
  return undefined
}
