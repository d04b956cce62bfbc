// The footer's statistics, less those that their writer is known to get wrong.
import type { Message } from './protobuf.ts'
import type { ColumnStatistics, OrcFile, OrcType } from './types.ts'

// The versions of Java's writer from which each kind of bound is right.
const BOUNDS_FIXED = 1
const TIMESTAMPS_IN_UTC = 6
const DECIMALS_FIXED = 7
const KNOWN_WRITERS = new Set(['java', 'c++', 'presto', 'trino'])

/** Returns a decimal's digits at a scale, if it has no more than that. */
function unscaled(text: string | undefined, scale: number): bigint | undefined {
  const [, whole, fraction = ''] = /^(-?\d{1,40})(?:\.(\d{1,40}?)0{0,40})?$/.exec(text ?? '') ?? []
  if (whole === undefined) return undefined
  const digits = fraction === '0' ? '' : fraction
  return digits.length > scale ? undefined : BigInt(whole + digits.padEnd(scale, '0'))
}

type Origin = Pick<OrcFile, 'writer' | 'metadata'>

function statedValues(message: Message, type: OrcType, { writer, metadata }: Origin): ColumnStatistics {
  const isJava = writer.name === 'java'
  // Java adds a repeated float or decimal to the sum only once. Hive's batches have such repeats, and these two's do not.
  const addsAll = !isJava || type.attributes.has('iceberg.id') || metadata.has('org.apache.spark.version')
  switch (type.kind) {
    case 'boolean': {
      const [trues] = message.message(5)?.numbers(1) ?? []
      return { sum: trues === undefined ? undefined : BigInt(trues) }
    }
    case 'byte':
    case 'short':
    case 'int':
    case 'long':
    case 'date': {
      const stated = message.message(type.kind === 'date' ? 7 : 2)
      return { min: stated?.signed(1), max: stated?.signed(2), sum: stated?.signed(3) }
    }
    case 'float':
    case 'double': {
      const stated = message.message(3)
      return { min: stated?.double(1), max: stated?.double(2), sum: addsAll ? stated?.double(3) : undefined }
    }
    case 'string':
    case 'varchar':
    case 'char': {
      const stated = message.message(4)
      return { min: stated?.bytes(1)?.slice(), max: stated?.bytes(2)?.slice(), sum: stated?.signed(3) }
    }
    case 'binary':
      return { sum: message.message(8)?.signed(1) }
    case 'decimal': {
      if (isJava && writer.version === DECIMALS_FIXED - 1 && type.precision <= 18) return {}
      const [min, max, sum] = [1, 2, 3].map((field) => unscaled(message.message(6)?.text(field), type.scale))
      return { min, max, sum: addsAll ? sum : undefined }
    }
    case 'timestamp':
    case 'instant': {
      const stated = writer.version < TIMESTAMPS_IN_UTC ? undefined : message.message(9)
      return { min: stated?.signed(3), max: stated?.signed(4) }
    }
    default:
      return {}
  }
}

export function readStatistics(message: Message, type: OrcType, origin: Origin): ColumnStatistics {
  const values = message.unsigned(1)
  const hasNull = message.has(10) ? message.unsigned(10) !== 0 : undefined
  if (!values || !KNOWN_WRITERS.has(origin.writer.name)) return { values, hasNull }
  const stated = statedValues(message, type, origin)
  return { values, hasNull, ...(origin.writer.version < BOUNDS_FIXED ? { sum: stated.sum } : stated) }
}
