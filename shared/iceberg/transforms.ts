import murmur from 'murmurhash'
import { civilDate, floorDivide } from './calendar.ts'
import type { PrimitiveType } from './schema.ts'
import { encodeValue, type Value } from './values.ts'

export type Transform =
  | { kind: 'identity' | 'void' | 'year' | 'month' | 'day' | 'hour' }
  | { kind: 'bucket' | 'truncate'; width: number }
  | { kind: 'unknown'; name: string }

export function parseTransform(text: string): Transform {
  const name = text.trim().toLowerCase()
  const plain = (['identity', 'void', 'year', 'month', 'day', 'hour'] as const).find((kind) => kind === name)
  if (plain) return { kind: plain }
  const sized = /^(bucket|truncate)\[([1-9]\d*)\]$/.exec(name)
  if (!sized) return { kind: 'unknown', name: text }
  return { kind: sized[1] === 'bucket' ? 'bucket' : 'truncate', width: Number(sized[2]) }
}

/** Returns the type of a transform's result, or undefined for a transform that firn does not know. */
export function resultType(transform: Transform, source: PrimitiveType): PrimitiveType | undefined {
  switch (transform.kind) {
    case 'identity':
    case 'truncate':
    case 'void':
      return source
    case 'day':
      return { kind: 'date' }
    case 'unknown':
      return undefined
    default:
      return { kind: 'int' }
  }
}

export function preservesOrder({ kind }: Transform): boolean {
  return kind !== 'bucket' && kind !== 'void' && kind !== 'unknown'
}

function toMicros(source: PrimitiveType, value: bigint): bigint {
  return source.kind === 'timestamp_ns' || source.kind === 'timestamptz_ns' ? floorDivide(value, 1000n) : value
}

function hash(source: PrimitiveType, value: Value): number {
  // Integers of every width hash as longs, so that a promoted column keeps its buckets.
  const isInteger = source.kind !== 'decimal' && (typeof value === 'number' || typeof value === 'bigint')
  const bytes = isInteger ? encodeValue({ kind: 'long' }, toMicros(source, BigInt(value))) : encodeValue(source, value)
  return murmur.v3(bytes, 0)
}

function truncate(width: number, value: Value): Value {
  if (typeof value === 'string') return [...value].slice(0, width).join('')
  if (typeof value === 'number') return (Math.floor(value / width) * width) | 0
  if (typeof value === 'bigint') return floorDivide(value, BigInt(width)) * BigInt(width)
  return typeof value === 'boolean' ? value : value.subarray(0, width)
}

function epochHour(source: PrimitiveType, value: Value): number {
  return typeof value === 'bigint' ? Number(floorDivide(toMicros(source, value), 3_600_000_000n)) : Number(value) * 24
}

/** Transforms one value. Undefined stands for null, and for the result of an unknown transform. */
export function applyTransform(transform: Transform, source: PrimitiveType, value: Value): Value | undefined {
  switch (transform.kind) {
    case 'identity':
      return value
    case 'void':
    case 'unknown':
      return undefined
    case 'bucket':
      return (hash(source, value) & 0x7fffffff) % transform.width
    case 'truncate':
      return truncate(transform.width, value)
    case 'hour':
      return epochHour(source, value)
    default: {
      const day = Math.floor(epochHour(source, value) / 24)
      if (transform.kind === 'day') return day
      const { year, month } = civilDate(day)
      return transform.kind === 'year' ? year - 1970 : (year - 1970) * 12 + month - 1
    }
  }
}
