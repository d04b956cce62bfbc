// Thrift's compact protocol. Structs are read and written field by field, with no generic tree in between.
import { ByteReader, ByteWriter, FormatError } from '../../base/bytes.ts'
import { LIMITS } from '../limits.ts'

const TRUE = 1
const FALSE = 2
const I8 = 3
const I16 = 4
const I32 = 5
const I64 = 6
const DOUBLE = 7
const BINARY = 8
const LIST = 9
const SET = 10
const MAP = 11
const STRUCT = 12
const UUID = 13

// A leading byte-order mark is part of a name.
const utf8 = new TextDecoder('utf-8', { ignoreBOM: true })

/** Reads Thrift. Walk a struct with `for (let id = reader.firstField(); id; id = reader.nextField(id))`. */
export class ThriftReader extends ByteReader {
  /** The wire type of the value at the cursor. */
  private type = STRUCT

  firstField(): number {
    this.expect(this.type === STRUCT)
    return this.nextField(0)
  }

  /** Reads the next field's id, or 0 at the end of the struct. */
  nextField(previous: number): number {
    const header = this.byte()
    if (header === 0) return 0
    this.type = header & 0x0f
    if (header >= 0x10) return previous + (header >> 4)
    // An id of 0 is no field that we know, and must not read as the end.
    return this.zigzag() || -1
  }

  int(): number {
    if (this.type === I8) return (this.byte() << 24) >> 24
    this.expect(this.type >= I16 && this.type <= I64)
    return this.zigzag()
  }

  /** Reads a size, count or offset. */
  size(): number {
    const value = this.int()
    if (value < 0 || value > Number.MAX_SAFE_INTEGER) throw new FormatError(`${value} is not a valid size or offset`)
    return value
  }

  bool(): boolean {
    this.expect(this.type === TRUE || this.type === FALSE)
    return this.type === TRUE
  }

  /** Reads a boolean in a list, where it takes a byte of its own. */
  boolElement(): boolean {
    return this.byte() === TRUE
  }

  binary(): Uint8Array {
    this.expect(this.type === BINARY)
    return this.take(this.varint())
  }

  string(): string {
    return utf8.decode(this.binary())
  }

  list<T>(element: (reader: ThriftReader) => T): T[] {
    this.expect(this.type === LIST)
    const length = this.listHeader()
    const type = this.type
    const elements: T[] = []
    for (let i = 0; i < length; i++) {
      this.type = type
      elements.push(element(this))
    }
    return elements
  }

  /** Reads the id of a union's member, and skips its content. */
  unionTag(): number {
    let tag = 0
    for (let id = this.firstField(); id; id = this.nextField(id)) {
      tag = id
      this.skip()
    }
    return tag
  }

  skip(depth = 0): void {
    const type = this.type
    if (depth > LIMITS.nesting) throw new FormatError('Thrift data is nested too deeply')
    if (type === TRUE || type === FALSE) return
    if (type >= I16 && type <= I64) this.varint()
    else if (type === BINARY) this.advance(this.varint())
    else if (type === STRUCT) for (let id = this.nextField(0); id; id = this.nextField(id)) this.skip(depth + 1)
    else if (type === LIST || type === SET) this.skipList(depth)
    else if (type === MAP) this.skipMap(depth)
    else {
      this.expect(type === I8 || type === DOUBLE || type === UUID)
      this.advance(type === I8 ? 1 : type === DOUBLE ? 8 : 16)
    }
  }

  private skipList(depth: number): void {
    const length = this.listHeader()
    const type = this.type
    for (let i = 0; i < length; i++) this.skipElement(type, depth)
  }

  private skipMap(depth: number): void {
    const length = this.varint()
    const types = length > 0 ? this.byte() : 0
    for (let i = 0; i < length; i++) {
      this.skipElement(types >> 4, depth)
      this.skipElement(types & 0x0f, depth)
    }
  }

  private skipElement(type: number, depth: number): void {
    this.type = type === TRUE || type === FALSE ? I8 : type
    this.skip(depth + 1)
  }

  private listHeader(): number {
    const header = this.byte()
    this.type = header & 0x0f
    const length = header >> 4 === 15 ? this.varint() : header >> 4
    if (length > this.remaining) throw new FormatError('a Thrift list is longer than its data')
    return length
  }

  private zigzag(): number {
    const value = this.varint()
    if (value <= 0x7fffffff) return (value >>> 1) ^ -(value & 1)
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2
  }

  private expect(condition: boolean): void {
    if (!condition) throw new FormatError('a Thrift field has the wrong type')
  }
}

/** Writes one struct. A field whose value is undefined is left out. */
export class ThriftWriter {
  private readonly out = new ByteWriter()
  private previous = 0

  /** Encodes the struct whose fields `fields` writes. The writer can be used again afterwards. */
  encode(fields: () => void): Uint8Array {
    this.out.length = 0
    this.body(fields)
    return this.out.written().slice()
  }

  i8(id: number, value: number): void {
    this.header(id, I8)
    this.out.byte(value)
  }

  i32(id: number, value: number | undefined): void {
    this.integer(id, I32, value)
  }

  i64(id: number, value: number | undefined): void {
    this.integer(id, I64, value)
  }

  bool(id: number, value: boolean | undefined): void {
    if (value !== undefined) this.header(id, value ? TRUE : FALSE)
  }

  binary(id: number, value: Uint8Array | string | undefined): void {
    if (value === undefined) return
    this.header(id, BINARY)
    this.sized(value)
  }

  struct(id: number, fields?: () => void): void {
    this.header(id, STRUCT)
    this.body(fields)
  }

  structs<T>(id: number, elements: readonly T[], fields: (element: T, index: number) => void): void {
    this.listHeader(id, STRUCT, elements.length)
    for (const [index, element] of elements.entries()) this.body(() => fields(element, index))
  }

  i32s(id: number, values: readonly number[]): void {
    this.listHeader(id, I32, values.length)
    for (const value of values) this.zigzag(value)
  }

  i64s(id: number, values: readonly number[]): void {
    this.listHeader(id, I64, values.length)
    for (const value of values) this.zigzag(value)
  }

  bools(id: number, values: readonly boolean[]): void {
    this.listHeader(id, TRUE, values.length)
    for (const value of values) this.out.byte(value ? TRUE : FALSE)
  }

  binaries(id: number, values: readonly (Uint8Array | string)[]): void {
    this.listHeader(id, BINARY, values.length)
    for (const value of values) this.sized(value)
  }

  private body(fields: (() => void) | undefined): void {
    const outer = this.previous
    this.previous = 0
    fields?.()
    this.out.byte(0)
    this.previous = outer
  }

  private integer(id: number, type: number, value: number | undefined): void {
    if (value === undefined) return
    this.header(id, type)
    this.zigzag(value)
  }

  private header(id: number, type: number): void {
    const delta = id - this.previous
    const isShort = delta > 0 && delta <= 15
    this.out.byte(isShort ? (delta << 4) | type : type)
    if (!isShort) this.zigzag(id)
    this.previous = id
  }

  private listHeader(id: number, type: number, length: number): void {
    this.header(id, LIST)
    this.out.byte((Math.min(length, 15) << 4) | type)
    if (length >= 15) this.out.varint(length)
  }

  private sized(value: Uint8Array | string): void {
    const bytes = typeof value === 'string' ? Buffer.from(value) : value
    this.out.varint(bytes.length)
    this.out.append(bytes)
  }

  private zigzag(value: number): void {
    this.out.varint(value < 0 ? -2 * value - 1 : 2 * value)
  }
}
