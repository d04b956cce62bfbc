// As much of Protocol Buffers as ORC's footers use.
import { ByteReader, FormatError, viewOf } from '../base/bytes.ts'
import { LIMITS } from './limits.ts'

const VARINT = 0
const FIXED_64 = 1
const DELIMITED = 2
const FIXED_32 = 5

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })

interface Field {
  wireType: number
  start: number
  end: number
}

/** One message, whose fields are decoded when they are asked for by number. */
export class Message {
  readonly #bytes: Uint8Array
  readonly #fields = new Map<number, Field[]>()

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes
    const reader = new ByteReader(bytes)
    for (let count = 0; reader.remaining > 0; count++) {
      const tag = reader.varint()
      const [number, wireType] = [tag >>> 3, tag & 7]
      if (number === 0 || count > LIMITS.fields) throw new FormatError('a footer is malformed')
      let start = reader.position
      if (wireType === VARINT) reader.varint()
      else if (wireType === DELIMITED) start = reader.advance(reader.varint())
      else if (wireType === FIXED_64 || wireType === FIXED_32) reader.advance(wireType === FIXED_64 ? 8 : 4)
      else throw new FormatError('a footer is malformed')
      const field = { wireType, start, end: reader.position }
      if (!this.#fields.get(number)?.push(field)) this.#fields.set(number, [field])
    }
  }

  has(number: number): boolean {
    return this.#fields.has(number)
  }

  /** Exact up to 2^53. */
  unsigned(number: number): number | undefined {
    const bytes = this.#all(number, VARINT).at(-1)
    return bytes && new ByteReader(bytes).varint()
  }

  signed(number: number): bigint | undefined {
    const zigzag = this.#all(number, VARINT)
      .at(-1)
      ?.reduceRight((value, byte) => (value << 7n) | BigInt(byte & 0x7f), 0n)
    return zigzag === undefined ? undefined : (zigzag >> 1n) ^ -(zigzag & 1n)
  }

  double(number: number): number | undefined {
    const bytes = this.#all(number, FIXED_64).at(-1)
    return bytes && viewOf(bytes).getFloat64(0, true)
  }

  bytes(number: number): Uint8Array | undefined {
    return this.#all(number, DELIMITED).at(-1)
  }

  text(number: number): string | undefined {
    return this.texts(number).at(-1)
  }

  message(number: number): Message | undefined {
    const bytes = this.bytes(number)
    return bytes && new Message(bytes)
  }

  /** Reads a repeated number, whether or not it is packed. */
  numbers(number: number): number[] {
    const numbers: number[] = []
    for (const { start, end } of this.#fields.get(number) ?? []) {
      const reader = new ByteReader(this.#bytes.subarray(start, end))
      while (reader.remaining > 0)
        if (numbers.push(reader.varint()) > LIMITS.fields) throw new FormatError('a footer is malformed')
    }
    return numbers
  }

  texts(number: number): string[] {
    return this.#all(number, DELIMITED).map((bytes) => utf8.decode(bytes))
  }

  /** Parses one at a time, so that a long list is never in memory in this form. */
  each<T>(number: number, read: (message: Message, index: number) => T): T[] {
    return this.#all(number, DELIMITED).map((bytes, index) => read(new Message(bytes), index))
  }

  #all(number: number, expected: number): Uint8Array[] {
    return (this.#fields.get(number) ?? []).map(({ wireType, start, end }) => {
      if (wireType !== expected) throw new FormatError('a footer is malformed')
      return this.#bytes.subarray(start, end)
    })
  }
}
