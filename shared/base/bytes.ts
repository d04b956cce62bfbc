/** Bytes that break the format. Whoever knows which file they came from turns this into a `DamagedFileError`. */
export class FormatError extends Error {
  override name = 'FormatError'
}

export const NO_BYTES: Uint8Array = new Uint8Array(0)

/** Drops the `Buffer` subclass: its `slice` does not copy, and hot loops run faster on one kind of array. */
export function plainBytes(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
}

/** Returns a view to the end of the memory: V8 deoptimizes for good a hot loop that touches a view's last word. */
export function roomyViewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset)
}

export function concatBytes(parts: readonly Uint8Array[]): Uint8Array {
  return parts.length === 1 ? parts[0] : plainBytes(Buffer.concat(parts))
}

export function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  return Buffer.compare(a, b) === 0
}

/** Reads bytes in order, and throws rather than pass the end. */
export class ByteReader {
  readonly bytes: Uint8Array
  position = 0

  constructor(bytes: Uint8Array) {
    this.bytes = bytes
  }

  get remaining(): number {
    return this.bytes.length - this.position
  }

  byte(): number {
    if (this.position >= this.bytes.length) throw new FormatError('data ends too early')
    return this.bytes[this.position++]
  }

  /** Skips bytes, and returns where they begin. */
  advance(length: number): number {
    const start = this.position
    if (!(length >= 0 && length <= this.bytes.length - start)) throw new FormatError('data ends too early')
    this.position = start + length
    return start
  }

  take(length: number): Uint8Array {
    return this.bytes.subarray(this.advance(length), this.position)
  }

  rest(): Uint8Array {
    return this.take(this.remaining)
  }

  littleEndian(length: number): number {
    const start = this.advance(length)
    let value = 0
    for (let i = length - 1; i >= 0; i--) value = value * 256 + this.bytes[start + i]
    return value
  }

  /** Reads an unsigned varint, which is exact up to 2^53. */
  varint(): number {
    let value = 0
    for (let shift = 0; shift < 28; shift += 7) {
      const byte = this.byte()
      value |= (byte & 0x7f) << shift
      if (byte < 0x80) return value
    }
    for (let scale = 2 ** 28; scale < 2 ** 70; scale *= 128) {
      const byte = this.byte()
      value += (byte & 0x7f) * scale
      if (byte < 0x80) return value
    }
    throw new FormatError('a variable-length integer is too long')
  }
}

/** A growing buffer. `bytes` and `view` are replaced as it grows. */
export class ByteWriter {
  bytes = new Uint8Array(256)
  view = new DataView(this.bytes.buffer)
  length = 0

  reserve(extra: number): void {
    if (this.length + extra <= this.bytes.length) return
    const grown = new Uint8Array(Math.max(this.length + extra, this.bytes.length * 2))
    grown.set(this.written())
    this.bytes = grown
    this.view = new DataView(grown.buffer)
  }

  byte(value: number): void {
    this.reserve(1)
    this.bytes[this.length++] = value
  }

  int32(value: number): void {
    this.reserve(4)
    this.view.setInt32(this.length, value, true)
    this.length += 4
  }

  varint(value: number): void {
    let rest = value
    for (; rest >= 0x80; rest = Math.floor(rest / 128)) this.byte((rest & 0x7f) | 0x80)
    this.byte(rest)
  }

  append(bytes: Uint8Array): void {
    this.reserve(bytes.length)
    this.bytes.set(bytes, this.length)
    this.length += bytes.length
  }

  /** Returns a view that is valid until the next write. */
  written(): Uint8Array {
    return this.bytes.subarray(0, this.length)
  }
}

/** Returns the array if it is long enough, or else a longer copy. */
export function withCapacity<T extends Uint8Array | Int32Array>(array: T, length: number): T {
  if (length <= array.length) return array
  const grown = new (array.constructor as new (length: number) => T)(Math.max(length, array.length * 2))
  grown.set(array)
  return grown
}
