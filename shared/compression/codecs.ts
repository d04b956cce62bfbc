import zlib from 'node:zlib'
import { ByteReader, FormatError, NO_BYTES, plainBytes } from '../base/bytes.ts'
import { messageOf } from '../base/errors.ts'
import { compressLz4Hadoop, compressLz4Raw, decompressLz4Hadoop, decompressLz4Raw } from './lz4.ts'
import type { ZlibCall } from './second-core.ts'
import { loadZstd, type NewHead } from './zstd.ts'

export type Codec = 'UNCOMPRESSED' | 'SNAPPY' | 'GZIP' | 'BROTLI' | 'LZ4' | 'LZ4_RAW' | 'ZSTD'

export interface Compressor {
  /** The result shares no memory with `bytes`. */
  compress(bytes: Uint8Array, level?: number): Uint8Array
  /** The same, but perhaps as a view that is good only until the next call. */
  compressBriefly(bytes: Uint8Array, level?: number): Uint8Array
  /** The same as a call that another thread can make, where there is one. */
  zlibCall?(level?: number): ZlibCall
  /** Gives exactly `size` bytes, or throws a `FormatError`. */
  decompress(bytes: Uint8Array, size: number): Uint8Array
  /** How to put a few bytes before what `compressed` stands for, without decompressing it, where that can be done. */
  prepend?(prefix: Uint8Array, compressed: Uint8Array): NewHead | undefined
}

type Library = Omit<Compressor, 'compress'>

/** Brotli's own default, 11, takes a hundred times as long. */
const BROTLI_QUALITY = 4

const brotliOptions = (level = BROTLI_QUALITY) => ({ params: { [zlib.constants.BROTLI_PARAM_QUALITY]: level } })

const LOADERS: Record<Codec, () => Library | Promise<Library>> = {
  UNCOMPRESSED: () => ({ compressBriefly: (bytes) => bytes, decompress: (bytes) => bytes }),
  SNAPPY: loadSnappy,
  ZSTD: loadZstd,
  LZ4: () => ({ compressBriefly: compressLz4Hadoop, decompress: decompressLz4Hadoop }),
  LZ4_RAW: () => ({ compressBriefly: compressLz4Raw, decompress: decompressLz4Raw }),
  GZIP: () => ({
    compressBriefly: (bytes, level) => zlib.gzipSync(bytes, { level }),
    zlibCall: (level) => ({ codec: 'gzip', options: { level } }),
    decompress: (bytes, size) => zlib.gunzipSync(bytes, boundedOutput(size)),
  }),
  BROTLI: () => ({
    compressBriefly: (bytes, level) => zlib.brotliCompressSync(bytes, brotliOptions(level)),
    zlibCall: (level) => ({ codec: 'brotliCompress', options: brotliOptions(level) }),
    decompress: (bytes, size) => zlib.brotliDecompressSync(bytes, boundedOutput(size)),
  }),
}

/** Options that make a zlib call fill one buffer, and stop past `size` bytes. */
function boundedOutput(size: number): zlib.ZlibOptions {
  return { chunkSize: size + zlib.constants.Z_MIN_CHUNK, maxOutputLength: size + 1 }
}

async function loadSnappy(): Promise<Library> {
  const { snappyCompressor, snappyUncompressor } = await import('hysnappy')
  const uncompress = snappyUncompressor()
  return {
    compressBriefly: snappyCompressor(),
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
