import { LosslessNumber, parse, stringify } from 'lossless-json'
import { LIMITS } from '../limits.ts'

/** JSON that is written back as it was read: a large integer is a bigint, and a fraction keeps its spelling. */
export type Json = null | boolean | number | bigint | string | LosslessNumber | Json[] | JsonObject
export interface JsonObject {
  [key: string]: Json | undefined
}

const MAX_TIME_MS = 8.64e15

function parseNumber(text: string): number | bigint | LosslessNumber {
  if (!/^(0|-?[1-9]\d{0,39})$/.test(text)) return new LosslessNumber(text)
  const value = Number(text)
  return Number.isSafeInteger(value) ? value : BigInt(text)
}

/** Limits the nesting before the text reaches the parser, which recurses. */
function checkNesting(text: string): void {
  for (let at = 0, depth = 0; at < text.length; at++) {
    const char = text[at]
    if (char === '"') for (at++; at < text.length && text[at] !== '"'; at++) at += Number(text[at] === '\\')
    else if (char === '}' || char === ']') depth--
    else if ((char === '{' || char === '[') && ++depth > LIMITS.jsonNesting)
      throw new RangeError(`its JSON is nested more than ${LIMITS.jsonNesting} deep`)
  }
}

export function parseJson(text: string): Json {
  checkNesting(text)
  return parse(text, null, parseNumber) as Json
}

export function formatJson(value: Json): string {
  return stringify(value) ?? 'null'
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber)
}

/** Typed access to one JSON object. A wrong or absent field throws, naming the field. */
export class JsonFields {
  readonly json: JsonObject
  readonly #what: string

  constructor(value: Json | undefined, what: string) {
    if (!isObject(value)) throw new TypeError(`${what} is not a JSON object`)
    this.json = value
    this.#what = what
  }

  #wrong(key: string, wanted: string): TypeError {
    return new TypeError(`"${key}" of ${this.#what} is ${this.has(key) ? `not ${wanted}` : 'missing'}`)
  }

  has(key: string): boolean {
    return this.json[key] !== undefined && this.json[key] !== null
  }

  string(key: string): string {
    const value = this.json[key]
    if (typeof value !== 'string') throw this.#wrong(key, 'text')
    return value
  }

  /** Reads an integer as a number. Retention settings use the largest long for "forever", which may round. */
  number(key: string): number {
    return Number(this.long(key))
  }

  long(key: string): bigint {
    const value = this.json[key]
    if (typeof value !== 'number' && typeof value !== 'bigint') throw this.#wrong(key, 'an integer')
    return BigInt(value)
  }

  /** Reads epoch milliseconds that a `Date` can hold. */
  time(key: string): number {
    const ms = this.number(key)
    if (Math.abs(ms) > MAX_TIME_MS) throw this.#wrong(key, 'a time')
    return ms
  }

  optionalString(key: string): string | undefined {
    return this.has(key) ? this.string(key) : undefined
  }

  optionalNumber(key: string): number | undefined {
    return this.has(key) ? this.number(key) : undefined
  }

  optionalLong(key: string): bigint | undefined {
    return this.has(key) ? this.long(key) : undefined
  }

  /** Returns an empty one where the field is absent. */
  list(key: string): Json[] {
    const value = this.json[key] ?? []
    if (!Array.isArray(value)) throw this.#wrong(key, 'a list')
    return value
  }

  objects(key: string): JsonFields[] {
    return this.list(key).map((item) => new JsonFields(item, `an entry of "${key}"`))
  }

  /** Returns an empty one where the field is absent. */
  object(key: string): JsonFields {
    return new JsonFields(this.json[key] ?? {}, `"${key}"`)
  }

  strings(key: string): Map<string, string> {
    const entries = Object.entries(this.object(key).json).filter(([, value]) => value !== null)
    return new Map(entries.map(([name, value]) => [name, String(value)]))
  }
}
