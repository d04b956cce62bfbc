// Slow and simple encoders that share nothing with the engine's.
import { Encoding } from '../../../../shared/parquet/format/constants.ts'
import type { LeafNode } from '../../../../shared/parquet/schema.ts'
import { int } from './model.ts'

export const widthOf = (max: number | bigint) => (max > 0 ? max.toString(2).length : 0)

function varint(value: number | bigint): Buffer {
  const n = BigInt(value)
  return n < 128n ? Buffer.of(Number(n)) : Buffer.concat([Buffer.of(Number(n & 127n) | 128), varint(n >> 7n)])
}

const zigzag = (n: bigint) => varint(n < 0n ? -2n * n - 1n : 2n * n)

function pack(numbers: (number | bigint)[], width: number, slots = numbers.length): Buffer {
  const bytes = Buffer.alloc(Math.ceil((slots * width) / 8))
  for (const [i, number] of numbers.entries()) {
    const digits = number.toString(2)
    for (let bit = 0; bit < digits.length; bit++) {
      if (digits[digits.length - 1 - bit] === '1') bytes[(i * width + bit) >> 3] |= 1 << ((i * width + bit) & 7)
    }
  }
  return bytes
}

export function rle(numbers: number[], width: number): Buffer {
  const parts: Buffer[] = []
  for (let at = 0; at < numbers.length; ) {
    let run = 1
    while (numbers[at + run] === numbers[at]) run++
    if (run > 2) parts.push(varint(run * 2), int(numbers[at], Math.ceil(width / 8)))
    else parts.push(varint(5), pack(numbers.slice(at, at + 16), width, 16))
    at += run > 2 ? run : 16
  }
  return Buffer.concat(parts)
}

export function bitPackedLevels(levels: number[], width: number): Buffer {
  const bits = levels.map((level) => level.toString(2).padStart(width, '0')).join('')
  return Buffer.from((bits.match(/.{1,8}/g) ?? []).map((byte) => Number.parseInt(byte.padEnd(8, '0'), 2)))
}

export const sized = (bytes: Buffer) => Buffer.concat([int(bytes.length, 4), bytes])

function delta(numbers: bigint[], bits = 32): Buffer {
  const parts = [varint(256), varint(4), varint(numbers.length), zigzag(numbers[0] ?? 0n)]
  const deltas = numbers.slice(1).map((n, i) => BigInt.asIntN(bits, n - numbers[i]))
  for (let at = 0; at < deltas.length; at += 256) {
    const block = deltas.slice(at, at + 256)
    const min = block.toSorted((a, b) => Number(a - b))[0]
    const minis = [0, 64, 128, 192].map((from) => block.slice(from, from + 64).map((n) => n - min))
    const widths = minis.map((mini) => Math.max(0, ...mini.map(widthOf)))
    parts.push(zigzag(min), Buffer.from(widths), ...minis.map((mini, i) => pack(mini, widths[i], 64)))
  }
  return Buffer.concat(parts)
}

const lengthsAndBytes = (values: Buffer[]) =>
  Buffer.concat([delta(values.map(({ length }) => BigInt(length))), ...values])

export function encodingsFor({ physicalType }: LeafNode): number[] {
  const { PLAIN, RLE, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY, BYTE_STREAM_SPLIT } = Encoding
  if (physicalType === 'BOOLEAN') return [PLAIN, RLE]
  if (physicalType === 'INT96') return [PLAIN]
  if (physicalType === 'BYTE_ARRAY') return [PLAIN, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY]
  if (physicalType === 'FIXED_LEN_BYTE_ARRAY') return [PLAIN, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT]
  return physicalType.startsWith('INT') ? [PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT] : [PLAIN, BYTE_STREAM_SPLIT]
}

export function encode(values: Buffer[], encoding: number, { physicalType }: LeafNode): Buffer {
  switch (encoding) {
    case Encoding.RLE:
      return sized(
        rle(
          values.map(([bit]) => bit),
          1,
        ),
      )
    case Encoding.DELTA_BINARY_PACKED:
      return physicalType === 'INT32'
        ? delta(values.map((value) => BigInt(value.readInt32LE())))
        : delta(
            values.map((value) => value.readBigInt64LE()),
            64,
          )
    case Encoding.DELTA_LENGTH_BYTE_ARRAY:
      return lengthsAndBytes(values)
    case Encoding.DELTA_BYTE_ARRAY: {
      const prefixes = values.map((value, i) =>
        Math.max(
          0,
          value.findIndex((byte, at) => byte !== values[i - 1]?.[at]),
        ),
      )
      return Buffer.concat([
        delta(prefixes.map(BigInt)),
        lengthsAndBytes(values.map((value, i) => value.subarray(prefixes[i]))),
      ])
    }
    case Encoding.BYTE_STREAM_SPLIT:
      return Buffer.from([...(values[0] ?? [])].flatMap((_, stream) => values.map((value) => value[stream])))
    default:
      if (physicalType === 'BOOLEAN')
        return pack(
          values.map(([bit]) => bit),
          1,
        )
      return Buffer.concat(physicalType === 'BYTE_ARRAY' ? values.map(sized) : values)
  }
}
