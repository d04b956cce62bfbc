// Infers the columns of JSON lines from all of their values.
import type { Field, Type } from '../../../iceberg/schema.ts'
import type { SourceFile } from '../source-reader.ts'
import type { BlockReader } from './blocks.ts'
import { CellError } from './cells.ts'
import { Guess } from './guess.ts'
import { jsonLines } from './json-rows.ts'
import { ARRAY, checkDepth, type JsonScanner, NULL, OBJECT, STRING } from './json-scanner.ts'

/** An inner object with more keys than this, over all rows, has data for keys. It becomes a map. */
const MAX_STRUCT_FIELDS = 500
const MAX_FIELDS = 10_000

export interface Inference {
  begin(file: SourceFile): BlockReader
  fields(): Field[]
}

export const optionalField = (name: string, type: Type): Field => ({ id: 0, name, required: false, type })

/** Copies a part of a block's text, which would otherwise keep the whole block in memory. */
export const detached = (text: string): string => structuredClone(text)

/** What has been seen at one place in the rows. */
class Shape {
  readonly name: string
  readonly guess = new Guess()
  /** By name in lower case. */
  members: Map<string, Shape> | undefined
  element: Shape | undefined
  isMap = false

  constructor(name: string) {
    this.name = name
  }

  get size(): number {
    return [...(this.members?.values() ?? [])].reduce((sum, { size }) => sum + size, 1 + (this.element?.size ?? 0))
  }

  fields(): Field[] {
    return [...(this.members?.values() ?? [])].map((member) => optionalField(member.name, member.type()))
  }

  /** A place with several kinds of value is a string, which takes the JSON text of each. */
  type(): Type {
    const { members, element, guess } = this
    const string = { kind: 'string' } as const
    if (!members && !element) return guess.type()
    if (!guess.isEmpty || (members && element)) return string
    if (element) return { kind: 'list', fields: [optionalField('element', element.type())] }
    if (members?.size) return { kind: 'struct', fields: this.fields() }
    return {
      kind: 'map',
      fields: [{ ...optionalField('key', string), required: true }, optionalField('value', string)],
    }
  }
}

export function jsonInference(): Inference {
  const root = new Shape('')
  let count = 0
  const memberOf = (shape: Shape, members: Map<string, Shape>, key: string): Shape | undefined => {
    const known = members.get(key) ?? members.get(key.toLowerCase())
    if (known || shape.isMap) return known
    if (shape !== root && (key === '' || members.size === MAX_STRUCT_FIELDS)) {
      for (const { size } of members.values()) count -= size
      members.clear()
      shape.isMap = true
      return undefined
    }
    if (key === '') throw new CellError('a key is empty, and a column needs a name. List the columns with --schema')
    if (++count > MAX_FIELDS)
      throw new CellError(`the files have more than ${MAX_FIELDS} keys. List the columns with --schema`)
    const member = new Shape(detached(key))
    members.set(member.name.toLowerCase(), member)
    return member
  }
  const add = (shape: Shape, json: JsonScanner, depth: number): void => {
    const first = json.peek()
    const start = json.at
    if (first === STRING) shape.guess.addString(json.string())
    else if (first !== OBJECT && first !== ARRAY) {
      json.passWord()
      if (first !== NULL) shape.guess.addWord(json.text.slice(start, json.at))
    } else {
      checkDepth(depth)
      if (first === OBJECT) shape.members ??= new Map()
      else if (!shape.element) [shape.element, count] = [new Shape('element'), count + 1]
      for (let hasItem = json.open(); hasItem; hasItem = json.hasMore(first)) {
        const inner = first === OBJECT && shape.members ? memberOf(shape, shape.members, json.key()) : shape.element
        if (inner) add(inner, json, depth + 1)
        else json.passValue(depth + 1)
      }
    }
  }
  return { begin: (file) => jsonLines(file, (json) => add(root, json, 0)), fields: () => root.fields() }
}
