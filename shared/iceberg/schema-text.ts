// A schema as Hive and Spark spell it, such as `id int, tags array<string>`.
import { UsageError } from '../base/errors.ts'
import { printable } from '../base/printable.ts'
import { columnsOf, type Field, type PrimitiveType, type Type } from './schema.ts'

/** What a type in Hive's spelling forbids beyond its Iceberg type. */
export interface TypeLimit {
  /** The type as it is spelled, such as `tinyint` or `varchar(10)`. */
  declared: string
  bits?: 8 | 16
  maxLength?: number
  /** Of `char(n)`, which engines pad with spaces. */
  isPadded?: boolean
}

type PlainKind = Exclude<PrimitiveType['kind'], 'decimal' | 'fixed'>

/** The first spelling is the one that is printed. As in Spark, a plain `timestamp` is an instant. */
const SPELLINGS: Record<PlainKind, string[]> = {
  boolean: ['boolean', 'bool'],
  int: ['int', 'integer'],
  long: ['bigint', 'long'],
  float: ['float', 'real'],
  double: ['double', 'double precision'],
  date: ['date'],
  time: ['time'],
  timestamp: ['timestamp_ntz', 'timestamp without time zone'],
  timestamptz: [
    'timestamp',
    'timestamp_ltz',
    'timestamptz',
    'timestamp with local time zone',
    'timestamp with time zone',
  ],
  timestamp_ns: ['timestamp_ns'],
  timestamptz_ns: ['timestamptz_ns'],
  string: ['string'],
  uuid: ['uuid'],
  binary: ['binary'],
}
/** The longest come first, since some begin with another. */
const PLAIN_TYPES = Object.entries(SPELLINGS)
  .flatMap(([kind, names]) => names.map((name) => ({ name, kind: kind as PlainKind })))
  .sort((a, b) => b.name.length - a.name.length)

const SPACE = /(?:\s|--.*)*/y
const WORD = /[\p{L}\p{M}\p{N}_$]+/uy
const QUOTED_NAME = /`(?:[^`]|``)+`|"(?:[^"]|"")+"/y
const STRING = /'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/sy
const MAX_DEPTH = 100

class SchemaParser {
  readonly limits = new Map<Type, TypeLimit>()
  readonly #text: string
  #at = 0

  constructor(text: string) {
    this.#text = text
  }

  schema(): Field[] {
    if (/^\s*create\s+(\w+\s+){0,3}table\s/i.test(this.#text))
      this.#fail('give only the columns of the statement, followed by its partition columns')
    const close = this.#take(/struct\s*</iy) ? '>' : this.#accept('(') ? ')' : ''
    const fields = this.#fields(close, 0)
    this.#accept(';')
    const end = this.#skipSpace()
    if (this.#acceptWords('partitioned by'))
      this.#fail('partition columns go in the same list as the others, as in "id int, dt date"', end)
    if (end < this.#text.length) this.#fail(close ? 'nothing may follow the columns' : 'a comma is needed')
    return fields
  }

  #skipSpace(): number {
    SPACE.lastIndex = this.#at
    SPACE.test(this.#text)
    this.#at = SPACE.lastIndex
    return this.#at
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#skipSpace()
    const found = pattern.exec(this.#text)?.[0]
    this.#at += found?.length ?? 0
    return found
  }

  #accept(mark: string): boolean {
    const isThere = this.#text[this.#skipSpace()] === mark
    if (isThere) this.#at++
    return isThere
  }

  #expect(mark: string): void {
    if (!this.#accept(mark)) this.#fail(`"${mark}" is needed`)
  }

  #acceptWords(words: string): boolean {
    const start = this.#at
    const areThere = words.split(' ').every((word) => this.#take(WORD)?.toLowerCase() === word)
    if (!areThere) this.#at = start
    return areThere
  }

  #fail(problem: string, at = this.#skipSpace()): never {
    const lines = this.#text.slice(0, at).split('\n')
    const line = this.#text.trim().includes('\n') ? `line ${lines.length}, ` : ''
    const next = printable(this.#text.slice(at, at + 30).split(/\r?\n/)[0])
    const place = next ? `${line}character ${lines[lines.length - 1].length + 1} ("${next}")` : 'its end'
    throw new UsageError(`the schema cannot be read at ${place}: ${problem}`)
  }

  #fields(close: string, depth: number): Field[] {
    const fields = new Map<string, Field>()
    do {
      const at = this.#skipSpace()
      if (fields.size > 0 && (this.#text[at] ?? '') === close) break
      const quoted = this.#take(QUOTED_NAME)
      const name = quoted?.slice(1, -1).replaceAll(quoted[0].repeat(2), quoted[0]) ?? this.#take(WORD)
      if (name === undefined) this.#fail('a column name is needed, as in "id int, name string"')
      if (fields.has(name.toLowerCase())) this.#fail(`the name "${name}" is there twice`, at)
      this.#accept(':')
      fields.set(name.toLowerCase(), this.#field(name, depth))
    } while (this.#accept(','))
    if (close && !this.#accept(close)) this.#fail(`a comma or "${close}" is needed`)
    return [...fields.values()]
  }

  #field(name: string, depth: number): Field {
    if (depth > MAX_DEPTH) this.#fail(`types are nested more than ${MAX_DEPTH} deep`)
    const field = { id: 0, name, required: false, type: this.#type(depth + 1) }
    for (;;) {
      if (this.#acceptWords('not null')) field.required = true
      else if (this.#acceptWords('comment')) this.#take(STRING) ?? this.#fail('a comment in quotes is needed')
      else if (!this.#acceptWords('null')) return field
    }
  }

  #type(depth: number): Type {
    const at = this.#skipSpace()
    const plain = PLAIN_TYPES.find(({ name }) => this.#acceptWords(name))
    if (plain && this.#accept('(')) this.#fail(`${plain.name} takes nothing in parentheses`, at)
    if (plain) return { kind: plain.kind }
    const word = this.#take(WORD)?.toLowerCase()
    switch (word) {
      case 'tinyint':
      case 'byte':
        return this.#limited('int', { declared: 'tinyint', bits: 8 })
      case 'smallint':
      case 'short':
        return this.#limited('int', { declared: 'smallint', bits: 16 })
      case 'char':
      case 'varchar': {
        const [maxLength] = this.#sizes(1)
        if (word === 'varchar' && maxLength === undefined) return { kind: 'string' }
        if (!maxLength) this.#fail(`a length is needed, as in ${word}(10)`, at)
        return this.#limited('string', { declared: `${word}(${maxLength})`, maxLength, isPadded: word === 'char' })
      }
      case 'fixed':
        return { kind: 'fixed', length: this.#sizes(1)[0] || this.#fail('a length is needed, as in fixed(16)', at) }
      case 'decimal':
      case 'numeric':
      case 'dec': {
        const [precision = 10, scale = 0] = this.#sizes(2)
        if (precision < 1 || precision > 38 || scale > precision)
          this.#fail('a decimal has a precision from 1 to 38, and a scale that is no larger', at)
        return { kind: 'decimal', precision, scale }
      }
      case 'struct':
        this.#expect('<')
        return { kind: 'struct', fields: this.#fields('>', depth) }
      case 'array':
      case 'list':
        return { kind: 'list', fields: this.#parts(['element'], depth) }
      case 'map': {
        const [key, value] = this.#parts(['key', 'value'], depth)
        return { kind: 'map', fields: [{ ...key, required: true }, value] }
      }
      case undefined:
        return this.#fail('a type is needed. A name with spaces or punctuation goes in backticks')
      default:
        return this.#fail(`"${word}" is not a type that firn can import, such as int, string or decimal(10,2)`, at)
    }
  }

  #limited(kind: 'int' | 'string', limit: TypeLimit): Type {
    const type = { kind }
    this.limits.set(type, limit)
    return type
  }

  #parts(names: string[], depth: number): Field[] {
    const parts = names.map((name, i) => {
      this.#expect(i === 0 ? '<' : ',')
      return this.#field(name, depth)
    })
    this.#expect('>')
    return parts
  }

  /** Reads the numbers in parentheses, if there are any. */
  #sizes(most: number): number[] {
    const sizes: number[] = []
    if (!this.#accept('(')) return sizes
    do sizes.push(Number(this.#take(/\d{1,7}/y) ?? this.#fail('a number is needed')))
    while (sizes.length < most && this.#accept(','))
    this.#expect(')')
    return sizes
  }
}

/** Numbers the fields from 1 as Iceberg Java does: a struct's own fields, and then what is inside each. */
export function withFreshIds(fields: Field[]): Field[] {
  let last = 0
  const number = (siblings: Field[]): Field[] =>
    siblings
      .map((field) => ({ ...field, id: ++last }))
      .map(({ type, ...field }) => ({
        ...field,
        type: 'fields' in type ? { ...type, fields: number(type.fields) } : type,
      }))
  return number(fields)
}

/** Returns the columns with fresh ids, and their limits by id. A `UsageError` names the place of a mistake. */
export function parseSchemaText(text: string): { fields: Field[]; limits: Map<number, TypeLimit> } {
  const parser = new SchemaParser(text)
  const fields = withFreshIds(parser.schema())
  const limits = new Map<number, TypeLimit>()
  for (const { id, type } of columnsOf(fields)) {
    const limit = parser.limits.get(type)
    if (limit) limits.set(id, limit)
  }
  return { fields, limits }
}

function formatName(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``
}

function formatField({ type, required }: Field): string {
  return `${formatTypeText(type)}${required ? ' not null' : ''}`
}

export function formatTypeText(type: Type): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`
    case 'fixed':
      return `fixed(${type.length})`
    case 'opaque':
      return type.name
    case 'struct':
      return `struct<${type.fields.map((field) => `${formatName(field.name)}:${formatField(field)}`).join(',')}>`
    case 'list':
      return `array<${formatField(type.fields[0])}>`
    case 'map':
      return `map<${formatTypeText(type.fields[0].type)},${formatField(type.fields[1])}>`
    default:
      return SPELLINGS[type.kind][0]
  }
}

/** Spells columns on one line, as `parseSchemaText` reads them. */
export function formatSchemaText(fields: Field[]): string {
  return fields.map((field) => `${formatName(field.name)} ${formatField(field)}`).join(', ')
}
