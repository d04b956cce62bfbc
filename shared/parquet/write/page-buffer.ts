import { withCapacity } from '../../base/bytes.ts'
import type { Batch } from '../batch.ts'
import type { Column } from '../column.ts'
import { combineStatistics, type Statistics, statisticsOf } from '../statistics.ts'
import { ValueBuffer, type Values } from '../values.ts'
import type { Dictionary } from './dictionary.ts'

/** Gathers the rows of the next page: as indexes where a dictionary is given, and otherwise as values. */
export class PageBuffer {
  entries = 0
  rows = 0
  present = 0
  private readonly column: Column
  private readonly values: ValueBuffer
  private repetition = new Uint8Array(64)
  private definition = new Uint8Array(64)
  private indexes = new Int32Array(16)
  /** Absent unless every batch came with its statistics. */
  private known: Statistics[] | undefined = []

  constructor(column: Column) {
    this.column = column
    this.values = new ValueBuffer(column.width)
  }

  get valueBytes(): number {
    return this.values.data.length
  }

  /** Adds rows. `known` are the batch's statistics, where they can be had without reading its values. */
  add(batch: Batch, dictionary: Dictionary | undefined, known: Statistics | undefined): void {
    if (batch.entries === 0) return
    if (known) this.known?.push(known)
    else this.known = undefined
    const end = this.entries + batch.entries
    if (batch.repetition) {
      this.repetition = withCapacity(this.repetition, end)
      this.repetition.set(batch.repetition, this.entries)
    }
    if (this.column.maxDefinition > 0) {
      this.definition = withCapacity(this.definition, end)
      if (batch.definition) this.definition.set(batch.definition, this.entries)
      else this.definition.fill(this.column.maxDefinition, this.entries, end)
    }
    if (dictionary) {
      this.indexes = withCapacity(this.indexes, this.present + batch.present)
      if (batch.indexes) dictionary.remap(batch.values, batch.indexes, this.indexes, this.present)
      else dictionary.encode(batch.values, this.indexes, this.present)
    } else if (batch.indexes) this.values.appendPicked(batch.values, batch.indexes)
    else this.values.append(batch.values)
    this.entries = end
    this.rows += batch.rows
    this.present += batch.present
  }

  /** Returns a view that is valid until the next `add`. `dictionary` has the entries, where the rows are indexes. */
  batch(dictionary: Values | undefined): Batch {
    const { entries, rows, present, column } = this
    return {
      entries,
      rows,
      present,
      repetition: column.maxRepetition > 0 ? this.repetition.subarray(0, entries) : undefined,
      definition: present < entries ? this.definition.subarray(0, entries) : undefined,
      maxDefinition: column.maxDefinition,
      values: dictionary ?? this.values.values(),
      indexes: dictionary && this.indexes.subarray(0, present),
    }
  }

  statistics(batch: Batch, dictionary: Dictionary | undefined): Statistics {
    if (this.known) return combineStatistics(this.column.order, this.known)
    return statisticsOf(batch, this.column, dictionary?.addresses())
  }

  clear(): void {
    this.known = []
    this.entries = 0
    this.rows = 0
    this.present = 0
    this.values.clear()
  }
}
