import type { AvroReader } from '../../avro/bytes.ts'
import { type Codec, fieldSchema, optional, unexpectedType } from '../../avro/codecs.ts'
import { type AvroField, type AvroType, skipper } from '../../avro/schema.ts'
import type { PartitionField, PartitionSpec, PartitionTuple } from '../partition.ts'
import { decimalBytes, type PrimitiveType, sanitizeName, typeName } from '../schema.ts'
import { parseValue } from '../value-text.ts'
import { encodeValue, promoteInt, unscaledFromBytes, unscaledToBytes, type Value } from '../values.ts'

type Read = (reader: AvroReader) => Value | undefined

function avroSchema(type: PrimitiveType, fieldId: number): unknown {
  // A named type may be defined only once in a schema.
  const fixed = (size: number): object => ({ type: 'fixed', name: `fixed_${fieldId}`, size })
  switch (type.kind) {
    case 'date':
      return { type: 'int', logicalType: 'date' }
    case 'time':
      return { type: 'long', logicalType: 'time-micros' }
    case 'timestamp':
    case 'timestamptz':
    case 'timestamp_ns':
    case 'timestamptz_ns': {
      const logicalType = type.kind.endsWith('_ns') ? 'timestamp-nanos' : 'timestamp-micros'
      return { type: 'long', logicalType, 'adjust-to-utc': type.kind.startsWith('timestamptz') }
    }
    case 'uuid':
      return { ...fixed(16), logicalType: 'uuid' }
    case 'fixed':
      return fixed(type.length)
    case 'decimal':
      return {
        ...fixed(decimalBytes(type.precision)),
        logicalType: 'decimal',
        precision: type.precision,
        scale: type.scale,
      }
    case 'binary':
      return 'bytes'
    default:
      return type.kind
  }
}

function valueReader(type: PrimitiveType, written: AvroType): Read | undefined {
  // Copied, so that a partition value does not keep a whole block of the manifest in memory.
  const readBytes =
    written.kind === 'fixed' || written.kind === 'bytes'
      ? (reader: AvroReader) => Buffer.from(written.kind === 'fixed' ? reader.fixed(written.size) : reader.bytes())
      : undefined
  switch (type.kind) {
    case 'boolean':
      return written.kind === 'boolean' ? (reader) => reader.boolean() : undefined
    case 'int':
    case 'date':
      return written.kind === 'int' || written.kind === 'long' ? (reader) => reader.number() : undefined
    case 'float':
    case 'double':
      if (written.kind === 'float') return (reader) => reader.float()
      return written.kind === 'double' ? (reader) => reader.double() : undefined
    case 'string':
      return written.kind === 'string' ? (reader) => reader.string() : undefined
    case 'decimal':
      return readBytes && ((reader) => unscaledFromBytes(readBytes(reader)))
    case 'uuid':
      return written.kind === 'string' ? (reader) => uuidFromText(reader.string()) : readBytes
    case 'fixed':
    case 'binary':
      return readBytes
    default:
      if (written.kind === 'int') return (reader) => promoteInt(type, reader.number())
      if (written.kind !== 'long') return undefined
      return written.attributes?.logicalType === 'timestamp-millis'
        ? (reader) => reader.long() * (type.kind.endsWith('_ns') ? 1_000_000n : 1000n)
        : (reader) => reader.long()
  }
}

function uuidFromText(text: string): Value {
  const value = parseValue({ kind: 'uuid' }, text)
  if (value === undefined) throw new RangeError(`the partition value "${text}" is not a UUID`)
  return value
}

const STORED_KINDS = ['boolean', 'long', 'double', 'string', 'binary'] as const

/** Reads a value as it is stored, which is enough to tell partitions apart. */
const untypedCodec: Codec<Value | undefined> = {
  schema: 'bytes',
  write() {
    throw new TypeError('a partition value of unknown type cannot be written')
  },
  reader(written) {
    const [read] = STORED_KINDS.flatMap((kind) => valueReader({ kind }, written) ?? [])
    if (!read) throw unexpectedType(written, 'a partition value')
    return read
  },
}

function valueCodec(field: PartitionField): Codec<Value | undefined> {
  const { type } = field
  if (!type) return optional(untypedCodec)
  return optional<Value | undefined>({
    schema: avroSchema(type, field.id),
    write(writer, value) {
      if (typeof value === 'bigint') {
        if (type.kind === 'decimal') writer.fixed(unscaledToBytes(value, decimalBytes(type.precision)))
        else writer.long(value)
      } else if (typeof value === 'number' && (type.kind === 'int' || type.kind === 'date')) writer.number(value)
      else if (value === undefined) return
      else if (type.kind === 'string' || type.kind === 'binary') writer.bytes(encodeValue(type, value))
      else writer.fixed(encodeValue(type, value))
    },
    reader(written) {
      if (field.transform.kind === 'void') {
        const skip = skipper(written)
        return (reader) => void skip(reader)
      }
      const read = valueReader(type, written)
      if (!read) throw unexpectedType(written, `the ${typeName(type)} of partition field "${field.name}"`)
      return read
    },
  })
}

/** Returns each stored field's place in the spec, or -1. As in Java, a field of the spec that is not stored is null. */
function slotsOf(stored: AvroField[], fields: PartitionField[]): number[] {
  const byId = stored.map(({ id }) => fields.findIndex((field) => field.id === id))
  if (!byId.includes(-1)) return byId
  // v1 did not track the ids of partition fields, and ClickHouse writes none, so there the position decides.
  if (stored.length === fields.length) return fields.map((_, i) => i)
  if (fields.length === 0 || stored.every(({ id }) => id !== undefined)) return byId
  throw new RangeError(`its partitions do not have the ${fields.length} fields of their spec`)
}

export function partitionCodec({ fields }: PartitionSpec): Codec<PartitionTuple> {
  const codecs = fields.map(valueCodec)
  return {
    schema: {
      type: 'record',
      name: 'r102',
      fields: fields.map((field, i) => fieldSchema(sanitizeName(field.name), field.id, codecs[i])),
    },
    write(writer, tuple) {
      for (let i = 0; i < codecs.length; i++) codecs[i].write(writer, tuple[i])
    },
    reader(written) {
      if (written.kind !== 'record') throw unexpectedType(written, 'a partition')
      const slots = slotsOf(written.fields, fields)
      const reads = written.fields.map(({ type }, i) => codecs[slots[i]]?.reader(type) ?? skipper(type))
      return (reader) => {
        const tuple: PartitionTuple = new Array(fields.length).fill(undefined)
        for (let i = 0; i < reads.length; i++) {
          const value = reads[i](reader)
          if (slots[i] >= 0) tuple[slots[i]] = value as Value | undefined
        }
        return tuple
      }
    },
  }
}
