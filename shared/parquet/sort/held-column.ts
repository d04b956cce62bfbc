import { withCapacity } from '../../base/bytes.ts'
import { scratchInts } from '../../base/scratch.ts'
import { type Batch, plainByteLength } from '../batch.ts'
import type { Column } from '../column.ts'
import type { RowSizes } from '../row-sizes.ts'
import type { ColumnSlice } from '../slices.ts'
import { byteLengthOf, ValueBuffer, type Values } from '../values.ts'
import { Dictionary } from '../write/dictionary.ts'
import { gatherValues, pickInts } from './gather-values.ts'
import { HeldDictionary } from './held-dictionary.ts'

export type ColumnShape = Pick<Column, 'width' | 'maxDefinition' | 'maxRepetition'>

export interface ColumnRoom {
  /** Memory is reserved for so many rows, which spares copies as it fills and costs nothing until it does. */
  expectedRows: number
  /** The most that its values can come to before the rows are spilled. */
  mostBytes: number
  /** For its hash table, or for the entries of an input's dictionary that its rows may never use. */
  shareBytes: number
}

/** Up to these sizes equal values are stored once, so that they stay in the cache and a writer hashes each once. */
const FEW_VALUES = 65_536
const FEW_BYTES = 4 * 1024 * 1024
/** Of the sort's memory. Many columns may each expect more than this, but few can have it. */
const LARGE_SHARE = 0.25
const INDEX_BYTES = 4

/** One column of many rows, from which any rows can be taken in any order. Dictionaries are not expanded. */
export class HeldColumn {
  /** What its values would take if they were expanded. */
  plainBytes = 0
  private readonly shape: ColumnShape
  /** Holds the values while they are few and more may come. After that the buffer holds them. */
  private few: Dictionary | undefined
  private readonly room: ColumnRoom
  /** Absent where all its rows are of one size. */
  private readonly sizes: RowSizes | undefined
  private hasFewValues: boolean
  private readonly buffer: ValueBuffer
  /** For each entry its place among the values or, for a null, its definition level with the bits flipped. */
  private picks: Int32Array
  private hasNulls = false
  /** Whether each entry's pick is its own number, as in a plain column with no nulls. */
  private isInPlace = true
  private repetition = new Uint8Array(0)
  /** Where the column repeats: each row's first entry. */
  private rowStarts = new Int32Array(1)
  private entries = 0
  private rows = 0
  private dictionary: HeldDictionary | undefined
  /** One object for all gathers, because a writer remembers a dictionary by its identity. */
  private view: Values | undefined

  /** Adds what its rows expand to to `sizes`. */
  constructor(shape: ColumnShape, room: ColumnRoom, sizes: RowSizes) {
    this.room = room
    if (shape.width > 0 && shape.maxRepetition === 0) sizes.addToEach(shape.width)
    else this.sizes = sizes
    this.picks = new Int32Array(room.expectedRows)
    this.shape = shape
    this.hasFewValues = shape.width !== 1
    this.buffer = new ValueBuffer(shape.width)
  }

  get bytes(): number {
    const { buffer, shape } = this
    const levels = shape.maxRepetition > 0 ? this.entries + this.rows * 4 : 0
    const values = this.few ? this.few.memoryBytes + this.few.byteLength : buffer.data.length
    return values + (shape.width > 0 ? 0 : buffer.count * 4) + this.entries * 4 + levels
  }

  /** Copies the batch, which may begin in mid-row. */
  append(batch: Batch): void {
    const { entries, repetition } = batch
    const { start, indexes } = this.store(batch)
    this.picks = withCapacity(this.picks, this.entries + entries)
    const added = this.picks.subarray(this.entries, this.entries + entries)
    if (indexes && start === 0 && !batch.definition) added.set(indexes)
    else fillPicks(added, batch, start, indexes)
    this.hasNulls ||= batch.present < entries
    this.isInPlace &&= countsUp(this.picks, this.entries, this.entries + entries)
    if (repetition) this.recordRows(repetition, batch.rows)
    this.sizes?.addBatch(batch, this.shape.width, this.rows)
    this.entries += entries
    this.rows += batch.rows
  }

  /** Lets go of the input's dictionary, when no more indexes into it are coming. */
  endInputChunk(): void {
    this.dictionary = undefined
    this.few?.forgetSource()
  }

  /** Frees the hash table and the last input's dictionary. Nothing may be appended after this. */
  seal(): void {
    if (this.few) this.moveToBuffer(this.few)
    this.dictionary = undefined
  }

  /** Returns all rows of a sealed column that does not repeat. Any negative pick is a null. */
  slice(): ColumnSlice {
    this.view ??= this.buffer.values()
    return { values: this.view, picks: this.picks.subarray(0, this.entries) }
  }

  /** Gathers these rows in this order. A batch that `standsAlone` has indexes only if its dictionary saves space. */
  gather(rows: Int32Array, standsAlone: boolean): Batch {
    const { maxDefinition, maxRepetition } = this.shape
    const { picks, repetition } = maxRepetition > 0 ? this.pickRepeated(rows) : this.pickFlat(rows)
    const definition = this.hasNulls ? new Uint8Array(picks.length) : undefined
    const present = definition ? takeNulls(picks, definition, maxDefinition) : picks.length
    const indexes = picks.subarray(0, present)
    const { values } = this.slice()
    const batch: Batch = {
      entries: picks.length,
      rows: rows.length,
      present,
      repetition,
      definition: present < picks.length ? definition : undefined,
      maxDefinition,
      values,
      indexes,
    }
    const keepsIndexes =
      this.hasFewValues && (!standsAlone || byteLengthOf(values) + present * INDEX_BYTES < plainByteLength(batch))
    return keepsIndexes ? batch : { ...batch, values: gatherValues(values, indexes), indexes: undefined }
  }

  /** Stores the batch's values. They then lie at `start` plus their indexes, or consecutively from there. */
  private store(batch: Batch): { start: number; indexes: Int32Array | undefined } {
    const { values, indexes, present } = batch
    if (present === 0) return { start: 0, indexes }
    const plainBytes = plainByteLength(batch)
    this.plainBytes += plainBytes
    if (this.hasFewValues) return { start: 0, indexes: this.storeOnce(batch) }
    const { data } = this.buffer
    const needed = data.length + plainBytes
    if (needed > data.bytes.length) this.reserve(Math.max(needed, data.bytes.length * 2))
    if (!indexes) {
      this.buffer.append(values)
      return { start: this.buffer.count - values.count, indexes }
    }
    if (this.dictionary?.values !== values)
      this.dictionary = new HeldDictionary(values, this.buffer, Math.max(plainBytes, this.room.shareBytes))
    return this.dictionary.store(indexes)
  }

  private storeOnce({ values, indexes, present, rows }: Batch): Int32Array {
    this.few ??= new Dictionary(this.shape.width)
    const { few } = this
    const { expectedRows, mostBytes, shareBytes } = this.room
    const places = scratchInts(present)
    if (indexes) few.remap(values, indexes, places, 0)
    else few.encode(values, places, 0)
    if (few.count > FEW_VALUES || few.byteLength > FEW_BYTES || few.memoryBytes > shareBytes) {
      const expected = (few.byteLength * expectedRows) / (this.rows + rows)
      this.reserve(Math.min(expected * 1.1, mostBytes * LARGE_SHARE))
      this.moveToBuffer(few)
      this.hasFewValues = false
    }
    return places
  }

  /** Growing holds the values twice, so a large buffer takes at once all that it can need. Untouched memory is free. */
  private reserve(bytes: number): void {
    const { mostBytes } = this.room
    const { data } = this.buffer
    data.reserve(Math.ceil(bytes > mostBytes * LARGE_SHARE ? mostBytes : bytes) - data.length)
  }

  private moveToBuffer(few: Dictionary): void {
    this.buffer.append(few.view())
    few.close()
    this.few = undefined
  }

  private recordRows(levels: Uint8Array, rows: number): void {
    this.repetition = withCapacity(this.repetition, this.entries + levels.length)
    this.repetition.set(levels, this.entries)
    this.rowStarts = withCapacity(this.rowStarts, this.rows + rows + 1)
    const { rowStarts, entries } = this
    for (let i = 0, row = this.rows; i < levels.length; i++) if (levels[i] === 0) rowStarts[row++] = entries + i
    rowStarts[this.rows + rows] = entries + levels.length
  }

  private pickFlat(rows: Int32Array): { picks: Int32Array; repetition: undefined } {
    return { picks: this.isInPlace ? rows : pickInts(this.picks, rows), repetition: undefined }
  }

  private pickRepeated(rows: Int32Array): { picks: Int32Array; repetition: Uint8Array } {
    const { rowStarts, picks: allPicks, repetition: allLevels } = this
    let entries = 0
    for (let i = 0; i < rows.length; i++) entries += rowStarts[rows[i] + 1] - rowStarts[rows[i]]
    const picks = new Int32Array(entries)
    const repetition = new Uint8Array(entries)
    for (let i = 0, at = 0; i < rows.length; i++) {
      for (let from = rowStarts[rows[i]], end = rowStarts[rows[i] + 1]; from < end; from++, at++) {
        picks[at] = allPicks[from]
        repetition[at] = allLevels[from]
      }
    }
    return { picks, repetition }
  }
}

function fillPicks(picks: Int32Array, { definition, maxDefinition }: Batch, start: number, indexes?: Int32Array): void {
  for (let i = 0, next = 0; i < picks.length; i++) {
    if (definition && definition[i] !== maxDefinition) picks[i] = ~definition[i]
    else picks[i] = start + (indexes ? indexes[next++] : next++)
  }
}

function countsUp(picks: Int32Array, from: number, to: number): boolean {
  for (let i = from; i < to; i++) if (picks[i] !== i) return false
  return true
}

/** Fills in the levels, and moves the picks of present values to the front. Returns how many there are. */
function takeNulls(picks: Int32Array, definition: Uint8Array, maxDefinition: number): number {
  let present = 0
  for (let i = 0; i < picks.length; i++) {
    const pick = picks[i]
    definition[i] = pick < 0 ? ~pick : maxDefinition
    if (pick >= 0) picks[present++] = pick
  }
  return present
}
