import type { AvroReader, AvroWriter } from './bytes.ts'
import { type AvroType, skipper, takesNoBytes, unionReader } from './schema.ts'

/** The schema, writer and reader for one kind of value. The reader adapts to the schema that the file has. */
export interface Codec<T> {
  schema: unknown
  write(writer: AvroWriter, value: T): void
  reader(written: AvroType): (reader: AvroReader) => T
}

export function unexpectedType(written: AvroType, wanted: string): RangeError {
  return new RangeError(`its schema has ${written.kind} where ${wanted} belongs`)
}

function primitive<T>(
  kinds: AvroType['kind'][],
  read: (reader: AvroReader) => T,
  write: (writer: AvroWriter, value: T) => void,
): Codec<T> {
  return {
    schema: kinds[0],
    write,
    reader(written) {
      if (!kinds.includes(written.kind)) throw unexpectedType(written, kinds[0])
      return read
    },
  }
}

export const int = primitive(
  ['int', 'long'],
  (reader) => reader.number(),
  (writer, value) => writer.number(value),
)
/** A long that counts something, and so fits a number. */
export const count: Codec<number> = { ...int, schema: 'long' }
export const long = primitive(
  ['long', 'int'],
  (reader) => reader.long(),
  (writer, value) => writer.long(value),
)
export const boolean = primitive(
  ['boolean'],
  (reader) => reader.boolean(),
  (writer, value) => writer.boolean(value),
)
export const string: Codec<string> = {
  schema: 'string',
  write: (writer, value) => writer.string(value),
  reader(written) {
    if (written.kind === 'enum') return unionReader(written.symbols.map((symbol) => () => symbol))
    if (written.kind !== 'string') throw unexpectedType(written, 'string')
    return (reader) => reader.string()
  },
}
export const bytes = primitive<Uint8Array>(
  ['bytes'],
  (reader) => reader.bytes(),
  (writer, value) => writer.bytes(value),
)

/** Reads a field that may be a union with null. Writers differ on which fields are. */
function nullableReader<T>(codec: Codec<T>, written: AvroType): (reader: AvroReader) => T | undefined {
  if (written.kind === 'null') return () => undefined
  if (written.kind !== 'union') return codec.reader(written)
  return unionReader(written.branches.map((branch) => nullableReader(codec, branch)))
}

export function optional<T>(codec: Codec<T>): Codec<T | undefined> {
  return {
    schema: ['null', codec.schema],
    write(writer, value) {
      writer.number(value === undefined ? 0 : 1)
      if (value !== undefined) codec.write(writer, value)
    },
    reader: (written) => nullableReader(codec, written),
  }
}

export function list<T>(elementId: number, element: Codec<T>): Codec<T[]> {
  return {
    schema: { type: 'array', items: element.schema, 'element-id': elementId },
    write: (writer, items) => writer.array(items, element.write),
    reader(written) {
      if (written.kind !== 'array') throw unexpectedType(written, 'an array')
      const readItem = nullableReader(element, written.items)
      return (reader) => {
        const items: T[] = []
        for (let left = reader.blockCount(); left > 0; left = left - 1 || reader.blockCount()) {
          const item = readItem(reader)
          if (item === undefined) throw new RangeError('an array holds a null')
          items.push(item)
        }
        return items
      }
    },
  }
}

export function fieldSchema(name: string, id: number | undefined, codec: { schema: unknown }): object {
  return { name, type: codec.schema, ...(Array.isArray(codec.schema) && { default: null }), 'field-id': id }
}

interface FieldOptions<T> {
  /** What is read where the file has nothing, and written where the record has nothing. */
  fallback?: T
  /** False for a field that this format version does not write. It is still read. */
  written?: boolean
  /** The codec to write with, where this format version requires a field that files of an earlier one may lack. */
  writeAs?: Codec<NonNullable<T>>
}

type Fields<T> = { [K in keyof T]?: [id: number, name: string, codec: Codec<T[K]>, options?: FieldOptions<T[K]>] }
type AnyField = [id: number | undefined, name: string, codec: Codec<unknown>, options?: FieldOptions<unknown>]

/** Declares a record. Fields are matched by field id, or by name where there are no ids. Others are skipped. */
export function record<T>(recordName: string, declared: Fields<T>): Codec<T> {
  const fields = Object.entries(declared as Record<string, AnyField>).map(([key, [id, name, codec, options]]) => ({
    key,
    id,
    name,
    codec,
    output: (options?.writeAs as Codec<unknown> | undefined) ?? codec,
    fallback: options?.fallback,
    written: options?.written ?? true,
    required: options?.fallback === undefined && !Array.isArray(codec.schema),
  }))
  const writtenFields = fields.filter((field) => field.written)
  const blank = Object.fromEntries(fields.map((field) => [field.key, field.fallback]))

  return {
    schema: { type: 'record', name: recordName, fields: writtenFields.map((f) => fieldSchema(f.name, f.id, f.output)) },
    write(writer, value) {
      for (const { key, name, output, fallback } of writtenFields) {
        const field = (value as Record<string, unknown>)[key] ?? fallback
        if (field === undefined && !Array.isArray(output.schema)) throw new TypeError(`${recordName} needs ${name}`)
        output.write(writer, field)
      }
    },
    reader(written) {
      if (written.kind !== 'record') throw unexpectedType(written, 'a record')
      const steps = written.fields.flatMap(({ id, name, type }) => {
        const field = fields.find((known) =>
          id === undefined || known.id === undefined ? known.name === name : known.id === id,
        )
        if (!field && takesNoBytes(type)) return []
        return [{ field, read: field ? nullableReader(field.codec, type) : skipper(type) }]
      })
      const twice = fields.find((field) => steps.filter((step) => step.field === field).length > 1)
      if (twice) throw new RangeError(`its records have ${twice.name} twice`)
      const absent = fields.find((field) => field.required && !steps.some((step) => step.field === field))
      if (absent) throw new RangeError(`its records have no ${absent.name}`)
      return (reader) => {
        const result = { ...blank }
        for (const { field, read } of steps) {
          const value = read(reader)
          if (!field) continue
          if (value !== undefined) result[field.key] = value
          else if (field.required) throw new RangeError(`a record has no ${field.name}`)
        }
        return result as T
      }
    },
  }
}

/** Declares a record for a format that has no field ids. */
export function recordByName<T>(fields: { [K in keyof T]: Codec<T[K]> }): Codec<T> {
  const declared = Object.entries(fields).map(([name, codec]) => [name, [undefined, name, codec]])
  return record('record', Object.fromEntries(declared))
}
