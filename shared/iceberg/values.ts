import type { PrimitiveType } from './schema.ts'

/**
 * One value of a primitive type. int, date, float and double are numbers. long, time, timestamps and a decimal's
 * unscaled value are bigints. uuid, fixed and binary are bytes.
 */
export type Value = boolean | number | bigint | string | Uint8Array

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

/** Encodes as big-endian two's complement, in `size` bytes or else as few as possible. */
export function unscaledToBytes(value: bigint, size?: number): Uint8Array {
  const magnitude = value < 0n ? ~value : value
  const length = size ?? Math.floor((magnitude === 0n ? 0 : magnitude.toString(2).length) / 8) + 1
  const hex = BigInt.asUintN(length * 8, value).toString(16)
  return Buffer.from(hex.padStart(length * 2, '0'), 'hex')
}

export function unscaledFromBytes(bytes: Uint8Array): bigint {
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x0${asBuffer(bytes).toString('hex')}`))
}

function written(size: number, write: (buffer: Buffer) => unknown): Uint8Array {
  const buffer = Buffer.alloc(size)
  write(buffer)
  return buffer
}

/** Encodes a value in Iceberg's binary single-value form, as in bounds. */
export function encodeValue(type: PrimitiveType, value: Value): Uint8Array {
  if (typeof value === 'boolean') return Uint8Array.of(value ? 1 : 0)
  if (typeof value === 'string') return Buffer.from(value)
  if (typeof value === 'bigint') {
    return type.kind === 'decimal' ? unscaledToBytes(value) : written(8, (buffer) => buffer.writeBigInt64LE(value))
  }
  if (typeof value !== 'number') return value
  if (type.kind === 'float') return written(4, (buffer) => buffer.writeFloatLE(value))
  if (type.kind === 'double') return written(8, (buffer) => buffer.writeDoubleLE(value))
  return written(4, (buffer) => buffer.writeInt32LE(value))
}

/** Converts a date to the timestamp type that its column was promoted to. Other integers are only widened. */
export function promoteInt(type: PrimitiveType, value: number): bigint {
  if (type.kind === 'timestamp') return BigInt(value) * 86_400_000_000n
  if (type.kind === 'timestamp_ns') return BigInt(value) * 86_400_000_000_000n
  return BigInt(value)
}

/** Reads a value of this type, or of one that was promoted to it. Undefined where the length fits neither. */
export function decodeValue(type: PrimitiveType, bytes: Uint8Array): Value | undefined {
  const buffer = asBuffer(bytes)
  switch (type.kind) {
    case 'boolean':
      return buffer.length === 1 ? buffer[0] !== 0 : undefined
    case 'int':
    case 'date':
      return buffer.length === 4 ? buffer.readInt32LE() : undefined
    case 'float':
    case 'double':
      if (buffer.length === 4) return buffer.readFloatLE()
      return buffer.length === 8 ? buffer.readDoubleLE() : undefined
    case 'decimal':
      return buffer.length > 0 ? unscaledFromBytes(buffer) : undefined
    case 'string':
      return buffer.toString()
    case 'uuid':
    case 'fixed':
    case 'binary':
      return bytes
    default:
      if (buffer.length === 4) return promoteInt(type, buffer.readInt32LE())
      return buffer.length === 8 ? buffer.readBigInt64LE() : undefined
  }
}

/** Compares two values of one type in Iceberg's order: text by UTF-8 bytes, -0 before +0, NaN last. */
export function compareValues(a: Value, b: Value): number {
  if (typeof a === 'string' && typeof b === 'string')
    return a === b ? 0 : Buffer.compare(Buffer.from(a), Buffer.from(b))
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b)
  if (a < b) return -1
  if (a > b) return 1
  if (Object.is(a, b)) return 0
  return Object.is(a, -0) || Number.isNaN(b) ? -1 : 1
}
