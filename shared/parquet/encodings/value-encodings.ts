// Converts between `Values` and every encoding but the dictionary's.
import { ByteReader, type ByteWriter, FormatError, viewOf } from '../../base/bytes.ts'
import { scratchBytes, scratchInts } from '../../base/scratch.ts'
import type { Column } from '../column.ts'
import { Encoding } from '../format/constants.ts'
import { bytesOf, fixedValues, LENGTH_BYTES, noValues, type Values } from '../values.ts'
import { decodeDeltaBytes, decodeDeltaIntegers, encodeDeltaBytes, encodeDeltaIntegers } from './delta.ts'
import { decodeRle, encodeRle, packBits } from './rle.ts'

export function decodeValues(bytes: Uint8Array, encoding: number, column: Column, count: number): Values {
  const { width } = column
  const type = column.node.physicalType
  if (count === 0) return noValues(width)
  const reader = new ByteReader(bytes)
  if (encoding === Encoding.PLAIN) {
    if (type === 'BOOLEAN') return unpackBooleans(reader.take(Math.ceil(count / 8)), count)
    return width > 0 ? fixedValues(reader.take(count * width), width) : indexByteArrays(bytes, count)
  }
  if (encoding === Encoding.RLE && type === 'BOOLEAN') {
    const booleans = scratchBytes(count)
    decodeRle(reader.take(reader.littleEndian(4)), 1, 2, booleans)
    return fixedValues(booleans, 1)
  }
  if (encoding === Encoding.DELTA_BINARY_PACKED && (type === 'INT32' || type === 'INT64')) {
    return fixedValues(new Uint8Array(decodeDeltaIntegers(reader, count, width / 4).buffer), width)
  }
  if (encoding === Encoding.DELTA_BYTE_ARRAY || encoding === Encoding.DELTA_LENGTH_BYTE_ARRAY) {
    if (type.endsWith('BYTE_ARRAY'))
      return decodeDeltaBytes(reader, count, width, encoding === Encoding.DELTA_BYTE_ARRAY)
  }
  if (encoding === Encoding.BYTE_STREAM_SPLIT && width > 0 && type !== 'BOOLEAN')
    return joinStreams(bytes, count, width)
  throw new FormatError(`a page of ${type} values has encoding ${encoding}`)
}

function unpackBooleans(bytes: Uint8Array, count: number): Values {
  const booleans = scratchBytes(count)
  for (let i = 0; i < count; i++) booleans[i] = (bytes[i >> 3] >> (i & 7)) & 1
  return fixedValues(booleans, 1)
}

function indexByteArrays(bytes: Uint8Array, count: number): Values {
  const end = bytes.length
  if (count * LENGTH_BYTES > end) throw new FormatError('a page has fewer values than it declares')
  const view = viewOf(bytes)
  const offsets = scratchInts(count + 1)
  offsets[0] = 0
  for (let i = 0, at = 0; i < count; i++) {
    const length = at + LENGTH_BYTES <= end ? view.getInt32(at, true) : -1
    if (length < 0 || length > end - at - LENGTH_BYTES) throw new FormatError('a value runs past the end of its page')
    at += LENGTH_BYTES + length
    offsets[i + 1] = at
  }
  return { count, width: 0, bytes, offsets }
}

function joinStreams(streams: Uint8Array, count: number, width: number): Values {
  if (streams.length !== count * width) throw new FormatError('a byte-stream-split page has the wrong length')
  const bytes = new Uint8Array(streams.length)
  for (let stream = 0, from = 0; stream < width; stream++) {
    for (let to = stream; to < bytes.length; to += width) bytes[to] = streams[from++]
  }
  return fixedValues(bytes, width)
}

/** Encodes values in one of the direct encodings of `write/page-style.ts`. */
export function encodeValues(out: ByteWriter, values: Values, encoding: number, column: Column): void {
  const bytes = bytesOf(values)
  if (encoding === Encoding.DELTA_BINARY_PACKED) encodeDeltaIntegers(out, bytes, values.width)
  else if (encoding === Encoding.DELTA_BYTE_ARRAY) encodeDeltaBytes(out, values)
  else if (encoding === Encoding.RLE) withLength(out, () => encodeRle(out, bytes, 1))
  else if (column.node.physicalType === 'BOOLEAN') packBits(out, bytes, 0, values.count, 1, Math.ceil(values.count / 8))
  else out.append(bytes)
}

/** Puts the 4-byte length of what `write` writes before it. */
export function withLength(out: ByteWriter, write: () => void): void {
  const at = out.length
  out.int32(0)
  write()
  out.view.setInt32(at, out.length - at - 4, true)
}
