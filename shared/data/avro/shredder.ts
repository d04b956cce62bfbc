import type { AvroReader } from '../../avro/bytes.ts'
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
    const first = this.#compiled
    const { nullBranch } = shape
    const level = nullBranch === undefined ? defined : defined + 1
    const inner =
      shape.kind === 'leaf'
        ? [this.#leaf(shape, level)]
        : shape.fields.map((field) =>
            shape.kind === 'record' ? this.#compile(field, level, depth) : this.#compile(field, level + 1, depth + 1),
          )
    const below = this.#columns.slice(first, this.#compiled)
    const end = (repetition: number, definition: number): void => {
      for (const column of below) {
        column.repetition.byte(repetition)
        column.definition.byte(definition)
      }
    }
    return (reader, repetition) => {
      if (nullBranch !== undefined) {
        const branch = reader.number()
        if (branch === nullBranch) return end(repetition, defined)
        if (branch !== 1 - nullBranch) throw new RangeError('a value picks a branch that its union does not have')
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

  #leaf({ avro }: Extract<Shape, { kind: 'leaf' }>, level: number): Shred {
    const collected = this.#columns[this.#compiled++]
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
