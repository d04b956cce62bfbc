// LZ4 blocks, bare (the LZ4_RAW codec) and in Hadoop's frames (the LZ4 codec).
import { ByteReader, ByteWriter, FormatError, NO_BYTES, viewOf } from '../base/bytes.ts'

const MIN_MATCH = 4
const MAX_DISTANCE = 0xffff
// The block format keeps matches this far from the end.
const LAST_LITERALS = 5
const LAST_MATCH_START = 12
const MAX_EXPANSION = 255
const HASH_BITS = 14
/** Hadoop's decompressor takes at most 256 KiB at once. */
const HADOOP_FRAME_BYTES = 128 * 1024

/** Decodes one block into `out`, and returns where its output ends. */
function decodeBlock(block: Uint8Array, out: Uint8Array, start: number): number {
  const reader = new ByteReader(block)
  let at = start
  while (reader.remaining > 0) {
    const token = reader.byte()
    const literals = readLength(reader, token >> 4)
    if (literals > out.length - at) throw new FormatError('an LZ4 block is too long')
    for (let from = reader.advance(literals); from < reader.position; from++) out[at++] = block[from]
    if (reader.remaining === 0) break
    const distance = reader.byte() | (reader.byte() << 8)
    const end = at + readLength(reader, token & 15) + MIN_MATCH
    if (distance === 0 || distance > at - start || end > out.length)
      throw new FormatError('an LZ4 match is out of range')
    for (; at < end; at++) out[at] = out[at - distance]
  }
  return at
}

function readLength(reader: ByteReader, nibble: number): number {
  let length = nibble
  for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = reader.byte()
  return length
}

export function decompressLz4Raw(bytes: Uint8Array, size: number): Uint8Array {
  const out = new Uint8Array(size)
  return out.subarray(0, decodeBlock(bytes, out, 0))
}

/** Throws, as for any other fault, if the content is longer than `limit`. */
export function decompressLz4UpTo(bytes: Uint8Array, limit: number): Uint8Array {
  return decompressLz4Raw(bytes, Math.min(limit, bytes.length * MAX_EXPANSION))
}

/** Decodes Hadoop's frames, or else a bare block, which old versions of Arrow wrote under this codec's name. */
export function decompressLz4Hadoop(bytes: Uint8Array, size: number): Uint8Array {
  // Hadoop and Arrow frame an empty page differently.
  if (size === 0) return NO_BYTES
  try {
    return decodeFrames(bytes, size)
  } catch (error) {
    if (error instanceof FormatError) return decompressLz4Raw(bytes, size)
    throw error
  }
}

function decodeFrames(bytes: Uint8Array, size: number): Uint8Array {
  const reader = new ByteReader(bytes)
  const view = viewOf(bytes)
  const out = new Uint8Array(size)
  let at = 0
  while (reader.remaining > 0) {
    const end = at + view.getUint32(reader.advance(4))
    while (at < end) at = decodeBlock(reader.take(view.getUint32(reader.advance(4))), out, at)
    if (at !== end) throw new FormatError('an LZ4 frame has the wrong length')
  }
  return out.subarray(0, at)
}

function encodeBlock(out: ByteWriter, bytes: Uint8Array): void {
  const view = viewOf(bytes)
  const lastSeen = new Int32Array(1 << HASH_BITS)
  let literalsFrom = 0
  for (let at = 1; at < bytes.length - LAST_MATCH_START; ) {
    const word = view.getInt32(at, true)
    const slot = Math.imul(word, 0x9e3779b1) >>> (32 - HASH_BITS)
    const distance = at - lastSeen[slot]
    lastSeen[slot] = at
    if (distance > MAX_DISTANCE || view.getInt32(at - distance, true) !== word) {
      // Stride faster through data that does not compress.
      at += 1 + ((at - literalsFrom) >> 6)
      continue
    }
    let end = at + MIN_MATCH
    while (end < bytes.length - LAST_LITERALS && bytes[end] === bytes[end - distance]) end++
    writeLiterals(out, bytes, literalsFrom, at, end - at - MIN_MATCH)
    out.byte(distance)
    out.byte(distance >> 8)
    writeLength(out, end - at - MIN_MATCH)
    at = end
    literalsFrom = end
  }
  writeLiterals(out, bytes, literalsFrom, bytes.length, 0)
}

function writeLiterals(out: ByteWriter, bytes: Uint8Array, from: number, to: number, matchLength: number): void {
  out.byte((Math.min(to - from, 15) << 4) | Math.min(matchLength, 15))
  writeLength(out, to - from)
  out.reserve(to - from)
  for (let i = from; i < to; i++) out.bytes[out.length++] = bytes[i]
}

function writeLength(out: ByteWriter, length: number): void {
  for (let rest = length - 15; rest >= 0; rest -= 255) out.byte(Math.min(rest, 255))
}

export function compressLz4Raw(bytes: Uint8Array): Uint8Array {
  const out = new ByteWriter()
  encodeBlock(out, bytes)
  return out.written().slice()
}

/** Writes one block to a frame, which is the only form that both Hadoop and Arrow read. */
export function compressLz4Hadoop(bytes: Uint8Array): Uint8Array {
  const out = new ByteWriter()
  let from = 0
  do {
    const piece = bytes.subarray(from, from + HADOOP_FRAME_BYTES)
    const frame = out.length
    out.append(new Uint8Array(8))
    encodeBlock(out, piece)
    out.view.setUint32(frame, piece.length)
    out.view.setUint32(frame + 4, out.length - frame - 8)
    from += HADOOP_FRAME_BYTES
  } while (from < bytes.length)
  return out.written().slice()
}
