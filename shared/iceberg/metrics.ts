import { integer, type ValueKind } from '../base/quantities.ts'
import { MetricMap } from './manifest/metric-map.ts'
import type { FileMetrics } from './manifest/types.ts'
import type { TableMetadata } from './metadata/table-metadata.ts'
import { lenientProperty } from './properties.ts'
import { type Column, columnsOf, type Field, isPrimitive, type PrimitiveType } from './schema.ts'
import { preservesOrder } from './transforms.ts'

/** A column's metrics mode. `full` is bounds of unlimited length, and `size` is nothing but the column's size. */
export type MetricsMode = { kind: 'none' | 'size' | 'counts' } | { kind: 'bounds'; length: number }

/** What is known of one column of a new file. Bounds are exact, and in Iceberg's binary form. */
export interface ColumnFacts {
  bytes?: number
  valueCount: number
  nullCount?: number
  nanCount?: number
  lower?: Uint8Array
  upper?: Uint8Array
}

const DEFAULT_MODE: MetricsMode = { kind: 'bounds', length: 16 }
const NONE: MetricsMode = { kind: 'none' }
const INFERRED_COLUMNS = 100

const metricsMode: ValueKind<MetricsMode> = {
  takes: 'none, counts, full or truncate(N)',
  placeholder: 'mode',
  parse(text) {
    const word = text.toLowerCase()
    if (word === 'none' || word === 'counts') return { kind: word }
    if (word === 'full') return { kind: 'bounds', length: Number.POSITIVE_INFINITY }
    const length = Number(/^truncate\((\d+)\)$/.exec(word)?.[1])
    return length > 0 && length < 2 ** 31 ? { kind: 'bounds', length } : undefined
  },
}

/** Lists the leaves in the order in which they get default metrics: a struct's own before its children's. */
function leavesByPriority(fields: Field[]): number[] {
  const own = fields.filter(({ type }) => !('fields' in type)).map(({ id }) => id)
  return [...own, ...fields.flatMap(({ type }) => ('fields' in type ? leavesByPriority(type.fields) : []))]
}

/** Returns each column's mode. As in Java, an invalid mode counts as the default one. */
export function metricsModes(
  { schema, properties, sortOrder }: TableMetadata,
  warnings?: string[],
): Map<Column, MetricsMode> {
  const read = <T>(suffix: string, kind: ValueKind<T>, ifInvalid: T): T | undefined => {
    const name = `write.metadata.metrics.${suffix}`
    return properties.has(name) ? (lenientProperty(properties, name, kind, warnings) ?? ifInvalid) : undefined
  }
  const columns = columnsOf(schema.fields)
  const configured = read('default', metricsMode, DEFAULT_MODE)
  const limit = read('max-inferred-column-defaults', integer(0), INFERRED_COLUMNS) ?? INFERRED_COLUMNS
  const isWide = columns.filter(({ type }) => type.kind !== 'list' && type.kind !== 'map').length > limit
  const tableMode = configured ?? (isWide ? NONE : DEFAULT_MODE)
  const inferred = new Set(configured ? [] : leavesByPriority(schema.fields).slice(0, limit))
  const sorted = new Set(sortOrder.fields.filter((f) => preservesOrder(f.transform)).map((f) => f.sourceId))

  const modeOf = ({ id, path }: Column): MetricsMode => {
    const isFavoured = tableMode.kind !== 'bounds' && (inferred.has(id) || sorted.has(id))
    return read(`column.${path.join('.')}`, metricsMode, tableMode) ?? (isFavoured ? DEFAULT_MODE : tableMode)
  }
  return new Map(columns.map((column) => [column, modeOf(column)]))
}

const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true })

/** Decodes a string bound. Returns undefined for invalid UTF-8, which readers would take for another value. */
function codePointsOf(bytes: Uint8Array): number[] | undefined {
  try {
    return Array.from(strictUtf8.decode(bytes), (char) => char.codePointAt(0) ?? 0)
  } catch {
    return undefined
  }
}

/** Returns the least sequence of at most `length` units that is above every sequence with this prefix. */
function raisedPrefix(
  units: number[],
  length: number,
  next: (unit: number) => number | undefined,
): number[] | undefined {
  for (let at = length - 1; at >= 0; at--) {
    const raised = next(units[at])
    if (raised !== undefined) return [...units.slice(0, at), raised]
  }
  return undefined
}

function nextCodePoint(codePoint: number): number | undefined {
  if (codePoint === 0xd7ff) return 0xe000
  return codePoint < 0x10ffff ? codePoint + 1 : undefined
}

function truncateBound(
  type: PrimitiveType,
  bytes: Uint8Array,
  length: number,
  isUpper: boolean,
): Uint8Array | undefined {
  if (type.kind === 'binary') {
    if (bytes.length <= length) return bytes
    if (!isUpper) return bytes.subarray(0, length)
    const raised = raisedPrefix([...bytes.subarray(0, length)], length, (byte) => (byte < 0xff ? byte + 1 : undefined))
    return raised && Uint8Array.from(raised)
  }
  if (type.kind !== 'string') return bytes
  const codePoints = codePointsOf(bytes)
  if (!codePoints || codePoints.length <= length) return codePoints && bytes
  const kept = isUpper ? raisedPrefix(codePoints, length, nextCodePoint) : codePoints.slice(0, length)
  return kept && Buffer.from(kept.map((codePoint) => String.fromCodePoint(codePoint)).join(''))
}

/** Tells whether bounds are safe to write. Java compares UUIDs as signed longs, so byte order can hide rows. */
function readersAgreeOn(type: PrimitiveType, { lower, upper }: ColumnFacts): boolean {
  if (type.kind !== 'uuid' || !lower || !upper) return true
  return Buffer.compare(lower, upper) === 0
}

/** Builds a new file's metrics, as each column's mode allows. Columns in lists and maps get only their size. */
export function fileMetrics(
  modes: ReadonlyMap<Column, MetricsMode>,
  facts: ReadonlyMap<number, ColumnFacts>,
): FileMetrics {
  const [sizes, values, nulls, nans]: [number, number][][] = [[], [], [], []]
  const [lowers, uppers]: [number, Uint8Array][][] = [[], []]
  for (const [{ id, type, repeated }, mode] of modes) {
    const column = facts.get(id)
    if (!column || mode.kind === 'none' || !isPrimitive(type)) continue
    if (column.bytes !== undefined) sizes.push([id, column.bytes])
    if (repeated || mode.kind === 'size') continue
    values.push([id, column.valueCount])
    if (column.nullCount !== undefined) nulls.push([id, column.nullCount])
    // Java skips a file that it knows to hold only NaN for `x > 5`, which Spark finds true of NaN.
    if (column.nanCount !== undefined && column.nanCount < column.valueCount) nans.push([id, column.nanCount])
    if (mode.kind !== 'bounds' || !readersAgreeOn(type, column)) continue
    const lower = column.lower && truncateBound(type, column.lower, mode.length, false)
    // Spark sorts NaN above every number, and would skip the file for `x > upper`.
    const upper = !column.nanCount && column.upper && truncateBound(type, column.upper, mode.length, true)
    if (lower) lowers.push([id, lower])
    if (upper) uppers.push([id, upper])
  }
  return {
    columnSizes: MetricMap.ofCounts(sizes),
    valueCounts: MetricMap.ofCounts(values),
    nullValueCounts: MetricMap.ofCounts(nulls),
    nanValueCounts: MetricMap.ofCounts(nans),
    lowerBounds: MetricMap.ofBounds(lowers),
    upperBounds: MetricMap.ofBounds(uppers),
  }
}
