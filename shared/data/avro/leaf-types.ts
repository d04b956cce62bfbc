// The Parquet type of each of Avro's simple types.
import type { AvroType } from '../../avro/schema.ts'
import { UnsupportedError } from '../../base/errors.ts'
import type { PrimitiveType } from '../../iceberg/schema.ts'
import type { TimeUnit } from '../../parquet/schema.ts'
import { leafType } from '../parquet-layout.ts'

type LeafType = ReturnType<typeof leafType>

const UNITS: Record<string, TimeUnit | undefined> = { millis: 'MILLIS', micros: 'MICROS', nanos: 'NANOS' }

function primitiveOf(avro: AvroType): PrimitiveType | undefined {
  const { logicalType, precision = 0, scale = 0, 'adjust-to-utc': adjusts } = avro.attributes ?? {}
  const isUtc = String(adjusts) === 'true'
  switch (`${avro.kind} ${logicalType ?? ''}`.trim()) {
    case 'bytes':
      return { kind: 'binary' }
    // Files that were adopted from Hive have these.
    case 'string char':
    case 'string varchar':
      return { kind: 'string' }
    case 'int date':
      return { kind: 'date' }
    case 'long time-micros':
      return { kind: 'time' }
    case 'long timestamp-micros':
      return { kind: isUtc ? 'timestamptz' : 'timestamp' }
    case 'long timestamp-nanos':
      return { kind: isUtc ? 'timestamptz_ns' : 'timestamp_ns' }
    case 'fixed decimal':
    case 'bytes decimal':
      return precision >= 1 && precision <= 38 ? { kind: 'decimal', precision, scale } : undefined
  }
  if (avro.kind === 'fixed') {
    if (logicalType === 'uuid' && avro.size === 16) return { kind: 'uuid' }
    return logicalType === undefined && avro.size > 0 ? { kind: 'fixed', length: avro.size } : undefined
  }
  const kind = (['boolean', 'int', 'long', 'float', 'double', 'string'] as const).find((each) => each === avro.kind)
  return kind && logicalType === undefined ? { kind } : undefined
}

/** For a file of an Iceberg table. */
export function leafOf(name: string, avro: AvroType): LeafType {
  const { logicalType, 'adjust-to-utc': adjusts } = avro.attributes ?? {}
  const isAdjustedToUTC = String(adjusts) === 'true'
  if (avro.kind === 'enum') return { physicalType: 'BYTE_ARRAY', logicalType: { type: 'ENUM' } }
  if (avro.kind === 'long' && logicalType === 'timestamp-millis')
    return { physicalType: 'INT64', logicalType: { type: 'TIMESTAMP', unit: 'MILLIS', isAdjustedToUTC } }
  const type = primitiveOf(avro)
  if (!type)
    throw new UnsupportedError(
      `its field ${name} has the Avro type ${logicalType ?? avro.kind}, which Iceberg does not use`,
    )
  return leafType(type)
}

/** For any other file, as Avro's own spec has it: a timestamp is an instant, and an unknown logical type is ignored. */
export function plainLeafOf(name: string, avro: AvroType): LeafType {
  const { logicalType = '', precision = 0, scale = 0, 'adjust-to-utc': adjusts } = avro.attributes ?? {}
  const [, local, unitName] = /^(local-)?timestamp-(\w+)$/.exec(logicalType) ?? []
  const unit = UNITS[unitName]
  if (avro.kind === 'long' && unit) {
    const isAdjustedToUTC = !local && String(adjusts) !== 'false'
    return { physicalType: 'INT64', logicalType: { type: 'TIMESTAMP', unit, isAdjustedToUTC } }
  }
  if (avro.kind === 'int' && logicalType === 'time-millis')
    return { physicalType: 'INT32', logicalType: { type: 'TIME', unit: 'MILLIS', isAdjustedToUTC: false } }
  // Only a column of nulls has it, whose values take no bytes.
  if (avro.kind === 'null') return { physicalType: 'INT32', logicalType: { type: 'NULL' } }
  const type = primitiveOf(avro)
  if (type) return leafType(type)
  const bare = leafOf(name, { ...avro, attributes: undefined })
  const isDecimal = logicalType === 'decimal' && precision > 0 && (avro.kind === 'bytes' || avro.kind === 'fixed')
  return isDecimal ? { ...bare, logicalType: { type: 'DECIMAL', precision, scale } } : bare
}
