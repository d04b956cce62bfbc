import zlib from 'node:zlib'
import { messageOf } from '../../base/errors.ts'
import { ByteReader, FormatError, NO_BYTES, plainBytes } from '../bytes.ts'
import type { Codec } from '../merge-types.ts'
import { compressLz4Hadoop, compressLz4Raw, decompressLz4Hadoop, decompressLz4Raw } from './lz4.ts'
import { loadZstd } from './zstd.ts'

export interface Compressor {
  /** The result shares no memory with `bytes`. */
  compress(bytes: Uint8Array, level?: number): Uint8Array
  /** Gives exactly `size` bytes, or throws a `FormatError`. */
  decompress(bytes: Uint8Array, size: number): Uint8Array
  /** Puts a few bytes before what `compressed` stands for, without decompressing it, where that can be done. */
  prepend?(prefix: Uint8Array, compressed: Uint8Array): Uint8Array | undefined
}

/** Brotli's own default, 11, takes a hundred times as long. */
const BROTLI_QUALITY = 4

const LOADERS: Record<Codec, () => Compressor | Promise<Compressor>> = {
  UNCOMPRESSED: () => ({ compress: (bytes) => bytes.slice(), decompress: (bytes) => bytes }),
  SNAPPY: loadSnappy,
  ZSTD: loadZstd,
  LZ4: () => ({ compress: compressLz4Hadoop, decompress: decompressLz4Hadoop }),
  LZ4_RAW: () => ({ compress: compressLz4Raw, decompress: decompressLz4Raw }),
  GZIP: () => ({
    compress: (bytes, level) => zlib.gzipSync(bytes, { level }),
    decompress: (bytes, size) => zlib.gunzipSync(bytes, boundedOutput(size)),
  }),
  BROTLI: () => ({
    compress: (bytes, level = BROTLI_QUALITY) =>
      zlib.brotliCompressSync(bytes, { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: level } }),
    decompress: (bytes, size) => zlib.brotliDecompressSync(bytes, boundedOutput(size)),
  }),
}

/** Options that make a zlib call fill one buffer, and stop past `size` bytes. */
function boundedOutput(size: number): zlib.ZlibOptions {
  return { chunkSize: size + zlib.constants.Z_MIN_CHUNK, maxOutputLength: size + 1 }
}

async function loadSnappy(): Promise<Compressor> {
  const { snappyCompressor, snappyUncompressor } = await import('hysnappy')
  const uncompress = snappyUncompressor()
  return {
    compress: snappyCompressor(),
    decompress(bytes, size) {
      // The library writes as much as the data asks for, and returns as much as we ask for.
      if (new ByteReader(bytes).varint() !== size) throw new FormatError('its stated length is wrong')
      return uncompress(bytes, size)
    },
  }
}

const loaded = new Map<Codec, Promise<Compressor>>()

/** Loads a codec at its first use. */
export function compressorFor(codec: Codec): Promise<Compressor> {
  const compressor = loaded.get(codec) ?? load(codec)
  loaded.set(codec, compressor)
  return compressor
}

async function load(codec: Codec): Promise<Compressor> {
  const library = await LOADERS[codec]()
  return {
    prepend: library.prepend,
    compress(bytes, level) {
      const compressed = plainBytes(library.compress(bytes, level))
      // A page is kept until its row group ends, and must not keep a far larger buffer alive.
      return compressed.length * 2 < compressed.buffer.byteLength ? compressed.slice() : compressed
    },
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
