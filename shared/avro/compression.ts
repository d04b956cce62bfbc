import { crc32 } from 'node:zlib'
import { concatBytes, viewOf } from '../base/bytes.ts'
import { compressorFor } from '../compression/codecs.ts'

/** The entry in the table of codecs, by the name in a file's header. */
const CODECS = { null: 'UNCOMPRESSED', deflate: 'DEFLATE', snappy: 'SNAPPY', zstandard: 'ZSTD' } as const
const CHECKSUM_BYTES = 4

export type AvroCodec = keyof typeof CODECS

export interface BlockCompressor {
  compress(bytes: Uint8Array, level?: number): Uint8Array
  decompressUpTo(block: Uint8Array, limit: number): Uint8Array | undefined
}

export function isAvroCodec(name: string): name is AvroCodec {
  return Object.hasOwn(CODECS, name)
}

/** Loads the codec for a file's blocks. Avro ends each Snappy block with a CRC-32 of its content. */
export async function blockCompressor(codec: AvroCodec): Promise<BlockCompressor> {
  const compressor = await compressorFor(CODECS[codec])
  if (codec !== 'snappy') return compressor
  return {
    compress(bytes) {
      const checksum = Buffer.alloc(CHECKSUM_BYTES)
      checksum.writeUInt32BE(crc32(bytes))
      return concatBytes([compressor.compressBriefly(bytes), checksum])
    },
    decompressUpTo(block, limit) {
      const bytes = compressor.decompressUpTo(block.subarray(0, -CHECKSUM_BYTES), limit)
      if (!bytes || crc32(bytes) === viewOf(block).getUint32(block.length - CHECKSUM_BYTES)) return bytes
      throw new RangeError('a block fails its checksum')
    },
  }
}
