// Decides which stored types can be read as which wanted ones. Each conversion is exact, or refuses the value.
import { widthOf } from './column.ts'
import { describeLogicalType } from './format/logical-types.ts'
import type { LeafNode, LogicalType, SchemaNode, TimeUnit } from './schema.ts'
import {
  checkAbsent,
  checkNotNegative,
  int96ToTimestamps,
  resizeDecimals,
  SECONDS_PER_DAY,
  scaleIntegers,
  widenFloats,
} from './value-converters.ts'
import type { Values } from './values.ts'

export interface Conversion {
  /** Converts or checks values, and throws an `InexactError` at one that does not fit. Absent where neither is needed. */
  apply?(values: Values): Values
  /** The bytes mean the same in both types, so pages can be spliced. */
  keepsBytes: boolean
  /** `apply` can throw. */
  mayRefuse: boolean
}

export const SAME: Conversion = { keepsBytes: true, mayRefuse: false }
const always = (apply: Conversion['apply']): Conversion => ({ apply, keepsBytes: false, mayRefuse: false })
export const mostly = (apply: Conversion['apply']): Conversion => ({ apply, keepsBytes: false, mayRefuse: true })

export const PER_SECOND: Record<TimeUnit, number> = { MILLIS: 1e3, MICROS: 1e6, NANOS: 1e9 }

/** Describes a type, in the same words for all equivalent spellings. */
export function describeType(node: SchemaNode): string {
  const logical = node.logicalType && describeLogicalType(node.logicalType)
  if ('children' in node) return logical ?? 'group'
  const isImplied = logical === undefined || logical === `INTEGER(${node.physicalType.slice('INT'.length)}, signed)`
  return isImplied ? storageOf(node) : `${storageOf(node)} ${logical}`
}

function storageOf({ physicalType, typeLength }: LeafNode): string {
  return physicalType === 'FIXED_LEN_BYTE_ARRAY' ? `${physicalType}(${typeLength})` : physicalType
}

/** Returns the conversion, or undefined if the source's values cannot be read as the target's type. */
export function conversionOf(source: LeafNode, target: LeafNode): Conversion | undefined {
  if (describeType(source) === describeType(target)) return SAME
  const [stored, wanted] = [source.logicalType, target.logicalType]
  if (stored?.type === 'NULL') return mostly((values) => checkAbsent(values, widthOf(target)))
  const isStoredAlike = storageOf(source) === storageOf(target)
  switch (wanted?.type) {
    case undefined:
      return toNumber(source, target)
    case 'STRING':
      return isStoredAlike && (!stored || stored.type === 'ENUM' || stored.type === 'JSON') ? SAME : undefined
    case 'UUID':
    case 'GEOMETRY':
    case 'GEOGRAPHY':
      return isStoredAlike && !stored ? SAME : undefined
    case 'DECIMAL':
      if (stored?.type !== 'DECIMAL' || stored.scale !== wanted.scale || stored.precision > wanted.precision)
        return undefined
      return isStoredAlike ? SAME : toDecimal(source, target)
    case 'TIME':
    case 'TIMESTAMP':
      return target.physicalType === 'INT64' ? toTime(source, wanted) : undefined
    default:
      return undefined
  }
}

function toNumber(source: LeafNode, target: LeafNode): Conversion | undefined {
  const stored = source.logicalType
  const [from, to] = [source.physicalType, target.physicalType]
  if (from === 'FLOAT' && to === 'DOUBLE') return always(widenFloats)
  if (from === 'BYTE_ARRAY' && to === from) return stored?.type === 'BSON' ? SAME : undefined
  if (!isInteger(source) || !isInteger(target) || (stored && stored.type !== 'INTEGER')) return undefined
  // Iceberg Java takes the top bit of an unsigned number for a sign, and other readers do not.
  const isUnsigned = stored?.isSigned === false
  if (from === to) return isUnsigned ? { apply: checkNotNegative, keepsBytes: true, mayRefuse: true } : SAME
  if (to === 'INT32') return undefined
  if (isUnsigned) return mostly((values) => scaleIntegers(checkNotNegative(values), 1))
  return always((values) => scaleIntegers(values, 1))
}

function toDecimal(source: LeafNode, target: LeafNode): Conversion | undefined {
  const [from, to] = [widthOf(source), widthOf(target)]
  if (to === 0) return undefined
  const apply = (values: Values) => resizeDecimals(values, isInteger(source), to, isInteger(target))
  return from > 0 && from <= to ? always(apply) : mostly(apply)
}

function toTime(source: LeafNode, wanted: Extract<LogicalType, { unit: TimeUnit }>): Conversion | undefined {
  const stored = source.logicalType
  const perSecond = PER_SECOND[wanted.unit]
  if (source.physicalType === 'INT96')
    return wanted.type === 'TIMESTAMP' ? mostly((values) => int96ToTimestamps(values, perSecond)) : undefined
  if (!isInteger(source)) return undefined
  if (stored?.type === 'DATE' && wanted.type === 'TIMESTAMP' && !wanted.isAdjustedToUTC)
    return mostly((values) => scaleIntegers(values, perSecond * SECONDS_PER_DAY))
  if (stored?.type !== wanted.type) return undefined
  // Readers go by the table's type, so whether the file says UTC makes no difference.
  const factor = perSecond / PER_SECOND[stored.unit]
  // Never to a coarser unit, even for whole microseconds: Iceberg's Spark reader takes nanoseconds for microseconds.
  if (factor < 1) return undefined
  const apply = (values: Values) => scaleIntegers(values, factor)
  if (source.physicalType === 'INT32') return always(apply)
  return factor === 1 ? SAME : mostly(apply)
}

function isInteger({ physicalType }: LeafNode): boolean {
  return physicalType === 'INT32' || physicalType === 'INT64'
}
