import type { Codec } from '../../compression/codecs.ts'
import type { PhysicalType } from '../schema.ts'

export const MAGIC: Uint8Array = new TextEncoder().encode('PAR1')
export const ENCRYPTED_MAGIC: Uint8Array = new TextEncoder().encode('PARE')

export const Encoding = {
  PLAIN: 0,
  PLAIN_DICTIONARY: 2,
  RLE: 3,
  BIT_PACKED: 4,
  DELTA_BINARY_PACKED: 5,
  DELTA_LENGTH_BYTE_ARRAY: 6,
  DELTA_BYTE_ARRAY: 7,
  RLE_DICTIONARY: 8,
  BYTE_STREAM_SPLIT: 9,
} as const

export const PageType = { DATA: 0, DICTIONARY: 2, DATA_V2: 3 } as const

export function isDictionaryEncoding(encoding: number): boolean {
  return encoding === Encoding.PLAIN_DICTIONARY || encoding === Encoding.RLE_DICTIONARY
}

/** By their numbers in the format. LZO, number 3, is not supported. */
export const CODECS: readonly (Codec | undefined)[] = [
  'UNCOMPRESSED',
  'SNAPPY',
  'GZIP',
  undefined,
  'BROTLI',
  'LZ4',
  'ZSTD',
  'LZ4_RAW',
]

/** By their numbers in the format. */
export const PHYSICAL_TYPES: readonly PhysicalType[] = [
  'BOOLEAN',
  'INT32',
  'INT64',
  'INT96',
  'FLOAT',
  'DOUBLE',
  'BYTE_ARRAY',
  'FIXED_LEN_BYTE_ARRAY',
]
