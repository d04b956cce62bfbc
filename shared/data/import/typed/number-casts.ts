// Reads one kind of number as another, where each value allows it.
import { viewOf } from '../../../base/bytes.ts'
import { type PrimitiveType, typeName } from '../../../iceberg/schema.ts'
import { formatPartitionValue } from '../../../iceberg/value-text.ts'
import { unscaledFromBytes, unscaledToBytes } from '../../../iceberg/values.ts'
import { widthOf } from '../../../parquet/column.ts'
import { type Conversion, conversionOf, mostly } from '../../../parquet/conversions.ts'
import type { LeafNode } from '../../../parquet/schema.ts'
import { allocate, InexactError } from '../../../parquet/value-converters.ts'
import { contentAt, type Values } from '../../../parquet/values.ts'

export function misfit(value: unknown, type: string): InexactError {
  return new InexactError(`holds ${value}, which does not fit ${type}`)
}

function scaleOf({ logicalType }: LeafNode): number {
  return logicalType?.type === 'DECIMAL' ? logicalType.scale : 0
}

function unscaledReader({ physicalType, logicalType }: LeafNode, values: Values): (index: number) => bigint {
  const view = viewOf(values.bytes)
  const isUnsigned = logicalType?.type === 'INTEGER' && !logicalType.isSigned
  if (physicalType === 'INT32')
    return (i) => BigInt(isUnsigned ? view.getUint32(i * 4, true) : view.getInt32(i * 4, true))
  if (physicalType === 'INT64')
    return (i) => (isUnsigned ? view.getBigUint64(i * 8, true) : view.getBigInt64(i * 8, true))
  return (i) => unscaledFromBytes(contentAt(values, i))
}

function halfToNumber(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024]
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15)
  const size = exponent < 31 ? finite : fraction === 0 ? Number.POSITIVE_INFINITY : Number.NaN
  return bits & 0x8000 ? -size : size
}

function floatReader({ bytes, width }: Values): (index: number) => number {
  const view = viewOf(bytes)
  if (width === 2) return (i) => halfToNumber(view.getUint16(i * 2, true))
  return (i) => (width === 4 ? view.getFloat32(i * 4, true) : view.getFloat64(i * 8, true))
}

function isFloat({ physicalType, logicalType }: LeafNode): boolean {
  return physicalType === 'FLOAT' || physicalType === 'DOUBLE' || logicalType?.type === 'FLOAT16'
}

function isInteger({ physicalType, logicalType }: LeafNode): boolean {
  return (physicalType === 'INT32' || physicalType === 'INT64') && (!logicalType || logicalType.type === 'INTEGER')
}

function toFloats(source: LeafNode, type: PrimitiveType): Conversion {
  const isSingle = type.kind === 'float'
  return mostly((values) => {
    const floats = allocate(values.count, isSingle ? 4 : 8)
    const view = viewOf(floats.bytes)
    const read = isFloat(source) ? floatReader(values) : unscaledReader(source, values)
    for (let i = 0; i < values.count; i++) {
      const value = read(i)
      const near = isSingle ? Math.fround(Number(value)) : Number(value)
      if (near < value || near > value) throw misfit(value, type.kind)
      if (isSingle) view.setFloat32(i * 4, near, true)
      else view.setFloat64(i * 8, near, true)
    }
    return floats
  })
}

/** pandas stores a column of integers as floats once it has a null. */
function wholeFloatReader(values: Values, declared: string): (index: number) => bigint {
  const read = floatReader(values)
  return (i) => {
    const value = read(i)
    if (!Number.isInteger(value)) throw misfit(value, declared)
    return BigInt(value)
  }
}

/** To an integer or a decimal. `bits` narrows an int further. */
function toExact(source: LeafNode, target: LeafNode, type: PrimitiveType, declared: string, bits?: number): Conversion {
  const width = widthOf(target)
  const [scale, shift] = [scaleOf(source), scaleOf(target) - scaleOf(source)]
  const factor = 10n ** BigInt(Math.abs(shift))
  const end = type.kind === 'decimal' ? 10n ** BigInt(type.precision) : 1n << BigInt((bits ?? width * 8) - 1)
  const least = type.kind === 'decimal' ? 1n - end : -end
  return mostly((values) => {
    const exact = allocate(values.count, width)
    const view = viewOf(exact.bytes)
    const read = isFloat(source) ? wholeFloatReader(values, declared) : unscaledReader(source, values)
    for (let i = 0; i < values.count; i++) {
      const stored = read(i)
      const value = shift < 0 ? stored / factor : stored * factor
      if (value < least || value >= end || (shift < 0 && value * factor !== stored))
        throw misfit(
          formatPartitionValue({ kind: 'identity' }, { kind: 'decimal', precision: 0, scale }, stored),
          declared,
        )
      if (target.physicalType === 'INT32') view.setInt32(i * 4, Number(value), true)
      else if (target.physicalType === 'INT64') view.setBigInt64(i * 8, value, true)
      else exact.bytes.set(unscaledToBytes(value, width), i * width)
    }
    return exact
  })
}

/** Returns the bits that every value of an integer column fits in, with its sign. */
function bitsOf(source: LeafNode): number {
  const { logicalType: logical } = source
  return logical?.type === 'INTEGER' ? logical.bitWidth + Number(!logical.isSigned) : widthOf(source) * 8
}

export function numberCast(
  source: LeafNode,
  target: LeafNode,
  type: PrimitiveType,
  { declared = typeName(type), bits }: { declared?: string; bits?: number } = {},
): Conversion | undefined {
  const isDecimal = source.logicalType?.type === 'DECIMAL'
  if (!isDecimal && !isInteger(source) && !isFloat(source)) return undefined
  if (isFloat(target)) return conversionOf(source, target) ?? (isDecimal ? undefined : toFloats(source, type))
  const exact = toExact(source, target, type, declared, bits)
  if (!isInteger(source) || !isInteger(target)) return conversionOf(source, target) ?? exact
  const isAlike = source.physicalType === target.physicalType
  if (bitsOf(source) > Math.min(bits ?? 64, widthOf(target) * 8)) return { ...exact, keepsBytes: isAlike }
  // Only a top bit that is no sign needs care.
  return bitsOf(source) > widthOf(source) * 8
    ? exact
    : (conversionOf({ ...source, logicalType: undefined }, target) ?? exact)
}
