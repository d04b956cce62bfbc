/** The last long that was decoded. A manifest's entries mostly repeat one snapshot id. */
const lastLong = { low: 0, high: 0, value: 0n }

/** Reads Avro's primitive encodings. A read past the end throws, and the container names the file. */
export class AvroReader {
  readonly buffer: Buffer
  position: number

  constructor(bytes: Uint8Array, position = 0) {
    this.buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    this.position = position
  }

  get remaining(): number {
    return this.buffer.length - this.position
  }

  /** Reads an int, or a long that must be exact as a JavaScript number. */
  number(): number {
    // Most are a union's branch, a count or a length, and take one byte.
    const byte = this.buffer[this.position]
    if (byte < 0x80) {
      this.position++
      return (byte >>> 1) ^ -(byte & 1)
    }
    const value = this.roundedNumber()
    if (!Number.isSafeInteger(value)) throw new RangeError(`a count or size of ${value} is out of range`)
    return value
  }

  roundedNumber(): number {
    const { buffer } = this
    const start = this.position
    let zigzag = 0
    for (let i = 0; i < 4 && start + i < buffer.length; i++) {
      const byte = buffer[start + i]
      zigzag |= (byte & 0x7f) << (7 * i)
      if (byte < 0x80) {
        this.position = start + i + 1
        return (zigzag >>> 1) ^ -(zigzag & 1)
      }
    }
    return Number(this.long())
  }

  long(): bigint {
    const start = this.position
    this.skipNumber()
    // Two halves that each fit a number, since BigInt arithmetic is slow.
    let low = 0
    let high = 0
    for (let i = this.position - start - 1; i >= 0; i--) {
      const bits = this.buffer[start + i] & 0x7f
      if (i < 7) low = low * 128 + bits
      else high = high * 128 + bits
    }
    if (low !== lastLong.low || high !== lastLong.high) {
      const zigzag = high === 0 ? BigInt(low) : BigInt.asUintN(64, (BigInt(high) << 49n) | BigInt(low))
      lastLong.low = low
      lastLong.high = high
      lastLong.value = (zigzag >> 1n) ^ -(zigzag & 1n)
    }
    return lastLong.value
  }

  skipNumber(): void {
    this.skipNumbers(1)
  }

  /** Skips a run of numbers, such as one metric of every column, in one loop. */
  skipNumbers(count: number): void {
    const { buffer } = this
    let at = this.position
    for (let left = count; left > 0; left--) {
      const limit = Math.min(at + 10, buffer.length)
      while (at < limit && buffer[at] >= 0x80) at++
      if (at++ >= limit) throw new RangeError('a number is cut short or too long')
    }
    this.position = at
  }

  /** Moves past `length` bytes and returns where they began. */
  advance(length: number): number {
    if (length < 0 || length > this.remaining) throw new RangeError('it ends in the middle of a value')
    this.position += length
    return this.position - length
  }

  boolean(): boolean {
    return this.buffer[this.advance(1)] !== 0
  }

  float(): number {
    return this.buffer.readFloatLE(this.advance(4))
  }

  double(): number {
    return this.buffer.readDoubleLE(this.advance(8))
  }

  fixed(length: number): Buffer {
    return this.buffer.subarray(this.advance(length), this.position)
  }

  /** Moves past as many bytes as `expected` has, and says whether they are those. */
  passes(expected: Uint8Array): boolean {
    const start = this.advance(expected.length)
    for (let i = 0; i < expected.length; i++) if (this.buffer[start + i] !== expected[i]) return false
    return true
  }

  bytes(): Buffer {
    return this.fixed(this.number())
  }

  string(): string {
    return this.buffer.toString('utf8', this.advance(this.number()), this.position)
  }

  /** Reads the item count of the next block of an array or map, which is 0 at the end. */
  blockCount(): number {
    const count = this.number()
    if (count < 0) this.skipNumber()
    // No item that Iceberg stores is empty, so this also bounds the loops that follow.
    if (Math.abs(count) > this.remaining) throw new RangeError('an array is longer than the data that holds it')
    return Math.abs(count)
  }

  eachItem(readItem: (reader: AvroReader) => unknown): void {
    for (let count = this.blockCount(); count > 0; count = this.blockCount()) {
      while (count-- > 0) readItem(this)
    }
  }
}

export class AvroWriter {
  #buffer = Buffer.allocUnsafe(256)
  length = 0

  /** Makes room and returns where it begins. It may replace the buffer, so call it before reading `#buffer`. */
  #reserve(size: number): number {
    if (this.length + size > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.#buffer.length * 2, this.length + size))
      this.#buffer.copy(larger, 0, 0, this.length)
      this.#buffer = larger
    }
    this.length += size
    return this.length - size
  }

  #byte(value: number): void {
    const at = this.#reserve(1)
    this.#buffer[at] = value
  }

  number(value: number): void {
    if (Math.abs(value) >= 2 ** 30) {
      this.long(BigInt(value))
      return
    }
    let zigzag = (value << 1) ^ (value >> 31)
    for (; zigzag > 0x7f; zigzag >>>= 7) this.#byte((zigzag & 0x7f) | 0x80)
    this.#byte(zigzag)
  }

  long(value: bigint): void {
    let zigzag = BigInt.asUintN(64, (value << 1n) ^ (value >> 63n))
    for (; zigzag > 0x7fn; zigzag >>= 7n) this.#byte(Number(zigzag & 0x7fn) | 0x80)
    this.#byte(Number(zigzag))
  }

  boolean(value: boolean): void {
    this.#byte(value ? 1 : 0)
  }

  fixed(bytes: Uint8Array): void {
    const at = this.#reserve(bytes.length)
    this.#buffer.set(bytes, at)
  }

  bytes(bytes: Uint8Array): void {
    this.number(bytes.length)
    this.fixed(bytes)
  }

  string(text: string): void {
    const size = Buffer.byteLength(text)
    this.number(size)
    const at = this.#reserve(size)
    this.#buffer.write(text, at)
  }

  array<T>(items: readonly T[], writeItem: (writer: AvroWriter, item: T) => void): void {
    if (items.length > 0) this.number(items.length)
    for (const item of items) writeItem(this, item)
    this.number(0)
  }

  finish(): Buffer {
    return this.#buffer.subarray(0, this.length)
  }
}
