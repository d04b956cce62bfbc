import { ByteReader, ByteWriter, FormatError } from '../base/bytes.ts'
import type { NewHead } from './zstd.ts'

/** The longest literal whose tag holds its length. */
const LITERAL_BYTES = 60

export async function loadSnappy() {
  const { snappyCompressor, snappyUncompressor } = await import('hysnappy')
  const uncompress = snappyUncompressor()
  return {
    compressBriefly: snappyCompressor(),
    decompress(bytes: Uint8Array, size: number): Uint8Array {
      // The library writes as much as the data asks for, and returns as much as we ask for.
      if (new ByteReader(bytes).varint() !== size) throw new FormatError('its stated length is wrong')
      return uncompress(bytes, size)
    },
    decompressUpTo(bytes: Uint8Array, limit: number): Uint8Array | undefined {
      const size = new ByteReader(bytes).varint()
      // Snappy cannot expand by more than about 22 times.
      if (size > bytes.length * 32) throw new FormatError('a block claims an impossible size')
      return size > limit ? undefined : uncompress(bytes, size)
    },
    prepend,
  }
}

/** Makes some bytes the first literals. What follows stays valid, since it refers to earlier content by distance. */
function prepend(prefix: Uint8Array, bytes: Uint8Array): NewHead {
  const reader = new ByteReader(bytes)
  const head = new ByteWriter()
  head.varint(reader.varint() + prefix.length)
  for (let at = 0; at < prefix.length; at += LITERAL_BYTES) {
    const literal = prefix.subarray(at, at + LITERAL_BYTES)
    head.byte((literal.length - 1) << 2)
    head.append(literal)
  }
  return { head: head.written(), replacedBytes: reader.position }
}
