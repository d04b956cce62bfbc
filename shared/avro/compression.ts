import { crc32, inflateRawSync } from 'node:zlib'
import { decompress as decompressZstd } from 'fzstd'
import { snappyUncompress } from 'hysnappy'
import { isOutputTooLong } from '../base/metadata-text.ts'
import { AvroReader } from './bytes.ts'
import { LIMITS } from './limits.ts'
import { inflateSmall } from './small-inflate.ts'

/** Undefined where the result would be longer than `room`. Little more than that is ever allocated. */
export type Decompress = (block: Buffer, room: number) => Uint8Array | undefined

const USUAL_RATIO = 6
/** A little more than the 64,000 bytes at which Java ends a block. */
const MAX_CHUNK_BYTES = 72 * 1024

const ZSTD_MAGIC = 0xfd2fb528
const ZSTD_BLOCK_BYTES = 128 * 1024
const ZSTD_RUN_BLOCK = 1
const ZSTD_WINDOW_AT = 5
// In a frame's descriptor.
const SINGLE_SEGMENT = 0x20
const HAS_CHECKSUM = 4
const DICTIONARY_ID = 3

const inflateDeflate: Decompress = (block, room) => {
  const small = inflateSmall(block)
  if (small) return small.length > room ? undefined : small
  try {
    // A result that fits one chunk is not copied again.
    const chunkSize = Math.min((block.length + 1024) * USUAL_RATIO, MAX_CHUNK_BYTES)
    return inflateRawSync(block, { maxOutputLength: Math.max(room, 1), chunkSize })
  } catch (error) {
    if (isOutputTooLong(error)) return undefined
    throw error
  }
}

const inflateSnappy: Decompress = (block, room) => {
  let size = 0
  for (let i = 0; i < 5; i++) {
    size += (block[i] & 0x7f) * 128 ** i
    if (block[i] < 0x80) break
  }
  // Snappy cannot expand by more than about 22 times.
  if (size > block.length * 32) throw new RangeError('a block claims an impossible size')
  if (size > room) return undefined
  const bytes = snappyUncompress(block.subarray(0, -4), size)
  if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new RangeError('a block fails its checksum')
  return bytes
}

function littleEndian(reader: AvroReader, length: number): number {
  return reader.fixed(length).reduceRight((value, byte) => value * 256 + byte, 0)
}

/**
 * Moves past one frame, and returns the most that it can hold. The decoder allocates the window that a frame asks
 * for and shifts all of it for every block, so the window is narrowed, in place, to what the frame can use.
 */
function passZstdFrame(reader: AvroReader): number {
  const start = reader.position
  if (littleEndian(reader, 4) !== ZSTD_MAGIC) throw new RangeError('a block is not zstd data')
  const descriptor = littleEndian(reader, 1)
  const isSingleSegment = (descriptor & SINGLE_SEGMENT) !== 0
  reader.advance((isSingleSegment ? 0 : 1) + ((1 << (descriptor & DICTIONARY_ID)) >> 1))
  const sizeBytes = descriptor >> 6 === 0 ? Number(isSingleSegment) : 1 << (descriptor >> 6)
  const stated = littleEndian(reader, sizeBytes) + (sizeBytes === 2 ? 256 : 0)
  let most = 0
  for (let isLast = false; !isLast; most += ZSTD_BLOCK_BYTES) {
    const header = littleEndian(reader, 3)
    isLast = (header & 1) === 1
    if (header >> 3 > ZSTD_BLOCK_BYTES) throw new RangeError('a zstd block has an impossible size')
    reader.advance(((header >> 1) & 3) === ZSTD_RUN_BLOCK ? 1 : header >> 3)
  }
  if (descriptor & HAS_CHECKSUM) reader.advance(4)
  if (stated > most) throw new RangeError('a block claims an impossible size')
  if (stated > 0) return stated
  if (isSingleSegment) return most

  const descriptorOf = (window: number): number => (Math.ceil(Math.log2(window)) - 10) << 3
  const window = Math.min(reader.buffer[start + ZSTD_WINDOW_AT], descriptorOf(most))
  reader.buffer[start + ZSTD_WINDOW_AT] = window
  return window > descriptorOf(LIMITS.zstdWindowBytes) ? Number.POSITIVE_INFINITY : most
}

const inflateZstd: Decompress = (block, room) => {
  const frames = new AvroReader(Buffer.from(block))
  let most = 0
  while (frames.remaining > 0) most += passZstdFrame(frames)
  return most > room ? undefined : decompressZstd(frames.buffer)
}

/** By the name in a file's header. */
export const DECOMPRESSORS: ReadonlyMap<string, Decompress> = new Map<string, Decompress>([
  ['null', (block, room) => (block.length > room ? undefined : block)],
  ['deflate', inflateDeflate],
  ['snappy', inflateSnappy],
  ['zstandard', inflateZstd],
])
