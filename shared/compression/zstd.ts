import { ByteReader, ByteWriter, concatBytes, FormatError, NO_BYTES } from '../base/bytes.ts'
import { type FrameCodec, nativeZstd, zstdOptions } from './native-zstd.ts'
import type { ZlibCall } from './second-core.ts'

/** A replacement for the first `replacedBytes` of some compressed data. */
export interface NewHead {
  head: Uint8Array
  replacedBytes: number
}

const DEFAULT_LEVEL = 3
const FRAME_MAGIC = 0xfd2fb528
const SKIPPABLE_MAGIC = 0x184d2a5
/** Keeps the new content size well within its four bytes. */
const MAX_PREPENDED_BYTES = 512 * 1024 * 1024
/** What the format asks every decoder to support. */
const MAX_WINDOW_BYTES = 8 * 1024 * 1024
const WINDOW_AT = 5
const BLOCK_BYTES = 128 * 1024
const RUN_BLOCK = 1
// In a frame's descriptor.
const FOUR_SIZE_BYTES = 0x80
const SINGLE_SEGMENT = 0x20
const HAS_CHECKSUM = 4
const DICTIONARY_ID = 3

export async function loadZstd() {
  const native = nativeZstd()
  const codec = native ?? (await wasmZstd())
  return {
    compressBriefly: (bytes: Uint8Array, level = DEFAULT_LEVEL): Uint8Array => codec.compress(bytes, level),
    zlibCall: native && ((level = DEFAULT_LEVEL): ZlibCall => ({ codec: 'zstd', options: zstdOptions(level) })),
    decompress: (bytes: Uint8Array, size: number): Uint8Array => decompress(codec, bytes, size),
    decompressUpTo: (bytes: Uint8Array, limit: number) => decompressUpTo(codec, bytes, limit),
    prepend,
  }
}

async function wasmZstd(): Promise<FrameCodec> {
  // A bundle that is split into chunks has a CommonJS module's exports only under `default`.
  const loaded = await import('@bokuweb/zstd-wasm')
  const wasm = loaded.default ?? loaded
  await wasm.init()
  // The calls that take a dictionary are the only ones that reuse a context.
  const compressor = wasm.createCCtx()
  const decompressor = wasm.createDCtx()
  return {
    compress: (bytes, level) => wasm.compressUsingDict(compressor, bytes, NO_BYTES, level),
    decompress: (frame, capacity) =>
      wasm.decompressUsingDict(decompressor, frame, NO_BYTES, { defaultHeapSize: capacity }),
  }
}

/** Decompresses frame by frame: neither library takes several, and the native one misses a frame that is cut short. */
function decompress(codec: FrameCodec, bytes: Uint8Array, size: number): Uint8Array {
  const parts: Uint8Array[] = []
  let room = size
  for (const { frame, contentSize = 0 } of splitFrames(bytes)) {
    if (contentSize > room) throw new FormatError('a zstd frame is larger than its page')
    const part = codec.decompress(frame, room)
    parts.push(part)
    room -= part.length
  }
  return concatBytes(parts)
}

function decompressUpTo(codec: FrameCodec, bytes: Uint8Array, limit: number): Uint8Array | undefined {
  // A copy, since the windows are changed in place.
  const frames = splitFrames(new Uint8Array(bytes))
  if (frames.reduce((sum, { maxSize }) => sum + maxSize, 0) > limit) return undefined
  for (const { frame, contentSize, maxSize } of frames) {
    if (contentSize !== undefined) continue
    // The decoder allocates the window that a frame asks for, so it is narrowed to what the frame can use.
    frame[WINDOW_AT] = Math.min(frame[WINDOW_AT], windowDescriptor(maxSize))
    if (frame[WINDOW_AT] > windowDescriptor(MAX_WINDOW_BYTES)) return undefined
  }
  const result = concatBytes(frames.map(({ frame, maxSize }) => codec.decompress(frame, maxSize)))
  // A view would keep all of `maxSize` alive. The native decoder always has one byte to spare.
  return result.buffer.byteLength > result.length + 1 ? result.slice() : result
}

const windowDescriptor = (bytes: number): number => (Math.ceil(Math.log2(bytes)) - 10) << 3

const head = new ByteWriter()

/**
 * Makes some bytes the first frame's first block, uncompressed. The later blocks stay valid: they refer to earlier
 * content by distance, and an uncompressed block changes nothing else that a decoder remembers.
 */
function prepend(prefix: Uint8Array, bytes: Uint8Array): NewHead | undefined {
  const reader = new ByteReader(bytes)
  if (reader.littleEndian(4) !== FRAME_MAGIC) return undefined
  const { descriptor, window, contentSize } = readFrameHeader(reader)
  if (descriptor & (HAS_CHECKSUM | DICTIONARY_ID) || (contentSize ?? 0) > MAX_PREPENDED_BYTES) return undefined
  // A block may not be larger than the window.
  if (prefix.length > Math.min(BLOCK_BYTES, window.length > 0 ? 1024 * 2 ** (window[0] >> 3) : Infinity))
    return undefined
  head.length = 0
  head.int32(FRAME_MAGIC)
  head.byte(contentSize === undefined ? descriptor : (descriptor & 0x3f) | FOUR_SIZE_BYTES)
  head.append(window)
  if (contentSize !== undefined) head.int32(contentSize + prefix.length)
  for (let shift = 0; shift < 24; shift += 8) head.byte((prefix.length << 3) >> shift)
  head.append(prefix)
  return { head: head.written().slice(), replacedBytes: reader.position }
}

/** Reads from the end of a frame's magic number to its first block. */
function readFrameHeader(reader: ByteReader) {
  const descriptor = reader.byte()
  const singleSegment = descriptor & SINGLE_SEGMENT ? 1 : 0
  const window = reader.take(1 - singleSegment)
  reader.advance((1 << (descriptor & DICTIONARY_ID)) >> 1)
  const sizeBytes = descriptor >> 6 === 0 ? singleSegment : 1 << (descriptor >> 6)
  const contentSize = sizeBytes > 0 ? reader.littleEndian(sizeBytes) + (sizeBytes === 2 ? 256 : 0) : undefined
  return { descriptor, window, contentSize }
}

/** Finds the frames that hold content. Each gets the most that it can decompress to, as `maxSize`. */
function splitFrames(bytes: Uint8Array): { frame: Uint8Array; contentSize?: number; maxSize: number }[] {
  const frames = []
  for (const reader = new ByteReader(bytes); reader.remaining > 0; ) {
    const start = reader.position
    const magic = reader.littleEndian(4)
    if (magic >>> 4 === SKIPPABLE_MAGIC) {
      reader.advance(reader.littleEndian(4))
      continue
    }
    if (magic !== FRAME_MAGIC) throw new FormatError('it is not zstd data')
    const { descriptor, contentSize } = readFrameHeader(reader)
    let maxSize = 0
    for (let isLast = false; !isLast; maxSize += BLOCK_BYTES) {
      const header = reader.littleEndian(3)
      isLast = (header & 1) === 1
      if (header >> 3 > BLOCK_BYTES) throw new FormatError('a zstd block has an impossible size')
      reader.advance(((header >> 1) & 3) === RUN_BLOCK ? 1 : header >> 3)
    }
    if (descriptor & HAS_CHECKSUM) reader.advance(4)
    if ((contentSize ?? 0) > maxSize) throw new FormatError('a zstd frame claims an impossible size')
    frames.push({ frame: bytes.subarray(start, reader.position), contentSize, maxSize: contentSize ?? maxSize })
  }
  return frames
}
