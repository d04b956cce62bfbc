import { ByteWriter, viewOf } from '../../base/bytes.ts'
import type { FlatBatch } from '../../parquet/batch-files.ts'
import { type Column, columnsOf } from '../../parquet/column.ts'
import { startOf } from '../../parquet/values.ts'
import { valueWriter, writeInteger } from './leaf-values.ts'
import type { Shape } from './shape.ts'

interface Cursor {
  batch: FlatBatch
  view: DataView
  entry: number
  value: number
}

type Assemble = (cursors: Cursor[], out: ByteWriter) => void

/** Joins Parquet's levels and values into Avro records. */
export class Assembler {
  readonly #columns: Column[]
  readonly #fields: Assemble[]
  #compiled = 0

  constructor(shapes: Shape[]) {
    this.#columns = columnsOf(shapes.map(({ node }) => node))
    this.#fields = shapes.map((shape) => this.#compile(shape, 0, 0))
  }

  /** Encodes the rows as records, and returns where each one ends. */
  encode(batches: FlatBatch[]): { bytes: Uint8Array; ends: Int32Array } {
    const cursors = batches.map((batch) => ({ batch, view: viewOf(batch.values.bytes), entry: 0, value: 0 }))
    const out = new ByteWriter()
    const ends = new Int32Array(batches[0].rows)
    for (let row = 0; row < ends.length; row++) {
      for (const assemble of this.#fields) assemble(cursors, out)
      ends[row] = out.length
    }
    if (cursors.some(({ batch, entry, value }) => entry !== batch.entries || value !== batch.present)) {
      throw new RangeError('its columns disagree about the shape of a row')
    }
    return { bytes: out.written(), ends }
  }

  /** Builds a field's encoder, which goes by the levels of its first leaf. `defined` and `depth` are as in the shredder. */
  #compile(shape: Shape, defined: number, depth: number): Assemble {
    const first = this.#compiled
    const { nullBranch } = shape
    const level = nullBranch === undefined ? defined : defined + 1
    const inner =
      shape.kind === 'leaf'
        ? [this.#leaf(shape)]
        : shape.fields.map((field) =>
            shape.kind === 'record' ? this.#compile(field, level, depth) : this.#compile(field, level + 1, depth + 1),
          )
    const last = this.#compiled
    const pass = (cursors: Cursor[]): void => {
      for (let i = first; i < last; i++) cursors[i].entry++
    }
    return (cursors, out) => {
      const { batch, entry } = cursors[first]
      const definition = batch.definition[entry]
      if (nullBranch !== undefined) {
        writeInteger(definition < level ? nullBranch : 1 - nullBranch, 0, out)
        if (definition < level) return pass(cursors)
      }
      let items = 1
      if (shape.kind === 'repeated') {
        items = definition > level ? countItems(batch.repetition, entry, depth + 1) : 0
        if (items > 0) writeInteger(items, 0, out)
        else pass(cursors)
      }
      for (let item = 0; item < items; item++) for (const assemble of inner) assemble(cursors, out)
      if (shape.kind === 'repeated') out.byte(0)
    }
  }

  #leaf({ avro }: Extract<Shape, { kind: 'leaf' }>): Assemble {
    const index = this.#compiled++
    const write = valueWriter(avro, this.#columns[index])
    return (cursors, out) => {
      const cursor = cursors[index]
      const { values } = cursor.batch
      write(cursor.view, startOf(values, cursor.value), startOf(values, cursor.value + 1), out)
      cursor.entry++
      cursor.value++
    }
  }
}

function countItems(repetition: Uint8Array, entry: number, level: number): number {
  let items = 1
  for (let at = entry + 1; at < repetition.length && repetition[at] >= level; at++)
    if (repetition[at] === level) items++
  return items
}
