// Parquet's split-block bloom filter. A value's hash picks a block of eight words, and sets one bit in each.
import { concatBytes } from '../../base/bytes.ts'
import { scratchInts } from '../../base/scratch.ts'
import { ThriftWriter } from '../format/thrift.ts'
import { allot, beginCall, copyIn, copyOut, kernels } from '../kernels/kernels.ts'
import { bytesOf, type Values } from '../values.ts'

const BLOCK_WORDS = 8
const BLOCK_BYTES = 32
/** Java refuses a larger filter. */
const MAX_BYTES = 128 * 1024 * 1024
const SALTS = Int32Array.of(
  0x47b6137b,
  0x44974d91,
  0x8824ad5b,
  0xa2b7289d,
  0x705495c7,
  0x2df1424b,
  0x9efc4947,
  0x5c6bfb31,
)

/** Makes an empty filter whose size is a power of two, which some readers rely on. */
export function emptyFilter(distinct: number, falsePositives: number, maxBytes: number): Int32Array {
  const wanted = -distinct / Math.log(1 - falsePositives ** (1 / BLOCK_WORDS))
  const power = Math.min(Math.ceil(Math.log2(wanted)), Math.floor(Math.log2(Math.min(maxBytes, MAX_BYTES))))
  return new Int32Array(Math.max(2 ** power, BLOCK_BYTES) / 4)
}

/** Computes the low and the high word of each value's hash. */
function hashesOf(values: Values): Int32Array {
  const hashes = scratchInts(values.count * 2)
  beginCall()
  const source = copyIn(bytesOf(values))
  const target = allot(hashes.byteLength)
  kernels.hashValues(source, values.width, values.count, target)
  copyOut(target, hashes, 0, hashes.length)
  return hashes
}

export function insertAll(filter: Int32Array, values: Values): void {
  const hashes = hashesOf(values)
  // The top bits pick the block. The shift is made in two steps, because one of 32 would do nothing.
  const shift = Math.clz32(filter.length / BLOCK_WORDS)
  for (let i = 0; i < hashes.length; i += 2) {
    const block = ((hashes[i + 1] >>> 1) >>> shift) * BLOCK_WORDS
    const low = hashes[i]
    for (let word = 0; word < BLOCK_WORDS; word++) filter[block + word] |= 1 << (Math.imul(low, SALTS[word]) >>> 27)
  }
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555)
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333)
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24
}

function falsePositiveRate(filter: Int32Array): number {
  let sum = 0
  for (let block = 0; block < filter.length; block += BLOCK_WORDS) {
    let chance = 1
    for (let word = 0; word < BLOCK_WORDS; word++) chance *= countBits(filter[block + word]) / 32
    sum += chance
  }
  return (sum * BLOCK_WORDS) / filter.length
}

/** Halves the filter, by joining neighbouring blocks, for as long as the false positive rate allows. */
export function shrunk(filter: Int32Array, falsePositives: number): Int32Array {
  if (filter.length === BLOCK_WORDS) return filter
  const half = new Int32Array(filter.length / 2)
  for (let i = 0; i < half.length; i++) {
    const at = i * 2 - (i % BLOCK_WORDS)
    half[i] = filter[at] | filter[at + BLOCK_WORDS]
  }
  return falsePositiveRate(half) <= falsePositives ? shrunk(half, falsePositives) : filter
}

export function encodeFilter(filter: Int32Array): Uint8Array {
  const writer = new ThriftWriter()
  const header = writer.encode(() => {
    writer.i32(1, filter.byteLength)
    // The algorithm, the hash and the compression are unions of one member each: blocks, XXH64 and none.
    for (const id of [2, 3, 4]) writer.struct(id, () => writer.struct(1))
  })
  return concatBytes([header, new Uint8Array(filter.buffer)])
}
