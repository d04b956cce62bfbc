import { ByteReader, concatBytes, FormatError, NO_BYTES } from '../bytes.ts'
import { type FrameCodec, nativeZstd } from './native-zstd.ts'

const DEFAULT_LEVEL = 3
const FRAME_MAGIC = 0xfd2fb528
const SKIPPABLE_MAGIC = 0x184d2a5
const RUN_BLOCK = 1

export async function loadZstd() {
  const frames = nativeZstd() ?? (await wasmZstd())
  return {
    compress: (bytes: Uint8Array, level = DEFAULT_LEVEL): Uint8Array => frames.compress(bytes, level),
    decompress: (bytes: Uint8Array, size: number): Uint8Array => decompressFrames(frames, bytes, size),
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

/** Neither library takes several frames, and the native one does not notice a frame that is cut short. */
function decompressFrames(frames: FrameCodec, bytes: Uint8Array, size: number): Uint8Array {
  const reader = new ByteReader(bytes)
  const parts: Uint8Array[] = []
  let room = size
  while (reader.remaining > 0) {
    const start = reader.position
    const magic = reader.littleEndian(4)
    if (magic >>> 4 === SKIPPABLE_MAGIC) {
      reader.advance(reader.littleEndian(4))
      continue
    }
    if (magic !== FRAME_MAGIC) throw new FormatError('a page is not zstd data')
    if (passFrame(reader) > room) throw new FormatError('a zstd frame is larger than its page')
    const part = frames.decompress(bytes.subarray(start, reader.position), room)
    parts.push(part)
    room -= part.length
  }
  return concatBytes(parts)
}

/** Moves from the end of a frame's magic number to the end of the frame. Returns its content size, or 0 if unstated. */
function passFrame(reader: ByteReader): number {
  const descriptor = reader.byte()
  const singleSegment = (descriptor >> 5) & 1
  const dictionaryIdBytes = (1 << (descriptor & 3)) >> 1
  reader.advance(1 - singleSegment + dictionaryIdBytes)
  const sizeBytes = descriptor >> 6 === 0 ? singleSegment : 1 << (descriptor >> 6)
  const contentSize = reader.littleEndian(sizeBytes) + (sizeBytes === 2 ? 256 : 0)
  for (let isLast = false; !isLast; ) {
    const header = reader.littleEndian(3)
    isLast = (header & 1) === 1
    reader.advance(((header >> 1) & 3) === RUN_BLOCK ? 1 : header >> 3)
  }
  const hasChecksum = (descriptor & 4) !== 0
  if (hasChecksum) reader.advance(4)
  return contentSize
}
