// Converts one value between Avro's encoding and Parquet's plain one, as bytes: no JavaScript value is made.
import type { AvroReader } from '../../avro/bytes.ts'
import type { AvroType } from '../../avro/schema.ts'
import { type ByteWriter, viewOf } from '../../base/bytes.ts'
import type { Column } from '../../parquet/column.ts'

export type ReadValue = (reader: AvroReader, out: ByteWriter) => void
/** Writes the value that lies in `view` from `start` to `end`, length prefix included. */
export type WriteValue = (view: DataView, start: number, end: number, out: ByteWriter) => void

/** Up to here a loop is quicker than making a view to copy from. */
const SHORT_BYTES = 64

function copy(from: Uint8Array, start: number, length: number, out: ByteWriter): void {
  out.reserve(length)
  if (length > SHORT_BYTES) out.bytes.set(from.subarray(start, start + length), out.length)
  else for (let i = 0; i < length; i++) out.bytes[out.length + i] = from[start + i]
  out.length += length
}

function readInteger(reader: AvroReader, out: ByteWriter, isLong: boolean): void {
  const start = reader.position
  reader.skipNumber()
  let low = 0
  let high = 0
  for (let at = reader.position - 1; at >= start; at--) {
    high = (high << 7) | (low >>> 25)
    low = (low << 7) | (reader.buffer[at] & 0x7f)
  }
  if (!isLong && high !== 0) throw new RangeError('an int has more than 32 bits')
  const sign = -(low & 1)
  out.int32(((low >>> 1) | (high << 31)) ^ sign)
  if (isLong) out.int32((high >>> 1) ^ sign)
}

export function writeInteger(low: number, high: number, out: ByteWriter): void {
  const sign = high >> 31
  let restHigh = ((high << 1) | (low >>> 31)) ^ sign
  let restLow = (low << 1) ^ sign
  out.reserve(10)
  while (restHigh !== 0 || restLow >>> 7 !== 0) {
    out.bytes[out.length++] = (restLow & 0x7f) | 0x80
    restLow = (restLow >>> 7) | (restHigh << 25)
    restHigh >>>= 7
  }
  out.bytes[out.length++] = restLow
}

/** Reads Avro's big-endian decimals of any length into the column's width, little-endian where it is an integer. */
function decimalReader(avro: AvroType, { width, node }: Column): ReadValue {
  const isLittleEndian = node.physicalType !== 'FIXED_LEN_BYTE_ARRAY'
  return (reader, out) => {
    const length = avro.kind === 'fixed' ? avro.size : reader.number()
    const start = reader.advance(length)
    const { buffer } = reader
    const sign = length > 0 && buffer[start + Math.max(0, length - width)] >= 0x80 ? 0xff : 0
    for (let i = 0; i < length - width; i++)
      if (buffer[start + i] !== sign) throw new RangeError('a decimal exceeds its precision')
    out.reserve(width)
    for (let i = 0; i < width; i++) {
      out.bytes[out.length + (isLittleEndian ? i : width - 1 - i)] = i < length ? buffer[start + length - 1 - i] : sign
    }
    out.length += width
  }
}

function decimalWriter(size: number): WriteValue {
  return (view, start, end, out) => {
    const sign = view.getInt8(start + size - 1) >> 7
    for (let at = start + size; at < end; at++)
      if (view.getInt8(at) !== sign) throw new RangeError('a decimal exceeds its precision')
    for (let i = size - 1; i >= 0; i--) out.byte(view.getUint8(start + i))
  }
}

function symbolReader(symbols: string[]): ReadValue {
  const spelled = symbols.map((symbol) => Buffer.from(symbol))
  return (reader, out) => {
    const symbol = spelled[reader.number()]
    if (!symbol) throw new RangeError('a value picks a symbol that its enum does not have')
    out.int32(symbol.length)
    copy(symbol, 0, symbol.length, out)
  }
}

function readWidenedFloat(reader: AvroReader, out: ByteWriter): void {
  out.reserve(8)
  out.view.setFloat64(out.length, viewOf(reader.fixed(4)).getFloat32(0, true), true)
  out.length += 8
}

export function valueReader(avro: AvroType, column: Column): ReadValue {
  const { width } = column
  if (column.node.logicalType?.type === 'DECIMAL' && width > 0) return decimalReader(avro, column)
  if (avro.kind === 'int' || avro.kind === 'long') return (reader, out) => readInteger(reader, out, width === 8)
  if (avro.kind === 'enum') return symbolReader(avro.symbols)
  if (avro.kind === 'float' && width === 8) return readWidenedFloat
  if (avro.kind === 'boolean') return (reader, out) => out.byte(Number(reader.boolean()))
  if (width > 0) return (reader, out) => copy(reader.buffer, reader.advance(width), width, out)
  return (reader, out) => {
    const length = reader.number()
    const start = reader.advance(length)
    out.int32(length)
    copy(reader.buffer, start, length, out)
  }
}

export function valueWriter(avro: AvroType, { width, node }: Column): WriteValue {
  if (avro.kind === 'fixed' && node.physicalType !== 'FIXED_LEN_BYTE_ARRAY') return decimalWriter(avro.size)
  if (avro.kind === 'int' || avro.kind === 'long') {
    return (view, start, _, out) => {
      const low = view.getInt32(start, true)
      writeInteger(low, width === 8 ? view.getInt32(start + 4, true) : low >> 31, out)
    }
  }
  return (view, start, end, out) => {
    const from = width > 0 ? start : start + 4
    if (width === 0) writeInteger(end - from, 0, out)
    if (end - from > SHORT_BYTES) return out.append(new Uint8Array(view.buffer, view.byteOffset + from, end - from))
    out.reserve(end - from)
    for (let at = from; at < end; at++) out.bytes[out.length++] = view.getUint8(at)
  }
}
