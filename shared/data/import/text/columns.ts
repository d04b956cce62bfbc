// Collects rows as Parquet's levels and values. CSV and JSON fill the same tree of slots, one for each field.
import { ByteWriter, withCapacity } from '../../../base/bytes.ts'
import { FileError } from '../../../base/errors.ts'
import { formatBytes } from '../../../base/quantities.ts'
import { type Field, isPrimitive, type Type, typeName } from '../../../iceberg/schema.ts'
import type { Batch } from '../../../parquet/batch.ts'
import { type Column, columnsOf } from '../../../parquet/column.ts'
import type { SchemaNode } from '../../../parquet/schema.ts'
import { sumOf } from '../../../parquet/sum.ts'
import { parquetSchema, plainValue } from '../../parquet-layout.ts'
import type { SourceFile, Target } from '../source-reader.ts'
import { CellError, type CellOptions, parseCell, shown } from './cells.ts'
import { neverQuick, type QuickCell, quickCell } from './quick-cells.ts'

/** A short text such as `[{},{},…]` can stand for very many nulls. */
const MAX_LEVEL_BYTES = 256 * 1024 * 1024

/** One Parquet column's entries since they were last taken. */
class Leaf {
  readonly values = new ByteWriter()
  entries = 0
  readonly #column: Column
  readonly #onGrowth: (bytes: number) => void
  #present = 0
  #repetition = new Uint8Array(64)
  #definition = new Uint8Array(64)
  #offsets = new Int32Array(65)

  constructor(column: Column, onGrowth: (bytes: number) => void) {
    this.#column = column
    this.#onGrowth = onGrowth
  }

  mark(repetition: number, definition: number): void {
    if (this.entries === this.#definition.length) this.#grow()
    this.#repetition[this.entries] = repetition
    this.#definition[this.entries++] = definition
  }

  /** Records the value that was just written to `values`. */
  markValue(repetition: number): void {
    this.mark(repetition, this.#column.maxDefinition)
    this.#offsets[++this.#present] = this.values.length
  }

  addPlain(plain: Uint8Array, repetition: number): void {
    if (this.#column.width === 0) this.values.int32(plain.length)
    this.values.append(plain)
    this.markValue(repetition)
  }

  take(rows: number): Batch {
    const { entries } = this
    const { width, maxRepetition, maxDefinition } = this.#column
    const present = this.#present
    const values = {
      count: present,
      width,
      bytes: this.values.written(),
      offsets: this.#offsets.subarray(0, present + 1),
    }
    const repetition = maxRepetition > 0 ? this.#repetition.subarray(0, entries) : undefined
    const definition = present < entries ? this.#definition.subarray(0, entries) : undefined
    this.entries = this.#present = this.values.length = 0
    return { entries, rows, present, repetition, definition, maxDefinition, values, indexes: undefined }
  }

  #grow(): void {
    this.#onGrowth(6 * this.entries)
    this.#repetition = withCapacity(this.#repetition, 2 * this.entries)
    this.#definition = withCapacity(this.#definition, 2 * this.entries)
    this.#offsets = withCapacity(this.#offsets, 2 * this.entries + 1)
  }
}

/** A value's fault, once its column is known. */
export class ColumnError extends CellError {
  constructor(path: string, problem: string) {
    super(`column ${path}: ${problem}`)
  }
}

/** Names the file and the line of a value's fault. Other errors pass. */
export function atLine(location: string, line: number, error: unknown, hint = ''): unknown {
  if (!(error instanceof CellError)) return error
  return new FileError(location, `line ${line}${error instanceof ColumnError ? ',' : ':'} ${error.message}${hint}`)
}

interface Place {
  path: string
  /** The definition level at which it is null. */
  defined: number
  /** The lists and maps above it. */
  depth: number
}

/** A field at any depth. Each row, or item of the list or map above, adds to it exactly once. */
export class Slot {
  readonly field: Field
  readonly kind: Type['kind']
  readonly path: string
  readonly children: Slot[]
  /** The repetition level of a list's or map's items after the first. */
  readonly itemRepetition: number
  readonly leaves: Leaf[]
  readonly #defined: number
  readonly #options: CellOptions
  readonly #quick: QuickCell

  /** Takes its leaves from the front of `unused`. */
  constructor(field: Field, { path, defined, depth }: Place, unused: Leaf[], optionsOf: (id: number) => CellOptions) {
    const { type } = field
    this.field = field
    this.kind = type.kind
    this.path = path
    this.itemRepetition = depth + 1
    this.#defined = defined
    this.#options = optionsOf(field.id)
    this.#quick = isPrimitive(type) ? quickCell(type, this.#options) : neverQuick
    const repeats = type.kind === 'struct' ? 0 : 1
    const inside = { defined: defined + (field.required ? 0 : 1) + repeats, depth: depth + repeats }
    const slotOf = (child: Field) => new Slot(child, { ...inside, path: `${path}.${child.name}` }, unused, optionsOf)
    this.children = 'fields' in type ? type.fields.map(slotOf) : []
    if ('fields' in type) this.leaves = this.children.flatMap(({ leaves }) => leaves)
    else this.leaves = typeName(type) === 'unknown' ? [] : unused.splice(0, columnsOf(parquetSchema([field])).length)
  }

  fail(problem: string): never {
    throw new ColumnError(this.path, problem)
  }

  addNull(repetition: number): void {
    if (this.field.required) this.fail('it has no value, and the column is required')
    for (const leaf of this.leaves) leaf.mark(repetition, this.#defined)
  }

  /** Adds a list or a map with no items. */
  addEmpty(repetition: number): void {
    for (const leaf of this.leaves) leaf.mark(repetition, this.#defined + (this.field.required ? 0 : 1))
  }

  /** Adds the primitive value that a range of the text spells. */
  addText(text: string, start: number, end: number, repetition: number): void {
    const leaf = this.leaves[0]
    if (leaf !== undefined && this.#quick(text, start, end, leaf.values)) leaf.markValue(repetition)
    else {
      const plain = this.plainOf(text.slice(start, end))
      leaf.addPlain(plain, repetition)
    }
  }

  /** Adds a map's key, which must differ from those in `seen`. */
  addKey(text: string, repetition: number, seen: Set<string>): void {
    const isLiteral = this.kind === 'string' && !this.#options.limit?.isPadded
    const { size } = seen
    seen.add(isLiteral ? text : this.plainOf(text).join())
    if (seen.size === size) this.fail(`the key ${shown(text)} is there twice`)
    this.addText(text, 0, text.length, repetition)
  }

  plainOf(text: string): Uint8Array {
    const { type } = this.field
    if (!isPrimitive(type)) this.fail(`firn cannot read the type ${typeName(type)} from ${shown(text)}`)
    try {
      return plainValue(type, parseCell(type, text, this.#options))
    } catch (error) {
      throw error instanceof CellError ? new ColumnError(this.path, error.message) : error
    }
  }
}

/** Finds slots by name in any letter case. The exact spelling comes first, for names that differ only in case. */
export function finderOf(slots: Slot[]): (name: string) => number {
  const places = new Map(slots.map(({ field }, i) => [field.name.toLowerCase(), i]))
  for (const [i, { field }] of slots.entries()) places.set(field.name, i)
  return (name) => places.get(name) ?? places.get(name.toLowerCase()) ?? -1
}

/** The rows that have been read and not yet written. */
export class Columns {
  readonly schema: SchemaNode[]
  readonly slots: Slot[]
  readonly find: (name: string) => number
  rows = 0
  readonly #leaves: Leaf[]
  #constants: [Slot, Uint8Array | undefined][] = []
  #levelBytes = 0

  constructor({ fields, limits }: Target, timeZone: string | undefined) {
    this.schema = parquetSchema(fields)
    this.#leaves = columnsOf(this.schema).map((column) => new Leaf(column, (bytes) => this.#charge(bytes)))
    const unused = [...this.#leaves]
    const optionsOf = (id: number): CellOptions => ({ limit: limits.get(id), timeZone })
    this.slots = fields.map((field) => new Slot(field, { path: field.name, defined: 0, depth: 0 }, unused, optionsOf))
    this.find = finderOf(this.slots)
  }

  /** About what the rows take. */
  get bytes(): number {
    return sumOf(this.#leaves, ({ entries, values }) => entries + values.length)
  }

  /** Begins a file. Returns for each slot whether the file's folders fill it, so that its reader must not. */
  beginFile({ folderValues }: SourceFile): boolean[] {
    const isGiven = this.slots.map(({ field }) => folderValues.has(field.id))
    this.#constants = this.slots
      .filter((_, i) => isGiven[i])
      .map((slot) => {
        const { id, type } = slot.field
        const value = folderValues.get(id)
        return [slot, value !== undefined && isPrimitive(type) ? plainValue(type, value) : undefined]
      })
    return isGiven
  }

  /** Tells whether a text, or null, is the value that the file's folders give the slot. */
  isFolderValue(slot: Slot, text: string | null): boolean {
    const plain = this.#constants.find(([given]) => given === slot)?.[1]
    if (!plain || text === null) return !plain && !text
    try {
      return Buffer.compare(plain, slot.plainOf(text)) === 0
    } catch {
      return false
    }
  }

  endRow(): void {
    for (const [slot, plain] of this.#constants) {
      if (plain) slot.leaves[0].addPlain(plain, 0)
      else slot.addNull(0)
    }
    this.rows++
  }

  /** Returns the rows, whose memory the next ones reuse. */
  take(): Batch[] {
    const { rows } = this
    this.rows = 0
    return this.#leaves.map((leaf) => leaf.take(rows))
  }

  #charge(bytes: number): void {
    this.#levelBytes += bytes
    if (this.#levelBytes > MAX_LEVEL_BYTES)
      throw new CellError(`its arrays or maps pass firn's limit of ${formatBytes(MAX_LEVEL_BYTES)} in memory`)
  }
}
