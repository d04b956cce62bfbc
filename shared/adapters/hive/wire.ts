// Thrift values with their wire types and field ids. The metastore replaces a table whole, so a table must go back
// with every field that it came with, also those of Hive versions that generated code would not know.
import thrift from 'thrift'

const { Type, MessageType } = thrift.Thrift

type WireType = thrift.Thrift.Type

export type Value =
  | { type: WireType; scalar: boolean | number | Buffer | thrift.Int64 }
  | { type: WireType; fields: Struct }
  /** A list or a set has one item type. A map has two, and its keys and values alternate. */
  | { type: WireType; itemTypes: WireType[]; items: Value[] }

export type Struct = Record<number, Value | undefined>

export interface Message {
  name: string
  kind: 'call' | 'reply' | 'exception'
  fields: Struct
}

const KINDS = { call: MessageType.CALL, reply: MessageType.REPLY, exception: MessageType.EXCEPTION }

export const text = (value: string): Value => ({ type: Type.STRING, scalar: Buffer.from(value) })
export const bool = (value: boolean): Value => ({ type: Type.BOOL, scalar: value })
export const int = (value: number): Value => ({ type: Type.I32, scalar: value })
export const struct = (fields: Struct): Value => ({ type: Type.STRUCT, fields })

const listOf =
  <T>(itemType: WireType, wrap: (item: T) => Value) =>
  (items: T[]): Value => ({ type: Type.LIST, itemTypes: [itemType], items: items.map(wrap) })
export const texts = listOf(Type.STRING, text)
export const ints = listOf(Type.I32, int)
export const structs = listOf(Type.STRUCT, struct)

export function textMap(entries: Record<string, string>): Value {
  return { type: Type.MAP, itemTypes: [Type.STRING, Type.STRING], items: Object.entries(entries).flat().map(text) }
}

export const textOf = (value: Value | undefined): string => (value && 'scalar' in value ? String(value.scalar) : '')
export const intOf = (value: Value | undefined): number => Number(textOf(value))
export const fieldsOf = (value: Value | undefined): Struct => (value && 'fields' in value ? value.fields : {})
export const itemsOf = (value: Value | undefined): Value[] => (value && 'items' in value ? value.items : [])

export function textMapOf(value: Value | undefined): Record<string, string> {
  const items = itemsOf(value).map(textOf)
  return Object.fromEntries(items.flatMap((item, i) => (i % 2 === 0 ? [[item, items[i + 1]]] : [])))
}

function readStruct(input: thrift.TProtocol): Struct {
  const fields: Struct = {}
  for (let field = input.readFieldBegin(); field.ftype !== Type.STOP; field = input.readFieldBegin()) {
    fields[field.fid] = readValue(input, field.ftype)
  }
  return fields
}

function readValue(input: thrift.TProtocol, type: WireType): Value {
  const collection = (itemTypes: WireType[], size: number): Value => {
    const items: Value[] = []
    for (let i = 0; i < size; i++) for (const itemType of itemTypes) items.push(readValue(input, itemType))
    return { type, itemTypes, items }
  }
  switch (type) {
    case Type.BOOL:
      return { type, scalar: input.readBool() }
    case Type.BYTE:
      return { type, scalar: input.readByte() }
    case Type.I16:
      return { type, scalar: input.readI16() }
    case Type.I32:
      return { type, scalar: input.readI32() }
    // The library's eight raw bytes keep a double exactly too.
    case Type.I64:
    case Type.DOUBLE:
      return { type, scalar: input.readI64() }
    case Type.STRING:
      return { type, scalar: input.readBinary() }
    case Type.STRUCT:
      return { type, fields: readStruct(input) }
    case Type.MAP: {
      const { ktype, vtype, size } = input.readMapBegin()
      return collection([ktype, vtype], size)
    }
    case Type.LIST:
    case Type.SET: {
      const { etype, size } = input.readListBegin()
      return collection([etype], size)
    }
    default:
      throw new TypeError(`unknown Thrift type ${type}`)
  }
}

function writeStruct(output: thrift.TProtocol, fields: Struct): void {
  for (const [id, value] of Object.entries(fields)) {
    if (!value) continue
    output.writeFieldBegin('', value.type, Number(id))
    writeValue(output, value)
  }
  output.writeFieldStop()
}

function writeValue(output: thrift.TProtocol, value: Value): void {
  if ('fields' in value) writeStruct(output, value.fields)
  else if ('items' in value) {
    const { itemTypes, items } = value
    if (value.type === Type.MAP) output.writeMapBegin(itemTypes[0], itemTypes[1], items.length / 2)
    else output.writeListBegin(itemTypes[0], items.length)
    for (const item of items) writeValue(output, item)
  } else if (typeof value.scalar === 'boolean') output.writeBool(value.scalar)
  else if (Buffer.isBuffer(value.scalar)) output.writeBinary(value.scalar)
  else if (typeof value.scalar !== 'number') output.writeI64(value.scalar)
  else if (value.type === Type.BYTE) output.writeByte(value.scalar)
  else if (value.type === Type.I16) output.writeI16(value.scalar)
  else output.writeI32(value.scalar)
}

/** Hides Node's deprecation warning about the library's `new Buffer`, which shows once it is in a bundle. */
function quietly<T>(work: () => T): T {
  if (process.noDeprecation) return work()
  process.noDeprecation = true
  try {
    return work()
  } finally {
    process.noDeprecation = false
  }
}

export function encodeMessage({ name, kind, fields }: Message): Buffer {
  return quietly(() => {
    let bytes: Buffer = Buffer.alloc(0)
    const transport = new thrift.TBufferedTransport(undefined, (message) => {
      bytes = message ?? bytes
    })
    const output = new thrift.TBinaryProtocol(transport)
    output.writeMessageBegin(name, KINDS[kind], 0)
    writeStruct(output, fields)
    output.writeMessageEnd()
    output.flush()
    return bytes
  })
}

/** Returns the function to give a socket's chunks to. It throws on what is not Thrift's binary protocol. */
export function messageReader(onMessage: (message: Message) => void): (chunk: Buffer) => void {
  const receive = quietly(() =>
    thrift.TBufferedTransport.receiver((transport) => {
      const input = new thrift.TBinaryProtocol(transport, true)
      try {
        const { fname, mtype } = input.readMessageBegin()
        const fields = readStruct(input)
        transport.commitPosition()
        onMessage({
          name: fname,
          kind: mtype === KINDS.call ? 'call' : mtype === KINDS.reply ? 'reply' : 'exception',
          fields,
        })
      } catch (error) {
        // Nothing says how long a message is, so one that is cut short is read again when more has come.
        if ((error as Error).name !== 'InputBufferUnderrunError') throw error
        transport.rollbackPosition()
      }
    }, 0),
  )
  return (chunk) => quietly(() => receive(chunk))
}
