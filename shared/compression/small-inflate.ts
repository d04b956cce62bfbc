// PyIceberg deflates each manifest entry by itself, and Node takes longer to set up zlib than to inflate so little.
// This reads the usual small stream of RFC 1951, one block with complete codes, and leaves all else to zlib.

const MAX_INPUT_BYTES = 2048
const MAX_CODE_BITS = 12
const END_OF_BLOCK = 256
const LITERAL_CODES = 286
const DISTANCE_CODES = 30
const FIXED_BLOCK = 0b011
const DYNAMIC_BLOCK = 0b101
const LENGTH_CODE_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15]

/** A Huffman code, as a table from the next bits of the input to a symbol and its length. */
class Code {
  readonly table = new Uint16Array(1 << MAX_CODE_BITS)
  mask = 0
  readonly #next = new Int32Array(16)

  /** False unless every run of bits begins with exactly one symbol. */
  build(lengths: Uint8Array, from: number, to: number): boolean {
    const { table } = this
    const next = this.#next.fill(0)
    for (let i = from; i < to; i++) next[lengths[i]]++
    let longest = 0
    let code = 0
    for (let bits = 1; bits <= 15; bits++) {
      const count = next[bits]
      if (count > 0) longest = bits
      next[bits] = code << 1
      code = (code << 1) + count
    }
    if (code !== 1 << 15 || longest > MAX_CODE_BITS) return false
    this.mask = (1 << longest) - 1
    for (let i = from; i < to; i++) {
      const bits = lengths[i]
      if (bits === 0) continue
      for (let at = reversed(next[bits]++, bits); at <= this.mask; at += 1 << bits) table[at] = ((i - from) << 4) | bits
    }
    return true
  }
}

function reversed(code: number, bits: number): number {
  let value = ((code & 0x5555) << 1) | ((code >> 1) & 0x5555)
  value = ((value & 0x3333) << 2) | ((value >> 2) & 0x3333)
  value = ((value & 0x0f0f) << 4) | ((value >> 4) & 0x0f0f)
  return (((value & 0xff) << 8) | (value >> 8)) >> (16 - bits)
}

// Shared by all calls, none of which waits. The input has room for what a damaged stream reads before that is noticed.
const input = new Uint8Array(2 * MAX_INPUT_BYTES)
const output = new Uint8Array(8 * MAX_INPUT_BYTES)
const lengths = new Uint8Array(320)
const literals = new Code()
const distances = new Code()
let position = 0

function peek(): number {
  const at = position >> 3
  return (input[at] | (input[at + 1] << 8) | (input[at + 2] << 16)) >> (position & 7)
}

function take(bits: number): number {
  const value = peek() & ((1 << bits) - 1)
  position += bits
  return value
}

function decode({ table, mask }: Code): number {
  const entry = table[peek() & mask]
  position += entry & 15
  return entry >> 4
}

function useFixedCodes(): boolean {
  lengths.fill(8, 0, 288).fill(9, 144, 256).fill(7, 256, 280).fill(5, 288)
  return literals.build(lengths, 0, 288) && distances.build(lengths, 288, 320)
}

function readCodes(): boolean {
  const literalCount = take(5) + 257
  const total = literalCount + take(5) + 1
  const stated = take(4) + 4
  if (literalCount > LITERAL_CODES || total - literalCount > DISTANCE_CODES) return false
  for (let i = 0; i < LENGTH_CODE_ORDER.length; i++) lengths[LENGTH_CODE_ORDER[i]] = i < stated ? take(3) : 0
  // The code for the lengths borrows the distances' table.
  if (!distances.build(lengths, 0, LENGTH_CODE_ORDER.length)) return false
  for (let at = 0; at < total; ) {
    const symbol = decode(distances)
    let repeats = symbol < 16 ? 1 : symbol === 16 ? 3 + take(2) : symbol === 17 ? 3 + take(3) : 11 + take(7)
    if (at + repeats > total || (symbol === 16 && at === 0)) return false
    const length = symbol < 16 ? symbol : symbol === 16 ? lengths[at - 1] : 0
    while (repeats-- > 0) lengths[at++] = length
  }
  return literals.build(lengths, 0, literalCount) && distances.build(lengths, literalCount, total)
}

function readLength(code: number): number {
  if (code < 8) return 3 + code
  const extra = (code >> 2) - 1
  return code === 28 ? 258 : 3 + ((4 + (code & 3)) << extra) + take(extra)
}

function readDistance(code: number): number {
  if (code < 4) return 1 + code
  const extra = (code >> 1) - 1
  return 1 + ((2 + (code & 1)) << extra) + take(extra)
}

/** The size of the output, or -1. */
function readSymbols(inputBits: number): number {
  for (let size = 0; size < output.length; ) {
    const symbol = decode(literals)
    if (position > inputBits || symbol >= LITERAL_CODES) return -1
    if (symbol === END_OF_BLOCK) return size
    if (symbol < END_OF_BLOCK) {
      output[size++] = symbol
      continue
    }
    const end = size + readLength(symbol - END_OF_BLOCK - 1)
    const code = decode(distances)
    const distance = readDistance(code)
    if (code >= DISTANCE_CODES || distance > size || end > output.length) return -1
    for (; size < end; size++) output[size] = output[size - distance]
  }
  return -1
}

/** What zlib would return, or undefined for a stream that is large, unusual or damaged. */
export function inflateSmall(stream: Uint8Array): Buffer | undefined {
  if (stream.length > MAX_INPUT_BYTES) return undefined
  input.set(stream)
  position = 0
  const kind = take(3)
  const hasCodes = kind === DYNAMIC_BLOCK ? readCodes() : kind === FIXED_BLOCK && useFixedCodes()
  const size = hasCodes ? readSymbols(8 * stream.length) : -1
  return size < 0 ? undefined : Buffer.from(output.subarray(0, size))
}
