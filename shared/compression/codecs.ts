// The one table of codecs, for Parquet's pages, Avro's blocks and ORC's chunks.
import zlib from 'node:zlib'
import { FormatError, NO_BYTES, plainBytes } from '../base/bytes.ts'
import { messageOf } from '../base/errors.ts'
import { isOutputTooLong } from '../base/metadata-text.ts'
import { oncePerKey } from '../base/once-per-key.ts'
import { compressLz4Hadoop, compressLz4Raw, decompressLz4Hadoop, decompressLz4Raw, decompressLz4UpTo } from './lz4.ts'
import type { ZlibCall } from './second-core.ts'
import { loadSnappy } from './snappy.ts'
import { loadZstd, type NewHead } from './zstd.ts'

/** Parquet's codecs, by its names. */
export type Codec = 'UNCOMPRESSED' | 'SNAPPY' | 'GZIP' | 'BROTLI' | 'LZ4' | 'LZ4_RAW' | 'ZSTD'
/** The codecs that can also decompress data whose size is not known. */
type BlockCodec = 'UNCOMPRESSED' | 'SNAPPY' | 'DEFLATE' | 'ZSTD' | 'LZ4_RAW' | 'BROTLI'

export interface Compressor {
  /** Compresses into memory of its own. */
  compress(bytes: Uint8Array, level?: number): Uint8Array
  /** Compresses, perhaps into a view that is valid only until the next call. */
  compressBriefly(bytes: Uint8Array, level?: number): Uint8Array
  /** Describes the compression as a call that another thread can make. */
  zlibCall?(level?: number): ZlibCall
  /** Returns exactly `size` bytes, or throws a `FormatError`. */
  decompress(bytes: Uint8Array, size: number): Uint8Array
  /** Returns undefined if the result may be longer than `limit`, and never allocates much more than that. */
  decompressUpTo?(bytes: Uint8Array, limit: number): Uint8Array | undefined
  /** Puts some bytes before the content of `compressed` without decompressing it, if that is possible. */
  prepend?(prefix: Uint8Array, compressed: Uint8Array): NewHead | undefined
}

type Library = Omit<Compressor, 'compress'>
type Extras<C> = C extends BlockCodec ? Required<Pick<Compressor, 'decompressUpTo'>> : unknown

/** Brotli's own default, 11, takes a hundred times as long. */
const BROTLI_QUALITY = 4
const USUAL_DEFLATE_RATIO = 6
/** A little more than the 64,000 bytes at which Java ends an Avro block. */
const MAX_CHUNK_BYTES = 72 * 1024

const brotliOptions = (level = BROTLI_QUALITY) => ({ params: { [zlib.constants.BROTLI_PARAM_QUALITY]: level } })

const LOADERS: { [C in Codec | BlockCodec]: () => Promise<Library & Extras<C>> } = {
  UNCOMPRESSED: async () => ({
    compressBriefly: (bytes) => bytes,
    decompress: (bytes) => bytes,
    decompressUpTo: (bytes, limit) => (bytes.length > limit ? undefined : bytes),
    prepend: (prefix) => ({ head: prefix.slice(), replacedBytes: 0 }),
  }),
  SNAPPY: loadSnappy,
  ZSTD: loadZstd,
  LZ4: async () => ({ compressBriefly: compressLz4Hadoop, decompress: decompressLz4Hadoop }),
  LZ4_RAW: async () => ({
    compressBriefly: compressLz4Raw,
    decompress: decompressLz4Raw,
    decompressUpTo: decompressLz4UpTo,
  }),
  DEFLATE: async () => ({
    compressBriefly: (bytes, level) => zlib.deflateRawSync(bytes, { level }),
    decompress: (bytes, size) => zlib.inflateRawSync(bytes, boundedOutput(size)),
    decompressUpTo: upTo(zlib.inflateRawSync),
  }),
  GZIP: async () => ({
    compressBriefly: (bytes, level) => zlib.gzipSync(bytes, { level }),
    zlibCall: (level) => ({ codec: 'gzip', options: { level } }),
    decompress: (bytes, size) => zlib.gunzipSync(bytes, boundedOutput(size)),
  }),
  BROTLI: async () => ({
    compressBriefly: (bytes, level) => zlib.brotliCompressSync(bytes, brotliOptions(level)),
    zlibCall: (level) => ({ codec: 'brotliCompress', options: brotliOptions(level) }),
    decompress: (bytes, size) => zlib.brotliDecompressSync(bytes, boundedOutput(size)),
    decompressUpTo: upTo(zlib.brotliDecompressSync),
  }),
}

/** Returns options that make a zlib call fill one buffer, and stop past `size` bytes. */
function boundedOutput(size: number): zlib.ZlibOptions {
  return { chunkSize: size + zlib.constants.Z_MIN_CHUNK, maxOutputLength: size + 1 }
}

function upTo(inflate: (bytes: Uint8Array, options: zlib.ZlibOptions) => Uint8Array) {
  return (bytes: Uint8Array, limit: number): Uint8Array | undefined => {
    try {
      // A result that fits one chunk is not copied again. PyIceberg deflates each manifest entry by itself, and a chunk
      // that small comes from Node's pool of buffers.
      const chunkSize = Math.min(bytes.length * USUAL_DEFLATE_RATIO + zlib.constants.Z_MIN_CHUNK, MAX_CHUNK_BYTES)
      return inflate(bytes, { maxOutputLength: Math.max(limit, 1), chunkSize })
    } catch (error) {
      if (isOutputTooLong(error)) return undefined
      throw error
    }
  }
}

/** Returns a codec, which is loaded at its first use. */
export const compressorFor = oncePerKey(load) as <C extends Codec | BlockCodec>(
  codec: C,
) => Promise<Compressor & Extras<C>>

async function load(codec: Codec | BlockCodec): Promise<Compressor> {
  const library = await LOADERS[codec]()
  return {
    ...library,
    compress: (bytes, level) => new Uint8Array(library.compressBriefly(bytes, level)),
    decompress(bytes, size) {
      if (bytes.length === 0 && size === 0) return NO_BYTES
      try {
        const result = library.decompress(bytes, size)
        if (result.length !== size) throw new FormatError(`it gives ${result.length} bytes instead of ${size}`)
        return result instanceof Buffer ? plainBytes(result) : result
      } catch (cause) {
        throw new FormatError(`a page does not decompress as ${codec}: ${messageOf(cause)}`, { cause })
      }
    },
  }
}
