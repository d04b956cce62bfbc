import type { AvroReader } from '../../avro/bytes.ts'
import type { AvroType } from '../../avro/schema.ts'
import { ByteWriter } from '../../base/bytes.ts'
import { UnsupportedError } from '../../base/errors.ts'
import { formatBytes } from '../../base/quantities.ts'
import type { FlatBatch } from '../../parquet/batch-files.ts'
import { type Column, columnsOf } from '../../parquet/column.ts'
import { sumOf } from '../../parquet/sum.ts'
import { valueReader } from './leaf-values.ts'
import type { Shape } from './shape.ts'

interface Collected {
  column: Column
  repetition: ByteWriter
  definition: ByteWriter
  values: ByteWriter
  /** Where each value ends, as 32-bit integers. */
  ends: ByteWriter
}

type Shred = (reader: AvroReader, repetition: number) => void

const NO_BRANCH = 'a value picks a branch that its union does not have'

/** How many items of arrays and maps are read between two looks at the memory that they take. */
const ITEMS_PER_CHECK = 8192

function emptyColumn(column: Column): Collected {
  const ends = new ByteWriter()
  ends.int32(0)
  return { column, repetition: new ByteWriter(), definition: new ByteWriter(), values: new ByteWriter(), ends }
}

/** Splits Avro records into Parquet's levels and values. */
export class Shredder {
  rows = 0
  readonly #columns: Collected[]
  readonly #fields: Shred[]
  readonly #maxBytes: number
  #compiled = 0
  #items = 0

  /** Arrays can take many times their size in columns. Beyond `maxBytes` in all, they are refused. */
  constructor(shapes: Shape[], maxBytes = Number.POSITIVE_INFINITY) {
    this.#maxBytes = maxBytes
    this.#columns = columnsOf(shapes.map(({ node }) => node)).map(emptyColumn)
    this.#fields = shapes.map((shape) => this.#compile(shape, 0, 0))
  }

  /** Adds one record, and returns its length. */
  add(reader: AvroReader): number {
    const start = reader.position
    for (const shred of this.#fields) shred(reader, 0)
    this.rows++
    return reader.position - start
  }

  /** Returns the rows added since the last call. */
  take(): FlatBatch[] {
    const { rows } = this
    this.rows = 0
    return this.#columns.map((collected) => {
      const { column, repetition, definition, values, ends } = collected
      Object.assign(collected, emptyColumn(column))
      const offsets = new Int32Array(ends.bytes.buffer, ends.bytes.byteOffset, ends.length / 4)
      const present = column.width > 0 ? values.length / column.width : offsets.length - 1
      return {
        entries: definition.length,
        rows,
        present,
        repetition: repetition.written(),
        definition: definition.written(),
        maxDefinition: column.maxDefinition,
        values: { count: present, width: column.width, bytes: values.written(), offsets },
        indexes: undefined,
      }
    })
  }

  #checkSize(): void {
    this.#items = 0
    const bytes = sumOf(
      this.#columns,
      ({ definition, values, ends }) => 2 * definition.length + values.length + ends.length,
    )
    if (bytes > this.#maxBytes)
      throw new UnsupportedError(`its arrays or maps pass firn's limit of ${formatBytes(this.#maxBytes)} in memory`)
  }

  /** Builds a field's decoder. `defined` is its parent's definition level, and `depth` counts the lists and maps above. */
  #compile(shape: Shape, defined: number, depth: number): Shred {
    if (shape.union) return this.#union(shape, shape.union, defined, depth)
    const first = this.#compiled
    const { nullBranch } = shape
    const level = shape.node.repetition === 'REQUIRED' ? defined : defined + 1
    const inner =
      shape.kind === 'leaf'
        ? [this.#leaf(shape.avro, this.#compiled++, level)]
        : shape.fields.map((field) =>
            shape.kind === 'record' ? this.#compile(field, level, depth) : this.#compile(field, level + 1, depth + 1),
          )
    const end = this.#ender(first)
    if (shape.kind === 'leaf' && shape.avro.kind === 'null' && nullBranch === undefined)
      return (_, repetition) => end(repetition, defined)
    return (reader, repetition) => {
      if (nullBranch !== undefined) {
        const branch = reader.number()
        if (branch === nullBranch) return end(repetition, defined)
        if (branch !== 1 - nullBranch) throw new RangeError(NO_BRANCH)
      }
      if (shape.kind !== 'repeated') {
        for (const shred of inner) shred(reader, repetition)
        return
      }
      let items = 0
      for (let left = reader.blockCount(); left > 0; left = left - 1 || reader.blockCount(), items++) {
        for (const shred of inner) shred(reader, items === 0 ? repetition : depth + 1)
        if (++this.#items === ITEMS_PER_CHECK) this.#checkSize()
      }
      if (items === 0) end(repetition, level)
    }
  }

  /** Returns what gives a null or an empty list to the columns from `first` to the last that was compiled. */
  #ender(first: number): (repetition: number, definition: number) => void {
    const below = this.#columns.slice(first, this.#compiled)
    return (repetition, definition) => {
      for (const column of below) {
        column.repetition.byte(repetition)
        column.definition.byte(definition)
      }
    }
  }

  #union(shape: Shape, { branches, isStruct }: NonNullable<Shape['union']>, defined: number, depth: number): Shred {
    const first = this.#compiled
    const bare = (inner: Shape): Shape => ({ ...inner, union: undefined, nullBranch: undefined })
    const types = branches.filter(({ kind }) => kind !== 'null')
    let shreds: Shred[]
    if (isStruct && shape.kind === 'record') {
      const members = shape.fields.map((field) => {
        const from = this.#compiled
        return { shred: this.#compile(bare(field), defined + 1, depth), end: this.#ender(from) }
      })
      shreds = members.map((picked) => (reader, repetition) => {
        for (const member of members) if (member !== picked) member.end(repetition, defined + 1)
        picked.shred(reader, repetition)
      })
    } else {
      const only = this.#compile(bare(shape), defined, depth)
      shreds = types.length > 1 ? types.map((type) => this.#leaf(type, first, defined + 1)) : [only]
    }
    const end = this.#ender(first)
    const byBranch = branches.map((type): Shred => shreds[types.indexOf(type)] ?? ((_, at) => end(at, defined)))
    return (reader, repetition) => {
      const shred = byBranch[reader.number()]
      if (!shred) throw new RangeError(NO_BRANCH)
      shred(reader, repetition)
    }
  }

  #leaf(avro: AvroType, index: number, level: number): Shred {
    const collected = this.#columns[index]
    const read = valueReader(avro, collected.column)
    const isVariable = collected.column.width === 0
    return (reader, repetition) => {
      collected.repetition.byte(repetition)
      collected.definition.byte(level)
      read(reader, collected.values)
      if (isVariable) collected.ends.int32(collected.values.length)
    }
  }
}
