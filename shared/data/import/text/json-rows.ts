// Reads JSON values into the slots of a schema.
import { formatTypeText } from '../../../iceberg/schema-text.ts'
import { type ReadOptions, replacedWarning, type SourceFile } from '../source-reader.ts'
import type { BlockReader } from './blocks.ts'
import { shown } from './cells.ts'
import { atLine, type Columns, finderOf, type Slot } from './columns.ts'
import { ARRAY, JsonScanner, NULL, OBJECT, STRING } from './json-scanner.ts'

export type ReadJson = (json: JsonScanner, repetition: number) => void
/** Is told the path of a value that has no column. */
export type OnUnknown = (path: string) => void

function mismatch(slot: Slot, json: JsonScanner): never {
  const { at } = json
  json.passValue()
  const text = json.text.slice(at, json.at)
  const value = text[0] === '"' ? `the string ${shown(text.slice(1, -1))}` : shown(text)
  const container = slot.kind === 'list' ? 'an array' : 'an object'
  return slot.fail(
    `${value} is not ${slot.children.length > 0 ? container : `of the type ${formatTypeText(slot.field.type)}`}`,
  )
}

/** Reads an object's members into slots. `isGiven` marks those that are filled from elsewhere. */
class Members {
  isGiven: boolean[]
  /** Is told when an object first has a member for such a slot. */
  onGiven?: (slot: Slot) => void
  readonly #slots: Slot[]
  readonly #prefix: string
  readonly #onUnknown: OnUnknown
  readonly #find: (name: string) => number
  readonly #readers: ReadJson[]
  /** Objects mostly repeat their keys, so each slot's last spelling and the slot that followed it are tried first. */
  readonly #spellings: string[]
  readonly #followers: number[]
  /** The number of the last object in which each slot had a value. */
  readonly #seen: Float64Array
  #objects = 0

  constructor(slots: Slot[], prefix: string, onUnknown: OnUnknown) {
    this.isGiven = slots.map(() => false)
    this.#slots = slots
    this.#prefix = prefix
    this.#onUnknown = onUnknown
    this.#find = finderOf(slots)
    this.#readers = slots.map((slot) => jsonReader(slot, onUnknown))
    this.#spellings = slots.map(({ field }) => spellingOf(field.name))
    this.#followers = [...slots.keys(), 0]
    this.#seen = new Float64Array(slots.length)
  }

  read(json: JsonScanner, repetition: number): void {
    const { isGiven } = this
    const slots = this.#slots
    const seen = this.#seen
    const object = ++this.#objects
    let place = -1
    for (let hasMember = json.open(); hasMember; hasMember = json.hasMore(OBJECT)) {
      const likely = this.#followers[place + 1]
      json.peek()
      const found = json.accept(this.#spellings[likely]) ? likely : this.#lookUp(json, place)
      if (found < 0) continue
      place = found
      if (seen[place] === object) slots[place].fail('its key is there twice')
      if (isGiven[place] && seen[place] === 0) this.onGiven?.(slots[place])
      seen[place] = object
      if (isGiven[place]) json.passValue()
      else this.#readers[place](json, repetition)
    }
    for (let i = 0; i < slots.length; i++) if (seen[i] !== object && !isGiven[i]) slots[i].addNull(repetition)
  }

  /** Reads a key, and returns its slot. For one that has none, it passes the value too. */
  #lookUp(json: JsonScanner, previous: number): number {
    const key = json.key()
    const place = this.#find(key)
    if (place < 0) {
      const isNull = json.peek() === NULL
      json.passValue()
      if (!isNull) this.#onUnknown(this.#prefix + key)
    } else {
      this.#followers[previous + 1] = place
      if (key !== this.#slots[place].field.name) this.#spellings[place] = spellingOf(key)
    }
    return place
  }
}

function spellingOf(key: string): string {
  return [JSON.stringify(key), ':'].join('')
}

function primitiveReader(slot: Slot): ReadJson {
  const isString = slot.kind === 'string'
  const isBytes = slot.kind === 'binary' || slot.kind === 'fixed'
  return (json, repetition) => {
    const first = json.peek()
    const start = json.at
    if (first === STRING) {
      const unescaped = json.passString()
      if (unescaped === undefined) slot.addText(json.text, start + 1, json.at - 1, repetition)
      else slot.addText(unescaped, 0, unescaped.length, repetition)
    } else if (first === NULL) {
      json.passWord()
      slot.addNull(repetition)
    } else {
      if (isBytes || (!isString && (first === OBJECT || first === ARRAY))) mismatch(slot, json)
      // As in Spark, a string column takes any other value as its JSON text.
      json.passValue()
      slot.addText(json.text, start, json.at, repetition)
    }
  }
}

function containerReader(slot: Slot, onUnknown: OnUnknown): ReadJson {
  const { children, itemRepetition } = slot
  if (slot.kind === 'struct') {
    const members = new Members(children, `${slot.path}.`, onUnknown)
    return (json, repetition) => members.read(json, repetition)
  }
  const isMap = slot.kind === 'map'
  const readItem = jsonReader(children[isMap ? 1 : 0], onUnknown)
  return (json, repetition) => {
    if (!json.open()) return slot.addEmpty(repetition)
    const keys = isMap ? new Set<string>() : undefined
    let level = repetition
    do {
      if (keys) children[0].addKey(json.key(), level, keys)
      readItem(json, level)
      level = itemRepetition
    } while (json.hasMore(isMap ? OBJECT : ARRAY))
  }
}

/** Returns what reads the next value into a slot. */
export function jsonReader(slot: Slot, onUnknown: OnUnknown): ReadJson {
  if (slot.children.length === 0) return primitiveReader(slot)
  const opening = slot.kind === 'list' ? ARRAY : OBJECT
  const read = containerReader(slot, onUnknown)
  return (json, repetition) => {
    const first = json.peek()
    if (first === opening) return read(json, repetition)
    if (first !== NULL) mismatch(slot, json)
    json.passWord()
    slot.addNull(repetition)
  }
}

/** Returns the reader of a file whose rows `readRow` takes. */
export function jsonLines({ location }: SourceFile, readRow: (json: JsonScanner) => void): BlockReader {
  const json = new JsonScanner()
  return {
    get nextLine() {
      return json.line
    },
    read(block) {
      try {
        json.eachRow(block, () => readRow(json))
      } catch (error) {
        throw atLine(location, json.line, error)
      }
    },
  }
}

export function jsonRows(
  columns: Columns,
  { warn }: ReadOptions,
  onUnknown: OnUnknown,
): (file: SourceFile) => BlockReader {
  const members = new Members(columns.slots, '', onUnknown)
  members.onGiven = ({ path }) => warn(replacedWarning(path))
  const readRow = (json: JsonScanner): void => {
    members.read(json, 0)
    columns.endRow()
  }
  return (file) => {
    members.isGiven = columns.beginFile(file)
    return jsonLines(file, readRow)
  }
}
