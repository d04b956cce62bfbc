// Run-length encoded streams as queues, so that a batch's size can be measured before it is read.
import { FormatError, withCapacity } from '../base/bytes.ts'
import { BATCH } from './limits.ts'
import { endsEarly, type Stream } from './stream.ts'

export interface RunEncoding<T> {
  /** The array elements that a value takes. */
  width: number
  /** The most elements and stored bytes of one run. */
  runElements: number
  runBytes: number
  /** How many values a stream may hold after its last row. */
  padding: number
  empty: T
  /** Decodes one run to `out` from `at` on, and returns where it ends. */
  decode(stream: Stream, out: T, at: number): number
}

/** Counts what passes the room for a usual batch, as the elements of long lists do. */
const excessOf = ({ byteLength }: ArrayBufferView): number => Math.max(0, byteLength - BATCH.rows * 16)

export class Runs<T extends Uint8Array | Int32Array> {
  readonly #stream: Stream
  readonly #encoding: RunEncoding<T>
  #decoded: T
  #at = 0
  #end = 0

  constructor(stream: Stream, encoding: RunEncoding<T>) {
    this.#stream = stream
    this.#encoding = encoding
    this.#decoded = encoding.empty
  }

  /** Returns the next values and leaves them there. The view is valid until the next call. */
  peek(count: number): T {
    const length = count * this.#encoding.width
    if (this.#end - this.#at < length) this.#fill(length)
    return this.#decoded.subarray(this.#at, this.#at + length) as T
  }

  /** Returns the next values, in a view that is valid until the next call. */
  next(count: number): T {
    const values = this.peek(count)
    this.#at += values.length
    return values
  }

  /** Throws unless all values have been read. */
  finish(): void {
    if (this.#end - this.#at > this.#encoding.padding) throw new FormatError('a run goes on after its last row')
    this.#stream.finish()
  }

  #fill(length: number): void {
    const stream = this.#stream
    const { decode, runBytes, runElements } = this.#encoding
    this.#decoded.copyWithin(0, this.#at, this.#end)
    const decoded = withCapacity(this.#decoded, length + runElements)
    stream.budget.spend(excessOf(decoded) - excessOf(this.#decoded))
    let end = this.#end - this.#at
    while (end < length) {
      stream.hold(runBytes)
      end = decode(stream, decoded, end)
      if (stream.at > stream.end) throw endsEarly()
    }
    this.#decoded = decoded
    this.#at = 0
    this.#end = end
  }
}

const MIN_REPEAT = 3
const MAX_BYTE_RUN = 130

function decodeBytes(stream: Stream, out: Uint8Array, at: number): number {
  const { bytes } = stream
  const header = bytes[stream.at++]
  if (header < 0x80) {
    out.fill(bytes[stream.at++], at, at + header + MIN_REPEAT)
    return at + header + MIN_REPEAT
  }
  const [from, count] = [stream.at, 0x100 - header]
  stream.at += count
  if (stream.at > stream.end) throw endsEarly()
  for (let i = 0; i < count; i++) out[at + i] = bytes[from + i]
  return at + count
}

const packed = new Uint8Array(MAX_BYTE_RUN)

function decodeBits(stream: Stream, out: Uint8Array, start: number): number {
  const count = decodeBytes(stream, packed, 0)
  let at = start
  for (let i = 0; i < count; i++) {
    const byte = packed[i]
    for (let shift = 7; shift >= 0; shift--) out[at++] = (byte >> shift) & 1
  }
  return at
}

export const BYTES: RunEncoding<Uint8Array> = {
  width: 1,
  runElements: MAX_BYTE_RUN,
  runBytes: MAX_BYTE_RUN,
  padding: 0,
  empty: new Uint8Array(0),
  decode: decodeBytes,
}

/** Booleans, which decode to a byte each. */
export const BITS: RunEncoding<Uint8Array> = { ...BYTES, runElements: MAX_BYTE_RUN * 8, padding: 7, decode: decodeBits }

export function countOnes(bits: Uint8Array): number {
  let count = 0
  for (let i = 0; i < bits.length; i++) count += bits[i]
  return count
}
