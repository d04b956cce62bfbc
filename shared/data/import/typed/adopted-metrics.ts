// The metrics of a file that stays where it is. Whatever cannot be trusted is left out, and only costs pruning.
import type { FileMetrics } from '../../../iceberg/manifest/types.ts'
import type { TableMetadata } from '../../../iceberg/metadata/table-metadata.ts'
import { type ColumnFacts, fileMetrics, metricsModes } from '../../../iceberg/metrics.ts'
import type { ColumnPlan } from '../../../parquet/column-plan.ts'
import type { Footer } from '../../../parquet/format/footer.ts'
import { boundsOf, isTrustedColumn } from '../../../parquet/read/stated-statistics.ts'
import { combineStatistics, isZero, type Statistics } from '../../../parquet/statistics.ts'
import { sumOf } from '../../../parquet/sum.ts'
import { contentAt, valuesOf } from '../../../parquet/values.ts'
import { toBound } from '../../parquet-layout.ts'

type Known = Partial<Pick<Statistics, 'nulls' | 'nans'>> & { min?: Uint8Array; max?: Uint8Array }

function total(counts: (number | undefined)[]): number | undefined {
  const sum = sumOf(counts, (count) => (count !== undefined && count >= 0 ? count : Number.NaN))
  return Number.isNaN(sum) ? undefined : sum
}

/** Returns what the footer states, in the table's type. */
function stated({ source, conversion }: ColumnPlan, { rowGroups, createdBy, hasTypeOrder }: Footer): Known {
  if (!source || !isTrustedColumn(createdBy, source)) return {}
  const chunks = rowGroups.map((group) => group.chunks[source.index])
  const filled = chunks.filter(({ entries, statistics }) => statistics?.nullCount !== entries)
  const isFloat = source.order === 'float'
  const nulls = total(chunks.map(({ statistics }) => statistics?.nullCount))
  const nans = isFloat ? total(filled.map(({ statistics }) => statistics?.nanCount)) : undefined
  const parts = filled.map(({ statistics }) => ({
    entries: 0,
    nulls: 0,
    nans: 0,
    bounds: boundsOf(statistics, source),
  }))
  const isOrdered = source.order !== 'none' && hasTypeOrder[source.index] && parts.every(({ bounds }) => bounds)
  const bounds = isOrdered ? combineStatistics(source.order, parts).bounds : undefined
  if (!bounds) return { nulls, nans }
  const converted = (bound: Uint8Array): Uint8Array | undefined => {
    // A stated zero stands for either sign, and Spark answers `min` and `max` from the bounds.
    if (isFloat && isZero(bound)) return undefined
    return conversion?.apply ? contentAt(conversion.apply(valuesOf(1, source.width, () => bound)), 0) : bound.slice()
  }
  // Spark sorts NaN above every number, so an upper bound needs proof that there is none.
  return { nulls, nans, min: converted(bounds.min), max: isFloat && nans !== 0 ? undefined : converted(bounds.max) }
}

/** `decoded` has the exact statistics of the columns that were read. Only a Parquet file's footer has the true sizes. */
export function adoptedMetrics(
  metadata: TableMetadata,
  footer: Footer,
  plans: ColumnPlan[],
  decoded: ReadonlyMap<ColumnPlan, Statistics>,
  hasSizes: boolean,
): FileMetrics {
  const facts = new Map<number, ColumnFacts>()
  for (const plan of plans) {
    const { source, target, fill } = plan
    const column = metadata.columns.get(target.node.fieldId ?? Number.NaN)
    if (!source || !column || fill) continue
    const chunks = footer.rowGroups.map((group) => group.chunks[source.index])
    const exact = decoded.get(plan)
    const { nulls, nans, min, max }: Known = exact ? { ...exact, ...exact.bounds } : stated(plan, footer)
    facts.set(column.id, {
      bytes: hasSizes ? sumOf(chunks, ({ length }) => length) : undefined,
      valueCount: sumOf(chunks, ({ entries }) => entries),
      nullCount: nulls,
      nanCount: target.order === 'float' ? nans : undefined,
      lower: toBound(column, min),
      upper: toBound(column, max),
    })
  }
  return fileMetrics(metricsModes(metadata), facts)
}
